"""The columns of a model, as training fixed them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from drift_monitor.tables.names import fold

ColumnKind = Literal["numeric", "boolean", "timestamp", "categorical"]
LevelType = Literal["text", "integer", "float", "boolean"]


@dataclass(frozen=True)
class Column:
    """One feature. Levels are sorted, numbers by value; `level_type` is their training type."""

    name: str
    kind: ColumnKind
    levels: tuple[str, ...] = ()
    level_type: LevelType = "text"

    def near_miss(self, name: str) -> str | None:
        """Return the level that differs from `name` only in letter case or spacing, if any.

        >>> Column("city", "categorical", ("Bergen", "Oslo")).near_miss("OSLO")
        'Oslo'
        """
        return self._folded.get(fold(name))

    @cached_property
    def _folded(self) -> dict[str, str]:
        return {fold(level): level for level in self.levels}


@dataclass(frozen=True)
class Schema:
    """The features, in the user's order."""

    columns: tuple[Column, ...]

    @property
    def names(self) -> list[str]:
        """The columns that every batch must have."""
        return [column.name for column in self.columns]

    @cached_property
    def numeric(self) -> tuple[Column, ...]:
        """The columns that are read as one number each: all but the categorical ones."""
        return tuple(column for column in self.columns if column.kind != "categorical")

    @cached_property
    def categorical(self) -> tuple[Column, ...]:
        return tuple(column for column in self.columns if column.kind == "categorical")

    def to_dict(self) -> dict[str, Any]:
        return {"columns": [_describe(column) for column in self.columns]}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Schema":
        columns = ({**entry, "levels": tuple(entry.get("levels", ()))} for entry in data["columns"])
        return cls(tuple(Column(**entry) for entry in columns))


def _describe(column: Column) -> dict[str, Any]:
    entry: dict[str, Any] = {"name": column.name, "kind": column.kind}
    if column.kind == "categorical":
        entry |= {"levels": list(column.levels), "level_type": column.level_type}
    return entry
