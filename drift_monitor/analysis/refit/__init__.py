"""Would a refit help? Answered from sums of labelled rows, never from the rows themselves."""
