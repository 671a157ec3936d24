"""The model of each row's error, its projection to a batch, and the columns to blame."""
