"""What moved, harmful or not: single columns, and the directions where Ω* most exceeds Ω̃."""

import math
from collections.abc import Iterator

import numpy as np

from drift_monitor.analysis.assessment import Direction, Finding
from drift_monitor.analysis.findings.evidence import Evidence
from drift_monitor.analysis.wording import figure, listing
from drift_monitor.core.arrays import Vector

_SPECTRUM_POINTS = 64
_DIRECTIONS = 3
# What is material: a mean's move in standard deviations, a factor on a spread, the share of rows
# that changed level, and a factor on a direction's second moment. Chance is added to each.
_MEAN, _SPREAD, _SHARES, _RATIO = 0.5, 1.5, 0.15, 2.0


def spectrum(evidence: Evidence) -> tuple[list[float], list[Direction]]:
    """Return the eigenvalues of Ω̃⁺Ω*, largest first, and the few that stand out, in words."""
    geometry = evidence.reference.geometry
    values = np.maximum(np.linalg.eigvalsh(evidence.omega)[::-1], 0)
    # Without drift, the largest eigenvalue is near the edge of the Marchenko-Pastur law.
    edge = 1 + math.sqrt(geometry.rank / evidence.rows) + math.sqrt(geometry.rank / geometry.n)
    large = [value for value in values[:_DIRECTIONS].tolist() if value > _RATIO * edge**2]
    vectors = np.linalg.eigh(evidence.omega).eigenvectors.T[::-1] if large else ()
    named = [
        _direction(evidence, geometry.whitener @ vector, value)
        for value, vector in zip(large, vectors, strict=False)
    ]
    points = np.linspace(0, len(values) - 1, min(len(values), _SPECTRUM_POINTS)).round().astype(int)
    return values[points].tolist(), [direction for direction in named if direction is not None]


def _direction(evidence: Evidence, function: Vector, ratio: float) -> Direction | None:
    reference, batch = evidence.reference, evidence.moments
    layout, features = batch.layout, reference.features
    mean = float(batch.mean @ function)
    weights = function * math.copysign(1, mean)
    weights[0] = 0
    for slots in layout.slots:
        weights[slots] -= reference.moments.mean[slots] @ weights[slots]
        weights[slots] *= np.sqrt(batch.mean[slots])
        weights[slots.stop] = 0
    size = np.abs(weights)
    terms = [i for i in np.argsort(-size)[:3] if size[i] > size.max() / 3]
    if not terms or (terms[0] >= layout.offsets[0] and batch.mean[terms[0]] * evidence.rows < 10):
        return None  # A few rows of a rare level are no direction.

    def state(i: int) -> str:
        words = ("low", "high") if i < layout.offsets[0] else ("rare", "common")
        return f"{features.labels[i]} is {words[int(weights[i] > 0)]}"

    first, others = features.labels[terms[0]], terms[1:]
    if mean**2 >= ratio / 3 or terms[0] >= layout.offsets[0]:
        text = state(terms[0]) + (f" while {listing([state(i) for i in others])}" if others else "")
    elif others:
        ties = [
            f"{'with' if weights[i] * weights[terms[0]] > 0 else 'against'} {features.labels[i]}"
            for i in others
        ]
        text = f"{first} varies {listing(ties)}"
    else:
        text = f"{first} varies widely"
    columns = list(dict.fromkeys(features.names[layout.owners[i]] for i in terms))
    return Direction(columns, ratio, f"{text}: {figure(ratio, 2)} times the training variance")


def covariate_shift(evidence: Evidence, directions: list[Direction]) -> Iterator[Finding]:
    """Report the size of material moves. They are information: change alone is not harm."""
    if evidence.rows < evidence.thresholds.min_rows:
        return
    reference, batch = evidence.reference, evidence.moments
    training, layout, names = reference.moments, batch.layout, reference.features.names
    error = math.sqrt(1 / evidence.rows + 1 / reference.geometry.n)
    moves: list[tuple[float, int, str]] = []

    varying = np.flatnonzero(~reference.relations.constant)
    unit = training.spread[1 + varying]
    means = (batch.mean - training.mean)[1 + varying] / unit
    spreads = batch.spread[1 + varying] / unit
    by_mean = np.abs(means) / (_MEAN + 3 * error)
    by_spread = np.abs(np.log(np.maximum(spreads, 1e-3))) / (math.log(_SPREAD) + 3 * error)
    for i in np.flatnonzero(np.maximum(by_mean, by_spread) > 1):
        if by_mean[i] > 1:
            way = "up" if means[i] > 0 else "down"
            text = f"is {way} {figure(abs(means[i]), 2)} standard deviations"
        elif spreads[i] < 1e-3:
            text = "hardly varies"
        else:
            text = f"has {figure(spreads[i], 2)} times its spread"
        moves.append((max(by_mean[i], by_spread[i]), varying[i], text))
    for j, slots in enumerate(layout.slots, len(layout.centre)):
        usual = training.mean[slots]
        moved = np.maximum(usual - batch.mean[slots], 0).sum()
        limit = _SHARES + error * np.sqrt(usual * (1 - usual)).sum() / 2
        if moved > limit:
            moves.append((moved / limit, j, f"has {moved:.0%} of its rows in other levels"))

    moves.sort(key=lambda move: -move[0])
    columns = [names[j] for _, j, _ in moves]
    told = [f"{names[j]} {text}" for _, j, text in moves]
    if not moves and directions:
        columns, told = directions[0].columns, [directions[0].description]
    if told:
        message = f"Against training, {listing(told, 3)}. Change alone is not harm."
        yield Finding("covariate_shift", "info", columns, message)
