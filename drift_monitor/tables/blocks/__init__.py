"""Runs of rows as matrices of numbers and codes."""
