"""What the formats with one row to a line share: decoding, and reading a part of the file."""

import codecs
import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import pyarrow as pa

from drift_monitor.errors import InputError
from drift_monitor.tables.files.locations import Blob
from drift_monitor.tables.files.table import FileTable
from drift_monitor.tables.formats.text.chunking import count_lines, read_up_to, runs
from drift_monitor.tables.options import ReadOptions

# Lines are counted in pieces that are large beside the cost of a call.
_COUNTED_BYTES = 1 << 20
#: Bytes that are not text are damage if at most one line in so many has them. If more do, the
#: encoding is wrong, and leaving those lines out would lose every row with an accent.
LINES_PER_UNDECODABLE = 100
# An undecodable byte becomes 0xFF, which is never UTF-8, so that the parser names its cell.
_MARK_FAULTS = "drift_monitor.mark"
codecs.register_error(_MARK_FAULTS, lambda error: ("\udcff", error.end))


def _as_utf8(stream: Any, encoding: str) -> Any:
    decode = codecs.getincrementaldecoder(encoding)(_MARK_FAULTS).decode
    return pa.TransformInputStream(
        pa.input_stream(stream, compression=None),
        lambda data: decode(data, not len(data)).encode(errors="surrogateescape"),
    )


class TextTable(FileTable):
    """A text file. With a byte range, its rows are those in the range; its header stays on top."""

    def __init__(self, blob: Blob, options: ReadOptions) -> None:
        self.start, self._stop = options.byte_range or (0, 0)
        super().__init__(blob.between((0, self._stop)) if options.byte_range else blob, options)
        if not options.is_utf8:
            with blob.open() as stream:
                # Most other encodings accept any bytes, and would misread every accent.
                if read_up_to(stream, 3) == codecs.BOM_UTF8:
                    raise InputError(
                        f"{self.name}, line 1: the byte-order mark shows UTF-8, not "
                        f"{options.encoding}. Leave out encoding= (--encoding)."
                    )

    def between(self, start: int, stop: int) -> Self:
        """Return the rows between two offsets at which lines start."""
        return type(self)(self.blob, replace(self.options, byte_range=(start, stop)))

    def fingerprint(self) -> str:
        part = self.blob.between((self.start, self._stop)) if self.start else self.blob
        return part.fingerprint()

    @contextlib.contextmanager
    def text(self, blob: Blob | None = None) -> Iterator[Any]:
        """Open the file, or a part of it, as UTF-8. Bytes that are not text stay invalid."""
        try:
            with (blob or self.blob).open() as stream:
                yield stream if self.options.is_utf8 else _as_utf8(stream, self.options.encoding)
        except UnicodeError:  # UTF-16 without its byte-order mark.
            raise InputError(f"{self.name}, line 1: {self.not_in_encoding}") from None

    @property
    def not_in_encoding(self) -> str:
        return (
            f"the bytes are not valid {self.options.encoding}. Give the file's encoding with "
            "encoding= (--encoding), such as utf-8, cp1252 or utf-16."
        )

    def part(self) -> Blob:
        """Return the byte range, behind the byte-order mark that its decoding may need."""
        if not self.start:
            return self.blob
        wide = codecs.lookup(self.options.encoding).name in ("utf-16", "utf-32")
        mark = len("".encode(self.options.encoding)) if wide else 0
        return self.blob.between((0, mark), (self.start, self._stop))

    def lines_before_part(self) -> int:
        with self.text(self.blob.between((0, self.start))) as stream:
            return sum(count_lines(bytes(run)) for run in runs(stream, _COUNTED_BYTES, None))

    def place(self, row: int, line: int) -> str:
        """Name a row, counted from 0, and its line, counted from 1 at the start of the part."""
        if self.start:
            return f"line {self.lines_before_part() + line}"
        return f"row {row + 1} (line {line})"
