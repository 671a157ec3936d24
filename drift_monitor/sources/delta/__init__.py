"""A Delta Lake table as a source."""
