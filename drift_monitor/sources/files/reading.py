"""Count the rows of one new or changed file, each exactly once.

A file's position in the ledger says how much of it has been counted, with a hash of that part. If
the file still begins so, only the rest is new. Otherwise it was replaced, and all of it is.

A last line without a line end may be whole or half written, and nothing tells which. If it parses
it is counted, so that a finished file need not wait. Should the line then go on, the batch that
held it is retracted and read again.
"""

from __future__ import annotations

import re
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from drift_monitor.errors import InputError, UnendedRowError
from drift_monitor.monitor import Progress
from drift_monitor.monitor.files.extents import Extent, Lines, Records
from drift_monitor.sources.feed import Feed
from drift_monitor.sources.files.listing import Folder, partition_time
from drift_monitor.sources.files.settings import FileSettings
from drift_monitor.tables import SubsetTable, Table, file_format, open_table, timed_batches
from drift_monitor.tables.files.hive import partitions
from drift_monitor.tables.files.locations import absolute

#: Compressed and columnar files, and UTF-16, whatever their names.
_BINARY = re.compile(rb"\APAR1|[\x00-\x08]")
#: A writer that has left half a line this often does so as a rule: its last line then waits.
_HABIT = 2
#: Larger text files are taken to have a row.
_SMALL = 1 << 16


class Unfinished(Exception):
    """The file seems to be still being written. A later tick will look again."""


def open_file(folder: Folder, path: str, settings: FileSettings, **options: Any) -> Table:
    """Open a source's file with its read options, and its partition values as columns."""
    return open_table(
        folder.url(path),
        constants=partitions(path),
        storage_options=settings.storage_options,
        **settings.read.model_dump(exclude_none=True),
        **options,
    )


