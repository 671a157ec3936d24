"""Cuts the text of a file into runs of whole rows, so that all cores can parse it.

Arrow lets a quote that is never closed swallow the rows after it without a word, so the quoting
is checked here.
"""

import codecs
import functools
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from drift_monitor.tables.limits import MAX_ROW_BYTES

_QUOTE = ord('"')
_LINE = re.compile(rb"([^\r\n]*)(?:\r\n?|\n|\Z)")
_QUOTED = rb'"((?:[^"]++|"")*+)'


class TextError(Exception):
    """A row cannot be delimited. `before` is the text between the last whole run and the fault."""

    def __init__(self, before: bytes, problem: str) -> None:
        super().__init__(problem)
        self.before = before


def read_up_to(stream: Any, size: int) -> bytes:
    """Read `size` bytes, or fewer only at the end. A decoding stream may give fewer at any time."""
    parts = []
    while size > 0 and (data := stream.read(size)):
        parts.append(data)
        size -= len(data)
    return b"".join(parts)


def runs(stream: Any, size: int, delimiter: bytes | None) -> Iterator[bytes | memoryview]:
    """Yield the rest of a stream in runs of whole rows. Without a delimiter, a row is a line."""
    rest = b""
    while True:
        fresh = read_up_to(stream, size)
        text, last = rest + fresh, len(fresh) < size
        if delimiter is None or b'"' not in text:
            end = len(text) if last else _line_start(text, len(text))
        else:
            text, end = _whole_rows(text, delimiter, last)
        if end:
            yield memoryview(text)[:end]
        if last:
            return
        rest = text[end:]
        if len(rest) > MAX_ROW_BYTES:
            raise TextError(
                b"",
                f"the row is longer than the limit of {MAX_ROW_BYTES >> 20} MiB: it has a huge "
                "cell or an unclosed quote.",
            )


def _line_start(text: bytes, position: int) -> int:
    # A carriage return at the very end may be half of a Windows line end.
    feed = text.rfind(b"\n", 0, position)
    return max(feed, text.rfind(b"\r", feed + 1, min(position, len(text) - 1))) + 1


def _whole_rows(text: bytes, delimiter: bytes, last: bool) -> tuple[bytes, int]:
    """Return the text, without spaces around quoted cells, and where its last whole row ends."""
    data = np.frombuffer(text, np.uint8)
    quotes = np.flatnonzero(data == _QUOTE)
    border = np.zeros(256, np.bool_)
    border[list(delimiter + b'"\r\n')] = True
    before = data[np.maximum(quotes[0::2] - 1, 0)]
    after = data[np.minimum(quotes[1::2] + 1, len(data) - 1)]
    if not (border[before].all() and border[after].all()) or (last and len(quotes) % 2):
        text, quotes = _odd_quoting(text, delimiter, last)
    end = len(text) if last else _line_start(text, len(text))
    while (passed := int(np.searchsorted(quotes, end))) % 2:
        end = _line_start(text, int(quotes[passed - 1]))
    return text, end


def _odd_quoting(text: bytes, delimiter: bytes, last: bool) -> tuple[bytes, Any]:
    """Walk the quoted cells one by one. Return the tidied text and their quotes' positions."""
    mark, space = re.escape(delimiter), b"" if delimiter == b" " else b" *"
    cell = re.compile(rb'(?<![^%b\r\n])%b%b("?)%b' % (mark, space, _QUOTED, space))
    tidied, quotes, done = bytearray(), [], 0
    for found in cell.finditer(text):
        tidied += text[done : found.start()]
        done = found.end()
        quotes.append(len(tidied))
        if not last and done == len(text):
            tidied += found[0]
            break
        if not found[2] or text[done : done + 1] not in (delimiter, b"\r", b"\n", b""):
            raise TextError(
                bytes(tidied),
                "the cell has an unclosed quote, or text after its closing one. Close the quote, "
                'and write a quote inside a quoted cell as "".',
            )
        tidied += b'"%b"' % found[1]
        quotes.append(len(tidied) - 1)
    return bytes(tidied + text[done:]), np.array(quotes, np.intp)


def split_rows(text: bytes, delimiter: bytes) -> Iterator[tuple[int, int, list[bytes]]]:
    """Yield each row's start, end and cells. Slow: for a file's first rows and for faults."""
    start = len(codecs.BOM_UTF8) if text.startswith(codecs.BOM_UTF8) else 0
    while start < len(text) and (line := _LINE.match(text, start)):
        if b'"' not in line[1]:
            end, cells = line.end(), line[1].split(delimiter)
        else:
            cells = []
            for cell in _cell_pattern(delimiter).finditer(text, start):
                cells.append(cell[2] if cell[1] is None else cell[1].replace(b'""', b'"'))
                end = cell.end()
                if cell[3] != delimiter:
                    break
        yield start, end, cells
        start = end


@functools.cache
def _cell_pattern(delimiter: bytes) -> re.Pattern[bytes]:
    mark = re.escape(delimiter)
    return re.compile(rb'(?: *%b" *?|([^%b\r\n]*))(%b|\r\n?|\n|\Z)' % (_QUOTED, mark, mark))


def is_blank(cells: list[bytes]) -> bool:
    return not b"".join(cells).strip()


def count_lines(text: bytes) -> int:
    return text.count(b"\n") + text.count(b"\r") - text.count(b"\r\n")
