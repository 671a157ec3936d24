"""Decides from a training column's first values what kind of feature it is."""

import re
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drift_monitor.tables.cells import arrays
from drift_monitor.tables.cells.arrays import Values
from drift_monitor.tables.cells.faults import CellError
from drift_monitor.tables.cells.levels import factorize_levels, spell
from drift_monitor.tables.cells.numbers import TRUTH, is_missing, is_number
from drift_monitor.tables.cells.times import is_date
from drift_monitor.tables.names import shorten
from drift_monitor.tables.schema import ColumnKind, LevelType

# A column's kind is judged by this many of its first values, so that the cost is fixed.
SAMPLE_ROWS = 10_000
# In fewer rows than this, values can all differ by chance.
_ENOUGH_ROWS = 20
# Up to this many different fractions or amounts may be levels, such as doses or pack sizes.
_FEW_VALUES = 20
# With more different values than this for each row, most levels are seen once and predict nothing.
_IDENTIFIER_SHARE = 0.75
# Levels with this many spaces on average are sentences, for which a lower share is enough.
_SENTENCE_SPACES, _SENTENCE_SHARE = 4, 0.5
# Leading zeros are meant if one number in this many has them, as among evenly spread codes.
_PADDED_ONE_IN = 10
_PADDED = re.compile(r"0\d+")
_WHOLE = re.compile(r"-?\d+")
_WITH_UNIT = re.compile(r"[-+(]?[$€£¥]? ?[-+]?(\d[\d.,' ]*)(\)|-| ?[^\d\s]{1,7}[23]?)?")
_ID_NAME = re.compile(r"(?i:(.*[_ .-])?(id|uuid|key)|index|row_?(names?|num(ber)?))|.*[a-z]I[dD]")


@dataclass(frozen=True)
class Guess:
    """A column's kind and, if it is categorical, the type of its levels."""

    kind: ColumnKind
    level_type: LevelType = "text"


def guess(values: Values, *, typed: bool, categorical: bool) -> Guess | None:
    """Return what a run of values shows of its column, or None if all of them are missing.

    `typed` says that the table has types, so that text in it was meant as text.
    """
    array = arrays.to_arrow(values).drop_null()
    if pa.types.is_floating(array.type):
        array = array.filter(pc.invert(pc.is_nan(array)))
    if not len(array):
        return None
    array = array[:SAMPLE_ROWS]
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
        categorical = categorical or not _measured(array)
    kind = array.type
    if pa.types.is_nested(kind):
        raise CellError(0, f"it holds values of type {shorten(str(kind))}, not single values.")
    if pa.types.is_boolean(kind):
        return Guess("categorical" if categorical else "boolean", "boolean")
    if arrays.is_numeric(kind) or pa.types.is_decimal(kind):
        level_type: LevelType = "integer" if pa.types.is_integer(kind) else "float"
        return Guess("categorical" if categorical else "numeric", level_type)
    if pa.types.is_temporal(kind) and not categorical:
        dated = pa.types.is_timestamp(kind) or pa.types.is_date(kind)
        return Guess("timestamp" if dated else "numeric")
    if not (typed or categorical) and _plain_numbers(array):
        return Guess("numeric")
    names, positions = factorize_levels(array)
    cells: Counter[str] = Counter()
    rows = np.bincount(positions + 1, minlength=len(names) + 1)[1:].tolist()
    for name, count in zip(spell(names), rows, strict=True):
        if name is not None:
            cells[name] += count
    return _guess_text(cells, typed=typed, categorical=categorical)


def is_row_id(name: str, values: Values) -> bool:
    """Return whether a numeric column is named like an identifier and counts like one."""
    if not _ID_NAME.fullmatch(name):
        return False
    values = values[:SAMPLE_ROWS]
    names = spell(factorize_levels(arrays.to_arrow(values))[0])
    whole = all(_WHOLE.fullmatch(name) for name in names if name)
    return whole and _seldom_repeated(len(names), len(values))


def objection(levels: Collection[str], rows: int) -> str | None:
    """Return why a column with these levels in so many rows is no category, if it is none."""
    count = f"it has {len(levels):,} different values in {rows:,} rows"
    wordy = sum(level.count(" ") for level in levels) >= _SENTENCE_SPACES * len(levels)
    if wordy and _seldom_repeated(len(levels), rows, _SENTENCE_SHARE):
        return f"looks like free text: {count}"
    return f"looks like an identifier: {count}" if _seldom_repeated(len(levels), rows) else None


def _seldom_repeated(values: int, rows: int, share: float = _IDENTIFIER_SHARE) -> bool:
    return rows >= _ENOUGH_ROWS and values > share * rows


def _measured(array: pa.Array) -> bool:
    """Return whether a dictionary's values are many fractions: a way of storing, not levels."""
    if not pa.types.is_floating(array.type):
        return False
    values = np.unique(arrays.floats(array))
    return len(values) > _FEW_VALUES and bool((np.floor(values) < values).any())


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
    padded = whole and _padded_codes(numbers)
    only_numbers = len(numbers) == len(present)
    if categorical:
        if typed or padded or not (only_numbers or flags == 1):
            return Guess("categorical")
        return Guess("categorical", "boolean" if flags else "integer" if whole else "float")
    if flags == 1:
        return Guess("boolean")
    if share(is_date) > 0.5:
        return Guess("timestamp")
    repeated = not _seldom_repeated(len(cells), cells.total())
    if padded or (typed and whole and len(numbers) == len(cells) and repeated):
        return Guess("categorical")
    # Text among numbers makes the column numeric all the same, so that reading it names the cell.
    if share(is_number) > 0.5 or len(numbers) > len(present) / 2:
        return Guess("numeric")
    measured = len(present) > _FEW_VALUES or share(re.compile("[$€£¥%]").search) > 0.5
    return Guess("numeric" if measured and _amounts(present) else "categorical")


def _padded_codes(numbers: list[str]) -> bool:
    """Return whether leading zeros mark codes, as in 02134, and are no slip among quantities."""
    padded = sum(bool(_PADDED.fullmatch(cell)) for cell in numbers)
    return padded > 0 and (
        padded >= len(numbers) / _PADDED_ONE_IN or len(set(map(len, numbers))) == 1
    )


def _amounts(cells: Collection[str]) -> bool:
    """Return whether most cells are numbers with one unit, like "12 kg", unlike seats "12A"."""
    amounts = [c for c in cells if (found := _WITH_UNIT.fullmatch(c)) and is_number(found[1])]
    units = {re.sub(r"[-+()\d.,' ]", "", cell) for cell in amounts}
    return len(amounts) > len(cells) / 2 and len(units - {""}) <= 1
