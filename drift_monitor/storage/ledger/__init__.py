"""The append-only list of commits, and what they add up to."""
