"""Decides from a training column's first values what kind of feature it is."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drift_monitor.tables import arrays
from drift_monitor.tables.arrays import Values
from drift_monitor.tables.levels import distinct_levels, spell
from drift_monitor.tables.numbers import TRUTH, is_missing, is_number
from drift_monitor.tables.schema import Kind, LevelType
from drift_monitor.tables.times import is_date

SAMPLE_ROWS = 10_000

# In fewer rows than this, values can all differ by chance.
_ENOUGH_ROWS = 20
_PADDED = re.compile(r"0\d+")
_WHOLE = re.compile(r"-?\d+")
_WITH_UNIT = re.compile(r"[-+(]?[$€£¥]? ?[-+]?\d[\d.,' ]*(\)|-| ?[^\d\s]{1,7}[23]?)?")
_ID_NAME = re.compile(r"(?i:(.*[_ .-])?(id|uuid|key)|index|row_?(names?|num(ber)?))|.*[a-z]I[dD]")


@dataclass(frozen=True)
class Guess:
    """A column's kind, and the reason why it would make no feature, if there is one."""

    kind: Kind
    level_type: LevelType = "text"
    objection: str | None = None


def guess(values: Values, *, typed: bool, categorical: bool) -> Guess | None:
    """Return what a run of values shows of its column, or None if all of them are missing.

    `typed` says that the table has types, so that text in it was meant as text.
    """
    array = arrays.to_arrow(values).drop_null()
    if pa.types.is_floating(array.type):
        array = array.filter(pc.invert(pc.is_nan(array)))
    if not len(array):
        return None
    categorical |= pa.types.is_dictionary(array.type)
    array = arrays.decoded(array[:SAMPLE_ROWS])
    kind = array.type
    if pa.types.is_nested(kind):
        return Guess("categorical", objection=f"holds values of type {kind}, not single values")
    if pa.types.is_boolean(kind):
        return Guess("categorical" if categorical else "boolean", "boolean")
    if arrays.is_number(kind) or pa.types.is_decimal(kind):
        level_type: LevelType = "integer" if pa.types.is_integer(kind) else "float"
        return Guess("categorical" if categorical else "numeric", level_type)
    if pa.types.is_temporal(kind) and not categorical:
        dated = pa.types.is_timestamp(kind) or pa.types.is_date(kind)
        return Guess("timestamp" if dated else "numeric")
    if not (typed or categorical) and _plain_numbers(array):
        return Guess("numeric")
    names, positions = distinct_levels(array)
    cells: Counter[str] = Counter()
    rows = np.bincount(positions + 1, minlength=len(names) + 1)[1:].tolist()
    for name, count in zip(spell(names), rows, strict=True):
        if name is not None:
            cells[name] += count
    return _guess_text(cells, typed=typed, categorical=categorical)


def is_row_id(name: str, values: Values) -> bool:
    """Return whether a numeric column is named like an identifier and counts like one."""
    if not _ID_NAME.fullmatch(name) or len(values) < _ENOUGH_ROWS:
        return False
    names = spell(distinct_levels(arrays.to_arrow(values[:SAMPLE_ROWS]))[0])
    whole = all(name and _WHOLE.fullmatch(name) for name in names)
    return whole and len(names) == min(len(values), SAMPLE_ROWS)


def _plain_numbers(array: pa.Array) -> bool:
    """The usual numeric column of a text file, recognised without a visit to each cell."""
    plain = pc.match_substring_regex(array, r"^-?(0|[1-9]\d*)([.,]\d+)?([eE][-+]?\d+)?$")
    blank = pc.match_substring_regex(array, r"^(NA)?$")
    return bool(pc.any(plain).as_py() and pc.all(pc.or_(plain, blank)).as_py())


def _guess_text(cells: Counter[str], *, typed: bool, categorical: bool) -> Guess | None:
    present = {cell: rows for cell, rows in cells.items() if not is_missing(cell)}
    if not present:
        # One spelling of "missing" is an empty column; "NA" beside "None" are levels.
        return Guess("categorical") if len(cells) > (not categorical) else None

    def share(test: Callable[[str], object]) -> float:
        return sum(rows for cell, rows in present.items() if test(cell)) / sum(present.values())

    flags = share(lambda cell: cell.casefold() in TRUTH)
    numbers = [cell for cell in present if is_number(cell)]
    whole = all(map(_WHOLE.fullmatch, numbers))
    padded = whole and any(map(_PADDED.fullmatch, numbers))
    only_numbers = len(numbers) == len(present)
    if categorical:
        if typed or padded or not (only_numbers or flags == 1):
            return Guess("categorical")
        return Guess("categorical", "boolean" if flags else "integer" if whole else "float")
    if flags == 1:
        return Guess("boolean")
    objection = _objection(cells)
    # Text among numbers makes the column numeric all the same, so that reading it names the cell.
    if not padded:
        codes = typed and whole and only_numbers and len(cells) == len(present) and not objection
        if not codes and share(is_number) > 0.5:
            return Guess("numeric")
        if not codes and len(numbers) > max(len(present) / 2, 10):
            return Guess("numeric")
        measured = len(present) > _ENOUGH_ROWS or share(re.compile("[$€£¥%]").search) > 0.5
        if not codes and measured and _amounts(present):
            return Guess("numeric")
    if share(is_date) > 0.5:
        return Guess("timestamp")
    return Guess("categorical", objection=objection)


def _amounts(cells: dict[str, int]) -> bool:
    """Return whether cells are numbers with one unit, such as "12 kg", unlike seats "12A"."""
    units = {re.sub(r"[-+()\d.,' ]", "", cell) for cell in cells}
    return len(units - {""}) <= 1 and all(map(_WITH_UNIT.fullmatch, cells))


def _objection(cells: Counter[str]) -> str | None:
    rows = cells.total()
    if rows < _ENOUGH_ROWS or len(cells) <= rows / 2:
        return None
    count = f"{len(cells):,} different values in {rows:,} rows"
    if sum(cell.count(" ") for cell in cells) >= 4 * len(cells):
        return f"looks like free text: it has {count}"
    return f"looks like an identifier: it has {count}" if len(cells) >= 0.9 * rows else None
