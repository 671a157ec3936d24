"""A folder of files, read as one table."""

from collections.abc import Collection, Generator, Iterator, Sequence
from typing import Self

import xxhash

from drift_monitor.tables.options import Notation, ReadOptions
from drift_monitor.tables.table import Chunk, Request, Table


class FolderTable(Table):
    """The files of a folder, one after another, by their relative paths."""

    def __init__(self, name: str, options: ReadOptions, parts: dict[str, Table]) -> None:
        super().__init__(name, options)
        self.parts = parts
        self._first = next(iter(parts.values()))
        self._starts: dict[str, int] = {}
        self.typed = self._first.typed

    def lenient(self, lenient: bool = True) -> Self:
        table = super().lenient(lenient)
        table.parts = {path: part.lenient(lenient) for path, part in self.parts.items()}
        table._first = next(iter(table.parts.values()))
        return table

    def _header(self, wanted: Sequence[str]) -> list[str]:
        return self._first.header(wanted)

    def index_names(self) -> Collection[str]:
        return self._first.index_names()

    def notation(self) -> Notation:
        return self._first.notation()

    def read(self, request: Request) -> Generator[Chunk, None, None]:
        rows = 0
        for path, part in self.parts.items():
            self._starts[path] = rows
            for chunk in part.read(request):
                rows += chunk.rows
                yield chunk

    def _chunks(self, positions: list[int], request: Request) -> Iterator[Chunk]:
        return self.read(request)

    def fingerprint(self) -> str:
        hashes = [(part.options.constants, part.fingerprint()) for part in self.parts.values()]
        return xxhash.xxh3_128_hexdigest(repr(hashes).encode())

    def locate(self, row: int) -> tuple[str, str]:
        for path, start in reversed(self._starts.items()):
            if start <= row:
                return self.parts[path].locate(row - start)
        return super().locate(row)
