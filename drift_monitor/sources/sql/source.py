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

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from drift_monitor.errors import InputError
from drift_monitor.monitor import Progress
from drift_monitor.sources.feed import Feed
from drift_monitor.sources.source import Source, check_columns
from drift_monitor.sources.sql.cursor import decode, encode
from drift_monitor.sources.sql.identities import Counted, Memory, identities
from drift_monitor.sources.sql.rows import Census, Rows, Span, connect, make_engine
from drift_monitor.sources.sql.settings import MAX_WATCHED, SqlSettings
from drift_monitor.tables import open_table, to_timestamps
from drift_monitor.tables.periods import Periods

if TYPE_CHECKING:
    from drift_monitor.monitor import Position

#: Columns added to the rows on their way through the spool.
_IDENTITY, _WATCHED = "\0identity", "\0watched"
#: The watched range may grow by this factor before its floor is raised.
_SLACK = 1.25
#: Rows that come too late are noticed up to this many times `lookback` rows back.
_AUDIT = 5


@dataclass(frozen=True)
class Watch:
    """How far a source has been read: ``guard <= floor <= top``, with None for the very start."""

    top: Any = None
    floor: Any = None
    guard: Any = None
    #: The census of the rows at `top`, of those from `floor` up to it, and of those from `guard`.
    at_top: Census = (0, "")
    recent: Census = (0, "")
    audited: int = 0

    def to_dict(self) -> dict[str, Any]:
        ends = {end: encode(vars(self)[end]) for end in ("top", "floor", "guard")}
        return vars(self) | ends | {"at_top": list(self.at_top), "recent": list(self.recent)}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Watch:
        ends = {end: decode(stored[end]) for end in ("top", "floor", "guard")}
        censuses = {name: tuple(stored[name]) for name in ("at_top", "recent")}
        return cls(**{**stored, **ends, **censuses})

    def recounted(self, rows: Rows) -> Watch:
        """Return the same watch with the censuses as they are now."""
        return replace(
            self,
            at_top=rows.census(Span(at_least=self.top, at_most=self.top)),
            recent=rows.census(
                Span(at_least=self.floor, below=self.top), checksum=isinstance(self.top, int)
            ),
        )

    def audit(self, rows: Rows) -> int:
        """Count the rows that have left the watched range."""
        return 0 if self.floor is None else rows.census(Span(self.guard, below=self.floor))[0]


