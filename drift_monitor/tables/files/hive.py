"""The columns that Hive writes as the names of folders."""

import os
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
