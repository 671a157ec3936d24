"""What is ordinary for each column, learnt in training, so that findings can allow for chance."""

from dataclasses import dataclass

import numpy as np

from drift_monitor.core.additive import Additive
from drift_monitor.core.arrays import Codes, Indices, Matrix, Vector
from drift_monitor.core.design.layout import Layout
from drift_monitor.core.design.moments import Moments

#: Probabilities at which |x| is recorded, closer together in both tails. Stored baselines fix them.
GRID = np.concatenate([[0], 0.5 ** np.arange(7, 1, -1), 1 - 0.5 ** np.arange(1, 12, 0.5)])


@dataclass(frozen=True)
class Profile:
    """Facts about the training rows.

    ``nulls``, ``unseen_expected`` and ``null_rows`` count rows among the ``rows_read``, by input
    column. ``self_fitted`` counts rows of leverage 1. Per design column (numerics, then
    categoricals), ``autocorrelation`` is at lag 1, and ``modal`` the share of the
    commonest value. ``magnitudes`` (grid, numerics) holds quantiles of |x|. ``input_logs``
    has the :func:`log_sums` of the user's numerics, if a model derives its features from them.
    """

    rows_read: int
    null_rows: int
    nulls: Indices
    unseen_expected: Indices
    self_fitted: int
    autocorrelation: Vector
    modal: Vector
    magnitudes: Matrix
    input_logs: Matrix

    def share_below(self, column: int, magnitude: float) -> float:
        """Return at least the share of training rows whose |x| is at most ``magnitude``."""
        above = np.searchsorted(self.magnitudes[:, column], magnitude, side="right")
        return float(GRID[above]) if above < len(GRID) else 1.0


def log_sums(values: Matrix) -> Matrix:
    """Return (3, k): each column's count of finite nonzero values, Σ log |x| and Σ log² |x|."""
    counted = np.isfinite(values) & (values != 0)
    logs = np.log(np.abs(values), where=counted, out=np.zeros_like(values))
    return np.array([counted.sum(axis=0), logs.sum(axis=0), np.einsum("ij,ij->j", logs, logs)])


@dataclass(frozen=True)
class StepSums(Additive):
    """Per design column, the total size of the ``count`` steps from one row to the next."""

    sizes: Vector
    count: int


def step_sums(numeric: Matrix, codes: Codes) -> StepSums:
    """Sum how far each row lies from the one before: half a squared step, or a change of level."""
    steps = np.diff(numeric, axis=0)
    changes = np.count_nonzero(np.diff(codes, axis=0), axis=0)
    sizes = np.concatenate([np.einsum("ij,ij->j", steps, steps) / 2, changes])
    return StepSums(sizes, len(steps))


def autocorrelation(sums: StepSums, training: Moments) -> Vector:
    """Return one less the mean step over the mean step of shuffled rows."""
    layout = training.layout
    differ = [1 - np.sum(training.mean[slots] ** 2) for slots in layout.slots]
    shuffled = np.concatenate([training.spread[layout.numeric] ** 2, differ])
    steps = sums.sizes / max(sums.count, 1)
    return np.clip(1 - steps / np.where(shuffled > 0, shuffled, np.inf), 0, 1)


def modal_shares(numeric: Matrix, training: Moments) -> Vector:
    """Return the share of each column's commonest value; numerics come from a sample."""
    repeats = [np.unique(column, return_counts=True)[1].max() for column in numeric.T]
    levels = [training.mean[slots].max() for slots in training.layout.slots]
    return np.concatenate([np.divide(repeats, len(numeric)), levels])


def magnitude_grid(numeric: Matrix, layout: Layout) -> Matrix:
    """Return quantiles of raw |x|, from a sample of standardised numerics."""
    return np.quantile(np.abs(numeric * layout.scale + layout.centre), GRID, axis=0)
