"""Looking at single rows: their scores, and which of them to label."""
