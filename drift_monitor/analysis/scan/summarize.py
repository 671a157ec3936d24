"""The one pass over production rows."""

from dataclasses import dataclass

import numpy as np

from drift_monitor.analysis.reference import Reference
from drift_monitor.analysis.scan.encoding import Encoded, Usable
from drift_monitor.analysis.scan.summary import Summary, Unseen, merge_unseen
from drift_monitor.core.arrays import Sums, merge
from drift_monitor.core.design.moments import moment_sums
from drift_monitor.core.design.ranges import range_sums
from drift_monitor.core.noise.model import NoiseModel
from drift_monitor.core.noise.projection import sampling_error, score_sample
from drift_monitor.core.sampling import Candidates, Reservoir, uniform
from drift_monitor.plumbing.archive import prefixed
from drift_monitor.plumbing.parallel import one_blas_thread
from drift_monitor.tables import Block, Table

#: The noise model scores this many rows, and more only if their sampling error is too large.
SAMPLE_ROWS = 4096
SAMPLING_ERROR = 0.015
_RESERVE_CELLS = 1_000_000


@dataclass(frozen=True)
class Scanned:
    """What one block adds: sums over all its rows, and rows for the noise model's sample."""

    sums: Sums
    candidates: Candidates | None


class Scan:
    """Builds one summary. Any thread may call :meth:`block`; one passes results to :meth:`add`."""

    def __init__(self, reference: Reference, table: Table, *, reserve: bool = True) -> None:
        self._reference, self._table = reference, table
        spare = min(_RESERVE_CELLS // len(reference.features.names), 8 * SAMPLE_ROWS)
        self._sample = Reservoir(max(SAMPLE_ROWS, spare if reserve else 0))
        self._sums: Sums = {}
        self._unseen: Unseen = {}

    def block(self, encoded: Encoded) -> Scanned:
        """Sum one block. Its numerics are overwritten."""
        return self.sum(self.usable(encoded))

    def usable(self, encoded: Encoded) -> Usable:
        """Return the rows of a block that can be summed."""
        reference = self._reference
        return reference.features.usable(self._table, encoded, reference.geometry.layout.scale)

    def sum(self, usable: Usable) -> Scanned:
        """Sum a block's usable rows. Their numerics are overwritten."""
        reference, geometry = self._reference, self._reference.geometry
        layout = geometry.layout
        if not len(usable):
            return Scanned(usable.quality, None)
        rows = usable.rows
        sums = usable.quality | {"lowest": usable.lowest, "highest": usable.highest}

        breaks = reference.breaks(rows)
        if breaks.any():
            breaks = breaks[breaks.any(axis=1)]
            groups = reference.relations.groups
            sums["broken"] = np.array([np.count_nonzero(breaks[:, g].any(axis=1)) for g in groups])
            sums["broken_rows"], sums["breaks"] = np.array(len(breaks)), breaks.T @ breaks

        dense = numeric = layout.standardise(rows.numeric)
        if geometry.probes.size:
            dense = np.vstack([numeric.T, layout.apply(geometry.probes, numeric, rows.codes).T]).T
        sums |= moment_sums(dense, rows.codes, layout.levels)
        sums |= range_sums(geometry, numeric, usable.lowest, usable.highest)

        # Leverage if the columns were uncorrelated, which is all that sampling needs.
        distance = np.einsum("ij,ij->i", dense, dense)
        for shares, codes in zip(geometry.level_shares, rows.codes.T, strict=True):
            distance += (1 / np.maximum(np.append(shares, 0), 1 / geometry.n))[codes]
        importance = 1 + distance / (dense.shape[1] + layout.levels.sum())
        priority = importance / uniform(rows.positions)
        return Scanned(sums, self._sample.offer(priority, importance, numeric, rows.codes))

    def add(self, scanned: Scanned, unseen: Unseen) -> None:
        """Take the next block's result, and the names of its unseen levels."""
        self._sums = merge(self._sums, scanned.sums)
        if unseen:
            self._unseen = merge_unseen(self._unseen, unseen)
        if scanned.candidates is not None:
            self._sample.add(scanned.candidates)

    def summary(self, noise: NoiseModel, geometry_id: str) -> Summary:
        """Score the sample, and return the summary of all the rows."""
        geometry, sums = self._reference.geometry, self._sums
        used, size = int(sums.get("rows_used", 0)), SAMPLE_ROWS
        while used:
            weights, numeric, codes = self._sample.draw(size)
            weights = weights * (used / weights.sum())
            scored = score_sample(noise, geometry.rows(numeric, codes), weights)
            sums = self._sums | prefixed("noise", scored)
            shortfall = sampling_error(scored) / SAMPLING_ERROR
            if shortfall <= 1 or size >= min(used, self._sample.size):
                break
            size = int(min(1.5 * size * shortfall**2, self._sample.size))
        return Summary(geometry_id, sums, self._unseen, (noise.version,))


@one_blas_thread()
def summarize(reference: Reference, noise: NoiseModel, geometry_id: str, table: Table) -> Summary:
    """Summarise a table in one pass, on all cores."""
    scan = Scan(reference, table)

    def work(encoded: Encoded, block: Block) -> tuple[Scanned, Unseen]:
        return scan.block(encoded), block.unseen

    for scanned, unseen in reference.features.map(table, work):
        scan.add(scanned, unseen)
    return scan.summary(noise, geometry_id)
