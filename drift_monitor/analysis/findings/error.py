"""The projected error against its thresholds, and the columns behind its rise."""

from collections.abc import Iterator

import numpy as np

from drift_monitor.analysis.assessment import Cause, Finding, Severity
from drift_monitor.analysis.findings.evidence import Evidence
from drift_monitor.analysis.wording import count, figure, listing
from drift_monitor.core.noise.projection import Projection

#: Stands among the causes for the rise that labels showed and no column explains.
LABELS = "(late labels)"
#: In units of the training MSE.
_NOTABLE = 0.01


def causes(evidence: Evidence, projection: Projection) -> list[Cause]:
    """Share the rise above the training MSE among the columns, largest first.

    A column that adds error is named even if the others' luck hides it. Its rise is then 0.
    """
    rise, blame = max(projection.mse - evidence.mse, 0), np.maximum(projection.blame, 0)
    if not rise and blame.max() < _NOTABLE:
        return []
    if not blame.any():
        blame[:-1] = 1
    shares = blame / blame.sum()
    names, order = [*evidence.reference.features.names, LABELS], np.argsort(-shares, kind="stable")
    return [
        Cause(names[j], share * rise, share)
        for j, share in zip(order.tolist(), shares[order].tolist(), strict=True)
        if share > 0
    ]


def projected_error(
    evidence: Evidence, projection: Projection, shares: list[Cause], subject: str = "The error"
) -> Iterator[Finding]:
    """Compare the projection's robust lower bound with the thresholds."""
    limits = evidence.thresholds
    ratio, floor = (
        projection.mse / evidence.mse,
        min(projection.floor, projection.mse) / evidence.mse,
    )
    if floor < limits.warning and ratio < limits.alert:
        return
    main = [cause for cause in shares[:3] if cause.share >= shares[0].share / 4]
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


def too_few_rows(evidence: Evidence, judged_rows: int | None) -> Finding:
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
