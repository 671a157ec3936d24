"""Files and folders that are given by hand. They may have grown, and a daemon may watch them."""

from __future__ import annotations

import posixpath

from drift_monitor.errors import InputError
from drift_monitor.monitor.files.delta import GivenDelta
from drift_monitor.monitor.files.growing import (
    HEAD_BYTES,
    GrowingFile,
    GrowingRows,
    GrowingText,
    is_plain_text,
)
from drift_monitor.monitor.files.positions import NO_EXTENT, FilePosition, position_name
from drift_monitor.monitor.files.standing import standing
from drift_monitor.monitor.files.unread import Unread
from drift_monitor.storage.ledger.commits import digest
from drift_monitor.storage.ledger.draft import Draft
from drift_monitor.storage.ledger.state import State
from drift_monitor.storage.records import BatchRecord, Commit, LabelsRecord
from drift_monitor.tables import Table
from drift_monitor.tables.files.locations import absolute, changed
from drift_monitor.tables.formats.delta.rows import DeltaRows
from drift_monitor.tables.formats.folders import FolderTable
from drift_monitor.tables.formats.text.table import TextTable


def whole_files(
    table: Table, fingerprint: str | None = None, *, labels: bool
) -> GivenFile | GivenFolder | GivenDelta | None:
    """Return the file or the folder that a table is all of, if it is."""
    if table.location is None or table.options.byte_range:
        return None
    if isinstance(table, DeltaRows):
        return GivenDelta(table, fingerprint, labels=labels)
    if isinstance(table, FolderTable):
        return GivenFolder(table, fingerprint, labels=labels)
    return GivenFile(table, fingerprint, labels=labels)


def _growing(table: Table, size: int, fingerprint: str) -> GrowingFile:
    if isinstance(table, TextTable):
        text = GrowingText(table.blob.stored, table.between, size, fingerprint)
        if is_plain_text(None, table.blob.compression, text.read(0, HEAD_BYTES)):
            return text
    return GrowingRows(table, size, fingerprint)


class GivenFile:
    """A whole file, as it is when this is made. As labels it has a position of its own."""

    def __init__(self, table: Table, fingerprint: str | None = None, *, labels: bool) -> None:
        self._table = table
        self._size = table.size
        self._name = ("labels:" if labels else "") + position_name(str(table.location))
        self.fingerprint = fingerprint or table.fingerprint()
        self._file = _growing(table, self._size or 0, self.fingerprint)

    def _standing(self, state: State) -> tuple[FilePosition, Commit | None]:
        """Return the position after the last commit of rows that is not retracted, and that."""
        stored, last = standing(state, self._name)
        return FilePosition.decode(stored if last else None), last

    def _unread(self, state: State) -> tuple[Unread, Commit | None]:
        position, last = self._standing(state)
        unread = Unread(self._file, position)
        if unread.interrupted:
            raise InputError(
                f"Some periods of {self._table.name} have been counted, and others not. Let the "
                "daemon finish it, or give the missing rows in a file of their own."
            )
        return unread, last

    def counted_in(self, state: State) -> Commit | None:
        """Return the last commit of this file, if it holds no row that is still to count."""
        unread, last = self._unread(state)
        return last if unread.is_empty else None

    def new_rows(self, state: State) -> tuple[Table, list[Commit]]:
        """Return the rows that are still to count, and the commits that they follow."""
        unread, last = self._unread(state)
        if last is None or unread.start == NO_EXTENT:
            return self._table, []
        if unread.begins_inside_row:
            assert isinstance(last.record, BatchRecord | LabelsRecord)
            raise InputError(
                f"The last line of {self._table.name} was half written when it was recorded as "
                f"{last.record.name!r}. Retract that, then give the file again."
            )
        return unread.rows(self._file.whole), [last]

    def record(self, draft: Draft) -> None:
        """Move the file's position to its end, which must not have moved while it was read."""
        position = FilePosition(self._file.whole)
        if self._table.size != self._size:
            raise changed(self._table.name)
        draft.move(self._name, position.encode())


class GivenFolder:
    """A whole folder. Each file has its own position, so one that is added brings back no other."""

    def __init__(self, table: FolderTable, fingerprint: str | None, *, labels: bool) -> None:
        self._table, self._files, contents = table, {}, []
        for path, part in table.parts.items():
            part.location = absolute(posixpath.join(table.location or "", path))
            self._files[path] = file = GivenFile(part, labels=labels)
            contents.append((part.options.constants, file.fingerprint))
        self.fingerprint = fingerprint or digest(repr(contents).encode())
        self._counting = list(self._files)

    def counted_in(self, state: State) -> Commit | None:
        """Return the last commit of these files, if they hold no row that is still to count."""
        commits = [file.counted_in(state) for file in self._files.values()]
        return max(filter(None, commits), key=lambda c: c.seq) if all(commits) else None

    def new_rows(self, state: State) -> tuple[Table, list[Commit]]:
        """Return the rows that are still to count, and the commits that they follow."""
        parts, commits = {}, []
        for path, file in self._files.items():
            if last := file.counted_in(state):
                commits.append(last)
            else:
                parts[path], follows = file.new_rows(state)
                commits += follows
        self._counting = list(parts)
        return FolderTable(self._table.name, self._table.options, parts), commits

    def record(self, draft: Draft) -> None:
        """Move the positions of the files that gave rows."""
        for path in self._counting:
            self._files[path].record(draft)