class SqlSource(Source[SqlSettings]):
    """New rows of a table or a query: one batch for each tick, or for each day or hour."""

    settings_type = SqlSettings

    @property
    def _name(self) -> str:
        return self._settings.table or "query"

    def describe(self, columns: list[str]) -> str:
        """Reach the source, check that it has `columns`, and say what it holds."""
        with connect(make_engine(self._settings.sql), self._settings) as rows:
            self._declared_key(rows)
            if self._settings.split:
                rows.named(self._settings.split.column, "split.column")
            empty = pa.table(dict.fromkeys(rows.columns, pa.nulls(0)))
            check_columns(open_table(empty, name=self._name), columns)
            top = rows.highest(Span())
            encode(top)
            return "no rows yet" if top is None else f"rows up to {rows.cursor} = {top}"

    def read(self, feed: Feed) -> None:
        """Record the rows that are new."""
        while self._read_once(feed) and not feed.should_stop():
            pass

    def _read_once(self, feed: Feed) -> bool:
        """Return True if this only finished earlier work, so that new rows are still to come."""
        position = feed.position("sql")
        state = self._resumed(position.value)
        old = Watch.from_dict(state["watch"])
        memory = Memory(feed.intake, position.key, state["chunks"])
        unfinished = state.get("splitting")
        with self._settings.periods() as periods:
            with connect(make_engine(self._settings.sql), self._settings) as rows:
                key = self._key(rows, feed, state.get("key"))
                if old.top is not None and key != state["key"]:
                    self._change_key(feed, position, rows, old, key)
                    return True
                if unfinished:
                    new, span = Watch.from_dict(unfinished["watch"]), Span(at_least=old.floor)
                else:
                    new, span = self._plan(feed, rows, old)
                    if new.top is None or (new == old and span.above is not None):
                        return False
                    if old.top is not None and span.above is None:
                        span = _from_first_new(rows, span, old.top, key, memory)
                known_top = new.top if unfinished else old.top
                reread = known_top is not None and span.above is None
                counted = memory.counted(span.at_least) if reread else None
                for batch in _new_rows(rows, span, new, key, counted, known_top):
                    if feed.should_stop():
                        return False
                    periods.add(batch, self._times(rows, batch))
            self._record(feed, position, periods, memory, state | {"key": key}, new)
        return bool(unfinished)

    def _resumed(self, stored: dict[str, Any] | None) -> dict[str, Any]:
        """Return the state to go on from. A query is taken to give the rows that it gave before."""
        settings = self._settings
        table, cursor, start = settings.table, settings.cursor, str(settings.start)
        # Every `start` is kept, so that a worker with an older configuration cannot start anew.
        starts = stored["source"]["starts"] if stored else []
        source = {"table": table, "cursor": cursor, "starts": sorted({*starts, start})}
        if stored is not None:
            old = stored["source"]
            other_table = table and old["table"] and table != old["table"]
            if not other_table and cursor.casefold() == old["cursor"].casefold():
                return stored | {"source": source}
            if settings.start is None or start in starts:
                top = Watch.from_dict(stored.get("splitting", stored)["watch"]).top
                raise InputError(
                    f"This monitor has counted {old['table'] or 'a query'} up to {old['cursor']} = "
                    f"{top}, and cannot tell which rows of {self._name} by {cursor} are new. Set "
                    f"'start' to a new value: the lowest {cursor} that is still to count."
                )
        return {"watch": Watch().to_dict(), "chunks": [], "source": source}

    def _times(self, rows: Rows, batch: pa.RecordBatch) -> pa.Array | None:
        if self._settings.split is None or not len(batch):
            return None
        column = rows.named(self._settings.split.column, "split.column")
        return to_timestamps(batch[column], column)

    def _plan(self, feed: Feed, rows: Rows, old: Watch) -> tuple[Watch, Span]:
        """Return how far this tick reads, and the range in which there may be new rows."""
        if rows.without_cursor():
            feed.report(
                f"null:{self._name}",
                f"Some rows of {self._name} have no {rows.cursor}, so they are not monitored. "
                "Give every row a value there, or choose another 'cursor'.",
            )
        top = rows.highest(Span(above=old.top))
        if top is None and old.top is None:
            return old, Span()
        new = self._advance(rows, old if top is None else replace(old, top=top))
        if old.top is None:
            return new, Span()
        now = new if (new.top, new.floor) == (old.top, old.floor) else old.recounted(rows)
        audited = old.audit(rows)
        self._report_losses(feed, rows, old, now, audited)
        if new.floor == old.floor:
            new = replace(new, audited=audited)
        if now.recent != old.recent:
            return new, Span(at_least=old.floor)
        return new, Span(at_least=old.top) if now.at_top != old.at_top else Span(above=old.top)

    def _advance(self, rows: Rows, watch: Watch) -> Watch:
        watch, lookback = watch.recounted(rows), self._settings.lookback
        if watch.recent[0] <= lookback * _SLACK:
            return watch
        if watch.recent[0] <= MAX_WATCHED and rows.has_slow_writer():
            return watch
        # Counting from under the top keeps a large tie there from crowding out the rest.
        floor = rows.highest(Span(at_least=watch.floor, below=watch.top), skip=lookback - 1)
        if floor is None or floor == watch.floor:
            return watch
        guard = rows.highest(Span(below=floor), skip=lookback * (_AUDIT - 1))
        watch = replace(watch, floor=floor, guard=guard).recounted(rows)
        return replace(watch, audited=watch.audit(rows))

    def _report_losses(self, feed: Feed, rows: Rows, old: Watch, now: Watch, audited: int) -> None:
        if audited > old.audited:
            feed.report(
                f"late:{self._name}:{date.today()}",
                f"{audited - old.audited:,} rows of {self._name} were committed more than "
                f"{self._settings.lookback:,} rows late and were not counted. Raise 'lookback'.",
            )
        top_gone = not now.at_top[0] and rows.highest(Span(at_least=old.top)) is None
        if top_gone and (top := rows.highest(Span())) is not None:
            feed.report(
                f"back:{self._name}:{old.top}",
                f"{rows.cursor} in {self._name} went back from {old.top} to {top}. If its "
                "values have started again, new rows are taken for ones already counted: "
                "choose another 'cursor'.",
            )

    def _declared_key(self, rows: Rows) -> list[str]:
        return [rows.named(name, "key") for name in self._settings.key]

    def _key(self, rows: Rows, feed: Feed, stored: list[str] | None) -> list[str]:
        """Return the columns that tell one row from another, the cursor first."""
        key = self._declared_key(rows)
        if not key and stored and set(stored) <= set(rows.columns):
            return stored
        # Other columns, such as a label, may be filled in after the row was counted.
        features = map(rows.find, feed.baseline.schema.names)
        key = key or rows.primary_key() or list(filter(None, features))
        return list(dict.fromkeys([rows.cursor, *key]))

    def _change_key(
        self, feed: Feed, position: Position, rows: Rows, watch: Watch, key: list[str]
    ) -> None:
        """Remember the watched rows afresh, since their old identities cannot be computed."""
        batches = rows.keys(Span(at_least=watch.floor, at_most=watch.top), key)
        known = [np.empty(0, np.uint64), *(identities(batch, key) for batch, _ in batches)]
        memory = Memory(feed.intake, position.key, [])
        chunk = memory.add(np.concatenate(known), watch.top)
        state = position.value | {"key": key, "chunks": memory.chunks}
        feed.intake.mark(Progress(positions=[position.moved_to(state), *chunk]))

    def _record(
        self,
        feed: Feed,
        position: Position,
        periods: Periods,
        memory: Memory,
        state: dict[str, Any],
        new: Watch,
    ) -> None:
        """Commit each period's rows together with the state that says they were counted."""
        done = state.get("splitting", {}).get("done")
        final = {"watch": new.to_dict(), "key": state["key"], "source": state["source"]}
        starts = periods.starts()
        finished = False
        for start in starts:
            # An interrupted run has counted the earlier periods, but for rows that came since.
            batches = _Period(periods, start, watched_only=done is not None and start <= done)
            remembered, count = batches.survey()
            if feed.should_stop():
                return
            if not count:
                continue
            chunk = memory.add(remembered, new.top)
            if finished := start == starts[-1]:
                memory.forget(below=new.floor)
            progress = {"watch": new.to_dict(), "done": start if done is None else max(start, done)}
            value = (final if finished else state | {"splitting": progress}) | {
                "chunks": memory.chunks
            }
            label = periods.label(start) or new.top
            try:
                feed.record(
                    open_table(batches, name=self._name),
                    origin=f"{self._name}#{label}#{position.version or 0}",
                    timestamp=periods.time(start),
                    position=[position.moved_to(value), *chunk],
                )
            except InputError as error:
                raise InputError(f"{error} The rows wait until that is put right.") from None
            if not finished:
                position = feed.reread(position, value)
        if not finished:
            memory.forget(below=new.floor)
            moved = position.moved_to(final | {"chunks": memory.chunks})
            feed.intake.mark(Progress(positions=[moved]))


