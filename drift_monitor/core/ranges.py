"""How much of a prediction rests on values outside the training range."""

import numpy as np

from drift_monitor.core.arrays import Matrix, Sums, Vector
from drift_monitor.core.geometry import Geometry

# Values just past the edge are ordinary: the margin is this share of the range's width, and at
# most one standard deviation.
_MARGIN = 0.15


def range_sums(geometry: Geometry, numeric: Matrix, lowest: Vector, highest: Vector) -> Sums:
    """Sum δ = ŷ(x) − ŷ(x clipped to the training range and a margin) over standardised rows.

    Only columns whose raw extremes leave the range are read. Returns, per column, the rows
    outside and their squared excess; and over rows, Σ δ² and how many have δ² above the MSE.
    """
    layout = geometry.layout
    low, high = layout.standardise(np.array([lowest, highest]))
    columns = np.flatnonzero((low < geometry.low) | (high > geometry.high))
    if not len(columns):
        return {}
    outside, distance = np.zeros(len(low), dtype=np.int64), np.zeros(len(low))
    values = numeric.T[columns]
    beyond = (values < geometry.low[columns, None]) | (values > geometry.high[columns, None])
    values = values[:, beyond.any(axis=0)].T
    low, high = geometry.low[columns], geometry.high[columns]
    margin = np.minimum(_MARGIN * (high - low), 1)
    excess = values - values.clip(low - margin, high + margin)
    outside[columns], distance[columns] = beyond.sum(axis=1), np.sum(excess**2, axis=0)
    delta = excess @ geometry.slopes[columns]
    return {
        "outside": outside,
        "outside_distance": distance,
        "extrapolation": np.array(delta @ delta),
        "extrapolated_rows": np.array(np.count_nonzero(delta**2 > geometry.training_mse)),
    }
