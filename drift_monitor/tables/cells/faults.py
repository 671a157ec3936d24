"""Faults in single cells, on their way to a message that names the file, column and row."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
import pyarrow as pa

from drift_monitor.core.arrays import Indices, Mask
from drift_monitor.errors import private
from drift_monitor.tables.cells import arrays
from drift_monitor.tables.names import quote_cell, shorten

T = TypeVar("T")


class CellError(Exception):
    """A cell cannot be read. Callers that know more of its place fill that in."""

    def __init__(
        self,
        row: int,
        problem: str,
        column: str = "",
        *,
        text: str | None = None,
        rows: Indices | None = None,
    ) -> None:
        super().__init__(problem)
        self.row, self.problem, self.column = row, problem, column
        #: What the cell holds, if the problem is with that.
        self.text = text
        #: All the rows that cannot be read, if the column's others can be trusted without them.
        self.rows = rows

    def move(self, positions: Indices) -> None:
        """Count rows in a whole column, of which only those at `positions` were read."""
        self.row = int(positions[self.row])
        self.rows = None if self.rows is None else positions[self.rows]


class NotationError(CellError):
    """A cell casts doubt on how its whole column is read, so leaving it out would mend nothing."""


class OtherMarkError(CellError):
    """A number has another decimal mark than the table."""


class NotANumberError(CellError):
    """A cell's text is a number in no notation."""


def wrong_type(array: pa.Array, expected: str) -> CellError:
    rows = np.flatnonzero(~arrays.nulls(array))
    row = int(rows[0])
    text = str(array[row].as_py())
    # A nested type lists the keys that its cells have.
    kind = private(shorten(str(array.type)), str(array.type).partition("<")[0])
    problem = f"{quote_cell(text)} is of type {kind}, but the column must hold {expected}."
    return CellError(row, problem, text=text, rows=rows)


def without(values: pa.Array, rows: Mask) -> pa.Array:
    """Return a column in which some rows are null."""
    return values.take(arrays.to_arrow(np.arange(len(values)), rows))


def read_leniently(read: Callable[[pa.Array], T], array: pa.Array) -> tuple[T, Mask]:
    """Read a column as if the cells that cannot be read were null, and tell which those are."""
    lost = np.zeros(len(array), np.bool_)
    while True:
        try:
            return read(array), lost
        except CellError as cell:
            if cell.rows is None or lost[cell.rows].all():
                raise
            lost[cell.rows] = True
            array = pa.nulls(len(array)) if lost.all() else without(arrays.decoded(array), lost)
