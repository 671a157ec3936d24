"""Frames, arrays and streams: every type that can hold the same values gives the same blocks."""

import datetime as dt
import threading
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from threadpoolctl import threadpool_info

from drift_monitor.errors import InputError
from drift_monitor.tables import (
    MAX_NAME_LENGTH,
    MAX_UNSEEN_NAMES,
    Column,
    Schema,
    map_blocks,
    open_table,
    overflow_error,
)
from drift_monitor.tables.formats import streams
from tests.tables.reading import (
    AREA,
    CITY,
    CLEAN,
    HOUSES,
    ROOMS,
    assert_houses,
    column,
    houses,
    infer,
    read,
)

CONTAINERS = {
    "pandas": lambda frame: frame,
    "objects": lambda frame: frame.astype(object),
    "nullable": lambda frame: frame.convert_dtypes(),
    "Arrow-backed": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "categories": lambda frame: frame.astype("category"),
    "float32": lambda frame: frame.astype({"area": "float32", "rooms": "float32"}),
    "sparse": lambda frame: frame.astype({"area": "Sparse[float]"}),
    "index": lambda frame: frame.set_index(["city", "sold"]),
    "other names": lambda frame: frame.rename(columns=lambda name: f" {name.title()}").iloc[
        :, ::-1
    ],
    "nested extra": lambda frame: frame.assign(tags=[[1], {}, None, "a", 2], empty=None),
    "polars": pl.from_pandas,
    "polars lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "polars categories": lambda frame: pl.from_pandas(frame).cast({"city": pl.Categorical}),
    "polars decimals": lambda frame: pl.from_pandas(frame).cast({"area": pl.Decimal(12, 2)}),
    "polars wide integers": lambda frame: pl.from_pandas(frame).cast({"rooms": pl.Int128}),
    "Arrow": pa.table,
    "Arrow batch": pa.record_batch,
    "Arrow stream": lambda frame: pa.table(frame).to_reader(2),
    "batches": lambda frame: iter(pa.table(frame).to_batches(1)),
    "Arrow dataset": lambda frame: ds.dataset(pa.table(frame)),
    "frames": lambda frame: (frame[start : start + 2] for start in (0, 2, 4)),
    "factory": lambda frame: lambda: pa.table(frame).to_batches(3),
    "dict": lambda frame: frame.to_dict("list"),
    "records": lambda frame: frame.to_records(),
    "object array": lambda frame: frame.drop(columns="price").to_numpy(),
}


@pytest.mark.parametrize("rows", [None, 2])
@pytest.mark.parametrize("name", CONTAINERS)
def test_every_container_reads_alike_and_again(name, rows):
    table = open_table(CONTAINERS[name](houses()))
    first = table.fingerprint()
    assert_houses(table, rows=rows)
    assert table.fingerprint() == first


@pytest.mark.parametrize(
    "values",
    [
        [7, 10, None],
        [7.0, 10.0, np.nan],
        ["7", " 10", ""],
        ["7.0", "1.000e+01", "NA"],
        [7, "10.0", pd.NA],
        [Decimal("7.00"), Decimal(10), None],
        pd.Categorical([7.0, 10.0, np.nan], categories=[10.0, 99.0, 7.0]),
        pd.array([7, 10, None], "Int8"),
    ],
)
def test_integer_codes_in_any_type(values):
    found = read(pd.DataFrame({"rooms": values}), ROOMS, keys=["rooms"])
    assert found.codes == [[1], [2], [-1]]
    assert found.keys["rooms"][:2] == ["7", "10"]
    assert found.blocks[0].unseen == {}


def test_a_null_or_nan_inside_a_dictionary_is_null():
    rooms = pa.DictionaryArray.from_arrays([0, 1, 2], [7.0, np.nan, None])
    assert column(pa.table({"rooms": rooms}), ROOMS) == [1, -1, -1]


def test_unseen_levels_are_counted_by_name():
    found = read({"city": ["oslo", "7", "oslo ", "Oslo", None]}, CITY)
    assert found.codes == [[5], [5], [5], [4], [-1]]
    assert found.blocks[0].unseen == {"city": {"oslo": 2, "7": 1}}
    assert (CITY.near_miss("oslo"), CITY.near_miss("Bergen")) == ("Oslo", None)


