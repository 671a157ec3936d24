"""The projected error against its thresholds, and the columns behind its rise."""

from collections.abc import Iterator

import numpy as np

from drift_monitor.analysis.assessment import Finding, Severity
from drift_monitor.analysis.explanation import Cause
from drift_monitor.analysis.findings.evidence import Evidence
from drift_monitor.display.wording import count, figure, listing

#: Stands among the causes for the rise that labels showed and no column explains.
LABELS = "(late labels)"
#: Without a rise, a column is a cause only if it adds this share of the training MSE.
_NOTABLE = 0.01
#: A message names this many causes at most, and none under this share of the first.
_MOST_NAMED, _LEAST_NAMED = 3, 0.25


def causes(evidence: Evidence) -> list[Cause]:
    """Share the rise above the training MSE among the columns, largest first.

    A column that adds error is named even if a fall from the others hides it. Its rise is then 0.
    """
    projection = evidence.projection
    rise, blame = max(projection.mse - evidence.mse, 0), np.maximum(projection.blame, 0)
    if not rise and blame.max() < _NOTABLE:
        return []
    if not blame.any():
        blame[:-1] = 1
    shares = blame / blame.sum()
    names, order = [*evidence.reference.encoder.names, LABELS], np.argsort(-shares, kind="stable")
    return [
        Cause(names[j], share * rise, share)
        for j, share in zip(order.tolist(), shares[order].tolist(), strict=True)
        if share > 0
    ]


def projected_error(evidence: Evidence) -> Iterator[Finding]:
    """Judge the batch's projected error, or that of the recent batches if it has too few rows."""
    least, recent = evidence.thresholds.min_rows, evidence.recent
    if evidence.rows >= least:
        yield from _judge(evidence, "The error")
    elif recent is None or recent.rows_used < least:
        yield _too_few_rows(evidence, None)
    else:
        subject = f"The error of the latest {recent.rows_used:,} rows"
        yield from _judge(evidence.pooled, subject)
        yield _too_few_rows(evidence, recent.rows_used)


def _judge(evidence: Evidence, subject: str) -> Iterator[Finding]:
    """Compare the projection's robust lower bound with the thresholds."""
    limits, projection = evidence.thresholds, evidence.projection
    ratio, floor = (
        projection.mse / evidence.mse,
        min(projection.floor, projection.mse) / evidence.mse,
    )
    if floor < limits.warning and ratio < limits.alert:
        return
    shares = evidence.once(causes)[:_MOST_NAMED]
    main = [cause for cause in shares if cause.share >= _LEAST_NAMED * shares[0].share]
    columns = [cause.column for cause in main if cause.column != LABELS]
    told = f"{subject} is projected at {figure(ratio)} times the training MSE"
    if floor < limits.warning:
        yield Finding(
            "uncertain_error",
            "info",
            columns,
            f"{told}, but a few rows or chance may cause that. Score the rows to find them.",
        )
        return
    severity: Severity = "alert" if floor >= limits.alert else "warning"
    told += f" (RMSE {figure(projection.mse**0.5)} against {figure(evidence.mse**0.5)})"
    why = listing([f"{cause.column} ({cause.share:.0%})" for cause in main])
    advice = "Check those inputs; if they are right, label recent rows and refit."
    if main and main[0].column == LABELS:
        advice = "The labels showed larger errors than the inputs explain: refit on recent rows."
    told += f", mostly from {why}" if why else ""
    yield Finding("projected_error", severity, columns, f"{told}. {advice}")


def _too_few_rows(evidence: Evidence, judged_rows: int | None) -> Finding:
    """Say that the projected error was judged on recent batches, or not at all."""
    outcome = "raises no alarm"
    if judged_rows is not None:
        outcome = f"is judged on the latest {count(judged_rows)}"
    return Finding(
        "too_few_rows",
        "info",
        [],
        f"With {count(evidence.rows, 'usable row')}, fewer than {evidence.thresholds.min_rows:g}, "
        f"the projected error {outcome}.",
    )
