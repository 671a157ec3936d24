"""The keys of a configuration file. `config.load_config` reads one into these classes.

No message here repeats a value, since any value may have come from a secret variable.
"""

from __future__ import annotations

import codecs
import glob
import re
from dataclasses import fields
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    PlainValidator,
    Tag,
    ValidationInfo,
    create_model,
    model_validator,
)

from drift_monitor.analysis.assessment import Thresholds
from drift_monitor.daemon.schedule import Cron
from drift_monitor.monitor.delivery.targets import check_urls
from drift_monitor.monitor.session import MAX_SEGMENTS
from drift_monitor.storage.tracking.names import check_name
from drift_monitor.storage.tracking.registry import check_alias

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_SHORT_DURATION = re.compile(r"\s*(\d+(?:\.\d+)?)\s*([smhdw])\s*")
_RELATIVE_SQLITE = re.compile(r"(sqlite(?:\+\w+)?:///)(?!/|file:|:memory:)(.+)")
#: The names that pydantic puts in an error's path for the two kinds of source.
SOURCE_TAGS = ("<files>", "<sql>")


def _duration(value: Any) -> timedelta:
    if isinstance(value, str) and (short := _SHORT_DURATION.fullmatch(value)):
        value = {_UNITS[short[2]]: short[1]}
    if not isinstance(value, dict) or not value.keys() <= set(_UNITS.values()):
        raise ValueError(
            "write a duration as 30s, 15m, 2h or 1d, or with the keys seconds, minutes, hours, "
            "days and weeks, as in {seconds: 30}"
        )
    try:
        duration = timedelta(**{unit: float(amount) for unit, amount in value.items()})
    except (TypeError, ValueError, OverflowError):
        raise ValueError("a duration needs a number for each unit") from None
    if not timedelta(0) < duration < timedelta(days=36500):
        raise ValueError("a duration must be positive, and under a century")
    return duration


def _schedule(value: Any) -> Cron | timedelta:
    if isinstance(value, str) and not _SHORT_DURATION.fullmatch(value):
        return Cron.parse(value)
    return _duration(value)


def _zone(value: Any) -> ZoneInfo:
    try:
        return ZoneInfo(value)
    except (KeyError, ValueError, TypeError, OSError):
        raise ValueError("unknown time zone; use a name such as Europe/Oslo or UTC") from None


def _encoding(value: str) -> str:
    try:
        codecs.lookup(value)
    except LookupError:
        raise ValueError("unknown encoding; use a name such as utf-8 or cp1252") from None
    return value


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _beside_file(pattern: str, info: ValidationInfo) -> str:
    if "://" in pattern:
        return pattern
    return str(Path(glob.escape(str((info.context or {})["folder"]))) / Path(pattern).expanduser())


def _database_beside_file(url: str, info: ValidationInfo) -> str:
    if relative := _RELATIVE_SQLITE.fullmatch(url):
        return f"{relative[1]}{(info.context or {})['folder'] / relative[2]}"
    return url


def _alert_url(url: str) -> str:
    try:
        check_urls([url])
    except ValueError:
        raise ValueError("not an Apprise URL, such as json://localhost:9000/hook") from None
    return url


def _model_alias(uri: str) -> str:
    try:
        return check_alias(uri)
    except ValueError:
        raise ValueError("must have the form models:/name@alias") from None


Duration = Annotated[timedelta, PlainValidator(_duration)]
Zone = Annotated[ZoneInfo, PlainValidator(_zone)]
Count = Annotated[int, Field(gt=0), BeforeValidator(_not_boolean)]
Text = Annotated[str, Field(min_length=1)]
DatabaseUrl = Annotated[Text, AfterValidator(_database_beside_file)]
Scalar = int | float | datetime | date | str


class _Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, hide_input_in_errors=True, coerce_numbers_to_str=True
    )


_ThresholdKeys = create_model(  # type: ignore[call-overload]
    "_ThresholdKeys",
    __base__=_Section,
    **{
        key.name: (Annotated[type(key.default), BeforeValidator(_not_boolean)], key.default)
        for key in fields(Thresholds)
    },
)


def _thresholds(value: Any) -> Thresholds:
    return Thresholds(**_ThresholdKeys.model_validate(value).model_dump())


class ReadOptions(_Section):
    """How text files are spelt. These are the options of `open_table`."""

    format: Text | None = None
    encoding: Annotated[str, AfterValidator(_encoding)] | None = None
    delimiter: Text | None = None
    decimal: Text | None = None
    thousands: Text | None = None
    day_first: bool | None = None


