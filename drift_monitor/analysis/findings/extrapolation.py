"""Predictions that rest on values far outside the training range, and changes of unit."""

import math
from collections.abc import Iterator

import numpy as np

from drift_monitor.analysis.assessment import Finding, Severity
from drift_monitor.analysis.findings.evidence import Evidence
from drift_monitor.analysis.wording import constant_value, figure, listing, portion

_LEAST_SHARE = 0.01
# Rows that follow one another count for less, but a sorted or trending column still counts.
_LEAST_WORTH = 0.05
# A change of scale by the first factor is looked into, and by the second needs no other sign.
# By the third, it is an alert for any column that has an effect at all.
_NOTICED, _PLAIN, _GROSS = 1.5, 8, 30


def extrapolation(evidence: Evidence) -> Iterator[Finding]:
    """Report changes of unit, and extrapolation in the columns that they do not explain."""
    rescaled = list(_rescaled_inputs(evidence)) or list(_rescaled(evidence))
    yield from rescaled
    explained = {name for finding in rescaled for name in finding.columns}
    for finding in _out_of_range(evidence):
        if not explained.issuperset(finding.columns):
            yield finding


def _out_of_range(evidence: Evidence) -> Iterator[Finding]:
    reference, limits, rows = evidence.reference, evidence.thresholds, evidence.rows
    geometry = reference.geometry
    cost = float(evidence.sum("extrapolation")) / rows / evidence.mse
    affected = int(evidence.sum("extrapolated_rows"))
    if cost <= limits.extrapolation_warning or affected < _LEAST_SHARE * rows:
        return
    harm = geometry.slopes**2 * evidence.sum("outside_distance")
    columns = [j for j in np.argsort(-harm) if harm[j] >= 0.1 * harm.max()]
    # Whatever its distribution, a new value lies outside the range of n others 2 times in n.
    worth = max(min(evidence.independent_rows(j) for j in columns) / rows, _LEAST_WORTH)
    if not evidence.beyond_chance(
        affected * worth, rows * worth, 2 * len(columns), geometry.n, tests=len(harm)
    ):
        return
    j, layout, sums = columns[0], geometry.layout, evidence.summary.sums
    low, high = layout.centre[j] + layout.scale[j] * np.array([geometry.low[j], geometry.high[j]])
    reach = sums["lowest"][j] if low - sums["lowest"][j] > sums["highest"][j] - high else None
    reach, low, high = (
        constant_value(reference, j, float(f"{value:.6g}"))
        for value in (sums["highest"][j] if reach is None else reach, low, high)
    )
    names = [reference.features.names[column] for column in columns]
    severity: Severity = "alert" if cost > limits.extrapolation_alert else "warning"
    yield Finding(
        "extrapolation",
        severity,
        names,
        f"In {portion(affected, rows)} the prediction rests on values of {listing(names)} far "
        f"outside the training range: {names[0]} reaches {reach}, and training had {low} to "
        f"{high}. Check the source; if the values are real, label such rows and refit.",
    )


def _rescaled(evidence: Evidence) -> Iterator[Finding]:
    reference = evidence.reference
    before, after = reference.moments.magnitude, evidence.moments.magnitude
    sums = evidence.summary.sums
    # A column that is stuck at one value inside training's range has kept its unit.
    stuck = (sums["lowest"] == sums["highest"]) & (evidence.sum("outside", len(before)) == 0)
    zero = (sums["lowest"] == 0) & (sums["highest"] == 0)
    live = ~(reference.relations.constant | stuck | zero)
    moved = (after >= _NOTICED * before) | (before >= _NOTICED * after)
    for j in np.flatnonzero(live & moved).tolist():
        factor = max(float(after[j] / before[j]), 1e-150)
        size = max(factor, 1 / factor)
        harm = (reference.geometry.slopes[j] * (after[j] - before[j])) ** 2 / evidence.mse
        matters = harm > evidence.thresholds.extrapolation_alert
        if not (matters or (size >= _GROSS and _has_effect(evidence, j))):
            continue
        if not (
            (size >= _PLAIN and _all_rows_moved(evidence, j, factor))
            or _same_shape_elsewhere(evidence, j, factor)
            or _others_stayed(evidence, j, factor)
        ):
            continue
        yield _unit_changed(reference.features.names[j], factor)


def _rescaled_inputs(evidence: Evidence) -> Iterator[Finding]:
    """Find gross changes of unit before a model's preprocessing, which may clip them away.

    A new unit moves the mean of log |x|, and leaves its spread as it was.
    """
    training = evidence.reference.profile.input_logs
    sums = np.stack([training, evidence.sum("input_logs", *training.shape)], axis=1)
    rows = np.maximum(sums[0], 1)
    mean = sums[1] / rows
    spread = np.sqrt(np.maximum(sums[2] / rows - mean**2, 0))
    move, chance = mean[1] - mean[0], 3 * spread[0] * np.sqrt(np.sum(1 / rows, axis=0))
    alike = (spread.max(axis=0) < 2 * spread.min(axis=0)) & (spread.min(axis=0) > 1e-6)
    for j in np.flatnonzero(alike & (np.abs(move) - chance > math.log(_GROSS))):
        yield _unit_changed(evidence.reference.features.input_names[j], math.exp(move[j]))


