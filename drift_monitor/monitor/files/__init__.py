"""How much of a file has been counted."""
