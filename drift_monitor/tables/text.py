"""What the formats with one row to a line share: decoding, and reading a part of the file."""

import codecs
import contextlib
import io
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from drift_monitor.errors import InputError
from drift_monitor.tables.files import FileTable
from drift_monitor.tables.options import ReadOptions
from drift_monitor.tables.records import count_lines, runs
from drift_monitor.tables.sources import Source


class TextTable(FileTable):
    """A text file. With a byte range, its rows are those in the range; its header stays on top."""

    def __init__(self, source: Source, options: ReadOptions) -> None:
        self.start, self._stop = options.byte_range or (0, 0)
        super().__init__(source.between((0, self._stop)) if options.byte_range else source, options)

    def fingerprint(self) -> str:
        part = self.source.between((self.start, self._stop)) if self.start else self.source
        return part.fingerprint()

    @contextlib.contextmanager
    def text(self, source: Source | None = None) -> Iterator[Any]:
        """Open the file, or a part of it, as UTF-8. A UnicodeError inside is traced to its line."""
        try:
            with (source or self.source).open() as stream:
                if not self.options.is_utf8:
                    stream = pa.PythonFile(stream, "r") if isinstance(stream, io.IOBase) else stream
                    stream = pa.transcoding_input_stream(stream, self.options.encoding, "utf8")
                yield stream
        except UnicodeError:
            raise InputError(f"{self.name}{self._undecodable()}: {self.not_in_encoding}") from None

    @property
    def not_in_encoding(self) -> str:
        return (
            f"the bytes are not valid {self.options.encoding}. Give the file's encoding with "
            "encoding= (--encoding), such as utf-8, cp1252 or utf-16."
        )

    def _undecodable(self) -> str:
        with self.source.open() as stream, contextlib.suppress(UnicodeError):
            for line, text in enumerate(io.TextIOWrapper(stream, self.options.encoding, "replace")):
                if "\ufffd" in text:
                    return f", line {line + 1}"
        return ""

    def part(self) -> Source:
        """Return the byte range, behind the byte-order mark that its decoding may need."""
        if not self.start:
            return self.source
        wide = codecs.lookup(self.options.encoding).name in ("utf-16", "utf-32")
        mark = len("".encode(self.options.encoding)) if wide else 0
        return self.source.between((0, mark), (self.start, self._stop))

    def lines_before_part(self) -> int:
        with self.text(self.source.between((0, self.start))) as stream:
            return sum(count_lines(bytes(run)) for run in runs(stream, 1 << 20, None))

    def place(self, row: int, line: int) -> str:
        """Name a row, counted from 0, and its line, counted from 1 at the start of the part."""
        if self.start:
            return f"line {self.lines_before_part() + line}"
        return f"row {row + 1} (line {line})"
