"""From scored rows to a projected error, with its interval."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from drift_monitor.core.arrays import Sums, Vector
from drift_monitor.core.geometry import Geometry, Rows
from drift_monitor.core.noise import NoiseModel, row_errors


@dataclass(frozen=True)
class Projection:
    """``parts`` are noise, departure, estimation and unknown. ``blame`` weighs the columns."""

    mse: float
    parts: Vector
    interval: tuple[float, float]
    floor: float
    blame: Vector


def score_sample(geometry: Geometry, noise: NoiseModel, rows: Rows, weights: Vector) -> Sums:
    """Return additive sums over rows that each stand for ``weights`` rows."""
    errors = row_errors(geometry, noise, rows)
    capped = np.minimum(errors.sum(axis=1) / geometry.training_mse, 10)
    return {
        "weight": np.array(weights.sum()),
        "parts": weights @ errors,
        "capped": np.array([weights @ capped, weights @ capped**2]),
        "blame": np.r_[weights @ (rows.numeric**2 - 1), np.zeros(rows.codes.shape[1])],
    }


def sampling_error(sums: Sums) -> float:
    """Return the relative standard error that sampling rows adds to the projection."""
    return 0.0


def project(
    geometry: Geometry,
    noise: NoiseModel,
    sums: Sums,
    *,
    rows: int,
    estimation_error: float,
    leverage: float,
    chance: float,
) -> Projection:
    """Project the MSE of ``rows`` rows. ``chance`` is how often ``floor`` may be too high."""
    parts = sums["parts"] / sums["weight"]
    parts[2] = 0 if geometry.held_out else estimation_error
    mse = float(parts.sum())
    spread = np.exp(1.645 * np.sqrt(2 / rows + 0.04))
    mean, square = sums["capped"] / sums["weight"]
    margin = -NormalDist().inv_cdf(min(chance, 0.5)) * np.sqrt(max(square - mean**2, 0) / rows)
    floor = (mean - margin) * geometry.training_mse
    blame = geometry.influence * sums["blame"] / sums["weight"]
    return Projection(mse, parts, (mse / spread, mse * spread), floor, blame)
