"""How much of a prediction rests on values outside the training range."""

import numpy as np

from drift_monitor.core.arrays import Indices, Matrix, Sums, Vector
from drift_monitor.core.design.geometry import Geometry

# Values just past the edge are ordinary: the margin is this share of the range's width, and at
# most one standard deviation.
_MARGIN = 0.15


def range_sums(geometry: Geometry, numeric: Matrix, lowest: Vector, highest: Vector) -> Sums:
    """Sum δ = ŷ(x) − ŷ(x clipped to the training range and a margin) over standardised rows.

    Only columns whose raw extremes leave the range are read. Returns, per column, the rows
    outside and their squared excess; and over rows, Σ δ² and how many have δ² above the MSE.
    """
    low, high = geometry.layout.standardise(np.array([lowest, highest]))
    found = [
        _past(numeric, np.flatnonzero(past(extreme, edge)), past, edge)
        for extreme, past, edge in ((low, np.less, geometry.low), (high, np.greater, geometry.high))
    ]
    columns, rows = np.concatenate(found, axis=1)
    if not len(columns):
        return {}
    margin = np.minimum(_MARGIN * (geometry.high - geometry.low), 1)
    values = numeric[rows, columns]
    excess = values - values.clip(
        (geometry.low - margin)[columns], (geometry.high + margin)[columns]
    )
    delta = np.bincount(rows, excess * geometry.slopes[columns])
    return {
        "outside": np.bincount(columns, minlength=len(low)),
        "outside_distance": np.bincount(columns, excess**2, minlength=len(low)),
        "extrapolation": np.array(delta @ delta),
        "extrapolated_rows": np.array(np.count_nonzero(delta**2 > geometry.training_mse)),
    }


def _past(numeric: Matrix, columns: Indices, past: np.ufunc, edge: Vector) -> Indices:
    """Return the column and the row (2, cells) of each value in ``columns`` past an edge."""
    if 3 * len(columns) > len(edge):  # Comparing them all is then faster than copying some.
        return np.array(np.divmod(np.flatnonzero(past(numeric.T, edge[:, None])), len(numeric)))
    at, rows = np.divmod(
        np.flatnonzero(past(numeric.T[columns], edge[columns, None])), len(numeric)
    )
    return np.array([columns[at], rows])
