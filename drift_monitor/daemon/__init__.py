"""Running monitors on a schedule."""
