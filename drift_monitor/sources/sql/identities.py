"""Remember which recent SQL rows were counted, by an eight-byte identity for each."""

from __future__ import annotations

import base64
import zlib
from collections.abc import Sequence
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import xxhash
from numpy.typing import NDArray

from drift_monitor.sources.sql.cursor import decode, encode

if TYPE_CHECKING:
    from drift_monitor.monitor import Intake, Position

Identities = NDArray[np.uint64]

#: A chunk with fewer identities is extended, so that small batches do not make many chunks.
_SMALL_CHUNK = 1024
_NULL = np.uint64(0x9E3779B97F4A7C15)


def identities(batch: pa.RecordBatch, columns: Sequence[str]) -> Identities:
    """Return a number for each row that depends on its values in `columns` alone.

    It does not depend on the batch's types: 1 and 1.0 agree, and so do all nulls. These numbers
    are stored, so the function must never change.
    """
    result = _bits(batch.column(columns[0]))
    for name in columns[1:]:
        # SplitMix64's finaliser. A lone integer key skips it, and so packs into almost nothing.
        result = (result ^ (result >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        result = (result ^ (result >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        result = (result ^ (result >> np.uint64(31))) + _bits(batch.column(name))
    return result


def _bits(column: pa.Array) -> Identities:
    kind = column.type
    if pa.types.is_null(kind):
        return np.full(len(column), _NULL)
    if pa.types.is_string(kind) or pa.types.is_large_string(kind):
        words = column.dictionary_encode(null_encoding="encode")
        table = [
            xxhash.xxh3_64_intdigest((word or "").encode()) for word in words.dictionary.to_pylist()
        ]
        bits = np.array(table, np.uint64)[words.indices.to_numpy()]
    elif pa.types.is_floating(kind):
        values = column.fill_null(0).to_numpy()
        whole = (np.abs(values) < 2.0**63) & (values == np.floor(values))
        bits = np.where(whole, np.where(whole, values, 0).astype(np.int64), values.view(np.int64))
    else:
        column = column.cast(pa.int32()) if pa.types.is_date32(kind) else column
        bits = column.cast(pa.int64()).fill_null(0).to_numpy()
    result: Identities = bits.view(np.uint64)
    if column.null_count:
        return np.where(column.is_null().to_numpy(zero_copy_only=False), _NULL, result)
    return result


class Counted:
    """A multiset of identities. Identical rows are as many rows as there are."""

    def __init__(self, known: Identities) -> None:
        self._values, self._left = np.unique(known, return_counts=True)

    def claim(self, rows: Identities) -> NDArray[np.bool_]:
        """Return which rows are known. Each known identity answers for one row, once."""
        known = np.zeros(len(rows), np.bool_)
        if len(self._values):
            order = np.argsort(rows, kind="stable")
            ordered = rows[order]
            slot = np.searchsorted(self._values, ordered).clip(max=len(self._values) - 1)
            repeat = np.arange(len(rows)) - np.searchsorted(ordered, ordered)
            hit = (self._values[slot] == ordered) & (repeat < self._left[slot])
            np.subtract.at(self._left, slot[hit], 1)
            known[order] = hit
        return known


class Memory:
    """Identities kept in the store as chunks, so that a batch writes only its own.

    `chunks` lists ``[slot, size, highest cursor]``, oldest first. It is saved by the caller, in the
    same commit as the chunk that `add` returns. The slots of forgotten chunks are used again.
    """

    def __init__(self, intake: Intake, key: str, chunks: Sequence[Sequence[Any]]) -> None:
        self._intake = intake
        self._key = key
        self.chunks = [list(chunk) for chunk in chunks]

    def counted(self, since: Any) -> Counted:
        """Return at least the identities of the rows whose cursor is `since` or more."""
        slots = [slot for slot, _, top in self.chunks if since is None or decode(top) >= since]
        parts = [_unpack(self._position(slot).value) for slot in slots]
        return Counted(np.concatenate([np.empty(0, np.uint64), *parts]))

    def add(self, rows: Identities, top: Any) -> list[Position]:
        """Return what to commit to remember `rows`, none of whose cursors exceeds `top`."""
        if not len(rows):
            return []
        if self.chunks and self.chunks[-1][1] < _SMALL_CHUNK:
            slot = self.chunks.pop()[0]
            position = self._position(slot)
            rows = np.concatenate([_unpack(position.value), rows])
        else:
            taken = {chunk[0] for chunk in self.chunks}
            slot = next(slot for slot in count() if slot not in taken)
            position = self._position(slot)
        self.chunks.append([slot, len(rows), encode(top)])
        return [position.moved_to(_pack(rows))]

    def forget(self, below: Any) -> None:
        """Drop the chunks that hold only cursors under `below`."""
        self.chunks = [chunk for chunk in self.chunks if below is None or decode(chunk[2]) >= below]

    def _position(self, slot: int) -> Position:
        return self._intake.position(f"{self._key}#{slot}")


def _pack(rows: Identities) -> str:
    steps = np.diff(np.sort(rows), prepend=np.uint64(0)).astype("<u8")
    return base64.b64encode(zlib.compress(steps.tobytes(), 1)).decode()


def _unpack(text: Any) -> Identities:
    return np.cumsum(np.frombuffer(zlib.decompress(base64.b64decode(text)), "<u8"), dtype=np.uint64)
