"""Cells as numbers, times and levels."""
