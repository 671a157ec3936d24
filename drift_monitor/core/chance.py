"""Whether a count could be chance, given what training showed."""

import math
from statistics import NormalDist

import numpy as np

from drift_monitor.core.arrays import Vector

# The tail is summed this many terms at a time, until they fall and are under e^−60, about 1e-26.
_CHUNK, _NEGLIGIBLE_LOG = 65_536, -60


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
    total = math.exp(first)
    for start in range(count, rows, _CHUNK):
        k = np.arange(start, min(start + _CHUNK, rows), dtype=np.float64)
        steps = np.log((rows - k) * (k + a) / ((k + 1) * (rows - k - 1 + b)))
        logs = first + np.cumsum(steps)
        total, first = total + float(np.exp(logs).sum()), float(logs[-1])
        if steps[-1] < 0 and first < _NEGLIGIBLE_LOG:
            break
    return min(total, 1.0)


def beyond_chance(
    count: float, rows: float, known: float, known_rows: float, chance: float
) -> bool:
    """Return whether ``count`` of ``rows`` is too many, after ``known`` of ``known_rows``."""
    return count * known_rows > known * rows and tail(count, rows, known, known_rows) < chance


def inflation(autocorrelation: float) -> float:
    """Return the factor on a long mean's variance, at a lag-1 autocorrelation below 1."""
    return (1 + autocorrelation) / (1 - autocorrelation)


def independent_rows(rows: float, autocorrelation: float) -> float:
    """Return how many independent rows ``rows`` are worth, at this lag-1 autocorrelation."""
    autocorrelation = min(max(autocorrelation, 0.0), 1.0)
    return max(1.0, rows * (1 - autocorrelation) / (1 + autocorrelation))


def lag_correlation(values: Vector) -> float:
    """Return the lag-1 autocorrelation, or 0 if it is negative or the values do not vary."""
    centred = values - values.mean()
    return max(float(centred[1:] @ centred[:-1]) / (float(centred @ centred) or 1), 0.0)


def normal_quantile(chance: float) -> float:
    """Return how many standard deviations a normal value exceeds its mean by, this often."""
    return -NormalDist().inv_cdf(min(chance, 0.5))
