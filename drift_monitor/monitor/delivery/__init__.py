"""Sending a monitor's alerts."""
