"""Tables in columnar files, and folders of files."""

from collections.abc import Collection, Generator, Iterator, Sequence
from functools import cached_property
from typing import Any

import pyarrow as pa
import xxhash

from drift_monitor.tables.formats.locations import Source, changed
from drift_monitor.tables.formats.streams import chunks_of, pandas_index
from drift_monitor.tables.names import tidy
from drift_monitor.tables.options import Notation, ReadOptions
from drift_monitor.tables.table import Chunk, Request, Table

# Parquet is decoded this many cells at a time, however large its row groups are.
_BATCH_CELLS = 1 << 22
# Enough for page headers. Pages are larger, and so are read without a second copy.
_READ_BUFFER = 1 << 14


class FileTable(Table):
    """A table that is known by its bytes."""

    def __init__(self, source: Source, options: ReadOptions) -> None:
        super().__init__(source.name, options)
        self.source = source

    @property
    def size(self) -> int | None:
        return None if self.location is None else self.source.size()

    def fingerprint(self) -> str:
        return self.source.fingerprint()


class ParquetTable(FileTable):
    @cached_property
    def _footer(self) -> tuple[Any, pa.Schema]:
        import pyarrow.parquet as pq

        with self.source.stored() as stream:
            file = pq.ParquetFile(stream)
            return file.metadata, file.schema_arrow

    def _header(self, wanted: Sequence[str]) -> list[str]:
        return [tidy(name) for name in self._footer[1].names]

    def index_names(self) -> Collection[str]:
        return pandas_index(self._footer[1])

    def _chunks(self, positions: list[int], request: Request) -> Iterator[Chunk]:
        import pyarrow.parquet as pq

        metadata, schema = self._footer
        fields = [schema.field(position) for position in positions]
        names = [field.name for field in fields]
        repeating = [
            field.name
            for field in fields
            if tidy(field.name) in request.categories and not pa.types.is_nested(field.type)
        ]
        with self.source.stored() as stream:
            file = pq.ParquetFile(
                stream,
                read_dictionary=repeating,
                buffer_size=_READ_BUFFER,
                pre_buffer=False,
                page_checksum_verification=True,
            )
            if not file.metadata.equals(metadata):
                raise changed(self.name)
            rows = min(max(_BATCH_CELLS // len(names), 2_048), 1 << 17)
            batches = file.iter_batches(rows, columns=names, use_threads=pa.cpu_count() > 1)
            yield from chunks_of(batch.select(names) for batch in batches)


class ArrowFileTable(FileTable):
    """Arrow's own formats: the file format (Feather) and the stream format."""

    def _reader(self, stream: Any) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
        is_file = stream.read(6) == b"ARROW1"
        stream.seek(0)
        if not is_file:
            reader = pa.ipc.open_stream(stream)
            return reader.schema, iter(reader)
        file = pa.ipc.open_file(stream)
        return file.schema, map(file.get_batch, range(file.num_record_batches))

    @cached_property
    def _schema(self) -> pa.Schema:
        with self.source.stored() as stream:
            return self._reader(stream)[0]

    def _header(self, wanted: Sequence[str]) -> list[str]:
        return [tidy(name) for name in self._schema.names]

    def index_names(self) -> Collection[str]:
        return pandas_index(self._schema)

    def _chunks(self, positions: list[int], request: Request) -> Iterator[Chunk]:
        with self.source.stored() as stream:
            yield from chunks_of(_sound(b.select(positions)) for b in self._reader(stream)[1])


def _sound(batch: pa.RecordBatch) -> pa.RecordBatch:
    # Arrow's reader trusts the offsets in a file, and damaged ones would crash the process.
    batch.validate(full=True)
    return batch


class FolderTable(Table):
    """The files of a folder, one after another, by their relative paths."""

    def __init__(self, name: str, options: ReadOptions, parts: dict[str, Table]) -> None:
        super().__init__(name, options)
        self.parts = parts
        self._first = next(iter(parts.values()))
        self._starts: dict[str, int] = {}
        self.typed = self._first.typed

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
