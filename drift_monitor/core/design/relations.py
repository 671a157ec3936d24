"""Exact linear relations among columns: finding sparse ones, and the rows that break them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import permutations

import numpy as np

from drift_monitor.core.arrays import Codes, Indices, Mask, Matrix, Sums, Vector
from drift_monitor.core.design.layout import Layout
from drift_monitor.core.linear.least_squares import (
    EPSILON,
    EPSILON32,
    Solution,
    is_constant,
    precision_counts,
    to_single,
)

# Thinning compares every pair of relations, and nobody reads more than this many.
_MOST_THINNED = 40


def sparse_relations(root: Matrix, null: Matrix, *, resolution: float) -> Matrix:
    """Return a basis (d, q) of the null space in which each vector uses few columns.

    ``root`` is any R with RᵀR the columns' second moment, accurate to ``resolution``. One
    column per relation is regressed on the rest, and terms no larger than the residual go.
    """
    d, q = null.shape
    if q in (0, d):
        return np.eye(d, q)
    from scipy.linalg import qr  # Slow to import, and most tables have no relation.

    order = qr(null.T, mode="r", pivoting=True)[1]
    pivots, free = np.sort(order[:q]), np.sort(order[q:])
    basis, targets = root[:, free], root[:, pivots]
    inverse = np.linalg.pinv(basis, rcond=EPSILON)
    weights = inverse @ targets
    limits = 3 * np.maximum(np.linalg.norm(targets - basis @ weights, axis=0), resolution)
    needed = np.abs(weights) / np.linalg.norm(inverse, axis=1)[:, None] > limits
    for j in np.flatnonzero(~needed.all(axis=0)):
        few = np.zeros(d - q)
        few[needed[:, j]] = np.linalg.lstsq(basis[:, needed[:, j]], targets[:, j])[0]
        if np.linalg.norm(targets[:, j] - basis @ few) <= limits[j]:
            weights[:, j] = few
    relations = np.zeros((d, q))
    relations[pivots, np.arange(q)], relations[free] = 1, -weights
    return _thinned(relations) if q <= _MOST_THINNED else relations


def _thinned(relations: Matrix) -> Matrix:
    """Subtract one relation from another wherever that cancels more terms than it adds."""
    for i, j in permutations(range(relations.shape[1]), 2):
        one, other = relations[:, i], relations[:, j]
        shared = np.flatnonzero((one != 0) & (other != 0))
        if not 2 <= len(shared) <= _MOST_THINNED:
            continue
        options = one[:, None] - np.outer(other, one[shared] / other[shared])
        options[np.abs(options) <= 1e-5 * np.abs(one)[:, None]] = 0
        sizes = np.count_nonzero(options, axis=0)
        if 0 < sizes.min() < np.count_nonzero(one):
            relations[:, i] = options[:, sizes.argmin()]
            return _thinned(relations)
    return relations


@dataclass(frozen=True)
class Relations:
    """The relations that every training row kept: functions (basic, q) that were always zero.

    ``slack`` is the largest residual of each in training. ``single`` marks the numerics that
    training held as float32, and ``constant`` those that never varied.
    """

    layout: Layout
    functions: Matrix
    slack: Vector
    single: Mask
    constant: Mask

    @cached_property
    def members(self) -> Mask:
        """Which columns (numerics, then categoricals) each relation involves: (columns, q)."""
        layout = self.layout
        starts = np.concatenate([np.arange(1, layout.offsets[0]), layout.offsets[:-1]])
        return np.logical_or.reduceat(self.functions != 0, starts, axis=0)

    @cached_property
    def groups(self) -> list[Indices]:
        """The relations by the set of columns they tie. Nested categories make many of one set."""
        found: dict[bytes, list[int]] = {}
        for index, members in enumerate(self.members.T):
            found.setdefault(members.tobytes(), []).append(index)
        return [np.array(group) for group in found.values()]

    @cached_property
    def _columns(self) -> Indices:
        return np.flatnonzero(self.members[: len(self.single)].any(axis=1))

    def residuals(self, raw: Matrix, codes: Codes) -> Matrix:
        """Return each relation's residual (n, q) on rows of raw numerics."""
        layout, columns = self.layout, self._columns
        values, centre = raw[:, columns], layout.centre[columns]
        z = (values - centre) / layout.scale[columns]
        for j in np.flatnonzero(self.constant[columns]):
            # A constant may be written in either float type, in training or in production.
            value, same = values[:, j], np.abs(z[:, j]) <= 4 * EPSILON * (centre[j] != 0)
            same |= value == to_single(centre[j : j + 1])
            if self.single[columns[j]]:
                same |= to_single(value) == centre[j]
            z[same, j] = 0
        residuals: Matrix = z @ self.functions[1 + columns] + self.functions[0]
        tied = self.members[len(self.single) :]
        for c in np.flatnonzero(tied.any(axis=1)):
            residuals += self.functions[layout.offsets[c] + codes[:, c]]
        # An unseen level is a missing direction of its own, not a break of its column's relations.
        residuals[(codes == layout.levels) @ tied] = 0
        return residuals

    def breaks(self, raw: Matrix, codes: Codes) -> Matrix:
        """Return the residuals (n, q), with zero wherever rounding explains them.

        A float32 column may be off by a few units in its last place. Any other is allowed that
        much too, as text may have rounded it, but never over 1e-6 of its distance from the mean
        or of its standard deviation: minutes must not vanish inside an epoch timestamp.
        """
        residuals = self.residuals(raw, codes)
        if not np.any(np.abs(residuals) > 4 * self.slack):
            return np.zeros_like(residuals)
        columns = self._columns[~self.constant[self._columns]]
        values, scale = raw[:, columns], self.layout.scale[columns]
        double, inexact = precision_counts(values)
        single = self.single[columns] | ((double == 0) & (inexact > 0))
        size = np.abs(values) / scale
        distance = np.maximum(np.abs(values - self.layout.centre[columns]) / scale, 1)
        rounding = 4 * EPSILON32 * size
        rounding = np.where(single, rounding, np.minimum(rounding, 1e-6 * distance))
        weights = np.abs(self.functions[1 + columns])
        allowed = (rounding + 8 * EPSILON * size) @ weights
        allowed += self.slack * (4 + distance @ (weights > 0))
        return np.where(np.abs(residuals) > allowed, residuals, 0)

    def independent_breaks(self, rows: Indices, gram: Matrix) -> list[list[int]]:
        """Return the broken groups, one list per independent break, the plainest group first.

        ``rows`` counts the rows that broke each group, and ``gram`` (q, q) sums the products of
        the breaks. One bad column breaks every relation it is in, in proportion: that is one break.
        """
        first = [group[np.argmax(gram[group, group])] for group in self.groups]
        size = np.sqrt(np.diag(gram))
        found: list[list[int]] = []
        for index in sorted(np.flatnonzero(rows), key=lambda g: self.members[:, first[g]].sum()):
            b = first[index]
            for known in found[:_MOST_THINNED]:
                a = first[known[0]]
                parallel = abs(gram[a, b]) > (1 - 1e-6) * size[a] * size[b]
                if parallel and np.any(self.members[:, a] & self.members[:, b]):
                    known.append(int(index))
                    break
            else:
                found.append([int(index)])
        return found


def training_relations(solution: Solution, seen: Sums) -> Relations:
    """Return the fit's null space as relations. Training residuals widen the slack later."""
    layout = solution.layout
    null = solution.directions[:, solution.rank :]
    functions = layout.to_standard() @ sparse_relations(solution.root, null, resolution=1e-12)
    constant = is_constant(seen["lowest"], seen["highest"])
    varying = np.ones(len(functions), dtype=bool)
    varying[0], varying[layout.numeric] = False, ~constant
    # The relation's own weights are rounded too, unless it only says that a column is constant.
    slack = 1e-11 * np.abs(functions[varying]).sum(axis=0)
    return Relations(layout, functions, slack, seen["single"], constant)
