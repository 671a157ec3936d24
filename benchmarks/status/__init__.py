"""How far a monitor's status can be trusted over time, on real streams of daily batches."""
