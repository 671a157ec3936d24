"""The columns that Hive writes as the names of folders."""

import os
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from urllib.parse import unquote

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def partitions(path: str) -> dict[str, str | None]:
    """Return the values of the ``key=value`` folders in a path.

    >>> partitions("sales/city=New%20York/day=3/part-0.parquet")
    {'city': 'New York', 'day': '3'}
    """
    folders = (folder.partition("=") for folder in path.replace(os.sep, "/").split("/")[:-1])
    return {
        unquote(key): None if value == _HIVE_NULL else unquote(value)
        for key, equals, value in folders
        if key and equals
    }


def partition_time(values: Mapping[str, str | None]) -> float | None:
    """Return the start of the day or hour that partition values name, if they name one."""
    named = {key.lower(): value for key, value in values.items() if value}
    dates = [named[key] for key in named if key in ("dt", "ds", "day") or key.endswith("date")]
    if "year" in named and "month" in named:
        dates.append(f"{named['year']}-{named['month']:0>2}-{named.get('day', '1'):0>2}")
    for text in dates:
        try:
            start = datetime.fromisoformat(text) + timedelta(hours=int(named.get("hour", 0)))
        except (ValueError, OverflowError):
            continue
        return start.replace(tzinfo=start.tzinfo or UTC).timestamp()
    return None
