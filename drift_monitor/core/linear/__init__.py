"""The linear fit: least squares, its sandwich covariance and the theory of its error."""

from drift_monitor.core.linear import theory

__all__ = ["theory"]
