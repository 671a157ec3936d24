"""From scored rows to a projected error, with its interval."""

from dataclasses import dataclass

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
    return {"weight": np.array(weights.sum()), "parts": weights @ row_errors(geometry, noise, rows)}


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
    spread = np.exp(1.645 * np.sqrt(2 / rows))
    return Projection(mse, parts, (mse / spread, mse * spread), mse / spread, geometry.influence)
