"""A summary beside its baseline: what every finding is drawn from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drift_monitor.analysis.assessment import Thresholds
from drift_monitor.analysis.reference import Reference
from drift_monitor.analysis.scan.summary import Summary
from drift_monitor.core import chance
from drift_monitor.core.arrays import Matrix
from drift_monitor.core.design.moments import Moments, mean_moments


@dataclass(frozen=True)
class Evidence:
    """Derived figures are computed on first use, and need at least one usable row."""

    reference: Reference
    summary: Summary
    thresholds: Thresholds

    @property
    def rows(self) -> int:
        """The number of usable rows."""
        return self.summary.rows_used

    @property
    def mse(self) -> float:
        """The training MSE, the unit of harm."""
        return self.reference.geometry.training_mse

    @cached_property
    def moments(self) -> Moments:
        """The batch's moments."""
        return mean_moments(self.summary.sums, self.rows, self.reference.geometry.layout)

    @cached_property
    def omega(self) -> Matrix:
        """Ω* over training's range, in coordinates where Ω̃ = I."""
        return self.reference.geometry.whiten(self.moments.full)

    def sum(self, name: str, *shape: int) -> NDArray[Any]:
        """Return a sum that the summary leaves out when it is zero."""
        found = self.summary.sums.get(name)
        return np.zeros(shape, dtype=np.int64) if found is None else found

    def beyond_chance(
        self, count: float, rows: float, known: float, known_rows: float, *, tests: int = 1
    ) -> bool:
        """Return whether ``count`` of ``rows`` is too many, after ``known`` of ``known_rows``."""
        if count * known_rows <= known * rows:
            return False
        return chance.tail(count, rows, known, known_rows) < self.thresholds.chance / tests

    def independent_rows(self, column: int) -> float:
        """Return how many independent values a design column has in this many rows."""
        return chance.independent_rows(self.rows, self.reference.profile.persistence[column])
