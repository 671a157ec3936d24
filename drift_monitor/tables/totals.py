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

# Chance agreement in this many columns is out of the question, and adding them up costs little.
_COLUMNS = 4


class Totals:
    """The sums of a few columns over some rows, with the last of those rows kept apart."""

    def __init__(self, columns: Sequence[Vector]) -> None:
        values = np.array(columns[:_COLUMNS], ndmin=2)
        values[~(np.abs(values) < 1e300)] = 0.0
        self.rows = values.shape[1]
        self.last = values[:, -1:].sum(axis=1)
        self.above = values[:, :-1].sum(axis=1)
        self.peak = np.abs(values[:, :-1]).max(axis=1, initial=0.0)

    def follow(self, earlier: "Totals | None") -> "Totals":
        """Add the rows that came before these."""
        if earlier is not None:
            self.rows += earlier.rows
            self.above += earlier.above + earlier.last
            self.peak = np.maximum(self.peak, np.maximum(earlier.peak, np.abs(earlier.last)))
        return self

    def ends_in_total(self) -> bool:
        """Return whether the last row is the sum of the others, beyond coincidence."""
        filled = self.last != 0
        if (
            self.rows < 5
            or (np.abs(self.last - self.above) > 1e-5 * np.abs(self.last))[filled].any()
        ):
            return False
        # Sparse counts and round fractions do add up by chance.
        towering = np.abs(self.last) > 2 * self.peak
        telling = filled & (towering | (np.round(self.last, 1) != self.last))
        return bool(telling.sum() >= 2 or (telling.all() and towering.all() and self.rows > 20))
