"""Faults in single cells, on their way to a message that names the file, column and row."""

import numpy as np
import pyarrow as pa

from drift_monitor.tables.cells import arrays
from drift_monitor.tables.names import quote, shorten


class CellError(Exception):
    """A cell cannot be read. Callers that know more of its place fill that in."""

    def __init__(
        self, row: int, problem: str, column: str = "", *, text: str | None = None
    ) -> None:
        super().__init__(problem)
        self.row, self.problem, self.column = row, problem, column
        #: What the cell holds, if the problem is with that.
        self.text = text


class NotANumberError(CellError):
    """A cell's text is a number in no notation."""


def wrong_type(array: pa.Array, expected: str) -> CellError:
    row = int(np.argmin(arrays.nulls(array)))
    text = str(array[row].as_py())
    kind = shorten(str(array.type))
    problem = f"{quote(text)} is of type {kind}, but the column must hold {expected}."
    return CellError(row, problem, text=text)
