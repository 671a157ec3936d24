"""One module per kind of trouble. Each reads the evidence, and says what it finds."""
