"""The fixed part of a baseline: its coordinates and its least squares fit."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from drift_monitor.core.arrays import Codes, Matrix, Sums, Vector
from drift_monitor.core.design.layout import Layout
from drift_monitor.core.linear.least_squares import EPSILON32, Solution

# A Gram matrix loses the square of its condition number. Directions weaker than this, relative
# to the strongest, are therefore evaluated on each row, as probes, before anything is summed.
_WEAK = 3e-3


@dataclass(frozen=True)
class Geometry:
    """The fit, with training weights scaled to mean 1.

    The standard design has second moment V diag(s²) Vᵀ, with V = ``directions`` and
    s = ``singular``; the first ``rank`` directions are its range. Whitened coordinates are
    those directions divided by s, so that Ω̃ = I. ``meat`` is M̃ in whitened coordinates.

    ``low`` and ``high`` are the standardised training range of each numeric, and ``shares`` the
    training mean of each basic coordinate. ``held_out`` says that residuals came from a deployed
    model's predictions, and not from this fit.
    """

    layout: Layout
    n: int
    rank: int
    directions: Matrix
    singular: Vector
    coefficients: Vector
    mean_weight: float
    sigma2: float
    training_mse: float
    meat: Matrix
    low: Vector
    high: Vector
    shares: Vector
    held_out: bool

    @cached_property
    def whitener(self) -> Matrix:
        """The functions (basic, rank) that give a row's whitened coordinates."""
        rank = self.rank
        return self.layout.to_standard() @ (self.directions[:, :rank] / self.singular[:rank])

    @cached_property
    def null_functions(self) -> Matrix:
        """The functions (basic, d − rank) that were zero on every training row."""
        return self.layout.to_standard() @ self.directions[:, self.rank :]

    @cached_property
    def effects(self) -> Vector:
        """The prediction, as a function of the basic coordinates."""
        return self.layout.to_standard() @ self.coefficients

    @property
    def slopes(self) -> Vector:
        """The change in the prediction per standard deviation of each numeric."""
        return self.effects[self.layout.numeric]

    @cached_property
    def level_effects(self) -> list[Vector]:
        """Per categorical, what each code adds to the prediction; the last code is "unseen"."""
        return [self.effects[slots.start : slots.stop + 1] for slots in self.layout.slots]

    @cached_property
    def level_shares(self) -> list[Vector]:
        """Per categorical, each known level's share of the training rows."""
        return [self.shares[slots] for slots in self.layout.slots]

    @cached_property
    def influence(self) -> Vector:
        """Per column, the training variance of what it adds to the prediction."""
        categorical = [
            shares @ (effects[:-1] - shares @ effects[:-1]) ** 2
            for shares, effects in zip(self.level_shares, self.level_effects, strict=True)
        ]
        return np.concatenate([self.slopes**2, categorical])

    @cached_property
    def probes(self) -> Matrix:
        """The whitened coordinates (basic, p) that are too weak to take from a Gram matrix."""
        singular = self.singular[: self.rank]
        strong = np.count_nonzero(singular >= _WEAK * singular.max(initial=0))
        return self.whitener[:, strong:]

    @cached_property
    def _lift(self) -> Matrix:
        weak = self.probes.shape[1]
        lift = np.vstack([self.whitener, np.eye(weak, self.rank, self.rank - weak)])
        lift[: len(self.whitener), self.rank - weak :] = 0
        return lift

    def whiten(self, moments: Matrix) -> Matrix:
        """Return Ω* (rank, rank) in whitened coordinates, from moments of [basic, probes]."""
        return self._lift.T @ moments @ self._lift

    def refined(self, gradient: Vector) -> "Geometry":
        """Return the fit after one Newton step, which wins back what ill-conditioning cost it."""
        step = self.whitener.T @ gradient.astype(np.float64) / (self.n * self.singular[: self.rank])
        return replace(
            self, coefficients=self.coefficients + self.directions[:, : self.rank] @ step
        )

    def blind_spots(self) -> Matrix:
        """Return F (basic, d + c): with true coefficients β, a row's bias is basic · F · β.

        β is in the user's units. It has one more entry per categorical, the effect of an unseen
        level, whose prediction uses the mean of the known effects instead.
        """
        layout, null = self.layout, self.directions[:, self.rank :]
        width = len(self.coefficients)
        blind = np.zeros((layout.offsets[-1], width + len(layout.levels)))
        standard = layout.standard_coefficients(np.eye(width))
        blind[:, :width] = self.null_functions @ (null.T @ standard)
        unseen = layout.offsets[1:] - 1
        blind[unseen, :width] -= layout.to_raw()[unseen]
        blind[unseen, width + np.arange(len(unseen))] = 1
        return blind

    def rows(self, numeric: Matrix, codes: Codes) -> "Rows":
        """Place rows of standardised numerics (n, k) and codes (n, c) in this geometry."""
        return Rows(self, numeric, codes)


@dataclass(frozen=True)
class Rows:
    """Rows as a geometry sees them. Each derived array is computed on first use."""

    geometry: Geometry
    numeric: Matrix
    codes: Codes

    @cached_property
    def whitened(self) -> Matrix:
        """The rows (n, rank) in coordinates where training's second moment is the identity."""
        return self.geometry.layout.apply(self.geometry.whitener, self.numeric, self.codes)

    @cached_property
    def prediction(self) -> Vector:
        """The linear model's prediction."""
        return self.geometry.layout.apply(self.geometry.effects, self.numeric, self.codes)

    @cached_property
    def leverage(self) -> Vector:
        """xᵀ (XᵀX)⁺ x: for a training row of weight 1, its hat value."""
        squares: Vector = np.einsum("ij,ij->i", self.whitened, self.whitened)
        return squares / self.geometry.n


def initial_geometry(solution: Solution, n: int, seen: Sums, *, held_out: bool) -> Geometry:
    """Return the geometry as the first pass knows it: without M̃, the shares or the training MSE.

    With no residual degrees of freedom, σ² is taken to be the variance of the target.
    """
    layout, free = solution.layout, n - solution.rank
    sigma2 = solution.mean_square * n / free if free > 0 else solution.target_variance * n / (n - 1)
    extremes = np.array([seen["lowest"], seen["highest"]])
    margin = EPSILON32 * np.abs(extremes) * [[-1], [1]]  # An extreme may come back as float32.
    low, high = layout.standardise(extremes + margin)
    return Geometry(
        layout=layout,
        n=n,
        rank=solution.rank,
        directions=solution.directions,
        singular=solution.singular,
        coefficients=solution.coefficients,
        mean_weight=solution.mean_weight,
        sigma2=sigma2,
        training_mse=sigma2,
        meat=np.zeros((0, 0)),
        low=low,
        high=high,
        shares=np.zeros(0),
        held_out=held_out,
    )
