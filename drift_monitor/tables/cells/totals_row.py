"""Recognises a row of totals under or above the data, which would count as one wild row."""

import math
import re
from collections.abc import Sequence

import numpy as np

from drift_monitor.core.arrays import Vector

LABEL = re.compile(
    r"(grand |sub-?)?(totals?|sum|summe|gesamt|gesamtergebnis|totale|totaal|итого|合计|合計):?",
    re.I,
)
ADVICE = "Remove that row and any subtotals or, if it is data, move it to the middle of the table."

COLUMNS = 4
"""How many columns are added up: cheap, and enough to rule out chance."""

# In a shorter table, one row is too easily the sum of the others.
_MIN_ROWS = 5
# Rows that are kept to see in how coarse steps a column moves.
_TAIL_ROWS = 64
# Notes or averages may follow a totals row.
_LAST_ROWS = 4
# A total that was printed with six significant digits is well within this of the true sum.
_TOLERANCE = 2e-5
# A table is refused only if data would match the sums by chance less often than this.
_COINCIDENCE = 1e-6
# A column may hold a mean or a rounded sum instead. Each such makes chance this much likelier.
_DOUBT = 10


class TotalsRowFinder:
    """The sums of a few columns over some rows, and the first and the last of those rows."""

    def __init__(self, columns: Sequence[Vector]) -> None:
        columns = columns[:COLUMNS]
        self.rows = len(columns[0]) if columns else 0
        self.first = np.array([column[:1] for column in columns], ndmin=2)
        self.tail = np.array([column[-_TAIL_ROWS:] for column in columns], ndmin=2)
        with np.errstate(all="ignore"):
            sums = [np.add.reduce(column) for column in columns]
            self.sums = np.array(
                [s if s == s else np.nansum(c) for s, c in zip(sums, columns, strict=True)]
            )

    def follow(self, earlier: "TotalsRowFinder | None") -> "TotalsRowFinder":
        """Add the rows that came before these."""
        if earlier is not None:
            self.rows += earlier.rows
            self.first = earlier.first
            self.tail = np.hstack([earlier.tail, self.tail])[:, -_TAIL_ROWS:]
            with np.errstate(all="ignore"):
                self.sums += earlier.sums
        return self

    def find(self) -> int | None:
        """Return a row near the end that sums those above, or the first if it sums the rest."""
        if self.rows < _MIN_ROWS:
            return None
        cells = np.hstack([self.tail[:, : -_LAST_ROWS - 1 : -1], self.first])
        cells[~np.isfinite(cells)] = 0
        with np.errstate(all="ignore"):
            others = self.sums[:, None] - np.cumsum(cells, axis=1)
            others[:, -1] = self.sums - cells[:, -1]
            fits = np.abs(others - cells) < _TOLERANCE * np.abs(cells)
        for at in np.flatnonzero(fits.any(axis=0)).tolist():
            row, summed = self.rows - 1 - at, self.tail[:, : -1 - at]
            if at == _LAST_ROWS:
                row, summed = 0, self.tail[:, -(self.rows - 1) :]
            # Columns with the same total may be copies, so they count once.
            columns = dict(zip(cells[fits[:, at], at], summed[fits[:, at]], strict=True))
            chance = math.prod(self._chance(*column) for column in columns.items())
            if chance * _DOUBT ** np.count_nonzero(cells[~fits[:, at], at]) < _COINCIDENCE:
                return row
        return None

    def _chance(self, total: float, summed: Vector) -> float:
        """Return how often data would hit the sum by chance: often, if it moves in coarse steps."""
        values = np.unique(np.append(summed[np.isfinite(summed)], 0))
        if len(values) == 1:
            return 1
        peak = np.abs(values).max()
        chance = max(np.diff(values).min() / max(abs(total), peak), _TOLERANCE)
        return float(chance / self.rows if abs(total) > 2 * peak else chance)