class Split(_Section):
    """Cut what a source delivers into one batch for each day or hour of a time column."""

    column: Text
    every: Literal["day", "hour"] = "day"
    timezone: Zone = ZoneInfo("UTC")


class FileSettings(_Section):
    """Files that match globs, or lie under folders, locally or at an fsspec URL."""

    files: Annotated[
        list[Annotated[Text, AfterValidator(_beside_file)]],
        BeforeValidator(_listed),
        Field(min_length=1, repr=False),
    ]
    storage_options: dict[str, Any] = Field(default={}, repr=False)
    read: ReadOptions = ReadOptions()
    settle: Duration = timedelta(minutes=5)
    split: Split | None = None


class SqlSettings(_Section):
    """New rows of a table or a query, found by a column whose values grow."""

    sql: DatabaseUrl = Field(repr=False)
    table: Text | None = None
    query: Text | None = None
    params: dict[str, Scalar | bool | None] = Field(default={}, repr=False)
    cursor: Text
    key: Annotated[list[Text], BeforeValidator(_listed)] = []
    start: Scalar | None = None
    lookback: Annotated[Count, Field(le=10_000_000)] = 100_000
    split: Split | None = None

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if (self.table is None) == (self.query is None):
            raise ValueError("give either 'table' or 'query'")
        if self.params and self.query is None:
            raise ValueError("'params' needs a 'query' that uses them")
        return self


def _source_kind(value: Any) -> str | None:
    kinds = [tag for tag in SOURCE_TAGS if isinstance(value, dict) and tag.strip("<>") in value]
    if len(kinds) == 1:
        return kinds[0]
    # A misspelt key is named if the rest is checked as a source of some kind.
    if not kinds and isinstance(value, dict) and value:
        return SOURCE_TAGS["cursor" in value]
    return None


SourceSettings = Annotated[
    Annotated[FileSettings, Tag(SOURCE_TAGS[0])] | Annotated[SqlSettings, Tag(SOURCE_TAGS[1])],
    Discriminator(
        _source_kind,
        custom_error_type="source",
        custom_error_message="give either 'files' or 'sql', as in {files: \"incoming/*.csv\"}",
    ),
]


def _segment_column(value: Any) -> str | Literal[False]:
    if value is False or (isinstance(value, str) and value):
        return value
    raise ValueError("must be one column's name, or false")


class MonitorSettings(_Section):
    """One monitor. Where a default is None, what the store remembers applies."""

    name: Annotated[str, AfterValidator(check_name)]
    source: SourceSettings
    labels: SourceSettings | None = None
    schedule: Annotated[Cron | timedelta, PlainValidator(_schedule)] = timedelta(minutes=1)
    timezone: Zone | None = None
    timeout: Duration = timedelta(hours=1)
    window: Count | None = None
    thresholds: Annotated[Thresholds, PlainValidator(_thresholds)] | None = None
    segments: Annotated[str | Literal[False], PlainValidator(_segment_column)] | None = None
    max_segments: Annotated[Count, Field(le=MAX_SEGMENTS)] | None = None
    follow: Annotated[str, AfterValidator(_model_alias)] | None = None
    load_model: bool = False
    alerts: Annotated[
        list[Annotated[str, AfterValidator(_alert_url)]], BeforeValidator(_listed)
    ] = Field(default=[], repr=False)
    remind_after: Duration | None = None
    no_data_after: Duration | None = None


class HealthSettings(_Section):
    """Where ``/healthz`` and ``/metrics`` are served."""

    host: Text = "127.0.0.1"
    port: Annotated[Count, Field(le=65535)] = 9108


class Config(_Section):
    """A whole configuration file."""

    tracking_uri: DatabaseUrl | None = Field(default=None, repr=False)
    dashboard_url: Text | None = Field(default=None, repr=False)
    timezone: Zone = ZoneInfo("UTC")
    health: HealthSettings | None = None
    monitors: Annotated[list[MonitorSettings], Field(min_length=1)]
    #: What the environment supplied, so that it can be kept out of messages.
    _from_environment: dict[str, str] = {}

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        names = [monitor.name for monitor in self.monitors]
        for index, name in enumerate(names):
            if name in names[:index]:
                raise ValueError(f"monitors[{index}].name: two monitors are called {name!r}")
        return self


#: Every key, for suggesting the one that a misspelling meant.
KNOWN_KEYS = sorted({key for section in _Section.__subclasses__() for key in section.model_fields})
