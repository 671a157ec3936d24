"""The commits for what goes wrong around the data: bad files, dead sources, silence."""

from dataclasses import dataclass

from drift_monitor.monitor.transaction import Change, Transaction
from drift_monitor.policy.events import InputSkipped
from drift_monitor.policy.step import Event
from drift_monitor.storage.ledger.index import key


@dataclass
class Observe(Change[bool]):
    """Records an event if it calls for a message, and tells whether it did."""

    event: Event

    def decide(self, transaction: Transaction) -> bool:
        return bool(transaction.observe(self.event))


@dataclass
class ReportProblem(Change[bool]):
    """Warns once, unless the key ``name`` has been seen."""

    name: str
    event: InputSkipped

    def decide(self, transaction: Transaction) -> bool:
        if transaction.state.index.find(key("seen", self.name)) is not None:
            return False
        return Observe(self.event).decide(transaction)
