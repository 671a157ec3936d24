"""A file that is ingested by hand, which a daemon may watch as well, and which may have grown.

Both keep the position ``file:LOCATION``, so neither counts rows that the other has counted.
"""

from __future__ import annotations

from dataclasses import replace

from drift_monitor.errors import InputError
from drift_monitor.service.file_pieces import Extent, Lines
from drift_monitor.tables import Table
from drift_monitor.tables.sources import changed
from drift_monitor.tables.text import TextTable
from drift_monitor.tracking.index import key
from drift_monitor.tracking.journal import Draft, read_position
from drift_monitor.tracking.ledger import Commit
from drift_monitor.tracking.state import State


def origin_keys(origin: str | None) -> list[int]:
    """Return the keys of a batch's origin. A part of a file is called ``LOCATION#PART``."""
    names = dict.fromkeys([origin, origin.rpartition("#")[0]] if origin else [])
    return [key("origin", name) for name in names if name]


def _counted(state: State, location: str) -> tuple[Extent, Commit | None]:
    """Return how much of a file has been counted and not retracted, and the batch that ends it."""
    position = read_position(state, f"file:{location}")
    if position.version is None:
        return Extent(), None
    if last := state.find(key("origin", location)):
        return Extent.from_dict(position.value), last
    piece = state.ledger.read(position.version)
    while extends := piece.record.get("extends"):
        piece = state.ledger.read(extends["seq"])
        if state.index.find(key("batch_id", piece.record["batch_id"])) == piece.seq:
            return Extent.from_dict(extends), piece
    return Extent(), None


class File:
    """A whole file, as it is when this is made."""

    def __init__(self, table: Table, fingerprint: str | None) -> None:
        self._table = table
        self._size = table.size
        self.fingerprint = fingerprint or table.fingerprint()

    def counted_in(self, state: State) -> Commit | None:
        """Return the last batch of this very file, if it was ingested under other ids."""
        done, last = _counted(state, str(self._table.location))
        return last if done.fingerprint == self.fingerprint else None

    def new_rows(self, draft: Draft) -> tuple[Table, int]:
        """Return the rows that are still to count, and the byte at which they start."""
        table = self._table
        done, last = _counted(draft.state, str(table.location))
        if last is None or not isinstance(table, TextTable) or table.options.byte_range:
            return table, 0
        lines = Lines(table.source.stored, self._size or 0)  # type: ignore[arg-type]
        # Compressed and UTF-16 files cannot be cut at a line end.
        if b"\0" in lines.read(0, 4096) or not lines.holds(done):
            return table, 0
        if lines.inside_line(done.size):
            raise InputError(
                f"The last line of {table.name} was half written when it was ingested as batch "
                f"{last.record['batch_id']!r}. Retract that batch, then ingest the file again."
            )
        draft.record["extends"] = done.to_dict() | {"seq": last.seq}
        options = replace(table.options, byte_range=(done.size, lines.size))
        return type(table)(table.source, options), done.size

    def record(self, draft: Draft) -> None:
        """Move the file's position to its end, which must not have moved while it was read."""
        if self._table.size != self._size:
            raise changed(self._table.name)
        value = {"size": self._size, "fingerprint": self.fingerprint}
        draft.move(f"file:{self._table.location}", value)
