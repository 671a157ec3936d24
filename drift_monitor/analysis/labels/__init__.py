"""What late labels say of the projection."""
