"""What a path says about the job that wrote it."""

import posixpath
import re

from drift_monitor.tables.files.hive import partition_time, partitions

#: Spark and Hadoop number their parts like this, and leave a marker when they have finished.
_HADOOP_PART = re.compile(r"part-(?:[mr]-)?\d{5}")
#: With Arrow's, Dask's, DuckDB's and Hive's names.
_PART = re.compile(r"part[-._](?:[mr]-)?\d|data_\d{1,4}\.|\d{6}_\d+(?!\d)|[0-9a-f]{32}-\d")


def is_part(path: str) -> bool:
    """Tell whether a file is named as one of several that were written together."""
    return bool(_PART.match(posixpath.basename(path)))


def is_hadoop_part(path: str) -> bool:
    return bool(_HADOOP_PART.match(posixpath.basename(path)))


def is_partition(folder: str) -> bool:
    return "=" in posixpath.basename(folder)[1:]


def folder_time(folder: str) -> float | None:
    """Return the time that the partitions in a folder's path give to its files."""
    return partition_time(partitions(f"{folder}/"))


def in_partition(path: str) -> bool:
    """Tell whether a file is only a share of its partition, and no delivery by itself."""
    folder = posixpath.dirname(path)
    return is_partition(folder) and (is_part(path) or folder_time(folder) is not None)
