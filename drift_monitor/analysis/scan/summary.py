"""The mergeable sums of some production rows."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from drift_monitor.core.arrays import Sums, merge
from drift_monitor.errors import InputError
from drift_monitor.plumbing.archive import Format, checksum
from drift_monitor.tables import MAX_UNSEEN_NAMES

#: Per categorical column, the commonest levels that training lacks, and their rows.
Unseen = dict[str, dict[str, int]]


def merge_unseen(first: Unseen, second: Unseen) -> Unseen:
    """Add the counts, and keep only each column's commonest names."""
    merged = {}
    for column in sorted(first.keys() | second.keys()):
        counts = Counter(first.get(column, {})) + Counter(second.get(column, {}))
        ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
        merged[column] = dict(ranked[:MAX_UNSEEN_NAMES])
    return merged


@dataclass(frozen=True, eq=False)
class Summary:
    """All that a baseline needs to know about some rows. Its size does not depend on how many.

    Summaries of one geometry add: ``a + b`` is the summary of both sets of rows. The sums under
    "noise/" stay as they were scored; ``noise_versions`` says by which noise models.
    """

    geometry_id: str
    sums: Sums
    unseen: Unseen
    noise_versions: tuple[int, ...]

    @property
    def rows(self) -> int:
        """The number of rows read."""
        return int(self.sums.get("rows", 0))

    @property
    def rows_used(self) -> int:
        """The number of rows that entered Ω*."""
        return int(self.sums.get("rows_used", 0))

    def __add__(self, other: Summary) -> Summary:
        if not isinstance(other, Summary):
            return NotImplemented
        self.require(other.geometry_id)
        versions = sorted({*self.noise_versions, *other.noise_versions})
        return Summary(
            self.geometry_id,
            merge(self.sums, other.sums),
            merge_unseen(self.unseen, other.unseen),
            tuple(sorted({*versions[:1], *versions[-1:]})),  # The oldest and the newest.
        )

    def __radd__(self, other: Any) -> Summary:
        return self if other == 0 else NotImplemented  # So that the built-in sum works.

    def __repr__(self) -> str:
        return f"Summary(rows={self.rows}, rows_used={self.rows_used})"

    def require(self, geometry_id: str) -> None:
        """Raise unless the rows were summarised in this geometry."""
        if geometry_id != self.geometry_id:
            raise InputError(
                "This summary was made with another baseline. Summarise the rows again with the "
                "baseline that will assess them."
            )

    def fingerprint(self) -> str:
        """Hash what the rows' order does not change. Monitors store this, so it is fixed."""
        exact, size = {}, 0.0
        for name, array in self.sums.items():
            if name.startswith("noise/"):
                continue
            if array.dtype.kind != "f" or name in ("lowest", "highest"):
                exact[name] = array + 0  # Adding turns −0.0 into 0.0.
            else:
                size += float(np.abs(array).ravel() @ np.linspace(1, 2, array.size))
        return checksum({"size": f"{size:.8e}"}, exact)[:32]

    def to_parts(self) -> tuple[dict[str, Any], Sums]:
        """Return JSON values and arrays, for an archive."""
        meta = {
            "geometry_id": self.geometry_id,
            "unseen": self.unseen,
            "noise_versions": self.noise_versions,
        }
        return meta, self.sums

    @classmethod
    def from_parts(cls, meta: dict[str, Any], arrays: Sums) -> Summary:
        """Invert :meth:`to_parts`."""
        return cls(meta["geometry_id"], arrays, meta["unseen"], tuple(meta["noise_versions"]))

    def to_bytes(self) -> bytes:
        """Return the summary as a checksummed archive."""
        return Format("summary").pack(*self.to_parts())

    @classmethod
    def from_bytes(cls, data: bytes) -> Summary:
        """Invert :meth:`to_bytes`."""
        return cls.from_parts(*Format("summary").unpack(data))