def test_few_and_short_names_of_unseen_levels_are_kept():
    names = [f"new {index}" for index in range(20_000)] + ["x" * 9_000] * 2
    found = read({"city": names}, CITY)
    unseen = found.blocks[0].unseen["city"]
    assert found.codes == [[5]] * len(names)
    assert len(unseen) == MAX_UNSEEN_NAMES
    assert unseen["x" * (MAX_NAME_LENGTH - 1) + "…"] == 2


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1.5, "tall", None], "row 2: 'tall' is not a number"),
        ([None, [1.0], [2.0]], "row 2: '.1.0.' is of type list"),
        ([None, dt.date(2024, 1, 1), None], "row 2: '2024-01-01' is of type date"),
        ([1 + 1j, 2, 3], "row 1: .* is not a number"),
    ],
)
def test_what_is_not_a_number_is_named(values, message):
    with pytest.raises(InputError, match=f"the table, column 'area', {message}"):
        column(pd.DataFrame({"area": values}))


def test_names_that_differ_in_case_stay_apart():
    schema = Schema((Column("x", "numeric"), Column("X", "numeric")))
    assert read({"X": [1], "x": [2]}, schema).numeric.tolist() == [[2, 1]]
    with pytest.raises(InputError, match="missing column 'X'"):
        read({"x": [2]}, schema)
    with pytest.raises(InputError, match="'area' is repeated"):
        column(pd.DataFrame([[1, 2]], columns=["Area", "AREA"]))


MATRIX = np.random.default_rng(0).normal(size=(700, 6))
SIX = Schema(tuple(Column(name, "numeric") for name in "abcdef"))


@pytest.mark.parametrize(
    "matrix",
    [
        MATRIX,
        np.asfortranarray(MATRIX),
        MATRIX[::-2, ::-1],
        MATRIX.astype(np.float32),
        MATRIX.astype(">f8"),
        (MATRIX * 9).astype(np.int16),
        np.broadcast_to(MATRIX[:, :1], MATRIX.shape),
    ],
)
def test_an_array_is_matched_by_position_and_left_unchanged(matrix):
    before = matrix.copy()
    np.testing.assert_array_equal(read(matrix, SIX, rows=300).numeric, matrix)
    list(map_blocks(open_table(matrix), SIX, lambda block: block.numeric.fill(0)))
    np.testing.assert_array_equal(matrix, before)


@pytest.mark.parametrize("order", ["fedcba", "acebdf", "abdcef"])
def test_columns_of_one_array_in_another_order(order):
    frame = pd.DataFrame(MATRIX, columns=list(order), copy=False)
    np.testing.assert_array_equal(read(frame, SIX).numeric, frame[list("abcdef")])


def test_an_array_of_another_width_is_matched_by_name():
    np.testing.assert_array_equal(column(MATRIX, Column("x4", "numeric")), MATRIX[:, 4])
    with pytest.raises(InputError, match=r"missing columns 'a'.* has 'x0'"):
        read(MATRIX[:, :5], SIX)


def test_masked_values_are_missing():
    assert column(np.ma.masked_equal([1.0, -999.0], -999)) == [1, None]


def test_blocks_are_cut_alike_in_order_and_reported():
    seen = []
    batches = pa.table({"area": np.arange(10_000.0)}).to_batches(7)
    found = read(iter(batches), AREA, rows=3_000, progress=seen.append)
    assert [block.start for block in found.blocks] == [0, 3_000, 6_000, 9_000]
    assert seen == [3_000, 3_000, 3_000, 1_000]
    np.testing.assert_array_equal(found.numeric[:, 0], np.arange(10_000))


def test_reading_ahead_is_bounded_and_a_failure_leaves_nothing_running():
    def blas():
        return [library["num_threads"] for library in threadpool_info()]

    def endless():
        for pulled in range(10**9):
            assert pulled < 40
            yield pa.record_batch({"area": np.ones(4_096)})

    before = blas()
    with pytest.raises(ZeroDivisionError):
        list(map_blocks(open_table(endless()), Schema((AREA,)), lambda _: 1 / 0, rows=4_096))
    assert blas() == before
    assert not [t for t in threading.enumerate() if t.name.startswith("drift-monitor_")]


def test_a_stream_with_changing_types_is_replayed_from_disk(monkeypatch):
    monkeypatch.setattr(streams, "SPOOL_MEMORY", 0)
    parts = [{"area": [None], "b": [1]}, {"b": [1], "area": [2]}, {"area": ["2.5"]}]
    table = open_table(map(pa.record_batch, parts))
    assert column(table) == column(table) == [None, 2, 2.5]


