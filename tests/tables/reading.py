"""Reads a table the way a fit and a check do, and gathers the blocks."""

import io
from types import SimpleNamespace

import numpy as np
import pandas as pd

from drift_monitor.tables import Column, Schema, infer_schema, map_blocks, open_table

AREA = Column("area", "numeric")
CITY = Column("city", "categorical", ("007", "Malmö", "NA", "None", "Oslo"))
ROOMS = Column("rooms", "categorical", ("2", "7", "10"), "integer")
LIFT = Column("lift", "boolean")
SOLD = Column("sold", "timestamp")
HOUSES = Schema((AREA, CITY, ROOMS, LIFT, SOLD))

CLEAN = """\
area,city,rooms,lift,sold,price
1234.5,Oslo,7,true,2024-01-31,10.5
-0.25,Malmö,10,false,2024-02-01,12
80,NA,2,true,1970-01-02,13.25
,None,7,false,2024-02-01,14
7e2,007,2,true,2024-01-31,15
"""
NUMERIC = [
    [1234.5, 1, 1706659200],
    [-0.25, 0, 1706745600],
    [80, 1, 86400],
    [np.nan, 0, 1706745600],
    [700, 1, 1706659200],
]
CODES = [[4, 1], [1, 2], [2, 0], [3, 1], [0, 0]]


def houses():
    text = io.StringIO(CLEAN)
    return pd.read_csv(text, keep_default_na=False, na_values=[""], parse_dates=["sold"])


def read(data, schema=HOUSES, *, rows=None, numbers=(), keys=(), **options):
    schema = Schema((schema,)) if isinstance(schema, Column) else schema

    def keep(block):
        block.numeric = block.numeric.copy()
        return block

    table = open_table(data, **options)
    blocks = list(map_blocks(table, schema, keep, rows=rows, numbers=numbers, keys=keys))
    return SimpleNamespace(
        blocks=blocks,
        numeric=np.array([row for block in blocks for row in block.numeric]),
        codes=[row for block in blocks for row in block.codes.tolist()],
        numbers={name: [x for block in blocks for x in block.numbers[name]] for name in numbers},
        keys={name: [x for b in blocks for x in b.keys[name].to_pylist()] for name in keys},
    )


def column(data, feature=AREA, **options):
    """Return one column's numbers, with None for NaN, or its codes."""
    found = read(data, feature, **options)
    if feature.kind == "categorical":
        return [row[0] for row in found.codes]
    return [None if np.isnan(row[0]) else row[0] for row in found.numeric]


def infer(data, target="price", **choices):
    roles = [target] if target else []
    return infer_schema(open_table(data), exclude=roles, require=roles, **choices)


def assert_houses(data, **options):
    found = read(data, **options)
    np.testing.assert_array_equal(found.numeric, NUMERIC)
    assert found.codes == CODES
