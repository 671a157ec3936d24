"""The kinds of value that a configuration file's keys have, for the daemon and for its sources.

No message here repeats a value, since any value may have come from a secret variable.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationInfo,
)

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
SHORT_DURATION = re.compile(r"\s*(\d+(?:\.\d+)?)\s*([smhdw])\s*")
_RELATIVE_SQLITE = re.compile(r"(sqlite(?:\+\w+)?:///)(?!/|file:|:memory:)(.+)")
#: Longer durations, added to a date, could leave the calendar.
_CENTURY = timedelta(days=36500)


class ConfigSection(BaseModel):
    """A mapping in a configuration file. It refuses keys that it does not know."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, hide_input_in_errors=True, coerce_numbers_to_str=True
    )

    @classmethod
    def known_keys(cls) -> Iterator[str]:
        """Yield the keys of this kind of section, and of all that derive from it."""
        yield from cls.model_fields
        for derived in cls.__subclasses__():
            yield from derived.known_keys()


def config_folder(info: ValidationInfo) -> Path:
    """Return the folder of the file that is being read, to which its paths are relative."""
    folder: Path = (info.context or {})["folder"]
    return folder


def parse_duration(value: Any) -> timedelta:
    if isinstance(value, str) and (short := SHORT_DURATION.fullmatch(value)):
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
    if not timedelta(0) < duration < _CENTURY:
        raise ValueError("a duration must be positive, and under a century")
    return duration


def _zone(value: Any) -> ZoneInfo:
    try:
        return ZoneInfo(value)
    except (KeyError, ValueError, TypeError, OSError):
        raise ValueError("unknown time zone; use a name such as Europe/Oslo or UTC") from None


def not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value


def listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _database_beside_file(url: str, info: ValidationInfo) -> str:
    if relative := _RELATIVE_SQLITE.fullmatch(url):
        return f"{relative[1]}{config_folder(info) / relative[2]}"
    return url


Duration = Annotated[timedelta, PlainValidator(parse_duration)]
Zone = Annotated[ZoneInfo, PlainValidator(_zone)]
Count = Annotated[int, Field(gt=0), BeforeValidator(not_boolean)]
NonEmpty = Annotated[str, Field(min_length=1)]
DatabaseUrl = Annotated[NonEmpty, AfterValidator(_database_beside_file)]
