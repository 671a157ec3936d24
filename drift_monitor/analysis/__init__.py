"""Fitting a baseline, and every question that can be put to it."""
