"""Commit a source's new rows period by period, and go on after an interruption.

Each period is one batch. Its commit moves the source's position to "these rows, up to this period",
and only the last one moves it past the rows. So a later run sorts the same rows into the same
periods, and knows which of those it has had.
"""

from __future__ import annotations

from abc import ABC, abstractmethod

from drift_monitor.sources.bookmark import Advance, Bookmark
from drift_monitor.sources.feed import Feed
from drift_monitor.tables import Table
from drift_monitor.tables.periods import Periods


class Splitter(ABC):
    """One run over `periods`. `done` is the last period that an interrupted run committed."""

    def __init__(self, feed: Feed, bookmark: Bookmark, periods: Periods, done: int | None) -> None:
        self._feed, self._bookmark, self._periods, self._done = feed, bookmark, periods, done

    def run(self) -> bool:
        """Commit the periods, oldest first. Return False if told to stop before the end."""
        starts = self._periods.starts()
        for start in starts:
            if self._feed.should_stop():
                return False
            done = start if self._done is None else max(start, self._done)
            table = self._rows(start, again=self._done is not None and start <= self._done)
            if table is None:
                continue
            if start == starts[-1]:
                self._record(table, start, self._finished())
                return True
            self._record(table, start, self._unfinished(done))
        self._bookmark.mark(self._finished())
        return True

    def _record(self, table: Table, start: int, advance: Advance) -> None:
        origin, timestamp = self._origin(self._periods.label(start)), self._periods.time(start)
        self._bookmark.record(table, advance, origin=origin, timestamp=timestamp)

    @abstractmethod
    def _rows(self, start: int, *, again: bool) -> Table | None:
        """Return a period's uncounted rows, if any. With `again`, an earlier run has had it."""

    @abstractmethod
    def _origin(self, label: str) -> str:
        """Return where a period's batch comes from, which is a part of its id."""

    @abstractmethod
    def _unfinished(self, done: int) -> Advance:
        """Return the advance that says that the periods up to `done` have been counted."""

    @abstractmethod
    def _finished(self) -> Advance:
        """Return the advance that says that all the rows have been counted."""
