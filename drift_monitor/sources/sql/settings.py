"""The keys of a ``sql`` source."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import date, datetime
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from drift_monitor.plumbing.config_fields import (
    Count,
    DatabaseUrl,
    NonEmpty,
    listed,
)
from drift_monitor.sources.settings import SourceSettings

#: The most rows that are ever under watch. Each takes eight bytes in the store.
MAX_WATCHED = 10_000_000

Scalar = int | float | datetime | date | str


class SqlSettings(SourceSettings):
    """New rows of a table or a query, found by a column whose values grow."""

    sql: DatabaseUrl = Field(repr=False)
    table: NonEmpty | None = None
    query: NonEmpty | None = None
    params: dict[str, Scalar | bool | None] = Field(default={}, repr=False)
    cursor: NonEmpty
    key: Annotated[list[NonEmpty], BeforeValidator(listed)] = Field(default=[])
    start: Scalar | None = None
    lookback: Annotated[Count, Field(le=MAX_WATCHED)] = 100_000

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if (self.table is None) == (self.query is None):
            raise ValueError("give either 'table' or 'query'")
        if self.params and self.query is None:
            raise ValueError("'params' needs a 'query' that uses them")
        return self

    def urls(self) -> list[str]:
        return [self.sql]

    def private_options(self) -> Mapping[str, Any]:
        return self.params
