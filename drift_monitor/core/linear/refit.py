"""What a least squares refit gains on later rows, from the Gram matrices of consecutive parts.

Each Gram matrix is Σ v vᵀ for v = [z, r], where z holds a row's columns and r is the deployed
model's residual. Regressing r on z gives the change that a refit makes to the model.
"""

from dataclasses import dataclass

import numpy as np

from drift_monitor.core.arrays import Indices, Matrix, Vector

# The deployed model counts as this many rows, so it stays as it is wherever a window is silent.
_PRIOR_ROWS = 0.1
# This share of the diagonal keeps a matrix invertible when a column has grown huge.
_JITTER = 1e-11
# A fit is scored once it holds this share of its window, and this many rows more than columns.
_FITTED_SHARE, _SPARE_ROWS = 0.3, 4
# Fewer scored rows than this give no usable figure.
_SCORED_ROWS = 16
# The best of a dozen overlapping windows is about this many standard errors lucky, at most.
_MARGIN = 2.0
# A window's newest rows overrule the rest when they gain this many standard errors less.
_CONTRADICTION = 3.0
# Gains are told apart up to 99.9999%. Rounding decides beyond that.
_SMALLEST_RATIO = 1e-6


@dataclass(frozen=True)
class Trial:
    """A refit on the parts from ``start`` on, and the share of the error that it removed.

    ``assured`` is log(error before / error after), less what picking the best window may add.
    """

    start: int
    gain: float
    assured: float


def trials(grams: Matrix, rows: Indices) -> list[Trial]:
    """Try each window that ends at the newest part and has enough rows.

    ``grams`` is (parts, k + 1, k + 1), oldest first. Each later part of a window is scored by the
    fit on the window's parts before it.
    """
    edges, found = np.concatenate([[0], np.cumsum(rows)]), []
    for start in range(len(rows) - 1):
        fitted = edges[start + 1 : -1] - edges[start]
        needed = max(_FITTED_SHARE * (edges[-1] - edges[start]), grams.shape[1] - 1 + _SPARE_ROWS)
        first = start + 1 + int(np.searchsorted(fitted, needed))
        if edges[-1] - edges[first] >= _SCORED_ROWS:
            changes = _solve(np.cumsum(grams[start:-1], axis=0)[first - start - 1 :])
            found.append(_score(start, changes, grams[first:], rows[first:]))
    return found


def unexplained(gram: Matrix, rows: int) -> float:
    """Return RSS / (n − k): the noise variance that is left beside the best linear fit."""
    explained = _solve(gram[None].copy())[0] @ gram[:-1, -1]
    return float(max(gram[-1, -1] - explained, 0) / max(rows - len(gram) + 1, 1))


def _solve(grams: Matrix) -> Matrix:
    """Return each Gram matrix's coefficients (m, k) of r on z. The diagonals are overwritten."""
    diagonal = np.einsum("mii->mi", grams)
    diagonal += _PRIOR_ROWS + _JITTER * diagonal
    return np.asarray(np.linalg.solve(grams[:, :-1, :-1], grams[:, :-1, -1:])[..., 0], float)


def _score(start: int, changes: Matrix, grams: Matrix, rows: Indices) -> Trial:
    """Score each part by its own change d = z · β to the predictions.

    Over n rows, log(Σ r² / Σ (r − d)²) has a standard error of about 2 √(Σ d² / (n Σ r²)).
    """
    products = (grams[:, :, :-1] @ changes[..., None])[..., 0]
    moved = np.maximum(np.einsum("mi,mi->m", products[:, :-1], changes), 0)
    sums: Vector = np.array([grams[:, -1, -1], products[:, -1], moved, rows])
    before, shared, moved, n = np.cumsum(sums[:, ::-1], axis=1)  # The newest 1, 2, ... parts.
    before = np.maximum(before, _SMALLEST_RATIO * moved + np.finfo(float).tiny)
    logs = -np.log(np.maximum(1 + (moved - 2 * shared) / before, _SMALLEST_RATIO))
    errors = 2 * np.sqrt(np.minimum(moved / before, 1) / n)
    contradicting = np.flatnonzero(logs + _CONTRADICTION * errors < logs[-1])
    scored = contradicting[-1] if len(contradicting) else -1
    log = float(logs[scored])
    return Trial(start, float(-np.expm1(-log)), log - _MARGIN * float(errors[scored]))
