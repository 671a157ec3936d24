"""What a monitor's methods return."""

from __future__ import annotations

from dataclasses import asdict, dataclass, fields
from typing import Any

from drift_monitor.analysis.assessment import Assessment, Finding, Thresholds
from drift_monitor.analysis.display import Displayed
from drift_monitor.analysis.scan.segments import SegmentAssessment
from drift_monitor.policy.alerts import Alert


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, Thresholds | Finding):
        return asdict(value)
    return value.to_dict() if hasattr(value, "to_dict") else value


@dataclass(frozen=True, repr=False)
class _Result(Displayed):
    def to_dict(self) -> dict[str, Any]:
        """Return plain values that serialise as strict JSON."""
        return {field.name: _plain(getattr(self, field.name)) for field in fields(self)}


@dataclass(frozen=True, repr=False)
class IngestResult(_Result):
    """A batch as it was judged, with the window and the total as they are now.

    ``status`` is the worst of the batch and its segments, and ``step`` its place on the charts.
    """

    batch_id: str
    duplicate: bool
    status: str
    step: int
    timestamp: str
    batch: Assessment
    window: Assessment | None
    total: Assessment | None
    segments: list[SegmentAssessment]


@dataclass(frozen=True, repr=False)
class LabelResult(_Result):
    """Late labels against the projection. ``batch_id`` is None if they match no batch."""

    labels_id: str
    batch_id: str | None
    duplicate: bool
    status: str
    rows: int
    training_mse: float
    realised_mse: float
    projected_mse: float
    interval: list[float]
    findings: list[Finding]


@dataclass(frozen=True, repr=False)
class MonitorStatus(_Result):
    """A monitor now. Counts and assessments cover the time since the baseline was set.

    ``status`` is the worst of the latest batch and the open alerts; ``alerts`` counts all ever.
    """

    name: str
    status: str
    batches: int
    rows: int
    batch_id: str | None
    timestamp: str | None
    batch: Assessment | None
    window: Assessment | None
    total: Assessment | None
    segments: list[SegmentAssessment]
    labels: LabelResult | None
    open_alerts: list[Alert]
    alerts: int
    baseline_id: str
    model_version: str | None
    window_size: int
    thresholds: Thresholds
    dashboard_url: str
