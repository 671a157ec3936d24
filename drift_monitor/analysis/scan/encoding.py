"""From a table's blocks to usable design rows, counting what had to be left out."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from drift_monitor.analysis.adapters import Adapter
from drift_monitor.analysis.adapters.calling import evaluate
from drift_monitor.core.arrays import Codes, Indices, Matrix, Sums, Vector
from drift_monitor.core.design.profile import log_sums
from drift_monitor.errors import InputError
from drift_monitor.tables import (
    MAX_MAGNITUDE,
    Block,
    Column,
    Schema,
    Table,
    map_blocks,
    overflow_error,
)

T = TypeVar("T")

#: The key of a deployed model's own prediction among a block's extra numbers.
PREDICTED = "\0prediction"


def _take(matrix: Any, rows: Indices) -> Any:
    """Select rows and keep the column-major order."""
    return matrix.T.take(rows, axis=1).T


@dataclass(frozen=True)
class Encoded:
    """Rows of a table as design values, nulls included.

    ``inputs`` and ``input_codes`` are the user's columns. They are the design values themselves
    unless a model's preprocessing lies between.
    """

    positions: Indices
    numeric: Matrix
    codes: Codes
    inputs: Matrix
    input_codes: Codes
    numbers: dict[str, Vector]

    def take(self, rows: Indices) -> "Encoded":
        """Return a copy of some rows."""
        numeric, codes = _take(self.numeric, rows), _take(self.codes, rows)
        direct = self.inputs is self.numeric
        return Encoded(
            self.positions[rows],
            numeric,
            codes,
            numeric if direct else _take(self.inputs, rows),
            codes if direct else _take(self.input_codes, rows),
            {name: values[rows] for name, values in self.numbers.items()},
        )


@dataclass(frozen=True)
class Usable:
    """The rows without nulls, each numeric's extremes among them, and counts over all rows."""

    rows: Encoded
    lowest: Vector
    highest: Vector
    quality: Sums

    def __len__(self) -> int:
        return len(self.rows.positions)


