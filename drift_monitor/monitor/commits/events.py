"""The commits for what goes wrong around the data: bad files, dead sources, silence."""

from dataclasses import dataclass

from drift_monitor.monitor.transaction import Change, Transaction
from drift_monitor.policy.events import Event, InputSkipped
from drift_monitor.storage.ledger.index import key
from drift_monitor.storage.records import EventRecord


@dataclass
class Observe(Change[bool]):
    """Records an event if it calls for a message, and tells whether it did."""

    event: Event

    def decide(self, transaction: Transaction) -> bool:
        alerts = transaction.observe(self.event)
        for alert in alerts:
            transaction.record = EventRecord(alert.status, alert.body)
        return bool(alerts)


@dataclass
class ReportProblem(Change[bool]):
    """Warns once, unless the key ``name`` has been seen."""

    name: str
    message: str

    def decide(self, transaction: Transaction) -> bool:
        if transaction.state.index.find(key("seen", self.name)) is not None:
            return False
        return Observe(InputSkipped(self.message)).decide(transaction)
