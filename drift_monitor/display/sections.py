"""Tables for the report, notebooks and terminals, cut to a length that a person would read."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

from drift_monitor.display.wording import NONE, printable, printable_names

#: A table fits on a screen, and one whose rows are sentences takes two lines for each.
ROWS_SHOWN, SENTENCES_SHOWN = 20, 10
# Room for a finding's whole message, while a page of full tables stays under a megabyte.
_CELL_LENGTH = 600


class Badge(NamedTuple):
    """A cell that shows a status or a severity."""

    status: str


class Bar(NamedTuple):
    """A cell that shows a share as a bar and as text. ``length`` is from -1 to 1."""

    length: float
    text: str


Cell = str | Badge | Bar


@dataclass(frozen=True)
class Section:
    """A table. ``align`` has ``l`` or ``r`` for each column, and ``hidden`` counts rows cut."""

    title: str
    headers: tuple[str, ...]
    align: str
    rows: list[list[Cell]]
    hidden: int = 0


def table(
    title: str,
    headers: tuple[str, ...],
    align: str,
    rows: Iterable[Sequence[Cell]],
    limit: int = ROWS_SHOWN,
) -> Section:
    """Make a section whose text is safe to print, without the columns that hold nothing."""
    every = list(rows)
    shown = [
        [printable(cell, _CELL_LENGTH) if isinstance(cell, str) else cell for cell in row]
        for row in every[:limit]
    ]
    filled = [any(row[i] not in ("", NONE) for row in shown) for i in range(len(align))]
    return Section(
        title,
        tuple(printable_names(compress(headers, filled))),
        "".join(compress(align, filled)),
        [list(compress(row, filled)) for row in shown],
        len(every) - len(shown),
    )
