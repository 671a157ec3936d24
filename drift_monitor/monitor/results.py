"""What a monitor's methods return, and how it is read back from the ledger."""

from __future__ import annotations

import re
from dataclasses import asdict, dataclass, fields
from datetime import UTC, date, datetime
from functools import cache
from numbers import Real
from typing import Any

from pydantic import TypeAdapter

from drift_monitor.analysis.assessment import LEVELS, Assessment, Finding, Thresholds
from drift_monitor.analysis.baseline import Baseline
from drift_monitor.analysis.display import Displayed
from drift_monitor.analysis.scan.segments import SegmentAssessment
from drift_monitor.analysis.scan.summary import Summary
from drift_monitor.errors import InputError
from drift_monitor.policy.alerts import Alert
from drift_monitor.storage.dashboard import CHARTS_PAGE, run_url
from drift_monitor.storage.ledger.commits import Commit
from drift_monitor.storage.ledger.state import Facts, State

Timestamp = datetime | date | str | float
MAX_ID = 1000
LAST_SECOND = datetime(9999, 1, 1, tzinfo=UTC).timestamp()


def to_seconds(value: Timestamp | None) -> float | None:
    """Return a time in seconds since 1970. One without a time zone is taken as UTC."""
    if value is None:
        return None
    try:
        # Eight digits are a date, such as 20260301.
        if isinstance(value, Real) or re.fullmatch(r"\d{9,}(\.\d*)?", str(value).strip()):
            seconds = float(value)  # type: ignore[arg-type]
        else:
            moment = datetime.fromisoformat(str(value).strip())
            seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        seconds = -1
    # MLflow cannot chart a time before 1970.
    if isinstance(value, bool) or not 0 <= seconds < LAST_SECOND:
        raise InputError(
            f"Cannot use {value!r} as a timestamp. Give a datetime, a text such as "
            "2026-03-01T12:00Z, or seconds since 1970, from 1970 to 9998."
        )
    return seconds


def to_iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def to_id(value: object) -> str | None:
    """Return a caller's id as text, so that 7 and "7" are one batch."""
    text = None if value is None else str(value)
    if text is not None and not (text.strip() and len(text) <= MAX_ID):
        raise InputError(f"An id must have from 1 to {MAX_ID} characters.")
    return text


def worst_status(*statuses: str) -> str:
    """Return the worst of some statuses, and the first of equally bad ones."""
    return max(statuses, key=LEVELS.__getitem__, default="ok")


@cache
def _adapter() -> TypeAdapter[Assessment]:
    return TypeAdapter(Assessment)


def _assessment(values: dict[str, Any]) -> Assessment:
    return _adapter().validate_python(values)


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


def segments_of(record: dict[str, Any]) -> list[SegmentAssessment]:
    """Return the segments in a batch's record."""
    return [SegmentAssessment(name, _assessment(values)) for name, values in record["segments"]]


def batch_of(record: dict[str, Any]) -> Assessment:
    """Return the assessment in a batch's record."""
    return _assessment(record["assessment"])


def assess_sums(
    baseline: Baseline, facts: Facts, window: Summary | None, total: Summary | None
) -> tuple[Assessment | None, Assessment | None]:
    """Assess the window and the total, once if they hold the same rows."""
    if window is None or total is None:
        return None, None
    thresholds = Thresholds(**facts.thresholds)
    of_total = baseline.assess(total, thresholds)
    return of_total if window.rows == total.rows else baseline.assess(window, thresholds), of_total


def ingest_result(
    record: dict[str, Any], window: Assessment | None, total: Assessment | None, *, duplicate: bool
) -> IngestResult:
    return IngestResult(
        batch_id=record["batch_id"],
        duplicate=duplicate,
        status=record["status"],
        step=record["step"],
        timestamp=to_iso(record["timestamp"]),
        batch=batch_of(record),
        window=window,
        total=total,
        segments=segments_of(record),
    )


def label_result(record: dict[str, Any], *, duplicate: bool = False) -> LabelResult:
    review = record["review"]
    return LabelResult(
        labels_id=record["labels_id"],
        batch_id=record["batch_id"],
        duplicate=duplicate,
        training_mse=record["training_mse"],
        findings=[Finding(**finding) for finding in review["findings"]],
        **{k: review[k] for k in ("status", "rows", "realised_mse", "projected_mse", "interval")},
    )


def monitor_status(
    state: State, facts: Facts, baseline: Baseline, base_url: str | None
) -> MonitorStatus:
    latest, everything = next(state.sums.newest_first(), None), state.sums.total
    record = latest.record if latest else {}
    window, total = assess_sums(baseline, facts, state.sums.latest(facts.window), everything)
    open_alerts = [Alert(**values) for values in facts.open_alerts.values()]
    labels = None if facts.labels is None else state.ledger.read(facts.labels).record
    return MonitorStatus(
        name=state.ledger.home.name,
        status=worst_status(record.get("status", "ok"), *(alert.status for alert in open_alerts)),
        batches=len(state.sums),
        rows=0 if everything is None else everything.rows,
        batch_id=record.get("batch_id"),
        timestamp=to_iso(record["timestamp"]) if record else None,
        batch=batch_of(record) if record else None,
        window=window,
        total=total,
        segments=segments_of(record) if record else [],
        labels=label_result(labels) if labels else None,
        open_alerts=open_alerts,
        alerts=facts.alerts,
        baseline_id=baseline.id,
        model_version=facts.model_version,
        window_size=facts.window,
        thresholds=Thresholds(**facts.thresholds),
        dashboard_url=run_url(state.ledger.home, CHARTS_PAGE, base_url),
    )


def history_entry(state: State, commit: Commit) -> dict[str, Any]:
    """Describe one commit for `Monitor.history`."""
    record = commit.record
    figures = record.get("assessment") or record.get("review") or {}
    ratio, message = figures.get("error_ratio"), record.get("message") or figures.get("verdict")
    if commit.kind == "labels":
        ratio = figures["realised_mse"] / (record["training_mse"] or 1)
        message = message or next((finding["message"] for finding in figures["findings"]), None)
    return {
        "seq": commit.seq,
        "kind": commit.kind,
        "batch_id": record.get("batch_id"),
        "labels_id": record.get("labels_id"),
        "timestamp": to_iso(record.get("timestamp", record["recorded"])),
        "recorded": to_iso(record["recorded"]),
        "origin": record.get("origin"),
        "rows": figures.get("rows"),
        "status": record.get("status"),
        "error_ratio": ratio,
        "message": message,
        "alerts": [alert["id"] for alert in record.get("alerts", ())],
        "retracted": state.is_retracted(commit),
    }
