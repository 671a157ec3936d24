"""Rows' squared errors as the tallies that a monitor pools: of all rows, and of each segment."""

import math
from dataclasses import dataclass

import numpy as np

from drift_monitor.analysis.reference import Reference
from drift_monitor.analysis.scan.segments import admit, segment_codes
from drift_monitor.analysis.signals import ErrorTally
from drift_monitor.analysis.wild_rows import WildRow, WildRows, wildest
from drift_monitor.core.arrays import Indices, Vector
from drift_monitor.core.chance import inflation, lag_correlation
from drift_monitor.core.noise.model import NoiseModel
from drift_monitor.core.noise.scoring import CAPS
from drift_monitor.display.wording import figure
from drift_monitor.tables import Block, Table

#: Rows sorted by their error look wholly dependent. Held to this, nine rows still count as one.
MOST_AUTOCORRELATION = 0.8
#: Var[z² / σ²] of normal noise. A handful of rows may show less by chance, so it is the least used.
NORMAL_VARIANCE = 2
# Training's tails may show far more, but capped errors do not vary so much.
_MOST_VARIANCE = 8
_MOST_SEGMENTS = 1000
# A row's error is held to this, so that sums of errors stay finite.
_LARGEST = 1e100


def tally(
    sums: Vector, *, variance: float, autocorrelation: float, training_rows: int
) -> ErrorTally:
    """``sums`` are the rows, their errors, and for each cap the capped errors and their squares.

    ``variance`` and ``autocorrelation`` are those of a row's error when nothing has changed.
    """
    rows, total, *rest = sums.tolist()
    usual, factor = rows * float(variance), inflation(float(autocorrelation))
    capped, squares = tuple(rest[: len(CAPS)]), tuple(rest[len(CAPS) :])
    return ErrorTally(
        rows, total, capped, squares, usual, usual * (factor - 1), usual * factor / training_rows
    )


@dataclass(frozen=True)
class BlockErrors:
    """One block's sums as :func:`tally` takes them, and the lag-1 autocorrelation of its errors."""

    whole: Vector
    segments: dict[str, Vector]
    autocorrelation: float
    wild: list[WildRow]


class RealisedErrors:
    """Tallies labelled rows. Any thread may call :meth:`block`; one passes on to :meth:`add`."""

    def __init__(self, reference: Reference, table: Table | None, by: str | None) -> None:
        found = by and table and table.has(by, hint=reference.encoder.schema.names)
        self._reference, self._by = reference, by if found else None
        #: The columns that each block must hold as text.
        self.keys = [self._by] if self._by else []
        self._whole, self._lagged = np.zeros(2 + 2 * len(CAPS)), 0.0
        self._segments: dict[str, Vector] = {}
        self._wild = WildRows()

    def block(self, block: Block, positions: Indices, residuals: Vector) -> BlockErrors:
        """Sum the residuals of some of a block's rows."""
        if not self._by:
            return self.rows(positions, residuals, positions, [])
        codes, names = segment_codes(block, self._by)
        return self.rows(positions, residuals, codes[positions - block.start], names)

    @np.errstate(over="ignore")
    def rows(
        self, positions: Indices, residuals: Vector, codes: Indices, names: list[str]
    ) -> BlockErrors:
        """Sum residuals. ``codes`` are their places among the segments' ``names``, if any."""
        errors = np.fmin(residuals**2 / self._reference.model.training_mse, _LARGEST)
        capped = np.minimum(errors, CAPS[:, None])
        terms = np.vstack([np.ones(len(errors)), errors, capped, capped**2])
        segments: dict[str, Vector] = {}
        if names:
            found, first, codes = np.unique(codes, return_index=True, return_inverse=True)
            sums = np.array([np.bincount(codes, term) for term in terms]).T
            for group in np.argsort(first):
                name = names[found[group]]
                segments[name] = segments.get(name, 0) + sums[group]
        wild = [
            WildRow(float(errors[i]), int(positions[i]) + 1, "its residual", figure(residuals[i]))
            for i in wildest(errors)
        ]
        lagged = lag_correlation(errors) if len(errors) else 0
        return BlockErrors(terms.sum(axis=1), segments, lagged, wild)

    def add(self, block: BlockErrors) -> None:
        """Take the next block's sums."""
        self._whole += block.whole
        self._wild = WildRows.of([*self._wild.rows, *block.wild])
        self._lagged += block.whole[0] * block.autocorrelation
        for value, sums in block.segments.items():
            name = admit(value, self._segments, _MOST_SEGMENTS - 1)
            self._segments[name] = self._segments.get(name, 0) + sums

    def wild_rows(self, alert: float) -> str:
        """Return a clause that names the rows, if a few carry the error."""
        rows, total, capped, *_ = self._whole.tolist()
        return self._wild.clause(rows, total, capped, alert)

    def tallies(self, noise: NoiseModel) -> tuple[ErrorTally, dict[str, ErrorTally]]:
        """Return the tally of all the rows, and that of each segment. It needs a row."""
        rows = self._whole[0]
        own = self._lagged / rows - 1 / math.sqrt(rows)  # Less what chance gives.
        # The squares of normal residuals have the square of their autocorrelation.
        correlation = min(max(noise.autocorrelation**2, own), MOST_AUTOCORRELATION)
        variance = min(max(noise.kurtosis, NORMAL_VARIANCE), _MOST_VARIANCE)
        n = self._reference.space.n

        def of(sums: Vector) -> ErrorTally:
            return tally(sums, variance=variance, autocorrelation=correlation, training_rows=n)

        return of(self._whole), {name: of(sums) for name, sums in self._segments.items()}
