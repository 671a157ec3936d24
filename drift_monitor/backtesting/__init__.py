"""A labelled history, replayed through the monitor's policy without a store."""
