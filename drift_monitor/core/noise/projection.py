"""From scored rows to a projected error, with its interval."""

import math
from dataclasses import dataclass

import numpy as np

from drift_monitor.core import chance as odds
from drift_monitor.core.arrays import Sums, Vector
from drift_monitor.core.design.geometry import Geometry, Rows
from drift_monitor.core.design.moments import Moments
from drift_monitor.core.noise.blame import blame
from drift_monitor.core.noise.model import (
    NOISE,
    UNKNOWN,
    NoiseModel,
    relative_errors,
)

#: A row counts for at most this many times the training MSE in the floor. A higher cap is
#: used only when the floor reaches a tenth of it, which a few rows cannot bring about.
CAPS = np.array([10, 100, 1e3, 1e4])
_Z90 = 1.645


@dataclass(frozen=True)
class Projection:
    """``parts`` are noise, departure, estimation and unknown.

    ``floor`` is a lower bound on the error of rows like these, which neither chance nor a few wild
    rows can raise. ``blame`` weighs the columns, and lastly what late labels showed.
    """

    mse: float
    parts: Vector
    interval: tuple[float, float]
    floor: float
    blame: Vector


def score_sample(noise: NoiseModel, rows: Rows, weights: Vector) -> Sums:
    """Return additive sums over rows that each stand for ``weights`` rows.

    They are in units of the training MSE. "totals" holds the weights, the taught and guessed
    errors, the variance of z² given x, and the variance that comes from scoring only these rows.
    """
    errors = relative_errors(noise, rows)
    parts, totals = errors.parts, errors.parts.sum(axis=0)
    capped = np.minimum(totals, CAPS[:, None])
    luck = parts[NOISE] * (noise.kurtosis * parts[NOISE] + 4 * (totals - parts[NOISE]))
    deviations = totals - weights @ totals / weights.sum()
    return {
        "parts": parts @ weights,
        "capped": np.array([capped @ weights, capped**2 @ weights]),
        "totals": np.array(
            [
                weights.sum(),
                weights @ errors.taught,
                weights @ errors.guessed,
                weights @ luck,
                (weights * np.maximum(weights - 1, 0)) @ deviations**2,
            ]
        ),
    }


def sampling_error(sums: Sums) -> float:
    """Return the relative standard error that sampling rows adds to the projection."""
    return float(np.sqrt(sums["totals"][-1]) / sums["parts"].sum())


def project(
    geometry: Geometry,
    noise: NoiseModel,
    sums: Sums,
    *,
    batch: Moments,
    training: Moments,
    persistence: Vector,
    leverage: float,
    chance: float,
) -> Projection:
    """Project the MSE of a batch. ``chance`` is how often ``floor`` may be too high."""
    weight, taught = sums["totals"][:2].tolist()
    parts, unit = sums["parts"] / weight, geometry.training_mse
    total = float(parts.sum())
    reach = math.exp(_Z90 * _log_deviation(geometry, noise, sums, batch.rows, leverage))
    return Projection(
        total * unit,
        parts * unit,
        (total * unit / reach, total * unit * reach),
        unit * _floor(geometry, noise, sums["capped"] / weight, batch.rows, persistence, chance),
        blame(geometry, noise, parts, taught / weight, batch, training),
    )


def _log_deviation(
    geometry: Geometry, noise: NoiseModel, sums: Sums, rows: int, leverage: float
) -> float:
    """Return the standard deviation of log(realised / projected MSE).

    The luck of these rows and of the sample are calculated. The weights of the
    other terms, which say how wrong the model itself tends to be, were fitted to the development
    scenarios of the accuracy benchmark.
    """
    weight, _, guessed, luck, _ = sums["totals"]
    total = sums["parts"].sum()
    variance = (
        math.log1p(luck / total * weight / total / rows)
        + 3 * math.log1p(noise.kurtosis / geometry.n)
        + sampling_error(sums) ** 2
        + 0.003
        + 0.7 * guessed / total
        + 2 * sums["parts"][UNKNOWN] / total
        + 0.06 * math.log(max(leverage / max(geometry.rank, 1), 1))
        + 0.09 * abs(math.log(total / weight))
        + min(2 * noise.persistence, 0.25)
    )
    return math.sqrt(variance)


def _floor(
    geometry: Geometry,
    noise: NoiseModel,
    capped: Vector,
    rows: int,
    persistence: Vector,
    chance: float,
) -> float:
    """Return the mean capped error less one standard error, if chance cannot explain its rise.

    The standard error covers the luck of these rows, their autocorrelation, and training's luck.
    """
    mean, square = capped
    persistent = min(persistence[noise.basis.columns].max(initial=0), noise.spread_persistence, 0.9)
    independent = [odds.independent_rows(size, persistent) for size in (rows, geometry.n)]
    variance = np.maximum(square - mean**2, 0) / rows
    variance += noise.spread * (1 / independent[0] - 1 / rows + 1 / independent[1])
    surely = mean - odds.deviations(chance) * np.sqrt(variance)
    floors = np.where(surely > 1, mean - np.sqrt(variance), surely)
    return float(floors[floors >= CAPS / 10].max(initial=floors[0]))
