"""A model's columns, and how training finds their kinds and levels."""
