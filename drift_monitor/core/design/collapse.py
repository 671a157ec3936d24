"""Directions that training had and a batch lacks: stuck columns, absent levels, new relations."""

from dataclasses import dataclass

import numpy as np

from drift_monitor.core.arrays import Indices, Mask, Matrix
from drift_monitor.core.design.moments import Moments
from drift_monitor.core.design.precision import EPSILON, EPSILON32
from drift_monitor.core.design.relations import sparse_relations

# A direction is gone when its spread in the batch is under the first figure, on columns of unit
# scale. It counts as lost only if its spread in training was over the second.
_GONE = 1e-5
_PRESENT = 1e-3
# Centring a Gram matrix costs about this many ε of a squared size, and so leaves a spread of
# 6e-8 of the size. A column under the next round figure is flat, and relations found from the
# matrix are good to ten times that.
_CENTRING_ULPS, _FLAT, _RESOLUTION = 16, 1e-7, 1e-6
# A spread in training must also be this many times float32's rounding, to be more than rounding.
_OVER_ROUNDING = 10
# Few rows obey some relation by their number alone. Relations are sought only in a batch with
# this many rows for each column, and some to spare. More would be safer, and blind for longer.
_ROWS_PER_COLUMN, _SPARE_ROWS = 2, 10


@dataclass(frozen=True)
class Collapse:
    """How a batch's rank falls short of training's.

    ``flat`` lists the basic coordinates that did not vary. ``relations`` (basic, q) are the new
    ties among the others; they are not worked out for a batch too small to show them.
    """

    lost: int
    flat: Indices
    relations: Matrix


def find_collapse(batch: Moments, training: Moments, stuck: Mask, single: Mask) -> Collapse:
    """Compare null spaces. ``stuck`` and ``single`` mark the constant and the float32 numerics."""
    layout = batch.layout
    width = len(batch.mean)
    # Each categorical's commonest level is implied by the others, and the 1 by centring.
    free = np.ones(width, dtype=bool)
    free[0] = False
    for slots in layout.slots:
        free[slots.start + np.argmax(batch.mean[slots.start : slots.stop + 1])] = False
    size = np.sqrt(np.diag(batch.basic))
    still = batch.spread <= _FLAT * size
    still[layout.numeric] |= stuck
    flat, moving = np.flatnonzero(free & still), np.flatnonzero(free & ~still)

    spread = batch.spread[moving]
    correlation = batch.covariance[np.ix_(moving, moving)] / np.outer(spread, spread)
    rounding = np.sqrt(_CENTRING_ULPS * EPSILON) * size
    rounding[layout.numeric] += EPSILON32 * batch.magnitude * single
    rounding = rounding[moving] / spread
    values, vectors = np.zeros(0), np.zeros((len(moving), 0))
    if not _exceeds(correlation, rounding.max(initial=_GONE) ** 2):
        values, vectors = np.linalg.eigh(correlation)
    limits = np.maximum(_GONE, np.linalg.norm(vectors.T * rounding, axis=1))
    gone = values <= limits**2

    def as_functions(weights: Matrix) -> Matrix:
        functions = np.zeros((width, weights.shape[1]))
        functions[moving] = weights / spread[:, None]
        functions[0] = -batch.mean @ functions
        return functions

    null = np.hstack([np.zeros((width, len(flat))), as_functions(vectors[:, gone])])
    null[flat, np.arange(len(flat))], null[0, : len(flat)] = 1, -batch.mean[flat]
    coarsest = float(np.max(EPSILON32 * training.magnitude * single, initial=0))
    present = max(_PRESENT, _OVER_ROUNDING * coarsest)
    lost = _rank_in_training(null, training, present)

    relations = np.zeros((width, 0))
    if lost and gone.any() and batch.rows >= _ROWS_PER_COLUMN * len(moving) + _SPARE_ROWS:
        root = (vectors * np.sqrt(np.maximum(values, 0))).T
        relations = as_functions(sparse_relations(root, vectors[:, gone], resolution=_RESOLUTION))
        # One of training's own relations, less the terms that are flat here, is not new.
        known = null[:, : len(flat)]
        pull = known.T @ training.basic
        rest = relations - known @ np.linalg.lstsq(pull @ known, pull @ relations)[0]
        new = [_rank_in_training(f[:, None], training, present) > 0 for f in rest.T]
        relations = relations[:, new]
    return Collapse(lost, flat, relations)


def _exceeds(symmetric: Matrix, floor: float) -> bool:
    """Return whether every eigenvalue is above ``floor``, far faster than by finding them."""
    try:
        np.linalg.cholesky(symmetric - floor * np.eye(len(symmetric)))
    except np.linalg.LinAlgError:
        return False
    return True


def _rank_in_training(functions: Matrix, training: Moments, present: float) -> int:
    """Return how many independent combinations of the functions were not zero in training."""
    layout = training.layout
    if not layout.intercept and not len(layout.levels) and functions.size:
        # A design through the origin holds only the functions whose raw constant is zero.
        constants = functions[0] - layout.origin @ functions[1:]
        if np.any(np.abs(constants) > _GONE * (1 + np.abs(layout.origin) @ np.abs(functions[1:]))):
            functions = functions @ np.linalg.svd(constants[None, :]).Vh[1:].T
    if not functions.size:
        return 0
    unit = np.where(training.spread > 0, training.spread, 1)
    basis = np.linalg.qr(functions * unit[:, None]).Q / unit[:, None]
    moments = basis.T @ training.basic @ basis
    if _exceeds(moments, present**2):
        return len(moments)
    return int(np.sum(np.linalg.eigvalsh(moments) > present**2))
