"""The mean squared error."""

import numpy as np

from drift_monitor.core.arrays import Vector
from drift_monitor.core.families import Gaussian
from drift_monitor.core.metrics.metric import Metric, Predictive


class MeanSquaredError(Metric):
    """mean (y − ŷ)². Its expected sums keep the four parts apart, for the interval and blame."""

    name = "mse"
    families = (Gaussian,)

    def observed(self, y: Vector, residuals: Vector) -> Vector:
        return np.array([residuals @ residuals])

    def realised(self, means: Vector) -> float:
        return float(means[0])

    def expected(self, rows: Predictive, weights: Vector) -> Vector:
        return rows.parts @ weights

    def projected(self, means: Vector, unit: float) -> float:
        return float(means.sum()) * unit

    def interval(self, projected: float, reach: float) -> tuple[float, float]:
        return projected / reach, projected * reach


MSE = MeanSquaredError()
