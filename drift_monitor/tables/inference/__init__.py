"""How training finds a model's columns, their kinds and their levels."""
