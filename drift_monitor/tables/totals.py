"""Recognises a row of totals under the data, which would otherwise count as one wild row."""

import re
from collections.abc import Sequence

import numpy as np

from drift_monitor.core.arrays import Vector

LABEL = re.compile(
    r"(grand |sub-?)?(totals?|sum|summe|gesamt|gesamtergebnis|totale|totaal|итого|合计|合計):?",
    re.I,
)
ADVICE = "Remove that row or, if it is data, move it up from the end."

COLUMNS = 4
"""How many columns are added up: cheap, and enough to rule out chance."""

_TAIL_ROWS = 64


class Totals:
    """The sums of a few columns over some rows, and the last of those rows."""

    def __init__(self, columns: Sequence[Vector]) -> None:
        columns = columns[:COLUMNS]
        self.rows = len(columns[0]) if columns else 0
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
            self.tail = np.hstack([earlier.tail, self.tail])[:, -_TAIL_ROWS:]
            with np.errstate(all="ignore"):
                self.sums += earlier.sums
        return self

    def ends_in_total(self) -> bool:
        """Return whether the last row is the sum of the others, beyond coincidence."""
        if self.rows < 5:
            return False
        last = self.tail[:, -1]
        filled = np.isfinite(last) & (last != 0)
        if not (np.abs(self.sums[filled] / 2 - last[filled]) < 1e-5 * np.abs(last[filled])).all():
            return False
        # Sparse counts and round fractions do add up by chance.
        peak = np.abs(np.nan_to_num(self.tail[:, :-1])).max(axis=1)
        towering = filled & (peak > 0) & (np.abs(last) / 2 > peak)
        telling = towering | (filled & (np.round(last, 1) != last))
        return bool(telling.sum() >= 2 or (towering.all() and self.rows > 20))
