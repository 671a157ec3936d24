"""The wording of alerts about batches and labels."""

from collections.abc import Iterator
from typing import Any

from drift_monitor.analysis.assessment import LEVELS, Assessment, Finding
from drift_monitor.analysis.scan.segments import SegmentAssessment
from drift_monitor.monitor.results import LabelResult
from drift_monitor.policy import alerts


def _segment_findings(batch: Assessment, parts: list[SegmentAssessment]) -> Iterator[Finding]:
    """Yield each segment's worst finding that the whole batch does not show as strongly."""
    shown = {
        finding.kind: LEVELS[finding.severity] for finding in alerts.serious(batch.findings)[::-1]
    }
    for part in parts:
        findings = alerts.serious(part.assessment.findings)
        news = next((f for f in findings if LEVELS[f.severity] > shown.get(f.kind, 0)), None)
        if news is not None:
            message = f"Segment {part.segment!r}: {news.message}"
            yield Finding("segment", news.severity, [str(part.segment)], message)


def batch_alert(
    record: dict[str, Any], batch: Assessment, parts: list[SegmentAssessment], preface: str = ""
) -> alerts.Alert:
    """Say what happened in a batch, how much, and in which columns."""
    findings = alerts.serious([*batch.findings, *_segment_findings(batch, parts)])
    lines = [
        preface,
        f"Batch {record['batch_id']} ({alerts.when(record['timestamp'])}), {batch.rows:,} rows.",
    ]
    if batch.projected_mse is not None and batch.error_ratio is not None:
        doubt = (
            "" if batch.reliable else " The estimate is unreliable: real error may be far higher."
        )
        lines.append(
            f"Projected MSE {batch.projected_mse:.4g}, {batch.error_ratio:.3g} times the "
            f"training MSE.{doubt}"
        )
    if record["status"] == "ok":
        lines.append("Only labels can show whether the model's real error is back to normal too.")
        return alerts.compose(alerts.BATCHES, "ok", "the projection is back to normal", lines)
    lines += alerts.bullets(findings)
    what = "no usable rows" if batch.status == "no_data" else alerts.headline(findings)
    return alerts.compose(alerts.BATCHES, record["status"], what, lines, alerts.causes_of(findings))


def labels_alert(labels: LabelResult, preface: str = "") -> alerts.Alert:
    """Say how the realised error compares with the projection."""
    whose = f" of batch {labels.batch_id}" if labels.batch_id else ""
    lines = [
        preface,
        f"On {labels.rows:,} labelled rows{whose}, the realised MSE is {labels.realised_mse:.4g}. "
        f"The projection was {labels.projected_mse:.4g}, and the training MSE is "
        f"{labels.training_mse:.4g}.",
    ]
    findings = alerts.serious(labels.findings)
    what = alerts.headline(findings) or "labels no longer show harm"
    lines += alerts.bullets(findings)
    return alerts.compose(alerts.LABELS, labels.status, what, lines, alerts.causes_of(findings))
