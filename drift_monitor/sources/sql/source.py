"""Count each row of a SQL table once, although cursors tie and transactions commit late.

Asking for ``cursor > last`` loses a row that ties with `last`, and one whose transaction took its
cursor value early and committed late. So the latest `lookback` rows stay under watch. Each tick
asks the database to count them; when a count has changed they are read again, and those whose
identity is not remembered are new. The rows just before them are only counted, which tells when a
row came later still. PostgreSQL shows its open transactions, so there the watch waits for them.

Counts are taken *before* the rows are read. A row that commits in between is then either read, or
changes the next tick's count; it is never in a count without having been read.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa

from drift_monitor.errors import InputError
from drift_monitor.sources.bookmark import Advance, Bookmark
from drift_monitor.sources.feed import Feed
from drift_monitor.sources.source import Source, check_columns
from drift_monitor.sources.sql.cursor import encode_cursor
from drift_monitor.sources.sql.identities import IdentityStore, Multiset, identities
from drift_monitor.sources.sql.position import SqlPosition
from drift_monitor.sources.sql.reader import CursorRange, SqlReader, connect, make_engine
from drift_monitor.sources.sql.settings import MAX_WATCHED, SqlSettings
from drift_monitor.sources.sql.splitter import SqlSplitter, tagged
from drift_monitor.sources.sql.watch import Watch
from drift_monitor.tables import open_table
from drift_monitor.tables.cells.faults import CellError
from drift_monitor.tables.cells.times import proven_order
from drift_monitor.tables.table import timed_leniently

#: The watched range may grow by this factor before its floor is raised.
_SLACK = 1.25
#: Rows that come too late are noticed up to this many times `lookback` rows back.
_AUDIT = 5


class SqlSource(Source[SqlSettings]):
    """New rows of a table or a query: one batch for each tick, or for each day or hour."""

    settings_type = SqlSettings
    #: The identity of a row at the top that was found to have been counted.
    _last_known: np.uint64 | None = None

    @property
    def _name(self) -> str:
        return self._settings.table or "query"

    def describe(self, columns: list[str]) -> str:
        """Reach the source, check that it has `columns`, and say what it holds."""
        with connect(make_engine(self._settings.sql), self._settings) as reader:
            self._declared_key(reader)
            if self._settings.split:
                reader.named(self._settings.split.column, "split.column")
            empty = pa.table(dict.fromkeys(reader.columns, pa.nulls(0)))
            check_columns(open_table(empty, name=self._name), columns)
            top = reader.highest(CursorRange())
            _check_cursor(top)
            return "no rows yet" if top is None else f"rows up to {reader.cursor} = {top}"

    def read(self, feed: Feed) -> None:
        """Record the rows that are new."""
        while self._read_once(feed) and not feed.should_stop():
            pass

    def _read_once(self, feed: Feed) -> bool:
        """Return True if this only finished earlier work, so that new rows are still to come."""
        bookmark = Bookmark(feed, "sql")
        stored = bookmark.position.value and SqlPosition.decode(bookmark.position.value)
        position = self._resumed(stored)
        old, split = position.watch, position.splitting
        store = IdentityStore(feed.intake, bookmark.position.key, position.slots)
        with self._settings.periods() as periods:
            with connect(make_engine(self._settings.sql), self._settings) as reader:
                key = self._key(reader, feed, position.key)
                if old.top is not None and key != position.key:
                    _change_key(feed, bookmark, reader, stored, key)
                    return True
                if split:
                    new, cursors = split.watch, CursorRange(at_least=old.floor)
                else:
                    new, cursors = self._plan(feed, reader, old)
                    if self._was_reloaded(feed, reader, old, key, store):
                        cursors = CursorRange(at_least=old.floor)
                    if new.top is None or (new == old and cursors.above is not None):
                        return False
                    if old.top is not None and cursors.above is None:
                        cursors = _from_first_new(reader, cursors, old.top, key, store)
                known_top = new.top if split else old.top
                reread = known_top is not None and cursors.above is None
                counted = store.counted(cursors.at_least) if reread else None
                for batch in _new_rows(reader, cursors, new, key, counted, known_top):
                    if feed.should_stop():
                        return False
                    periods.add(*self._timed(reader, batch))
            _check_cursor(new.top)
            SqlSplitter(feed, bookmark, periods, replace(position, key=key), new).run()
        return split is not None

    def _resumed(self, stored: SqlPosition | None) -> SqlPosition:
        """Return where to go on from. A query is taken to give the rows that it gave before."""
        settings = self._settings
        table, cursor, start = settings.table, settings.cursor, str(settings.start)
        if stored is None:
            return SqlPosition(table, cursor, [start])
        starts = sorted({*stored.starts, start})
        other_table = table and stored.table and table != stored.table
        if not other_table and cursor.casefold() == stored.cursor.casefold():
            return replace(stored, table=table, cursor=cursor, starts=starts)
        if settings.start is None or start in stored.starts:
            top = (stored.splitting or stored).watch.top
            raise InputError(
                f"This monitor has counted {stored.table or 'a query'} up to {stored.cursor} = "
                f"{top}, and cannot tell which rows of {self._name} by {cursor} are new. Set "
                f"'start' to a new value: the lowest {cursor} that is still to count."
            )
        return SqlPosition(table, cursor, starts)

    def _timed(
        self, reader: SqlReader, batch: pa.RecordBatch
    ) -> tuple[pa.RecordBatch, pa.Array | None]:
        if self._settings.split is None or not len(batch):
            return batch, None
        column = reader.named(self._settings.split.column, "split.column")
        order = functools.cache(lambda: proven_order([batch[column]]))
        try:
            return timed_leniently(batch, batch[column], order, reader.columns)
        except CellError as cell:
            raise InputError(f"{self._name}, column {column!r}: {cell.problem}") from None

    def _plan(self, feed: Feed, reader: SqlReader, old: Watch) -> tuple[Watch, CursorRange]:
        """Return how far this tick reads, and the range in which there may be new rows."""
        if reader.without_cursor():
            feed.report(
                f"null:{self._name}",
                f"Some rows of {self._name} have no {reader.cursor}, so they are not monitored. "
                "Give every row a value there, or choose another 'cursor'.",
            )
        top = reader.highest(CursorRange(above=old.top))
        if top is None and old.top is None:
            return old, CursorRange()
        new = self._advance(reader, old if top is None else replace(old, top=top))
        if old.top is None:
            return new, CursorRange()
        now = new if (new.top, new.floor) == (old.top, old.floor) else old.recounted(reader)
        audited = old.audit(reader)
        self._report_losses(feed, reader, old, now, audited)
        if new.floor == old.floor:
            new = replace(new, audited=audited)
        if now.recent != old.recent:
            return new, CursorRange(at_least=old.floor)
        if now.at_top != old.at_top:
            return new, CursorRange(at_least=old.top)
        return new, CursorRange(above=old.top)

    def _was_reloaded(
        self, feed: Feed, reader: SqlReader, old: Watch, key: list[str], store: IdentityStore
    ) -> bool:
        """Tell whether other rows have taken the old cursor values, which counts may not show.

        Only a monitor with a key may read those again, since it knows the rows that have moved.
        """
        if old.top is None or feed.labels or not feed.intake.facts.key:
            return False
        top = reader.highest(CursorRange(at_least=old.floor, at_most=old.top))
        if top is None:
            return False
        for batch, _ in reader.keys(CursorRange(at_least=top, at_most=top), key):
            at_top = identities(batch, key)
            if self._last_known is not None and self._last_known in at_top:
                return False
            if (known := store.counted(top).claim(at_top)).any():
                self._last_known = at_top[known.argmax()]
                return False
        if old.floor is not None:
            feed.report(
                f"reloaded:{self._name}:{date.today()}",
                f"{self._name} seems to have been reloaded. Its rows are read again from "
                f"{reader.cursor} = {old.floor}, and any new ones before that are not counted. "
                "Raise 'lookback', or choose a 'cursor' that does not start again.",
            )
        return True

    def _advance(self, reader: SqlReader, watch: Watch) -> Watch:
        watch, lookback = watch.recounted(reader), self._settings.lookback
        if watch.recent[0] <= lookback * _SLACK:
            return watch
        if watch.recent[0] <= MAX_WATCHED and reader.has_slow_writer():
            return watch
        # Counting from under the top keeps a large tie there from crowding out the rest.
        floor = reader.highest(
            CursorRange(at_least=watch.floor, below=watch.top), skip=lookback - 1
        )
        if floor is None or floor == watch.floor:
            return watch
        guard = reader.highest(CursorRange(below=floor), skip=lookback * (_AUDIT - 1))
        watch = replace(watch, floor=floor, guard=guard).recounted(reader)
        return replace(watch, audited=watch.audit(reader))

    def _report_losses(
        self, feed: Feed, reader: SqlReader, old: Watch, now: Watch, audited: int
    ) -> None:
        if audited > old.audited:
            feed.report(
                f"late:{self._name}:{date.today()}",
                f"{audited - old.audited:,} rows of {self._name} were committed more than "
                f"{self._settings.lookback:,} rows late and were not counted. Raise 'lookback'.",
            )
            feed.warn()  # Once the position has moved, no later tick would find the loss.
        top_gone = not now.at_top[0] and reader.highest(CursorRange(at_least=old.top)) is None
        if top_gone and (top := reader.highest(CursorRange())) is not None:
            feed.report(
                f"back:{self._name}:{old.top}",
                f"{reader.cursor} in {self._name} went back from {old.top} to {top}. If its "
                "values have started again, new rows are taken for ones already counted: "
                "choose another 'cursor'.",
            )

    def _declared_key(self, reader: SqlReader) -> list[str]:
        return [reader.named(name, "key") for name in self._settings.key]

    def _key(self, reader: SqlReader, feed: Feed, stored: list[str] | None) -> list[str]:
        """Return the columns that tell one row from another, the cursor first."""
        key = self._declared_key(reader)
        if not key and not feed.labels and (own := feed.intake.facts.key):
            key = list(filter(None, [reader.find(own)]))
        if not key and stored and set(stored) <= set(reader.columns):
            return stored
        # Other columns, such as a label, may be filled in after the row was counted.
        features = map(reader.find, feed.baseline.schema.names)
        key = key or reader.primary_key() or list(filter(None, features))
        return list(dict.fromkeys([reader.cursor, *key]))


def _check_cursor(value: Any) -> None:
    """Refuse a cursor of a type that no position can hold."""
    encode_cursor(value)


def _change_key(
    feed: Feed, bookmark: Bookmark, reader: SqlReader, position: SqlPosition, key: list[str]
) -> None:
    """Remember the watched rows by a new key, since their old identities cannot be computed."""
    watch = position.watch
    batches = reader.keys(CursorRange(at_least=watch.floor, at_most=watch.top), key)
    known = [np.empty(0, np.uint64), *(identities(batch, key) for batch, _ in batches)]
    store = IdentityStore(feed.intake, bookmark.position.key, [])
    store.add(np.concatenate(known), watch.top)
    slots, unsaved = store.to_save()
    bookmark.mark(Advance(replace(position, key=key, slots=slots), other=unsaved))


def _from_first_new(
    reader: SqlReader, cursors: CursorRange, top: Any, key: list[str], store: IdentityStore
) -> CursorRange:
    """Narrow `cursors` by reading keys alone: a late row is seldom far under the old `top`."""
    counted = store.counted(cursors.at_least)
    for batch, values in reader.keys(cursors._replace(at_most=top), key):
        if not (known := counted.claim(identities(batch, key))).all():
            return CursorRange(at_least=values[int(known.argmin())])
    return CursorRange(above=top)


def _new_rows(
    reader: SqlReader,
    cursors: CursorRange,
    new: Watch,
    key: list[str],
    counted: Multiset | None,
    known_top: Any,
) -> Iterator[pa.RecordBatch]:
    """Yield the rows that have not been counted, with their identity and whether to keep it."""
    cursors = cursors._replace(at_most=new.top)
    marks = CursorRange(at_least=new.floor), CursorRange(at_most=known_top)
    for batch, (watched, old) in reader.read(cursors, *marks):
        needed = counted is not None or watched.any()
        identity = identities(batch, key) if needed else np.zeros(len(batch), np.uint64)
        batch = tagged(batch, identity, watched)
        if counted is not None:
            old[old] = counted.claim(identity[old])
            batch = batch.filter(pa.array(~old))
        yield batch
