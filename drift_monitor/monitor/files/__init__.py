"""Which rows of a file are new, for the daemon and for files that are given by hand.

Both keep the same position for each file, so neither counts rows that the other has counted.
"""
