"""Turns a block back into a pandas frame, for a model that does its own encoding."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from drift_monitor.core.arrays import Codes, Matrix, Vector
from drift_monitor.tables.cells.levels import as_number
from drift_monitor.tables.schema import Column, Schema

if TYPE_CHECKING:
    import pandas as pd


def to_frame(
    schema: Schema, numeric: Matrix, codes: Codes, texts: Mapping[str, list[pa.Array]]
) -> "pd.DataFrame":
    """Return the features with their training types. `texts` spells out the unseen levels."""
    import pandas as pd

    columns = {c.name: _numeric(c, numeric[:, at]) for at, c in enumerate(schema.numeric)}
    for at, column in enumerate(schema.categorical):
        known = np.array([*(_typed(column, level) for level in column.levels), None], object)
        values = known[codes[:, at]]
        unseen = np.flatnonzero(codes[:, at] == len(column.levels))
        if len(unseen):
            names = pa.chunked_array(texts[column.name]).take(unseen).to_pylist()
            values[unseen] = [_typed(column, name) for name in names]
        columns[column.name] = pd.Series(values, dtype=object).infer_objects()
    return pd.DataFrame({column.name: columns[column.name] for column in schema.columns})


def _numeric(column: Column, values: Vector) -> Any:
    if column.kind == "timestamp":
        return np.round(values * 1e6).astype("datetime64[us]")
    if column.kind == "boolean" and not np.isnan(values).any():
        return values.astype(np.bool_)
    return values


def _typed(column: Column, name: str) -> Any:
    if column.level_type == "boolean":
        return {"true": True, "false": False}.get(name, name)
    number = None if column.level_type == "text" else as_number(name)
    if number is None:
        return name
    return (
        int(number) if column.level_type == "integer" and number == int(number) else float(number)
    )
