"""What has been read of a file, and whether the file still begins with that.

Plain CSV and JSON Lines files grow at their end, and are measured in bytes. Any other file is
written anew when it gains rows, and is measured in rows.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields
from functools import cached_property, partial
from typing import IO, Any

import pyarrow as pa
import xxhash

from drift_monitor.tables import SubsetTable, Table, open_table

_BLOCK = 1 << 20
_HEAD = 4096
_LINE_ENDS = (b"\n", b"\r")


@dataclass(frozen=True)
class Extent:
    """The start of a file: its first `size` bytes, or if `rows` is given its first rows."""

    size: int = 0
    fingerprint: str = ""
    #: A hash of the first few bytes, which tells a file that is being written anew.
    head: str | None = None
    rows: int | None = None
    rows_fingerprint: str | None = None

    def same_rows(self, other: Extent) -> bool:
        """Tell whether both hold the same rows, however those were compressed."""
        return bool(self.rows) and self.rows_fingerprint == other.rows_fingerprint

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any] | None) -> Extent:
        return cls(**{f.name: stored[f.name] for f in fields(cls) if stored and f.name in stored})


class Lines:
    """The first `size` bytes of a text file, whatever has been appended since."""

    def __init__(self, opener: Callable[[], IO[bytes]], size: int) -> None:
        self._open = opener
        self.size = size
        self._hashed, self._hash = 0, xxhash.xxh3_128()

    def read(self, start: int, length: int) -> bytes:
        """Return up to `length` bytes."""
        with self._open() as stream:
            stream.seek(start)
            return stream.read(max(min(length, self.size - start), 0))

    def extent(self, size: int) -> Extent:
        """Describe the first `size` bytes. Asked in rising order, the file is read once."""
        if size < self._hashed:
            self._hashed, self._hash = 0, xxhash.xxh3_128()
        with self._open() as stream:
            stream.seek(self._hashed)
            while self._hashed < size and (data := stream.read(min(_BLOCK, size - self._hashed))):
                self._hash.update(data)
                self._hashed += len(data)
        return Extent(size, self._hash.hexdigest(), self._head if size >= _HEAD else None)

    @property
    def hashed(self) -> Extent:
        """What `extent` last read."""
        return Extent(self._hashed, self._hash.hexdigest())

    @cached_property
    def _head(self) -> str:
        return xxhash.xxh3_64_hexdigest(self.read(0, _HEAD))

    def holds(self, extent: Extent) -> bool:
        """Tell whether the file begins with `extent`."""
        fits = 0 < extent.size <= self.size
        return fits and self.extent(extent.size).fingerprint == extent.fingerprint

    def falls_short_of(self, extent: Extent) -> bool:
        """Tell whether the file looks like a first part of `extent`."""
        return self.size < extent.size and self._head == extent.head

    def last_line_end(self, start: int) -> int:
        """Return the offset after the last line end, or `start` if there is none after it."""
        stop, step = self.size, _HEAD
        while stop > start:
            offset = max(stop - step, start)
            if (found := max(map(self.read(offset, stop - offset).rfind, _LINE_ENDS))) >= 0:
                return offset + found + 1
            stop, step = offset, _BLOCK
        return start

    def next_line(self, start: int) -> int:
        """Return the offset of the first line end from `start`, or else the size."""
        for offset in range(start, self.size, _BLOCK):
            found = [at for at in map(self.read(offset, _BLOCK).find, _LINE_ENDS) if at >= 0]
            if found:
                return offset + min(found)
        return self.size

    def inside_line(self, offset: int) -> bool:
        """Tell whether a line goes on across `offset`."""
        pair = self.read(offset - 1, 2) if offset else b""
        return len(pair) == 2 and not any(end in pair for end in _LINE_ENDS)


class Records:
    """A Parquet, Arrow or compressed file."""

    def __init__(self, table: Table, size: int) -> None:
        self._table = table
        self._size = size

    @cached_property
    def fingerprint(self) -> str:
        return self._table.fingerprint()

    @cached_property
    def whole(self) -> Extent:
        """Describe all the rows."""
        rows, rows_fingerprint = self._measure(None)
        return Extent(self._size, self.fingerprint, rows=rows, rows_fingerprint=rows_fingerprint)

    def holds(self, extent: Extent) -> bool:
        """Tell whether the file begins with the rows of `extent`."""
        if not extent.rows or extent.rows > (self.whole.rows or 0):
            return False
        known = self.whole.rows_fingerprint if extent.rows == self.whole.rows else None
        return (known or self._measure(extent.rows)[1]) == extent.rows_fingerprint

    def between(self, start: Extent, stop: Extent) -> Table:
        """Return the rows of `stop` that `start` lacks."""
        if not start.rows and stop == self.whole:
            return self._table
        name = f"{self._table.name} (after row {start.rows or 0:,})"
        return SubsetTable(name, self._table, partial(self._slice, start.rows or 0, stop.rows))

    def _slice(self, start: int, stop: int | None) -> Iterator[pa.RecordBatch]:
        offset = 0
        for batch in self._table.batches():
            if stop is not None and offset >= stop:
                return
            if offset + len(batch) > start:
                yield batch[max(start - offset, 0) : None if stop is None else stop - offset]
            offset += len(batch)

    def _measure(self, stop: int | None) -> tuple[int, str]:
        sizes: list[int] = []

        def counting() -> Iterator[pa.RecordBatch]:
            for batch in self._slice(0, stop):
                sizes.append(len(batch))
                yield batch

        fingerprint = open_table(counting(), once=True).fingerprint()
        return sum(sizes), fingerprint
