"""The noise and departure model: E[z² | x] for any row."""

from dataclasses import dataclass

import numpy as np

from drift_monitor.core.arrays import Matrix, Sums, Vector
from drift_monitor.core.geometry import Geometry, Rows


def sample_size(geometry_width: int) -> int:
    """Return how many training rows :func:`fit_noise` wants, for this many design columns."""
    return 8192


@dataclass(frozen=True)
class NoiseModel:
    """The training noise, the same for every row."""

    version: int
    variance: float

    def to_arrays(self) -> Sums:
        return {"version": np.array(self.version), "variance": np.array(self.variance)}

    @classmethod
    def from_arrays(cls, arrays: Sums) -> "NoiseModel":
        return cls(int(arrays["version"]), float(arrays["variance"]))


def fit_noise(geometry: Geometry, rows: Rows, residuals: Vector, weights: Vector) -> NoiseModel:
    """Learn from a uniform sample of training rows. ``weights`` are precisions of mean 1."""
    return NoiseModel(0, geometry.training_mse if geometry.held_out else geometry.sigma2)


def row_errors(geometry: Geometry, noise: NoiseModel, rows: Rows) -> Matrix:
    """Return each row's noise, departure, estimation error and unknown part: (n, 4)."""
    errors = np.zeros((len(rows.numeric), 4))
    errors[:, 0] = noise.variance
    if not geometry.held_out:
        errors[:, 2] = np.sum((rows.whitened @ geometry.meat) * rows.whitened, axis=1) / geometry.n
    return errors
