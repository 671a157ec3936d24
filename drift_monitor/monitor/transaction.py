"""One attempt at a commit: what a change may see, and what it fills in."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from drift_monitor.analysis.baseline import Baseline
from drift_monitor.monitor.models import Models
from drift_monitor.policy.alerts import Alert
from drift_monitor.policy.events import Event
from drift_monitor.policy.step import Context, step
from drift_monitor.storage.ledger.draft import Draft
from drift_monitor.storage.ledger.positions import Position
from drift_monitor.storage.ledger.replica import Replica
from drift_monitor.storage.ledger.state import State
from drift_monitor.storage.records import EventRecord, MarkRecord

T = TypeVar("T")


class Transaction(Draft):
    """A draft of the next commit, with the baseline and the policy at hand."""

    def __init__(self, state: State, replica: Replica, models: Models) -> None:
        super().__init__(state)
        self._replica, self._models = replica, models

    @property
    def stored_baseline(self) -> Baseline | None:
        return None if self.facts.baseline is None else self._replica.baseline(self.state)

    @property
    def baseline(self) -> Baseline:
        """The current baseline, ready to read rows."""
        return self._models.baseline(self.state)

    def observe(self, event: Event) -> list[Alert]:
        """Let the policy take an event. Its alerts join this commit, so that none is lost."""
        home, facts = self.state.ledger.home, self.facts
        context = Context(home.name, home.alert_prefix, self.now, facts.thresholds.min_rows)
        standing, alerts = step(facts.standing, event, context)
        self.change(standing=standing)
        self.alerts += alerts
        if alerts and isinstance(self.record, MarkRecord):
            self.record = EventRecord()
        return alerts


class Change(Generic[T]):
    """Something to commit. It is decided anew each time that another worker wins the race."""

    #: Whether it may create the monitor, and whether a followed alias is looked up first.
    creates = False
    reads_rows = False

    def decide(self, transaction: Transaction) -> T:
        raise NotImplementedError


class Nothing(Change[None]):
    """Commits only what comes with any change: settings, progress and reminders."""

    def __init__(self, *, reads_rows: bool = False) -> None:
        self.reads_rows = reads_rows

    def decide(self, transaction: Transaction) -> None:
        pass


@dataclass(frozen=True)
class Progress:
    """What a source commits with its rows: keys that it has ``seen``, and its new ``positions``.

    ``confirm`` is called once the rows are read. If it raises, nothing is written.
    """

    seen: Sequence[str] = ()
    positions: Sequence[Position] = ()
    confirm: Callable[[], None] | None = None
