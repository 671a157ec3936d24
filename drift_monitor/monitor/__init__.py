"""A named monitor: batches counted once, charted in MLflow, and alerted on.

Users call `api`, and sources call `intake`. Each call makes one of the changes in `commits`, which
fills in a `transaction`. The `writer` commits that, and hands it to `delivery` and `publishing`.
"""

from drift_monitor.monitor.api import Monitor
from drift_monitor.monitor.commits.baselines import CannotFollow
from drift_monitor.monitor.intake import Intake
from drift_monitor.monitor.transaction import Progress
from drift_monitor.report.results import IngestResult, LabelResult
from drift_monitor.report.status import MonitorStatus
from drift_monitor.storage.ledger.positions import Position, StalePosition
from drift_monitor.storage.tracking.names import UnknownMonitor

__all__ = [
    "CannotFollow",
    "IngestResult",
    "Intake",
    "LabelResult",
    "Monitor",
    "MonitorStatus",
    "Position",
    "Progress",
    "StalePosition",
    "UnknownMonitor",
]
