"""A source of SQL rows."""