def test_a_stream_is_never_silently_shorter_the_second_time():
    def failing():
        yield pa.record_batch({"area": [1.0]})
        raise ConnectionError

    table = open_table(failing())
    for _ in range(2):
        with pytest.raises(ConnectionError):
            column(table)
    once = open_table(iter(pa.table({"area": [1, 2]}).to_batches(1)), once=True)
    assert column(once) == [1, 2]
    with pytest.raises(RuntimeError, match="cannot be read again"):
        column(once)


def test_the_fingerprint_follows_content_alone():
    frame = houses()
    same = [frame, frame.iloc[:, ::-1], pl.from_pandas(frame), pa.table(frame).to_reader(2)]
    assert len({open_table(data).fingerprint() for data in same}) == 1
    different = [
        frame,
        frame[::-1],
        frame.fillna(0.0),
        frame.rename(columns={"area": "size"}),
        {"a": ["ab", "c"]},
        {"a": ["a", "bc"]},
        {"a": [None, 2**60]},
        {"a": [2**60, None]},
        {"a": [2**60 + 1, None]},
    ]
    assert len({open_table(data).fingerprint() for data in different}) == len(different)


def test_a_block_gives_its_values_back_with_their_training_types():
    frame = houses().assign(rooms=[7.0, 10.0, 3.0, 7.0, 2.0], city=list("ab") + ["Oslo"] * 3)

    def values(block):
        block.numeric[:] = 0
        return block.frame()

    (found,) = map_blocks(open_table(frame), HOUSES, values, keep_values=True)
    expected = frame.drop(columns="price").astype({"rooms": int, "sold": "datetime64[us]"})
    pd.testing.assert_frame_equal(found, expected)


@pytest.mark.parametrize("rows", [None, 100])
def test_a_row_of_sums_is_refused(rows):
    frame = pd.DataFrame(MATRIX.round(3), columns=list("abcdef"))
    frame.loc["Total"] = frame.sum()
    with pytest.raises(InputError, match="row 701: this is a totals row"):
        read(frame, SIX, rows=rows)


@pytest.mark.parametrize("rows", [None, 100])
def test_sums_on_top_or_above_notes_are_refused(rows):
    sums, blank = MATRIX.sum(axis=0), np.full(6, np.nan)
    for parts, row in [([sums, MATRIX], 1), ([MATRIX, sums, MATRIX.mean(axis=0), blank], 701)]:
        with pytest.raises(InputError, match=f"row {row}: this is a totals row"):
            read(np.vstack(parts), SIX, rows=rows)


@pytest.mark.parametrize("other", [np.mean, lambda values: values.sum() * 1.01])
def test_sums_beside_means_or_rounded_sums_are_refused(other):
    last = MATRIX.sum(axis=0)
    last[:2] = [other(values) for values in MATRIX.T[:2]]
    with pytest.raises(InputError, match="row 701: this is a totals row"):
        read(np.vstack([MATRIX, last]), SIX)


def test_a_few_values_that_add_up_in_one_column_are_data():
    rows = MATRIX[:5].copy()
    rows[:, 0] = [12.5, 3.01, 3.02, 7, 25.53]
    np.testing.assert_array_equal(read(rows, SIX).numeric, rows)


def test_pandas_reading_in_chunks_is_a_stream_and_no_file(save):
    with pd.read_csv(save(CLEAN), chunksize=2) as chunks:
        assert column(chunks) == [1234.5, -0.25, 80, None, 700]


@pytest.mark.parametrize("scale", [1, 0.25, np.log(2)])
def test_small_batches_that_add_up_by_chance_are_data(scale):
    counts = np.random.default_rng(0).negative_binomial(1, 0.4, (100, 6, 2))
    counts[:, -1] = counts[:, :-1].sum(axis=1)
    for batch in counts:
        assert len(read(batch * scale, Schema(SIX.columns[:2])).numeric) == 6


def test_the_overflow_message_has_the_line(save):
    table = open_table(save("Title\n" + CLEAN))
    infer(table)
    assert "column 'area', row 2 (line 4): the value is too" in str(
        overflow_error(table, "area", 1)
    )


@pytest.mark.parametrize("data", [None, 5, b"a,b", [[1, 2]], np.zeros((2, 2, 2)), {"area": 1}, ""])
def test_what_is_no_table_is_refused(data):
    with pytest.raises(InputError):
        column(data)
