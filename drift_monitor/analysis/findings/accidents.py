"""Relations that training kept by accident, because their levels are rare."""

from typing import NamedTuple

import numpy as np

from drift_monitor.analysis.reference import Reference
from drift_monitor.core.arrays import Vector
from drift_monitor.core.design.relations import BreakSums

# A relation may be an accident if it rests on at most this many training rows, and this share.
_FEW_ROWS, _FEW_SHARE = 10, 0.05
# Standardised figures that agree this well are equal but for rounding.
_EQUAL = 1e-6


class Accident(NamedTuple):
    """How many of how many rows break some relations by chance, and if only ``rare`` levels do."""

    usual: tuple[float, float]
    rare: bool


def accident(
    reference: Reference, breaks: BreakSums, independent: list[list[int]]
) -> Accident | None:
    """Return what chance explains of some independent breaks, if anything.

    Rare levels can coincide in training by chance, and then any later row of theirs may part them.
    Those that coincided once show as rows of leverage 1, whose number predicts the next.
    """
    relations, known, n = reference.relations, reference.profile.self_fitted, reference.space.n
    indices = np.concatenate([relations.groups[g] for groups in independent for g in groups])
    support = _support(reference)
    rare = support <= min(_FEW_ROWS, _FEW_SHARE * n)
    excused = rare | (np.diag(breaks.gram) == 0)
    # A rare dummy also breaks, in the same rows, any other relation that was written with it.
    if all(any(excused[relations.groups[g]].all() for g in groups) for groups in independent):
        return Accident((float(min(max(known, support[rare].sum()), n)), float(n)), rare=True)
    among_levels = not relations.members[: len(relations.constant), indices].any()
    return (
        Accident((float(known), float(n)), rare=False) if among_levels and 0 < known < n else None
    )


def _support(reference: Reference) -> Vector:
    """Return the training rows that each relation rests on: those off its columns' usual level.

    A numeric with two values is a level's dummy. A relation with any other rests on all rows.
    """
    space, training, functions = reference.space, reference.moments, reference.relations.functions
    mean, width = training.mean[space.layout.numeric], space.high - space.low
    variance = training.spread[space.layout.numeric] ** 2
    dummy = np.isclose(variance, (mean - space.low) * (space.high - mean), rtol=_EQUAL, atol=0)
    dummy &= ~reference.relations.constant
    unusual = np.ones(len(mean))
    unusual[dummy] = np.minimum(mean - space.low, space.high - mean)[dummy] / width[dummy]
    shares = (unusual[:, None] * (functions[space.layout.numeric] != 0)).max(axis=0, initial=0)
    for slots in space.layout.slots:
        levels, weights = training.mean[slots], functions[slots]
        shares = np.maximum(shares, levels @ (np.abs(weights - weights[levels.argmax()]) > _EQUAL))
    return np.asarray(np.round(shares * space.n))