def _from_first_new(rows: Rows, span: Span, top: Any, key: list[str], memory: Memory) -> Span:
    """Narrow `span` by reading keys alone: a late row is seldom far under the old `top`."""
    counted = memory.counted(span.at_least)
    for batch, cursors in rows.keys(span._replace(at_most=top), key):
        if not (known := counted.claim(identities(batch, key))).all():
            return Span(at_least=cursors[int(known.argmin())])
    return Span(above=top)


def _new_rows(
    rows: Rows, span: Span, new: Watch, key: list[str], counted: Counted | None, known_top: Any
) -> Iterator[pa.RecordBatch]:
    """Yield the rows that have not been counted, with their identity and whether to keep it."""
    span = span._replace(at_most=new.top)
    for batch, (watched, old) in rows.read(span, Span(new.floor), Span(at_most=known_top)):
        needed = counted is not None or watched.any()
        identity = identities(batch, key) if needed else np.zeros(len(batch), np.uint64)
        batch = batch.append_column(_IDENTITY, pa.array(identity))
        batch = batch.append_column(_WATCHED, pa.array(watched))
        if counted is not None:
            old[old] = counted.claim(identity[old])
            batch = batch.filter(pa.array(~old))
        yield batch


@dataclass(frozen=True)
class _Period:
    """One period's spooled rows. Calling it yields them as the database gave them."""

    periods: Periods
    start: int
    watched_only: bool

    def __call__(self) -> Iterator[pa.RecordBatch]:
        for batch in self.periods.batches(self.start):
            kept = batch.filter(batch[_WATCHED]) if self.watched_only else batch
            yield kept.drop_columns([_IDENTITY, _WATCHED])

    def survey(self) -> tuple[np.ndarray[Any, Any], int]:
        """Return the identities to remember, and the number of rows."""
        parts, count = [np.empty(0, np.uint64)], 0
        for batch in self.periods.batches(self.start):
            parts.append(batch[_IDENTITY].filter(batch[_WATCHED]).to_numpy())
            count += len(parts[-1]) if self.watched_only else len(batch)
        return np.concatenate(parts), count
