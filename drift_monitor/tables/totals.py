"""Recognises a row of totals under or above the data, which would count as one wild row."""

import re
from collections.abc import Sequence

import numpy as np

from drift_monitor.core.arrays import Matrix, Vector

LABEL = re.compile(
    r"(grand |sub-?)?(totals?|sum|summe|gesamt|gesamtergebnis|totale|totaal|итого|合计|合計):?",
    re.I,
)
ADVICE = "Remove that row or, if it is data, move it to the middle of the table."

COLUMNS = 4
"""How many columns are added up: cheap, and enough to rule out chance."""

_TAIL_ROWS = 64
# Notes or averages may follow a totals row.
_LAST_ROWS = 4


class Totals:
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

    def follow(self, earlier: "Totals | None") -> "Totals":
        """Add the rows that came before these."""
        if earlier is not None:
            self.rows += earlier.rows
            self.first = earlier.first
            self.tail = np.hstack([earlier.tail, self.tail])[:, -_TAIL_ROWS:]
            with np.errstate(all="ignore"):
                self.sums += earlier.sums
        return self

    def total_row(self) -> int | None:
        """Return a row near the end that sums those above, or the first if it sums the rest."""
        if self.rows < 5:
            return None
        cells = np.hstack([self.tail[:, : -_LAST_ROWS - 1 : -1], self.first])
        cells[~np.isfinite(cells)] = 0
        with np.errstate(all="ignore"):
            others = self.sums[:, None] - np.cumsum(cells, axis=1)
            others[:, -1] = self.sums - cells[:, -1]
            fits = (np.abs(others - cells) < 2e-5 * np.abs(cells)) | (cells == 0)
        for at in np.flatnonzero(fits.all(axis=0)).tolist():
            row = self.rows - 1 - at if at < _LAST_ROWS else 0
            numbers = np.arange(self.rows - self.tail.shape[1], self.rows)
            if self._beyond_chance(cells[:, at], self.tail[:, numbers != row]):
                return row
        return None

    def _beyond_chance(self, total: Vector, neighbours: Matrix) -> bool:
        """Sparse counts and round fractions do add up by chance."""
        peak = np.abs(np.nan_to_num(neighbours)).max(axis=1)
        towering = (peak > 0) & (np.abs(total) / 2 > peak)
        telling = towering | (np.round(total, 1) != total)
        return bool(telling.sum() >= 2 or (towering.all() and self.rows > 20))
