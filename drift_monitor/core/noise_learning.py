"""How the noise model learns: first from training residuals, then from late labels."""

from dataclasses import replace

import numpy as np

from drift_monitor.core.arrays import Vector
from drift_monitor.core.blame import with_responses
from drift_monitor.core.chance import lag_correlation
from drift_monitor.core.geometry import Geometry, Rows
from drift_monitor.core.noise import NoiseModel, modelled, relative_errors
from drift_monitor.core.noise_basis import LINEAR, learn_basis
from drift_monitor.core.noise_fits import Departure, Variance
from drift_monitor.core.projection import CAPS

_LEAST = 1e-6
#: Labels forget earlier rows half as fast when there are only this many of them.
_HALF_WEIGHT_ROWS = 50


def sample_size(geometry_width: int) -> int:
    """Return how many rows to learn from, for this many design columns."""
    return 8192 if geometry_width < 200 else 4096


def fit_noise(geometry: Geometry, rows: Rows, residuals: Vector, weights: Vector) -> NoiseModel:
    """Learn from a uniform sample of training rows. ``weights`` are precisions of mean 1."""
    errors = residuals / np.sqrt(geometry.training_mse)
    hat = np.zeros(len(errors)) if geometry.held_out else weights * rows.leverage
    # A sample's MSE is not the table's. What scaling cannot mend, as in an exact fit, is added.
    sampled = float(_squares(errors, hat, power=2).mean())
    errors /= np.sqrt(max(sampled, 0.25))
    least = max(1 - 4 * sampled, _LEAST)
    total = float(_squares(errors, hat).mean()) + least

    basis = learn_basis(rows, errors)
    features = basis.features(rows)
    if not geometry.held_out:  # Any linear trend in the sample is chance: the table has none.
        linear = features.departure[basis.groups == LINEAR]
        errors -= linear @ errors / len(errors) @ linear
    departure = Departure.blank(len(basis.groups)).updated(
        features.departure, errors, basis.groups, freedom=float(np.sum(1 - hat)), keep=0
    )
    mean, doubt = departure.predict(features.departure)
    squares = _squares(errors - mean, hat + doubt / departure.noise) + least
    variance = Variance.blank(len(features.variance), float(squares.mean()))
    variance = variance.updated(features.variance, squares, keep=0)

    kurtosis = max(float(np.var(squares / variance.predict(features.variance))), 1.0)
    curvature = float(np.mean(mean**2))
    persistence = max(lag_correlation(errors - mean) - len(errors) ** -0.5, 0.0)
    noise = NoiseModel(0, basis, departure, variance, curvature, kurtosis, persistence, 1.0)
    # The training rows themselves must never read as worse than they were.
    fitted = modelled(geometry, noise, features).parts.sum(axis=0)
    level = min(total / float(fitted.mean()), 1.0)
    capped = np.minimum(level * fitted, CAPS[0])
    # Neighbours in a sample lie n / size rows apart in the table.
    persistent = lag_correlation(capped) ** (len(capped) / geometry.n)
    noise = replace(noise, level=level, spread=float(capped.var()), spread_persistence=persistent)
    return with_responses(noise, rows)


def learn_labels(noise: NoiseModel, rows: Rows, residuals: Vector) -> NoiseModel:
    """Return the model after a uniform sample of labelled rows.

    Earlier rows are forgotten slowly, and fast when the labels contradict them beyond chance.
    What the regressions then still miss is carried forward as a bias and a level.
    """
    features, size = noise.basis.features(rows), len(residuals)
    expected = relative_errors(noise, rows, features).parts.sum(axis=0)
    errors = residuals / np.sqrt(rows.geometry.training_mse)
    # One mistyped label must not become the model.
    wild = 6 * np.maximum(np.sqrt(expected), np.quantile(np.abs(errors), 0.9, method="lower"))
    errors = errors.clip(-wild, wild).clip(-1e30, 1e30)
    realised = float(np.mean(errors**2)) + _LEAST
    chance = (float(np.var(errors**2 / realised)) + 1) / size  # The variance of log realised.
    surprise = max(abs(np.log(realised / expected.mean())) - 1.5 * np.sqrt(chance), 0)
    keep = max(float(np.exp(-(0.1 + 4 * surprise) * size / (size + _HALF_WEIGHT_ROWS))), 0.02)

    departure = noise.departure.updated(
        features.departure, errors, noise.basis.groups, freedom=size, keep=keep
    )
    mean, doubt = departure.predict(features.departure)
    left = errors - mean
    bias = _beyond_chance(float(left.mean()), 2 * float(np.mean(left**2)) / size)
    squares = _squares(left - bias, doubt / departure.noise) + _LEAST
    variance = noise.variance.updated(features.variance, squares, keep=keep)
    unseen_rows = int(np.any(rows.codes == rows.geometry.layout.levels, axis=1).sum())
    learnt = replace(
        noise,
        version=noise.version + 1,
        departure=departure,
        variance=variance,
        curvature=noise.curvature * keep,
        level=1.0,
        bias=bias,
        unlabelled=noise.unlabelled * (1 - size / variance.rows),
        unseen=noise.unseen / (1 + unseen_rows / 20),
    )
    refitted = relative_errors(learnt, rows, features).parts.sum(axis=0).mean()
    gap = _beyond_chance(float(np.log(realised / refitted)), chance)
    return replace(learnt, level=float(np.exp(0.6 * gap * size / (size + _HALF_WEIGHT_ROWS))))


def _squares(residuals: Vector, hat: Vector, power: int = 1) -> Vector:
    """Return e² / (1 − h)^power. A row that fitted itself shows nothing: it gets the mean."""
    judged = hat < 1 - 1e-6
    squares = residuals**2 / np.where(judged, 1 - hat, 1) ** power
    return np.where(judged, squares, squares[judged].mean() if judged.any() else 0)


def _beyond_chance(value: float, variance: float) -> float:
    """Shrink an estimate to zero unless it is large against its standard error."""
    return value * value**2 / (value**2 + variance) if value else 0.0
