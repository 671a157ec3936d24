"""From training rows to a baseline."""
