"""The wording of alerts about batches and labels."""

from collections.abc import Iterable, Iterator, Sequence

from drift_monitor.analysis.assessment import LEVELS, Assessment, Finding
from drift_monitor.analysis.scan.segments import SegmentAssessment
from drift_monitor.policy import alerts
from drift_monitor.policy.events import BatchJudged, LabelsJudged

MAX_FINDINGS = 6
MAX_HEADLINE = 120


def serious(findings: Iterable[Finding]) -> list[Finding]:
    """Return the warnings and alerts, worst first."""
    found = (finding for finding in findings if LEVELS[finding.severity])
    return sorted(found, key=lambda finding: -LEVELS[finding.severity])


def causes_of(findings: Iterable[Finding]) -> list[str]:
    """Name what would be news. The columns blamed for a rise vary by chance, so they are not."""
    return sorted(
        {
            f"{finding.kind}:{column}"
            for finding in findings
            for column in (finding.kind != "projected_error" and finding.columns) or [""]
        }
    )


def bullets(findings: Sequence[Finding]) -> list[str]:
    """List findings for a message."""
    lines = [f"- {finding.message}" for finding in findings[:MAX_FINDINGS]]
    more = len(findings) - MAX_FINDINGS
    return [*lines, f"- and {more} more in the report"] if more > 0 else lines


def headline(findings: Sequence[Finding]) -> str:
    """Name the worst two findings and their columns, for a title."""
    names = (
        f"{f.kind.replace('_', ' ')} ({', '.join(f.columns[:3])})".removesuffix(" ()")
        for f in findings[:2]
    )
    return ", ".join(names)[:MAX_HEADLINE]


def _segment_findings(batch: Assessment, parts: list[SegmentAssessment]) -> Iterator[Finding]:
    """Yield each segment's worst finding that the whole batch does not show as strongly."""
    shown = {finding.kind: LEVELS[finding.severity] for finding in serious(batch.findings)[::-1]}
    for part in parts:
        findings = serious(part.assessment.findings)
        news = next((f for f in findings if LEVELS[f.severity] > shown.get(f.kind, 0)), None)
        if news is not None:
            message = f"Segment {part.segment!r}: {news.message}"
            yield Finding("segment", news.severity, [str(part.segment)], message)


def batch_alert(event: BatchJudged, preface: str = "") -> alerts.Alert:
    """Say what happened in a batch, how much, and in which columns."""
    batch, parts = event.assessment, event.segments
    findings = serious([*batch.findings, *_segment_findings(batch, parts)])
    lines = [
        preface,
        f"Batch {event.batch_id} ({alerts.when(event.time)}), {batch.rows:,} rows.",
    ]
    if batch.projected_mse is not None and batch.error_ratio is not None:
        doubt = (
            "" if batch.reliable else " The estimate is unreliable: real error may be far higher."
        )
        lines.append(
            f"Projected MSE {batch.projected_mse:.4g}, {batch.error_ratio:.3g} times the "
            f"training MSE.{doubt}"
        )
    if event.status == "ok":
        lines.append("Only labels can show whether the model's real error is back to normal too.")
        return alerts.compose(alerts.BATCHES, "ok", "the projection is back to normal", lines)
    lines += bullets(findings)
    what = "no usable rows" if batch.status == "no_data" else headline(findings)
    return alerts.compose(alerts.BATCHES, event.status, what, lines, causes_of(findings))


def labels_alert(labels: LabelsJudged, preface: str = "") -> alerts.Alert:
    """Say how the realised error compares with the projection."""
    whose = f" of batch {labels.batch_id}" if labels.batch_id else ""
    lines = [
        preface,
        f"On {labels.rows:,} labelled rows{whose}, the realised MSE is {labels.realised_mse:.4g}. "
        f"The projection was {labels.projected_mse:.4g}, and the training MSE is "
        f"{labels.training_mse:.4g}.",
    ]
    findings = serious(labels.findings)
    what = headline(findings) or "labels no longer show harm"
    lines += bullets(findings)
    return alerts.compose(alerts.LABELS, labels.status, what, lines, causes_of(findings))