@dataclass(frozen=True)
class Features:
    """The user's columns, and the names of a model's own features if it derives any."""

    schema: Schema
    derived: tuple[str, ...] = ()
    adapter: Adapter = field(default_factory=Adapter)

    @cached_property
    def design(self) -> Schema:
        """The columns that the coefficients belong to."""
        derived = Schema(tuple(Column(name, "numeric") for name in self.derived))
        return derived if self.derived else self.schema

    @cached_property
    def names(self) -> list[str]:
        """The design's columns in the order of the mathematics: numerics, then categoricals."""
        return [column.name for column in (*self.design.numeric, *self.design.categorical)]

    @cached_property
    def input_names(self) -> list[str]:
        """The user's columns in that same order."""
        return [column.name for column in (*self.schema.numeric, *self.schema.categorical)]

    @cached_property
    def labels(self) -> list[str]:
        """A label for each basic coordinate."""
        labels = ["intercept", *(column.name for column in self.design.numeric)]
        for column in self.design.categorical:
            labels += [f"{column.name}={level}" for level in (*column.levels, "(unseen)")]
        return labels

    @cached_property
    def levels(self) -> Indices:
        """The number of levels of each of the design's categoricals."""
        return np.array([len(c.levels) for c in self.design.categorical], dtype=np.intp)

    @cached_property
    def input_levels(self) -> Indices:
        """The number of levels of each of the user's categoricals: the code of an unseen one."""
        return np.array([len(c.levels) for c in self.schema.categorical], dtype=np.intp)

    def in_table_order(self, columns: Sequence[int] | Indices) -> list[str]:
        """Return the names of design columns, ordered as the user's table has them."""
        wanted = {self.names[column] for column in columns}
        return [column.name for column in self.design.columns if column.name in wanted]

    def map(
        self,
        table: Table,
        work: Callable[[Encoded, Block], T],
        *,
        numbers: Sequence[str] = (),
        keys: Sequence[str] = (),
        rows: int | None = None,
        predict: bool = False,
    ) -> Iterator[T]:
        """Call ``work`` on each block, on all cores, and yield the results in row order."""
        adapter = self.adapter
        transform, predictor = adapter.transform, adapter.predict if predict else None
        if (self.derived and transform is None) or (predict and predictor is None):
            raise InputError(
                "This baseline needs the model that it was fitted with, which is never stored. "
                "Supply it with baseline.with_model(model) or Monitor(..., model=model), or let "
                "it be loaded from its models:/ URI with load_model=True (--load-model)."
            )

        def encode(block: Block) -> T:
            positions = np.arange(block.start, block.start + len(block.numeric))
            numeric, codes = block.numeric, block.codes
            extra = {name: adapter.respond(name, values) for name, values in block.numbers.items()}
            if predictor is not None:
                predicted = evaluate(predictor, block, self.schema, adapter, 1)
                extra = extra | {PREDICTED: predicted[:, 0]}
            if transform is not None:
                numeric = evaluate(transform, block, self.schema, adapter, len(self.derived))
                codes = codes[:, :0]
            return work(
                Encoded(positions, numeric, codes, block.numeric, block.codes, extra), block
            )

        keep_values = transform is not None or predictor is not None
        return map_blocks(
            table,
            self.schema,
            encode,
            numbers=numbers,
            keys=keys,
            rows=rows,
            keep_values=keep_values,
        )

    def usable(self, table: Table, rows: Encoded, scale: Vector | None = None) -> Usable:
        """Leave out rows with a null, NaN or infinite value, and refuse values that overflow.

        With ``scale``, a value also overflows if its standardised square would.
        """
        total = len(rows.positions)
        lowest, highest = _extremes(rows.numeric)
        sound = np.isfinite(lowest) & np.isfinite(highest)
        direct = rows.inputs is rows.numeric
        suspects = np.flatnonzero(~sound) if direct else np.arange(rows.inputs.shape[1])
        null = np.hstack([~np.isfinite(rows.inputs[:, suspects]), rows.input_codes < 0])
        nulls = np.zeros(len(self.input_names), dtype=np.int64)
        nulls[np.r_[suspects, rows.inputs.shape[1] : len(nulls)]] = np.count_nonzero(null, axis=0)
        any_null = np.asarray(null.any(axis=1))
        unseen = rows.input_codes == self.input_levels
        dropped = any_null if direct else ~np.isfinite(rows.numeric[:, ~sound]).all(axis=1)
        quality = {
            "rows": np.array(total),
            "nulls": nulls,
            "null_rows": np.array(np.count_nonzero(any_null | (dropped & ~unseen.any(axis=1)))),
            "unseen": np.count_nonzero(unseen, axis=0),
            "unseen_left_out": np.count_nonzero(unseen[dropped & any_null], axis=0),
        }
        if not direct:
            quality["input_logs"] = log_sums(rows.inputs)
        for values in rows.numbers.values():
            dropped = dropped | ~np.isfinite(values)
        if dropped.any():
            rows = rows.take(np.flatnonzero(~dropped))
            lowest, highest = _extremes(rows.numeric)
        quality["rows_used"] = np.array(len(rows.positions))

        limits = MAX_MAGNITUDE if scale is None else MAX_MAGNITUDE * np.minimum(scale, 1)
        large = np.flatnonzero(np.maximum(-lowest, highest) > limits)
        wild = {self.names[j]: rows.numeric[:, j] for j in large}
        for name, values in (wild | rows.numbers).items():
            if name in wild or np.abs(values).max(initial=0) > MAX_MAGNITUDE:
                raise overflow_error(table, name, int(rows.positions[np.argmax(np.abs(values))]))
        return Usable(rows, lowest, highest, quality)


def _extremes(numeric: Matrix) -> tuple[Vector, Vector]:
    return numeric.min(axis=0, initial=np.inf), numeric.max(axis=0, initial=-np.inf)
