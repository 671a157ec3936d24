"""Delta Lake tables: their log, their rows, and the rows that their commits bring."""
