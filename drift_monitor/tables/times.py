"""Reads dates and timestamps as seconds since 1970-01-01 00:00 UTC. No zone means UTC."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drift_monitor.core.arrays import Vector
from drift_monitor.tables import arrays
from drift_monitor.tables.names import match, quote
from drift_monitor.tables.numbers import parse_each, ticks_to_seconds, wrong_type
from drift_monitor.tables.schema import Column
from drift_monitor.tables.table import CellError, Request, Table

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_MONTH = "(?P<month>(?:{})[a-z]*)\\.?".format("|".join(month[:3] for month in _MONTHS))
_CLOCK = (
    r"(?:(?:T|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)"
    r"(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r" ?(?P<half>[AP]M)? ?(?P<zone>(?:Z|UTC|GMT)?(?:[-+]\d\d(?::?\d\d)?)?))?"
)
_SPELLINGS = [
    re.compile(date + _CLOCK, re.I | re.A)
    for date in (
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        r"(?P<one>\d\d?)(?P<mark>[-/.])(?P<two>\d\d?)(?P=mark)(?P<year>\d{4})",
        r"(?P<one>\d\d?)/(?P<two>\d\d?)/(?P<year>\d\d)",
        rf"(?:[a-z]{{3,9}}, )?(?P<day>\d\d?)\.?[- ]?{_MONTH}[- ]?(?P<year>\d{{4}}|\d\d)",
        rf"(?:[a-z]{{3,9}}, )?{_MONTH} (?P<day>\d\d?),? (?P<year>\d{{4}})",
    )
]


def is_date(text: str) -> bool:
    return _fields(text.strip()) is not None


def to_seconds(array: pa.Array, day_first: Callable[[], bool | None]) -> Vector:
    """Return a column of dates or timestamps. `day_first` is asked only about 01/02/2024."""
    array = arrays.decoded(array)
    if array.null_count == len(array):
        return np.full(len(array), np.nan)
    if pa.types.is_date(array.type):
        array = array.cast(pa.timestamp("ms"))
    if pa.types.is_timestamp(array.type):
        return ticks_to_seconds(array)
    if not arrays.is_text(array.type):
        raise wrong_type(array, "dates or timestamps")
    for zone in (None, "UTC"):
        with contextlib.suppress(pa.ArrowInvalid):
            # A failing cast still visits every row, so one row tries it first.
            array[:1].cast(pa.timestamp("us", zone))
            return ticks_to_seconds(array.cast(pa.timestamp("us", zone)))
    return parse_each(array, lambda text: _parse(text, day_first))


def date_order(table: Table, column: str) -> Callable[[], bool | None]:
    """Return a function that says whether the day comes first, reading the column if it must."""

    @functools.cache
    def day_first() -> bool | None:
        if table.options.day_first is not None or not table.repeatable:
            return table.options.day_first
        for chunk in table.read(Request([column])):
            array = arrays.decoded(arrays.to_arrow(chunk.columns[0]))
            if arrays.is_text(array.type):
                dates = pc.replace_substring_regex(array.drop_null(), r"[ T]+\d+:.*", "").unique()
                if (order := _proven_order(dates.to_pylist())) is not None:
                    return order
        return None

    return day_first


def timed_batches(
    table: Table, column: str, columns: Sequence[str] | None = None
) -> Iterator[tuple[pa.RecordBatch, Vector]]:
    """Pair each of `table.batches(columns)` with its time column in seconds, NaN where missing."""
    order, start = date_order(table, column), 0
    table.header([column, *(columns or ())])
    for batch in table.batches(columns):
        array = batch.column(match(batch.schema.names, [column], table.name)[0])
        try:
            yield batch, to_seconds(array, order)
        except CellError as cell:
            raise table.error(CellError(start + cell.row, cell.problem, column)) from None
        start += batch.num_rows


def describe_value(column: Column, number: float) -> str:
    """Return a value of a numeric column as users know it.

    >>> describe_value(Column("sold", "timestamp"), 86_400.0)
    '1970-01-02'
    """
    if column.kind == "boolean" and number in (0, 1):
        return "true" if number else "false"
    if column.kind == "timestamp":
        with contextlib.suppress(OverflowError, ValueError):
            moment = _EPOCH + timedelta(seconds=round(number))
            return f"{moment:%Y-%m-%d %H:%M:%S} UTC".removesuffix(" 00:00:00 UTC")
    return f"{number:.6g}"


def _fields(text: str) -> dict[str, str] | None:
    for spelling in _SPELLINGS:
        if found := spelling.fullmatch(text):
            fields = found.groupdict("")
            month = fields.get("month", "1").lower()
            if month.isdigit():
                return fields
            for number, name in enumerate(_MONTHS, 1):
                if name.startswith(month):
                    return fields | {"month": str(number)}
    return None


def _proven_order(texts: Iterable[str]) -> bool | None:
    for text in texts:
        fields = _fields(text.strip()) or {}
        if "one" in fields and (int(fields["one"]) > 12) != (int(fields["two"]) > 12):
            return int(fields["one"]) > 12
    return None


def _parse(text: str, day_first: Callable[[], bool | None]) -> float:
    fields = _fields(text)
    if fields is None:
        raise ValueError(f"{quote(text)} is not a date. Write it like 2024-01-31 or with 14:30:00.")
    if len(fields["year"]) < 4:
        raise ValueError(f"{quote(text)} has a two-digit year, which is ambiguous. Write all four.")
    reading = ""
    if "one" in fields:
        order = day_first()
        if order is None and int(fields["one"]) != int(fields["two"]):
            raise ValueError(
                f"{quote(text)} is ambiguous: the day or the month may come first. Say which "
                "with day_first=True or False (--day-first, --month-first)."
            )
        fields["day"], fields["month"] = (fields["one"], fields["two"])[:: 1 if order else -1]
        reading = f" with the {'day' if order else 'month'} first, as the column is read"
    year, month, day, hour, minute, second = (
        int(fields[part] or 0) for part in ("year", "month", "day", "hour", "minute", "second")
    )
    if fields["half"] and hour <= 12:
        hour = hour % 12 + 12 * (fields["half"].upper() == "PM")
    try:
        moment = datetime(year, month, day, hour, minute, second, tzinfo=UTC)
    except ValueError:
        raise ValueError(f"{quote(text)} is not a date{reading}.") from None
    digits = re.sub(r"\D", "", fields["zone"]).ljust(4, "0")
    offset = (int(digits[:2]) * 3600 + int(digits[2:]) * 60) * (-1 if "-" in fields["zone"] else 1)
    return (moment - _EPOCH).total_seconds() - offset + float(f"0.{fields['fraction']}")
