"""A named monitor: batches counted once, charted in MLflow, and alerted on.

`api` is what users call. `batches`, `baselines`, `labels` and `events` each decide a commit,
`core` writes it, and `publishing` brings the dashboard up to date.
"""

from drift_monitor.monitor.api import Monitor
from drift_monitor.monitor.results import IngestResult, LabelResult, MonitorStatus
from drift_monitor.storage.ledger.replica import Position, StalePosition
from drift_monitor.storage.tracking.names import UnknownMonitor

__all__ = [
    "IngestResult",
    "LabelResult",
    "Monitor",
    "MonitorStatus",
    "Position",
    "StalePosition",
    "UnknownMonitor",
]
