"""A source of files, local or at a URL."""
