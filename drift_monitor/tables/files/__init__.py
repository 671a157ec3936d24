"""Files before they are parsed: their bytes, their format, and the columns in their paths."""