class FileReading:
    """One attempt at one file. `seen` is committed once all of the file has been counted."""

    def __init__(
        self, feed: Feed, settings: FileSettings, folder: Folder, path: str, seen: str
    ) -> None:
        self._feed, self._settings, self._folder, self._seen = feed, settings, folder, seen
        self._open: Callable[..., Table] = partial(open_file, folder, path, settings)
        self.location = absolute(folder.url(path))
        self.position = feed.position(f"file:{self.location}")
        # In this order: a look older than the position could find less than has been counted.
        self._file = file = folder.look(path)
        self._lines = Lines(partial(folder.open, path), file.size)
        quiet = None if file.modified is None else time.time() - file.modified
        self._young = quiet is not None and quiet < settings.settle.total_seconds()

    @property
    def _state(self) -> dict[str, Any]:
        state: dict[str, Any] = self.position.value or {}
        return state

    def run(self) -> None:
        """Record the new rows. Raise InputError if the file is bad, and not just unfinished."""
        head = self._lines.read(0, 4096)
        kind = file_format(self._file.path, self._settings.read.format)
        is_text = kind in ("csv", "jsonl") and not _BINARY.search(head)
        try:
            if not head and self._young:
                raise Unfinished
            while (self._read_lines if is_text else self._read_records)():
                if self._feed.should_stop():
                    return
        except InputError as error:
            if is_text:
                unfinished = self._rewritten() or (
                    self._young and isinstance(error, UnendedRowError)
                )
            else:
                unfinished = self._changed() or (self._young and self._lacks_end(head))
            if unfinished:
                raise Unfinished from None
            raise

    def _changed(self) -> bool:
        return self._folder.look(self._file.path).stamp != self._file.stamp

    def _rewritten(self) -> bool:
        """Tell whether the text that this attempt has hashed is no longer the file's start."""
        now = Lines(partial(self._folder.open, self._file.path), self._lines.size)
        return self._changed() and not now.holds(self._lines.hashed)

    def _lacks_end(self, head: bytes) -> bool:
        size = self._file.size
        for magic in (b"PAR1", b"ARROW1"):
            if magic.startswith(head[: len(magic)]):
                return size < 16 or self._lines.read(size - len(magic), len(magic)) != magic
        # A compressed stream shows that it is cut short only by failing.
        return not self._file.path.endswith((".parquet", ".csv"))

    def _read_records(self) -> bool:
        """Read a file that is measured in rows. Return True if there is more to do."""
        records, done = Records(self._open(), self._file.size), Extent.from_dict(self._state)
        unfinished = Extent.from_dict(self._state.get("splitting"))
        resuming = records.holds(unfinished)
        stop = unfinished if resuming else records.whole
        if not resuming and (done.fingerprint == stop.fingerprint or done.same_rows(stop)):
            self._mark(stop.to_dict(), complete=True)
            return False
        start = done if records.holds(done) else Extent()

        def confirm() -> None:
            if self._changed():
                raise Unfinished

        complete = stop == records.whole
        table = records.between(start, stop)
        self._record(table, start, stop, confirm, {}, complete=complete, empty=not stop.rows)
        return not complete

    def _read_lines(self) -> bool:
        """Read a file that is measured in bytes. Return True if there is more to do."""
        lines, start = self._lines, Extent.from_dict(self._state)
        if not lines.holds(start):
            if self._young and lines.falls_short_of(start):
                raise Unfinished
            start = Extent()
        if lines.holds(unfinished := Extent.from_dict(self._state.get("splitting"))):
            self._record_lines(start, unfinished.size, self._state.get("torn", 0))
            return unfinished.size < lines.size
        if lines.inside_line(start.size) and "undo" in self._state:
            self._undo()
            return True
        if start.size == lines.size > 0:
            self._mark(self._state, complete=True)
            return False

        torn, cut = self._state.get("torn", 0), lines.last_line_end(start.size)
        if cut == lines.size:
            self._record_lines(start, cut, torn)
            return False
        # Labels cannot be retracted at will, so their last line always waits.
        if not self._young or not (self._feed.labels or torn >= _HABIT):
            try:
                self._record_lines(start, lines.size, torn)
            except InputError:
                if cut == start.size and not self._young:
                    raise
            else:
                return False
        if cut == start.size:
            raise Unfinished
        self._record_lines(start, cut, torn + 1)
        return not self._young

    def _record_lines(self, start: Extent, size: int, torn: int) -> None:
        lines, first = self._lines, start.size
        stop = lines.extent(size)
        if lines.inside_line(first):  # Its row was counted, and cannot be taken back.
            first = min(lines.next_line(first), size)
        table = self._open(byte_range=(first, size))
        empty = size - first < _SMALL and not any(map(len, table.batches(hint=self._hint)))
        if empty and not first and self._young:
            raise Unfinished

        def confirm() -> None:
            if self._rewritten():
                raise Unfinished

        notes: dict[str, Any] = {"torn": torn} if torn else {}
        if not self._feed.labels and lines.last_line_end(first) < size:
            notes["undo"] = {"to": start.to_dict()}
        self._record(table, start, stop, confirm, notes, complete=size == lines.size, empty=empty)

    def _undo(self) -> None:
        """Retract the batches of the last piece, which ended in half a line."""
        intake, state = self._feed.intake, self._state
        first, limit = state["undo"].get("commit", self.position.version), 16
        while len(history := intake.monitor.history(limit)) == limit and history[0]["seq"] > first:
            limit *= 4
        for entry in history:
            origin = f"{entry['origin']}#"
            ours = entry["kind"] == "batch" and origin.startswith(f"{self.location}#")
            if ours and entry["seq"] >= first and not entry["retracted"]:
                # Moving the position too stops a slower worker from retracting the new reading.
                intake.retract(entry["batch_id"], Progress(positions=[self.position]))
                self.position = self._feed.reread(self.position, state)
        self._mark(state["undo"]["to"] | {"torn": state.get("torn", 0) + 1}, complete=False)

    @property
    def _hint(self) -> list[str]:
        return self._feed.baseline.schema.names

    def _mark(self, state: dict[str, Any], *, complete: bool) -> None:
        self._feed.intake.mark(Progress([self._seen] * complete, [self.position.moved_to(state)]))
        if not complete:
            self.position = self._feed.reread(self.position, state)

    def _record(
        self,
        table: Table,
        start: Extent,
        stop: Extent,
        confirm: Callable[[], None],
        notes: dict[str, Any],
        *,
        complete: bool,
        empty: bool,
    ) -> None:
        """Commit the rows from `start` to `stop`, and a position at `stop` with `notes`."""
        state, values = stop.to_dict() | notes, partitions(self._file.path)
        # An empty delivery is news. Spark, though, writes empty part files as a matter of course.
        routine = start.size or values or self._feed.labels or "/part-" in self.location
        if empty and routine:
            self._mark(state, complete=complete)
        elif self._settings.split and not empty:
            self._record_periods(table, start, stop, confirm, state, complete=complete)
        else:
            self._feed.record(
                table,
                origin=self.location,
                # With this a file has the same id here as in `drift-monitor ingest`.
                fingerprint=stop.fingerprint,
                timestamp=partition_time(values),
                arrived=self._file.modified,
                seen=[self._seen] * complete,
                position=[self.position.moved_to(state)],
                confirm=confirm,
            )
            if not complete:
                self.position = self._feed.reread(self.position, state)

    def _record_periods(
        self,
        table: Table,
        start: Extent,
        stop: Extent,
        confirm: Callable[[], None],
        state: dict[str, Any],
        *,
        complete: bool,
    ) -> None:
        """Commit one batch for each period. The position says how far an interruption got."""
        split, progress = self._settings.split, self._state.get("splitting", {})
        assert split is not None
        progress = progress if Extent.from_dict(progress) == stop else stop.to_dict()
        offset = f"+{start.rows or start.size}" if start.size else ""
        with self._settings.periods() as periods:
            for batch, times in timed_batches(table, split.column, hint=self._hint):
                if self._feed.should_stop():
                    raise Unfinished
                periods.add(batch, times)
            confirm()
            starts = [s for s in periods.starts() if "done" not in progress or s > progress["done"]]
            for period in starts:
                if self._feed.should_stop():
                    raise Unfinished
                last, label = period == starts[-1], periods.label(period)
                if last and "undo" in state and "commit" in progress:
                    state["undo"]["commit"] = progress["commit"]
                progress = progress | {"done": period}
                value = state if last else start.to_dict() | {"splitting": progress}
                self._feed.record(
                    SubsetTable(f"{table.name} ({label})", table, partial(periods.batches, period)),
                    origin=f"{self.location}#{label}{offset}",
                    timestamp=periods.time(period),
                    seen=[self._seen] * (last and complete),
                    position=[self.position.moved_to(value)],
                )
                self.position = self._feed.reread(self.position, value)
                progress = {"commit": self.position.version} | progress
            if not starts:
                self._mark(state, complete=complete)
