"""Whether a count could be chance, given what training showed."""

import math
from statistics import NormalDist

import numpy as np

from drift_monitor.core.arrays import Vector


def tail(count: float, rows: float, known: float, known_rows: float) -> float:
    """Return the chance of ``count`` or more among ``rows``, after ``known`` of ``known_rows``.

    This is the beta-binomial tail under Jeffreys' prior, so a small training table widens it.

    >>> round(tail(1, 1, 0, 1), 9)
    0.25
    """
    count, rows = math.ceil(count), math.ceil(rows)
    if count <= 0:
        return 1.0
    a, b = known + 0.5, max(known_rows - known, 0) + 0.5

    def log_beta(x: float, y: float) -> float:
        return math.lgamma(x) + math.lgamma(y) - math.lgamma(x + y)

    first = log_beta(count + a, rows - count + b) - log_beta(a, b)
    first -= math.log(rows + 1) + log_beta(count + 1, rows - count + 1)
    # Far more terms than carry any mass, in chunks, until the rest cannot matter.
    total = math.exp(first)
    for start in range(count, rows, 65_536):
        k = np.arange(start, min(start + 65_536, rows), dtype=np.float64)
        steps = np.log((rows - k) * (k + a) / ((k + 1) * (rows - k - 1 + b)))
        logs = first + np.cumsum(steps)
        total, first = total + float(np.exp(logs).sum()), float(logs[-1])
        if steps[-1] < 0 and first < -60:
            break
    return min(total, 1.0)


def independent_rows(rows: float, persistence: float) -> float:
    """Return how many independent rows ``rows`` are worth, at this lag-1 autocorrelation."""
    persistence = min(max(persistence, 0.0), 1.0)
    return max(1.0, rows * (1 - persistence) / (1 + persistence))


def lag_correlation(values: Vector) -> float:
    """Return the lag-1 autocorrelation, or 0 if it is negative or the values do not vary."""
    centred = values - values.mean()
    return max(float(centred[1:] @ centred[:-1]) / (float(centred @ centred) or 1), 0.0)


def deviations(chance: float) -> float:
    """Return how many standard deviations a normal value exceeds its mean by, this often."""
    return -NormalDist().inv_cdf(min(chance, 0.5))
