"""The few rows with the largest errors, and the words that name them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from drift_monitor.core.arrays import Indices, Vector
from drift_monitor.core.noise.scoring import CAPS
from drift_monitor.display.wording import listing

# So few are kept, because each holds a value of the user's.
_MOST_KEPT = 3
# Rows carry the error if they have this share of its rise.
_CARRIED = 0.5


class WildRow(NamedTuple):
    """A row's error over the training MSE, its number from 1 if known, and the cell to blame."""

    error: float
    number: int | None
    column: str
    value: str

    def __str__(self) -> str:
        row = "a row" if self.number is None else f"row {self.number:,}"
        return f"{row} ({self.column} is {self.value})"


def wildest(errors: Vector) -> Indices:
    """Return the places of the few largest errors above the first cap, largest first."""
    wild = np.flatnonzero(errors > CAPS[0])
    return wild[np.argsort(-errors[wild], kind="stable")[:_MOST_KEPT]]


@dataclass(frozen=True)
class WildRows:
    """The worst rows of a table, worst first. Most tables have none."""

    rows: tuple[WildRow, ...] = ()

    def __add__(self, other: WildRows) -> WildRows:
        """Keep the worst of two tables. Their numbers would not say which table they count in."""
        if not (self.rows or other.rows):
            return self
        return self.of([row._replace(number=None) for row in (*self.rows, *other.rows)])

    @classmethod
    def of(cls, rows: list[WildRow]) -> WildRows:
        """Keep the worst of some rows."""
        ranked = sorted(rows, key=lambda row: (-row.error, row.column, row.value))
        return cls(tuple(ranked[:_MOST_KEPT]))

    def clause(self, rows: float, total: float, capped: float, alert: float) -> str:
        """Name the rows if a few carry the rise of the error, and otherwise return "".

        ``total`` and ``capped`` sum the errors of all ``rows``, plainly and under the first cap.
        """
        least = _CARRIED * (total - rows)
        if least <= 0 or not self.rows:
            return ""
        names = listing([str(row) for row in self.rows])
        if sum(row.error - 1 for row in self.rows) >= least:
            return f"a few rows carry most of the rise: {names}"
        if total - capped >= least and capped < alert * rows:
            return f"a few rows carry most of the rise, such as {names}"
        return ""
