"""The rows of a SQL statement, streamed into Arrow batches in bounded memory."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime
from decimal import Decimal
from itertools import chain
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from drift_monitor.tables.cells.arrays import from_objects

# However wide the rows are, a round trip to the database is worth this many.
_MIN_FETCH_ROWS = 100
_NATIVE_TYPES = (int, float, bool, str, datetime, date)
_BITS = {b"\0": False, b"\1": True, None: None}


def no_rows(selectable: Any) -> sa.Select[Any]:
    """Return a statement whose result names the columns of a table or query, and is empty."""
    return sa.select(sa.text("*")).select_from(selectable).where(sa.false())


def stream_columns(
    connection: sa.Connection, statement: sa.Select[Any], values_per_fetch: int
) -> Iterator[list[Sequence[Any]]]:
    """Yield the driver's values, column by column, for one run of rows after another.

    Each fetched value is a Python object, so `values_per_fetch` bounds the memory.
    """
    width = len(statement.selected_columns)
    size = max(values_per_fetch // width, _MIN_FETCH_ROWS)
    with connection.execute(statement.execution_options(yield_per=size)) as result:
        for rows in result.partitions(size):
            values = list(chain.from_iterable(rows))  # Faster than zip(*rows).
            yield [values[first::width] for first in range(width)]


def to_record_batch(columns: Sequence[Sequence[Any]], names: Sequence[str]) -> pa.RecordBatch:
    """Return columns of a driver's values. Decimals become floats, and odd types text."""
    return pa.record_batch([_to_array(values) for values in columns], names=names)


def _to_array(values: Sequence[Any]) -> pa.Array:
    first = next((value for value in values if value is not None), None)
    if isinstance(first, Decimal):
        return pa.array([None if value is None else float(value) for value in values])
    # MySQL's drivers give a BIT(1), which is its boolean, as one byte.
    if isinstance(first, bytes) and all(value in _BITS for value in values):
        return pa.array([_BITS[value] for value in values], pa.bool_())
    if first is None or type(first) in _NATIVE_TYPES:
        return from_objects(values)
    return pa.array([None if value is None else str(value) for value in values], pa.string())
