"""Finds the header row, the delimiter and the decimal mark in the start of a delimited file."""

import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from drift_monitor.tables.cells.numbers import decimal_mark, is_ambiguous
from drift_monitor.tables.formats.text.chunking import count_lines, is_blank, split_rows
from drift_monitor.tables.limits import MAX_TITLE_ROWS
from drift_monitor.tables.names import fold, tidy

_DELIMITERS = (b",", b";", b"\t", b"|")
# The true delimiter cuts nearly all rows as it does the header. Notes under the table are the rest.
_FITTING_SHARE = 0.9
# So many cells that prove a decimal mark settle it, and the rest are not read.
_ENOUGH_VOTES = 50
# Where commas delimit, a decimal comma needs quotes and is rare, so it must win by this factor.
_COMMA_MAJORITY = 10
_Row = tuple[int, int, list[bytes]]


@dataclass(frozen=True)
class Dialect:
    """How a delimited file is written, and where its rows begin."""

    delimiter: bytes
    names: list[str]
    width: int
    """Cells in a data row. Those beyond the names follow a trailing delimiter and are empty."""
    data_start: int
    """Bytes before the first data row, as UTF-8."""
    header_lines: int
    decimal: str | None
    matched: int
    """How many of the wanted names the header has."""


def sniff_dialect(head: bytes, wanted: Sequence[str], delimiter: str | None) -> Dialect | None:
    """Return the dialect whose header has the most wanted names, or None if there is no text.

    Among equals, the header is the first row that is about as full as the others: a title is
    not, even when a spreadsheet has padded it with delimiters.
    """
    marks = [delimiter.encode()] if delimiter else [m for m in _DELIMITERS if m in head] or [b","]
    targets = set(map(fold, wanted))
    best: tuple[tuple[int, bool, float], bytes, list[_Row]] | None = None
    for mark in marks:
        filled_rows = (row for row in split_rows(head, mark) if not is_blank(row[2]))
        rows = list(islice(filled_rows, 2 * MAX_TITLE_ROWS))
        if not rows:
            continue
        at, matched, typical = _header_row(rows, targets)
        width = len(rows[at][2])
        fitting = statistics.fmean(abs(len(row[2]) - width) <= 1 for row in rows[at:])
        score = (matched, width > 1 and fitting > _FITTING_SHARE, typical)
        if best is None or score > best[0]:
            best = score, mark, rows[at:]
        if matched == len(targets) > 1:
            break
    if best is None:
        return None
    (matched, _, _), mark, ((_, data_start, header), *data) = best
    names = [tidy(cell.decode(errors="surrogateescape")) for cell in header]
    cells = [row[2] for row in data]
    while not names[-1] and all(is_blank(row[len(names) - 1 : len(names)]) for row in cells):
        if len(names) == 1:
            break
        names.pop()
    # Only a trailing delimiter that most rows have is one. In a lone row it is a shifted cell.
    widths = Counter(len(row) for row in cells if is_blank(row[len(names) :]))
    usual, rows_like_it = (widths.most_common(1) or [(len(header), 0)])[0]
    width = max(usual, len(names)) if 2 * rows_like_it > len(cells) else len(header)
    lines = count_lines(head[:data_start])
    return Dialect(mark, names, width, data_start, lines, _decimal(cells, mark), matched)


def _header_row(rows: list[_Row], targets: set[str]) -> tuple[int, int, float]:
    """Return the header's index, the wanted names in it, and the filled cells of a usual row."""
    filled = [sum(map(bool, map(bytes.strip, cells))) for _, _, cells in rows]
    typical = statistics.median_high(filled[len(filled) // 2 :])
    best = (-1, False, 0)
    for at, (_, _, cells) in enumerate(rows[:MAX_TITLE_ROWS]):
        matched = len(targets & {fold(cell.decode(errors="replace")) for cell in cells})
        full = filled[at] >= typical - 1 and filled[at] > typical / 2
        best = max(best, (matched, full, -at))
        if full and matched == len(targets):
            break
    return -best[2], best[0], typical


def _decimal(rows: list[list[bytes]], delimiter: bytes) -> str | None:
    """Return the decimal mark that the cells prove, or else the one that is safe to assume."""
    votes: Counter[str | None] = Counter()
    marked, whole = set(), set()
    for row in rows:
        for column, cell in enumerate(row):
            text = cell.decode(errors="replace").strip()
            if text.isdigit():
                whole.add(column)
            elif is_ambiguous(text) and "." in text:
                marked.add(column)
            else:
                votes[decimal_mark(text)] += 1
        if votes["."] + votes[","] > _ENOUGH_VOTES:
            break
    if delimiter == b",":
        return "," if votes[","] > _COMMA_MAJORITY * votes["."] else "."
    if votes["."] or votes[","]:
        return "," if votes[","] > votes["."] else "."
    # 1.234 may be a thousand where semicolons delimit, or in a column that also has 987.
    return "." if marked and not marked & whole and delimiter != b";" else None
