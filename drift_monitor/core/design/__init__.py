"""The input space: coordinates, moments, rank, relations and ranges."""
