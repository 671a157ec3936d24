"""The mathematics: arrays in, arrays out."""

from drift_monitor.core import theory

__all__ = ["theory"]
