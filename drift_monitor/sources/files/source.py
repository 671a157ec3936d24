"""A source of files: find the new and changed ones, and let no bad one hold up the rest."""

from __future__ import annotations

import logging
import re
from typing import NamedTuple

from drift_monitor.errors import InputError, StoreError
from drift_monitor.monitor import StalePosition
from drift_monitor.sources.feed import Feed, SourceError
from drift_monitor.sources.files.patterns import FilePattern, Stamp, open_pattern
from drift_monitor.sources.files.reading import FileReading, Unfinished, open_file
from drift_monitor.sources.files.settings import FileSettings
from drift_monitor.sources.source import Source, check_columns
from drift_monitor.tables.files.hive import partition_time, partitions
from drift_monitor.tables.files.locations import absolute

log = logging.getLogger("drift_monitor")


class _MatchedFile(NamedTuple):
    pattern: FilePattern
    path: str
    stamp: Stamp


class FileSource(Source[FileSettings]):
    """One batch for each new file and for what a file has gained, oldest first.

    A bad file is tried again when it changes, and when the baseline, the read options or the
    caller's `conditions` do, since the fault may have been theirs.
    """

    settings_type = FileSettings

    def __init__(self, settings: FileSettings, conditions: str) -> None:
        super().__init__(settings, f"{settings.reading_key()}:{conditions}")
        self._waiting: set[str] = set()
        #: For each pattern, a hash of the path and stamp of each file that needs no reading.
        self._settled: dict[str, set[int]] = {}
        self._connection: object = None

    @property
    def place(self) -> str:
        """The patterns, with a local one's folder spelt out."""
        return ", ".join(map(absolute, self._settings.files))

    def describe(self, columns: list[str]) -> str:
        """List the files, and check that the newest one has `columns`."""
        matches = map(self._list, self._settings.files)
        listed = (
            _MatchedFile(pattern, *file) for pattern, files in matches for file in files.items()
        )
        found = [file for file in listed if file.pattern.wanted(file.path)]
        if not found:
            return f"no files match {self.place} yet"
        pattern, path, _ = max(found, key=_order)
        times = [self._settings.split.column] if self._settings.split else []
        check_columns(open_file(pattern, path, self._settings), columns + times)
        return f"{len(found):,} file{'s' * (len(found) > 1)}; the newest is {path}"

    def read(self, feed: Feed) -> None:
        """Record the rows that are new."""
        new = self._unseen(feed)
        refused = f":refused:{feed.baseline.geometry_id}:{self._conditions}"
        untried = feed.intake.unseen([key + refused for key in new]) if new else []
        waited, self._waiting = self._waiting, set()
        for key in sorted((k.removesuffix(refused) for k in untried), key=lambda k: _order(new[k])):
            if feed.should_stop():
                return
            pattern, path, _ = new[key]
            if not self._read_file(feed, pattern, path, key, key + refused):
                self._waiting.add(path)
                if path not in waited and not feed.should_stop():
                    log.info("%s: waiting for the rest of %s.", feed.intake.name, path)

    def _unseen(self, feed: Feed) -> dict[str, _MatchedFile]:
        """Return the files that the ledger has not seen as they are now, by their keys."""
        if (connection := feed.intake.connection) is not self._connection:
            self._connection, self._settled = connection, {}
        new, prefix = {}, feed.key("listed:")
        for glob in self._settings.files:
            pattern, files = self._list(glob)
            if not files and glob not in self._settled:
                log.warning(
                    "%s: no file matches %s.", feed.intake.name, feed.redact(absolute(glob))
                )
            paths = {f"{prefix}{path}:{a}:{b}:{c}": path for path, (a, b, c) in files.items()}
            for key in feed.intake.unseen(list(paths)):
                if pattern.wanted(path := paths[key]):
                    new[key] = _MatchedFile(pattern, path, files.pop(path))
            self._settled.setdefault(glob, set()).update(map(hash, files.items()))
        return new

    def _read_file(
        self, feed: Feed, pattern: FilePattern, path: str, seen: str, refused: str
    ) -> bool:
        """Return False if the file is still being written."""
        location, version = absolute(pattern.url(path)), None
        try:
            reading = FileReading(feed, self._settings, pattern, path, seen)
            try:
                reading.run()
            finally:
                version = reading.bookmark.last_read_version
        except Unfinished:
            return False
        except (StalePosition, FileNotFoundError):
            pass  # Another worker has it, or it has been moved on.
        except (StoreError, ConnectionError, TimeoutError):
            raise
        except Exception as error:
            # Whatever else went wrong may pass, so such a file is tried on every tick.
            bad = isinstance(error, InputError)
            cause = str(error) if bad else f"{location} cannot be read: {error!r}."
            feed.report(
                f"{location}:{version}:{cause}",
                f"{cause.rstrip('.')}. The file was skipped, and will be tried again"
                f"{' when it changes' * bad}.",
                seen=[refused] * bad,
            )
        return True

    def _list(self, glob: str) -> tuple[FilePattern, dict[str, Stamp]]:
        try:
            pattern = open_pattern(glob, self._settings.storage_options)
            return pattern, pattern.files(self._settled.get(glob, ()))
        except InputError:
            raise
        except Exception as error:  # Each of fsspec's back ends has errors of its own.
            cause = str(error) or type(error).__name__
            raise SourceError(f"Cannot list the files: {cause}") from None


def _order(file: _MatchedFile) -> tuple[float, list[str | int]]:
    """Sort by time, and within a second by name, with part-2 before part-10."""
    when = partition_time(partitions(file.path)) or file.stamp[0] // 10**9
    parts = re.split(r"([0-9]+)", file.path)
    return when, [int(part) if index % 2 else part for index, part in enumerate(parts)]
