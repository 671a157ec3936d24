"""A kind of table for each way in which rows are held."""
