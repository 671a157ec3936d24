"""What every call on a monitor shares: settings, the followed model, alerts and publishing."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import Any, TypeVar

from drift_monitor.analysis.assessment import Thresholds
from drift_monitor.analysis.baseline import Baseline
from drift_monitor.errors import InputError, StoreError
from drift_monitor.monitor import publishing
from drift_monitor.monitor.commits.baselines import install
from drift_monitor.monitor.commits.batches import lookback
from drift_monitor.monitor.delivery.outbox import PROMPT_SECONDS, Courier
from drift_monitor.monitor.results import MonitorStatus, monitor_status
from drift_monitor.storage.ledger.commits import PAGE
from drift_monitor.storage.ledger.replica import Draft, Journal
from drift_monitor.storage.ledger.state import Facts, State
from drift_monitor.storage.tracking import registry
from drift_monitor.storage.tracking.baselines import download_baseline, wants_loading, with_model

T = TypeVar("T")
MAX_SEGMENTS = 1000


def check_settings(
    window: int | None,
    thresholds: Thresholds | Mapping[str, float] | None,
    segments: str | bool | None,
    max_segments: int | None,
) -> dict[str, Any]:
    """Return the settings that were given, as they are stored."""
    settings: dict[str, Any] = {}
    for name, value in (("window", window), ("max_segments", max_segments)):
        if value is not None:
            if isinstance(value, bool) or not hasattr(value, "__index__") or value < 1:
                raise InputError(f"{name} must be a whole number from 1, not {value!r}.")
            settings[name] = int(value)
    if settings.get("max_segments", 0) > MAX_SEGMENTS:
        raise InputError(f"max_segments must not exceed {MAX_SEGMENTS}.")
    if thresholds is not None:
        settings["thresholds"] = asdict(Thresholds.of(thresholds))
    if segments is not None:
        if not (segments is False or isinstance(segments, str)):
            raise InputError(f"segments must be one column's name, or False, not {segments!r}.")
        settings["segments"] = segments or None
    return settings


class Core:
    """The machinery behind `Monitor`."""

    def __init__(
        self,
        journal: Journal,
        settings: dict[str, Any],
        couriers: list[Courier],
        *,
        base_url: str | None,
        follow: str | None,
        model: Any,
        load_model: bool,
    ) -> None:
        self.journal = journal
        self.couriers = couriers
        self.base_url = base_url
        self.follow = follow
        self._settings = settings
        self._model, self._load_model = model, load_model
        self._remembered = False
        #: The baseline as it was last set here, which may hold a model that the store never has.
        self.given: Baseline | None = None
        self._usable: tuple[Baseline, Baseline] | None = None
        self._models: dict[str | None, Any] = {}
        self._deferring = threading.local()

    def facts(self, state: State) -> Facts:
        """Return the stored facts, with this monitor's own settings in place of the stored ones."""
        facts = replace(state.facts, **self._settings)
        reach = max(min(facts.window, 2 * PAGE), lookback(facts), publishing.STRIDE)
        state.ledger.capacity = reach + 10
        return facts

    def baseline(self, state: State) -> Baseline:
        """Return the current baseline, ready to read rows."""
        stored, version = self.journal.baseline(state), state.facts.model_version
        given = self.given
        if given and given.geometry_id == stored.geometry_id and not given.takes_model:
            return given.with_noise(stored.noise) if stored.takes_model else stored
        if self._usable is None or self._usable[0] is not stored:
            model = self._model
            if model is None and self._load_model and wants_loading(stored, version):
                if version not in self._models:
                    self._models = {version: registry.load_model(self.journal.store, version)}
                model = self._models[version]
            self._usable = stored, with_model(stored, model)
        return self._usable[1]

    def status(self, state: State) -> MonitorStatus:
        return monitor_status(state, self.facts(state), self.journal.baseline(state), self.base_url)

    def write(
        self, decide: Callable[[Draft], T], *, create: bool = False, following: bool = False
    ) -> T:
        """Commit what ``decide`` drafts; then start the alerts, and publish unless deferred."""
        with self.journal.lock:
            if following:
                self.journal.write(self._settled(self._switch), create=self.follow is not None)
            result = self.journal.write(self._settled(decide), create=create, fresh=not following)
            self._remembered = True
        self.finish()
        return result

    def _settled(self, decide: Callable[[Draft], T]) -> Callable[[Draft], T]:
        """Make a decision under this monitor's settings, and record them with it."""

        def settled(draft: Draft) -> T:
            draft.facts = facts = self.facts(draft.state)
            # A new target is owed what is still open, whoever raised it, and all that follows.
            first = min((a["number"] for a in facts.open_alerts.values()), default=facts.alerts)
            mine = {courier.identity(draft.state.ledger): first for courier in self.couriers}
            draft.change(targets=mine | facts.targets)
            result = decide(draft)
            if not draft.record and (self._remembered or decide == self._switch):
                draft.facts = draft.state.facts  # Idle workers must not fight over the settings.
            return result

        return settled

    def _switch(self, draft: Draft) -> None:
        uri = self.follow or draft.facts.follow
        try:
            if uri is not None:
                self.switch(draft, uri)
        except InputError as error:
            # The rows that are being ingested are not at fault, and must not be skipped as if so.
            raise StoreError(
                f"Monitor {self.journal.name!r} cannot follow {uri}. {error}"
            ) from None

    def switch(self, draft: Draft, uri: str) -> bool:
        """Draft the change to the baseline of the version that the alias ``uri`` names now."""
        version = registry.pin(self.journal.store, uri)
        if (version, uri) == (draft.facts.model_version, draft.facts.follow):
            return False
        baseline = download_baseline(self.journal.store, version)
        return install(draft, baseline, self.current(draft), version=version, follow=uri)

    def current(self, draft: Draft) -> Baseline | None:
        return None if draft.facts.baseline is None else self.journal.baseline(draft.state)

    def finish(self) -> None:
        """Do what follows from the commits seen so far, whoever made them."""
        started = time.monotonic()
        self.journal.read(self._finish, fresh=False)
        for courier in self.couriers:
            courier.wait(started + PROMPT_SECONDS)

    def _finish(self, state: State) -> None:
        for courier in self.couriers:
            courier.dispatch(state)
        limit = publishing.STRIDE if getattr(self._deferring, "on", False) else 1
        if state.length - state.published >= limit:
            publishing.publish(state, self.status(state), self.journal.baseline(state))
            self._deferring.behind = False
        else:
            self._deferring.behind = state.length > state.published

    @contextmanager
    def deferred(self) -> Iterator[None]:
        """Publish once at the end of the block, and every STRIDE commits within it."""
        outer = getattr(self._deferring, "on", False)
        self._deferring.on = True
        try:
            yield
        except StoreError:
            self._deferring.behind = False  # Trying would only add to the wait.
            raise
        finally:
            self._deferring.on = outer
            if not outer and getattr(self._deferring, "behind", False):
                self.finish()
