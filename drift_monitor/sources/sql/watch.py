"""The latest rows of a SQL source, among which one that commits late is still found."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from drift_monitor.sources.sql.reader import Census, CursorRange, SqlReader


@dataclass(frozen=True)
class Watch:
    """How far a source has been read: ``guard <= floor <= top``, with None for the very start."""

    top: Any = None
    floor: Any = None
    guard: Any = None
    #: The census of the rows at `top`, of those from `floor` up to it, and of those from `guard`.
    at_top: Census = (0, "")
    recent: Census = (0, "")
    audited: int = 0

    def recounted(self, reader: SqlReader) -> Watch:
        """Return the same watch with the censuses as they are now."""
        return replace(
            self,
            at_top=reader.census(CursorRange(at_least=self.top, at_most=self.top)),
            recent=reader.census(
                CursorRange(at_least=self.floor, below=self.top), checksum=isinstance(self.top, int)
            ),
        )

    def audit(self, reader: SqlReader) -> int:
        """Count the rows that have left the watched range."""
        if self.floor is None:
            return 0
        return reader.census(CursorRange(self.guard, below=self.floor))[0]
