"""Everything that can be asked of a monitor."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from drift_monitor.analysis.assessment import Assessment, Thresholds
from drift_monitor.analysis.baseline import Baseline
from drift_monitor.errors import InputError
from drift_monitor.monitor.commits import events
from drift_monitor.monitor.commits.baselines import install
from drift_monitor.monitor.commits.batches import Batch, find_batch, retract
from drift_monitor.monitor.commits.labels import Labels, retract_labels
from drift_monitor.monitor.delivery.outbox import Courier
from drift_monitor.monitor.delivery.targets import check_urls
from drift_monitor.monitor.publishing import report
from drift_monitor.monitor.results import (
    IngestResult,
    LabelResult,
    MonitorStatus,
    Timestamp,
    history_entry,
    ingest_result,
    to_id,
    to_seconds,
)
from drift_monitor.monitor.session import Core, check_settings
from drift_monitor.plumbing.redaction import scrub
from drift_monitor.policy.alerts import remind
from drift_monitor.storage import dashboard
from drift_monitor.storage.ledger.index import ABSENT, key
from drift_monitor.storage.ledger.replica import Draft, Journal, Position, read_position
from drift_monitor.storage.ledger.state import State
from drift_monitor.storage.tracking import registry
from drift_monitor.storage.tracking.baselines import BaselineSource, resolve_baseline
from drift_monitor.storage.tracking.names import UnknownMonitor

if TYPE_CHECKING:
    import pandas as pd

T = TypeVar("T")
Positions = Position | Sequence[Position] | None


class Monitor:
    """The monitor ``name`` in the MLflow store at ``tracking_uri`` (by default, MLflow's own).

    ``window`` (batches), ``thresholds``, ``segments`` (a column, or False) and ``max_segments``
    are remembered at the next write; left out, they are what the store remembers. ``alerts`` are
    Apprise URLs, which are never stored, and their links start with ``dashboard_url``.
    ``follow`` is as in `follow`; ``model`` and ``load_model`` as in `resolve_baseline`.

    Any number of threads and processes may use one monitor at once.
    """

    def __init__(
        self,
        name: str,
        tracking_uri: str | None = None,
        *,
        window: int | None = None,
        thresholds: Thresholds | Mapping[str, float] | None = None,
        segments: str | Literal[False] | None = None,
        max_segments: int | None = None,
        alerts: str | Iterable[str] | None = None,
        remind_after: timedelta | None = None,
        dashboard_url: str | None = None,
        follow: str | None = None,
        model: Any = None,
        load_model: bool = False,
    ) -> None:
        settings = check_settings(window, thresholds, segments, max_segments)
        base_url = dashboard_url and scrub(dashboard_url, dashboard_url)
        couriers = [Courier(target, base_url) for target in check_urls(alerts or ())]
        self.name = name
        self._remind_after = remind_after and events.check_duration("remind_after", remind_after)
        self._journal = Journal(name, tracking_uri)
        self._core = Core(
            self._journal,
            settings,
            couriers,
            base_url=base_url,
            follow=follow and registry.check_alias(follow),
            model=model,
            load_model=load_model,
        )

    def __repr__(self) -> str:
        return f"Monitor({self.name!r}, {self._journal.store.label!r})"

    def _write(
        self,
        decide: Callable[[Draft], T],
        seen: Iterable[str] = (),
        position: Positions = None,
        *,
        following: bool = False,
    ) -> T:
        names = list(seen)
        positions = [position] if isinstance(position, Position) else list(position or ())

        def with_source(draft: Draft) -> T:
            draft.require(positions)
            draft.see(names)
            result = decide(draft)
            if self._remind_after:
                remind(draft, self._remind_after)
            return result

        return self._core.write(with_source, following=following)

    def _write_rows(
        self,
        decide: Callable[[Draft, Baseline], T],
        seen: Iterable[str],
        position: Positions,
        confirm: Callable[[], None] | None,
    ) -> T:
        def confirmed(draft: Draft) -> T:
            result = decide(draft, self._core.baseline(draft.state))
            if confirm is not None:
                confirm()
            return result

        return self._write(confirmed, seen, position, following=True)

    def set_baseline(self, source: BaselineSource, *, timestamp: Timestamp | None = None) -> bool:
        """Set the baseline, creating the monitor if need be. Return False if it has it already.

        A new fit starts a new Ω* and keeps the history. This ends following an alias.
        """
        store, seconds, version = self._journal.store, to_seconds(timestamp), None
        if isinstance(source, str) and source.startswith("models:/"):
            source = version = registry.pin(store, source)
        baseline = resolve_baseline(source, store.uri)

        def decide(draft: Draft) -> bool:
            new = install(draft, baseline, self._core.current(draft), version=version, follow=None)
            draft.record |= {"timestamp": seconds} if new and seconds is not None else {}
            return new

        changed = self._core.write(decide, create=True)
        self._core.follow, self._core.given = None, baseline
        return changed

    def follow(self, uri: str) -> bool:
        """Use the baseline of ``models:/NAME@ALIAS``, and switch whenever the alias moves."""
        registry.pin(self._journal.store, registry.check_alias(uri))
        changed = self._core.write(lambda draft: self._core.switch(draft, uri), create=True)
        self._core.follow = None  # The ledger has it now, for every worker.
        return changed

    def exists(self) -> bool:
        """Tell whether the store has this monitor."""
        try:
            return self._journal.read(lambda _: True)
        except UnknownMonitor:
            return False

    def baseline(self) -> Baseline:
        """Return the baseline that the next batch would meet, with what labels have taught."""
        if self._core.follow or self._journal.read(lambda state: state.facts.follow):
            self._write(lambda _: None, following=True)
        return self._journal.read(self._core.baseline, fresh=False)

    def check(self, table: Any) -> Assessment:
        """Assess rows with the monitor's baseline and thresholds, and record nothing."""
        core = self._core
        baseline, facts = self._journal.read(lambda s: (core.baseline(s), core.facts(s)))
        return baseline.check(table, Thresholds(**facts.thresholds))

    def ingest(
        self,
        table: Any,
        batch_id: str | None = None,
        *,
        timestamp: Timestamp | None = None,
        origin: str | None = None,
        fingerprint: str | None = None,
        seen: Iterable[str] = (),
        position: Positions = None,
        confirm: Callable[[], None] | None = None,
    ) -> IngestResult:
        """Count a table or a ready `Summary` once, chart it at ``timestamp``, and alert.

        Without ``batch_id``, a batch is known by its ``origin`` (a file's path) and its content
        (``fingerprint``). ``seen`` and ``position`` are a source's progress: see `mark`.
        ``confirm`` is called once the rows are read; if it raises, nothing is written.
        """
        identity = to_id(batch_id), to_seconds(timestamp), origin, fingerprint
        batch = Batch(table, *identity, positioned=bool(position))
        return self._write_rows(batch.decide, seen, position, confirm)

    def add_labels(
        self,
        table: Any,
        batch_id: str | None = None,
        *,
        labels_id: str | None = None,
        timestamp: Timestamp | None = None,
        seen: Iterable[str] = (),
        position: Positions = None,
        confirm: Callable[[], None] | None = None,
    ) -> LabelResult:
        """Compare labelled rows with the projection, once, and learn from them.

        Their error is charted beside batch ``batch_id``, or else the batch that had exactly these
        rows, or else the latest. ``labels_id`` tells several deliveries for one batch apart.
        """
        identity = to_id(batch_id), to_id(labels_id), to_seconds(timestamp)
        labels = Labels(table, *identity, positioned=bool(position))
        return self._write_rows(labels.decide, seen, position, confirm)

    def retract(self, batch_id: str, *, position: Positions = None) -> MonitorStatus:
        """Take a batch out of the window and the total. It can then be ingested again."""
        self._write(lambda draft: retract(draft, str(batch_id)), (), position)
        return self.status()

    def retract_labels(self, labels_id: str) -> MonitorStatus:
        """Unlearn the latest labels. To go further back, retract them newest first."""
        self._write(lambda draft: retract_labels(draft, str(labels_id)))
        return self.status()

    def status(self) -> MonitorStatus:
        """Return the latest batch, the window, the total and the open alerts."""
        return self._journal.read(self._core.status)

    def batch(self, batch_id: str) -> IngestResult:
        """Return an earlier batch as it was judged, without a window or a total."""
        commit = self._journal.read(lambda state: find_batch(state, str(batch_id)))
        return ingest_result(commit.record, None, None, duplicate=False)

    @property
    def segmenting(self) -> tuple[str | None, int]:
        """The column by which batches are segmented, if any, and the cap on segments."""
        facts = self._journal.read(self._core.facts)
        return facts.segments, facts.max_segments

    def production_omega(self, scope: str = "total") -> pd.DataFrame:
        """Return Ω* in the user's units, for the latest "batch", the "window" or the "total"."""

        def look(state: State) -> pd.DataFrame:
            sizes = {"batch": 1, "window": self._core.facts(state).window, "total": len(state.sums)}
            if scope not in sizes:
                raise InputError(f"scope must be one of {', '.join(sizes)}, not {scope!r}.")
            if (summary := state.sums.latest(sizes[scope])) is None:
                raise InputError("No batch has been ingested since the baseline was set.")
            return self._journal.baseline(state).production_omega(summary)

        return self._journal.read(look)

    def history(self, limit: int | None = None) -> list[dict[str, Any]]:
        """List the last ``limit`` baselines, batches, labels, retractions and events, in order."""

        def look(state: State) -> list[dict[str, Any]]:
            entries: list[dict[str, Any]] = []
            for seq in reversed(range(state.length)):
                if limit is not None and len(entries) >= limit:
                    break
                if (commit := state.ledger.read(seq)).kind != "mark":
                    entries.append(history_entry(state, commit))
            return entries[::-1]

        return self._journal.read(look)

    def report(self) -> str:
        """Return the report as one self-contained HTML page."""
        journal = self._journal
        return journal.read(lambda s: report(s, self._core.status(s), journal.baseline(s)))

    def _url(self, page: str) -> str:
        home = self._journal.read(lambda state: state.ledger.home, fresh=False)
        return dashboard.run_url(home, page, self._core.base_url)

    @property
    def dashboard_url(self) -> str:
        """The link to the charts. An embedded store needs `ui_command` to be running."""
        return self._url(dashboard.CHARTS_PAGE)

    @property
    def report_url(self) -> str:
        """The link to the report in the MLflow UI."""
        return self._url(dashboard.REPORT_PAGE)

    @property
    def ui_command(self) -> str | None:
        """The command that serves the dashboard, or None if the store is a server."""
        return dashboard.ui_command(self._journal.store)

    def deferred(self) -> AbstractContextManager[None]:
        """In this block batches are committed and alerted on at once, but charted together."""
        return self._core.deferred()

    def flush(self, wait: bool = True) -> int:
        """Finish what any worker has left undone. Return how many deliveries are still owed."""
        for courier in self._core.couriers:
            courier.wake()
        self._write(lambda _: None)
        for courier in self._core.couriers if wait else ():
            courier.wait(None)
        return sum(courier.owed for courier in self._core.couriers)

    def unseen(self, keys: Sequence[str]) -> list[str]:
        """Return the keys that no commit has listed as ``seen``."""
        hashes = [key("seen", name) for name in keys]
        found = self._journal.read(lambda state: state.index.find_all(hashes)).tolist()
        return [name for name, seq in zip(keys, found, strict=True) if seq == ABSENT]

    @property
    def connection(self) -> object:
        """A token that is replaced when seen keys may be unseen again, as after a restore."""
        return self._journal.read(lambda state: state.ledger, fresh=False)

    def position(self, key: str) -> Position:
        """Return how far the source ``key`` has been read. Its value is None at first."""
        return self._journal.read(lambda state: read_position(state, key))

    def mark(self, seen: Iterable[str] = (), position: Positions = None) -> None:
        """Remember keys and move positions in one commit, or raise `StalePosition`."""
        self._write(lambda _: None, seen, position)

    def report_problem(self, key: str, message: str, *, position: Positions = None) -> bool:
        """Warn of a problem and mark ``key`` as seen. Return False if it was seen before."""
        return self._write(lambda draft: events.problem(draft, key, message), [key], position)

    def set_condition(self, topic: str, message: str | None) -> bool:
        """Alert when a lasting problem starts, and with None when it ends. True on a change."""
        return self._write(lambda draft: events.condition(draft, topic, message))

    def check_silence(self, limit: timedelta) -> bool:
        """Alert once if no batch has been recorded for ``limit``. True if this call did."""
        seconds = events.check_duration("limit", limit)
        return self._write(lambda draft: events.silence(draft, seconds))
