"""How the noise model learns: first from training residuals, then from late labels."""

import math
from dataclasses import replace

import numpy as np

from drift_monitor.core.arrays import Vector
from drift_monitor.core.chance import lag_correlation
from drift_monitor.core.design.geometry import Geometry, Rows
from drift_monitor.core.noise.basis import LINEAR, Features, learn_basis
from drift_monitor.core.noise.blame import with_responses
from drift_monitor.core.noise.model import NoiseModel, modelled, relative_errors
from drift_monitor.core.noise.projection import CAPS
from drift_monitor.core.noise.regressions import Departure, Variance

_LEAST = 1e-6
#: Labels forget earlier rows half as fast when there are only this many of them.
_HALF_WEIGHT_ROWS = 50
#: This many labelled rows with an unseen level, or out of range, halve the guess about such rows.
_UNSEEN_ROWS, _OUTSIDE_ROWS = 20, 200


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
    linear = features.departure[basis.groups == LINEAR]
    trend = linear @ errors / len(errors)
    # Least squares leaves a table no linear trend, so a faint one in a sample of it is chance.
    # A strong one is real: the model has weights, or lacks an intercept.
    faint = len(errors) * float(trend @ trend) < 5 * len(trend)
    if faint and len(errors) < geometry.n and not geometry.held_out:
        errors -= trend @ linear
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
    first = departure.coefficients, variance.coefficients
    noise = NoiseModel(0, basis, departure, variance, curvature, kurtosis, persistence, *first)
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

    One mistyped input or label must not become the model: rows far from both training and the
    other labelled rows are left out, and wild residuals are capped.
    """
    remote = noise.basis.features(rows).remoteness
    near = remote <= 25 * np.clip(_bulk(remote), 1, 400)
    noise = replace(noise, version=noise.version + 1)
    if not near.any():
        return noise
    rows = rows.geometry.rows(rows.numeric[near], rows.codes[near])
    features = noise.basis.features(rows)
    expected = relative_errors(noise, rows, features).parts.sum(axis=0)
    errors = residuals[near] / np.sqrt(rows.geometry.training_mse)
    wild = np.minimum(6 * np.maximum(np.sqrt(expected), _bulk(np.abs(errors))), 1e6)
    errors = errors.clip(-wild, wild)

    # Earlier rows are forgotten slowly, and fast when the labels contradict them.
    weight = len(errors) / (len(errors) + _HALF_WEIGHT_ROWS)
    keep = max(math.exp(-weight * (0.1 + 4 * abs(_surprise(errors, expected)))), 0.02)
    learnt = _refitted(noise, rows, features, errors, keep)
    missed = _surprise(errors, relative_errors(learnt, rows, features).parts.sum(axis=0))
    return replace(learnt, level=math.exp(weight * missed))


def _refitted(
    noise: NoiseModel, rows: Rows, features: Features, errors: Vector, keep: float
) -> NoiseModel:
    """Update both regressions. The mean residual that they still miss becomes the bias."""
    size, groups = len(errors), noise.basis.groups
    departure = noise.departure.updated(features.departure, errors, groups, freedom=size, keep=keep)
    mean, doubt = departure.predict(features.departure)
    left = errors - mean
    bias = _beyond_chance(float(left.sum()) / (size + 10), 2 * float(np.mean(left**2)) / size)
    squares = _squares(left - bias, doubt / departure.noise) + _LEAST
    variance = noise.variance.updated(features.variance, squares, keep=keep)
    unseen_rows = int(np.any(rows.codes == rows.geometry.layout.levels, axis=1).sum())
    outside_rows = int(features.outside.any(axis=0).sum())
    return replace(
        noise,
        departure=departure,
        variance=variance,
        level=1.0,
        bias=bias,
        unlabelled=noise.unlabelled * (1 - size / variance.rows),
        unseen=noise.unseen / (1 + unseen_rows / _UNSEEN_ROWS),
        untested=noise.untested / (1 + outside_rows / _OUTSIDE_ROWS),
    )


def _bulk(values: Vector) -> float:
    """Return a size that all but the largest tenth stay under. A handful show none."""
    return float(np.quantile(values, 0.9, method="lower")) if len(values) >= 5 else 0.0


def _surprise(errors: Vector, expected: Vector) -> float:
    """Return log(realised / expected MSE), shrunk to zero where chance explains it."""
    ratios = np.append(errors**2 / expected.mean(), [1, 1])  # Two rows that went as expected.
    chance = (float(np.var(ratios / ratios.mean())) + 1) / len(errors)
    return _beyond_chance(math.log(ratios.mean()), 4 * chance)


def _squares(residuals: Vector, hat: Vector, power: int = 1) -> Vector:
    """Return e² / (1 − h)^power. A row that fitted itself shows nothing: it gets the mean."""
    judged = hat < 1 - 1e-6
    squares = residuals**2 / np.where(judged, 1 - hat, 1) ** power
    return np.where(judged, squares, squares[judged].mean() if judged.any() else 0)


def _beyond_chance(value: float, variance: float) -> float:
    """Shrink an estimate to zero unless it is large against its standard error."""
    return value * value**2 / (value**2 + variance) if value else 0.0
