"""Where a scheduled monitor's rows come from."""
