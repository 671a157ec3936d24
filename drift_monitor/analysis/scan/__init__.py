"""From production rows to a mergeable summary."""
