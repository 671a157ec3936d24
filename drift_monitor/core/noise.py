"""The noise and departure model: E[z² | x] for any row."""

from dataclasses import dataclass, replace

import numpy as np

from drift_monitor.core.arrays import Matrix, Sums, Vector
from drift_monitor.core.geometry import Geometry, Rows
from drift_monitor.core.sandwich import corrected

_KNOTS = np.linspace(0, 1, 17)


def sample_size(geometry_width: int) -> int:
    """Return how many training rows :func:`fit_noise` wants, for this many design columns."""
    return 8192 if geometry_width < 200 else 4096


@dataclass(frozen=True)
class NoiseModel:
    """A log-linear model of the noise, in ranks of the columns and of the prediction."""

    version: int
    grids: Matrix
    theta: Vector

    def to_arrays(self) -> Sums:
        return {"version": np.array(self.version), "grids": self.grids, "theta": self.theta}

    @classmethod
    def from_arrays(cls, arrays: Sums) -> "NoiseModel":
        return cls(int(arrays["version"]), arrays["grids"], arrays["theta"])


def _values(rows: Rows) -> Matrix:
    return np.vstack([rows.numeric.T, rows.prediction])


def _features(grids: Matrix, rows: Rows) -> Matrix:
    scores = (_KNOTS - 0.5) * 12**0.5
    ranks = np.array([np.interp(v, g, scores) for v, g in zip(_values(rows), grids, strict=True)])
    return np.vstack([np.ones(ranks.shape[1]), ranks, ranks**2 / 2 - 0.5]).T


def fit_noise(geometry: Geometry, rows: Rows, residuals: Vector, weights: Vector) -> NoiseModel:
    """Learn from a uniform sample of training rows. ``weights`` are precisions of mean 1."""
    if not geometry.held_out:
        residuals = corrected(residuals, weights * rows.leverage, 0.5, sigma2=geometry.sigma2)
    target = np.maximum(residuals**2 / geometry.training_mse, 1e-6)
    grids = np.quantile(_values(rows), _KNOTS, axis=1).T
    features = _features(grids, rows)
    prior = np.r_[0, np.full(features.shape[1] - 1, 100.0)]
    inverse = np.linalg.inv(features.T @ features + np.diag(prior))
    theta = np.r_[np.log(target.mean()), np.zeros(len(prior) - 1)]
    for _ in range(12):
        step = inverse @ (features.T @ (target * np.exp(-features @ theta) - 1) - prior * theta)
        theta += step / max(1, np.abs(features @ step).max())
    return NoiseModel(0, grids, theta)


def learn(geometry: Geometry, noise: NoiseModel, rows: Rows, residuals: Vector) -> NoiseModel:
    """Return the model after a uniform sample of labelled rows."""
    ratio = np.mean(residuals**2) / row_errors(geometry, noise, rows).sum(axis=1).mean()
    theta = noise.theta.copy()
    theta[0] += np.log(max(ratio, 1e-3)) * len(residuals) / (len(residuals) + 200)
    return replace(noise, version=noise.version + 1, theta=theta)


def row_errors(geometry: Geometry, noise: NoiseModel, rows: Rows) -> Matrix:
    """Return each row's noise, departure, estimation error and unknown part: (n, 4)."""
    errors = np.zeros((len(rows.numeric), 4))
    errors[:, 0] = geometry.training_mse * np.exp(_features(noise.grids, rows) @ noise.theta)
    if not geometry.held_out:
        errors[:, 2] = np.sum((rows.whitened @ geometry.meat) * rows.whitened, axis=1) / geometry.n
    errors[:, 3] = (rows.codes == geometry.layout.levels) @ geometry.influence[len(geometry.low) :]
    return errors
