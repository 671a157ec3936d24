"""Deciding each kind of commit."""
