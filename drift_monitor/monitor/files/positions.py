"""Files that are given by hand, which a daemon may watch as well, and which may have grown.

Both keep the same position for each, so neither counts rows that the other has counted.
"""

from __future__ import annotations

import posixpath
from dataclasses import replace
from typing import Any

from drift_monitor.errors import InputError
from drift_monitor.monitor.files.extents import Extent, Lines, Records
from drift_monitor.storage.ledger.commits import digest
from drift_monitor.storage.ledger.draft import Draft
from drift_monitor.storage.ledger.positions import moves
from drift_monitor.storage.ledger.state import State
from drift_monitor.storage.records import BatchRecord, Commit, LabelsRecord
from drift_monitor.tables import Table
from drift_monitor.tables.files.locations import absolute, changed
from drift_monitor.tables.formats.folders import FolderTable
from drift_monitor.tables.formats.text.table import TextTable


def whole_files(
    table: Table, fingerprint: str | None = None, *, labels: bool
) -> File | FileSet | None:
    """Return the file or the folder that a table is all of, if it is."""
    if table.location is None or table.options.byte_range:
        return None
    kind = FileSet if isinstance(table, FolderTable) else File
    return kind(table, fingerprint, labels=labels)


class File:
    """A whole file, as it is when this is made. As labels it has a position of its own."""

    def __init__(self, table: Table, fingerprint: str | None = None, *, labels: bool) -> None:
        self._table = table
        self._size = table.size
        self._position = f"{'labels:' if labels else ''}file:{table.location}"
        self.fingerprint = fingerprint or table.fingerprint()
        self._content: Lines | Records = Records(table, self._size or 0)
        if isinstance(table, TextTable):
            lines = Lines(table.blob.stored, self._size or 0)  # type: ignore[arg-type]
            # Compressed and UTF-16 files cannot be cut at a line end.
            self._content = self._content if b"\0" in lines.read(0, 4096) else lines

    def _counted(self, state: State) -> tuple[Extent, Commit | None]:
        """Return how much has been counted and not retracted, and the commit that ends it."""
        position: dict[str, Any] | None = None
        for commit, value in moves(state, self._position):
            position = value if position is None else position
            if commit.kind in ("batch", "labels"):
                if not state.is_retracted(commit):
                    self._refuse_if_split(position)
                    return Extent.from_dict(position), commit
                position = None
        return Extent(), None

    def _refuse_if_split(self, position: dict[str, Any]) -> None:
        if "splitting" in position and self._content.holds(Extent.from_dict(position["splitting"])):
            raise InputError(
                f"Some periods of {self._table.name} have been counted, and others not. Let the "
                "daemon finish it, or give the missing rows in a file of their own."
            )

    def counted_in(self, state: State) -> Commit | None:
        """Return the last commit of this file, if it holds no row that is still to count."""
        done, last = self._counted(state)
        content = self._content
        same = done.fingerprint == self.fingerprint or (
            isinstance(content, Records) and done.same_rows(content.whole)
        )
        return last if same else None

    def new_rows(self, state: State) -> tuple[Table, list[Commit]]:
        """Return the rows that are still to count, and the commits that they follow."""
        table, content = self._table, self._content
        done, last = self._counted(state)
        if last is None or not content.holds(done):
            return table, []
        if isinstance(content, Records):
            return content.between(done, content.whole), [last]
        if content.inside_line(done.size):
            assert isinstance(last.record, BatchRecord | LabelsRecord)
            raise InputError(
                f"The last line of {table.name} was half written when it was recorded as "
                f"{last.record.name!r}. Retract that, then give the file again."
            )
        assert isinstance(table, TextTable)
        options = replace(table.options, byte_range=(done.size, content.size))
        return type(table)(table.blob, options), [last]

    def record(self, draft: Draft) -> None:
        """Move the file's position to its end, which must not have moved while it was read."""
        content = self._content
        end = content.whole if isinstance(content, Records) else Extent(content.size)
        if self._table.size != self._size:
            raise changed(self._table.name)
        draft.move(self._position, replace(end, fingerprint=self.fingerprint).to_dict())


class FileSet:
    """A whole folder. Each file has its own position, so one that is added brings back no other."""

    def __init__(self, table: Table, fingerprint: str | None = None, *, labels: bool) -> None:
        assert isinstance(table, FolderTable)
        self._table, self._files, contents = table, {}, []
        for path, part in table.parts.items():
            part.location = absolute(posixpath.join(table.location or "", path))
            self._files[path] = file = File(part, labels=labels)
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