def _unit_changed(name: str, factor: float) -> Finding:
    size = f"{figure(max(factor, 1 / factor), 2)} times {'larger' if factor > 1 else 'smaller'}"
    return Finding(
        "extrapolation",
        "alert",
        [name],
        f"{name} is about {size} than in training, as if its unit had changed. Check the source, "
        "and convert it back.",
    )


def _has_effect(evidence: Evidence, j: int) -> bool:
    """Return whether a column moves the predictions, or its coefficient is clearly not zero."""
    reference = evidence.reference
    layout = reference.geometry.layout
    error = reference.standard_errors[j + layout.intercept] * layout.scale[j]
    return bool(abs(reference.geometry.slopes[j]) > min(3 * error, 0.1 * evidence.mse**0.5))


def _all_rows_moved(evidence: Evidence, j: int, factor: float) -> bool:
    """Return whether the whole column moved, and not just a heavy tail that came or went."""
    sums, rows = evidence.summary.sums, evidence.rows
    reference, limits = evidence.reference, evidence.thresholds
    if factor > 1:
        usual = max(1 - reference.profile.modal[j], 0.1)
        return _left_range(evidence, j, usual / 2, rows)
    gross = factor <= 1 / _GROSS and rows >= limits.min_rows
    draws = rows if gross else evidence.independent_rows(j)
    return bool(_share_below(evidence, j) ** draws < limits.chance / len(sums["lowest"]))


def _share_below(evidence: Evidence, j: int) -> float:
    """Return the share of training values that are no larger than the batch's largest."""
    largest = max(-evidence.sum("lowest")[j], evidence.sum("highest")[j])
    return evidence.reference.profile.share_below(j, largest)


def _left_range(evidence: Evidence, j: int, least: float, draws: float) -> bool:
    """Return whether a share ``least`` of the rows, and more than chance, left the range."""
    columns = len(evidence.reference.geometry.low)
    share = evidence.sum("outside", columns)[j] / evidence.rows
    n = evidence.reference.geometry.n
    return share >= least and evidence.beyond_chance(share * draws, draws, 2, n, tests=columns)


def _close(value: float, factor: float) -> bool:
    return value > 0 and abs(math.log(value / factor)) < min(abs(math.log(factor)) / 3, 0.35)


def _same_shape_elsewhere(evidence: Evidence, j: int, factor: float) -> bool:
    """Return whether mean and spread changed by one factor, to where training hardly went."""
    training, batch = evidence.reference.moments, evidence.moments
    origin = training.layout.origin[j]
    mean, spread = origin + training.mean[1 + j], training.spread[1 + j]
    return (
        evidence.rows >= evidence.thresholds.min_rows
        and abs(mean) > spread / 2  # Around zero, a new unit looks just like a new variance.
        and _close((origin + batch.mean[1 + j]) / mean, factor)
        and _close(batch.spread[1 + j] / spread, factor)
        and (
            _left_range(evidence, j, 0.05, evidence.independent_rows(j))
            or (_share_below(evidence, j) < 0.05 and _all_rows_moved(evidence, j, factor))
        )
    )


def _others_stayed(evidence: Evidence, j: int, factor: float) -> bool:
    """Return whether the other columns still predict this one, once the factor is undone."""
    reference, batch = evidence.reference, evidence.moments
    training, layout = reference.moments, batch.layout
    varying = evidence.independent_rows(j) * (1 - reference.profile.modal[j])
    if varying < evidence.thresholds.min_rows / 3:
        return False
    # Row j of the inverse second moment is the column's residual on all the others.
    whitener = reference.geometry.whitener
    residual = whitener @ whitener[1 + j]
    if residual[1 + j] <= 0:
        return False
    residual /= residual[1 + j]
    usual = residual @ training.basic @ residual
    expected = -residual
    expected[1 + j] = 0
    spread = expected @ batch.covariance @ expected
    if usual > training.spread[1 + j] ** 2 / 2 or spread <= 0:
        return False
    restored = residual.copy()
    restored[1 + j] = 1 / factor
    restored[0] += (1 / factor - 1) * layout.origin[j]
    return bool(
        _close(batch.covariance[1 + j] @ expected / spread, factor)
        and residual @ batch.basic @ residual
        > max(4 * usual, 2 * restored @ batch.basic @ restored)
    )
