"""Null values, and the table of what is wrong with each column."""

from collections.abc import Iterator

import numpy as np

from drift_monitor.analysis.assessment import Finding, Severity
from drift_monitor.analysis.explanation import ColumnQuality
from drift_monitor.analysis.findings.evidence import Evidence
from drift_monitor.analysis.signals import Symptom
from drift_monitor.core.arrays import Indices, finite
from drift_monitor.display.wording import figure, listing, portion

_NAMES_SHOWN = 10


def missing_values(evidence: Evidence) -> Iterator[Finding | Symptom]:
    """Judge the share of rows with a null by how far it exceeds training's."""
    affected, rows = evidence.counts.null_rows, evidence.summary.rows
    if not affected:
        return
    profile, limits = evidence.reference.profile, evidence.thresholds
    names, nulls = evidence.reference.encoder.input_names, evidence.counts.nulls

    def excess(count: int, known: int, tests: int) -> float:
        real = evidence.beyond_chance(count, rows, known, profile.rows_read, tests=tests)
        return count / rows - known / profile.rows_read if real else 0.0

    found = np.flatnonzero(nulls)
    by_column = {j: excess(nulls[j], profile.nulls[j], len(names)) for j in found}
    worst = max([excess(affected, profile.null_rows, 1), *by_column.values()])
    severity: Severity = "info"
    if worst >= limits.missing_values_warning:
        severity = "alert" if worst >= limits.missing_values_alert else "warning"
    culprits = [j for j in found if by_column[j]] or list(found)
    columns = [names[j] for j in sorted(culprits, key=lambda j: -nulls[j])]
    message = (
        f"{portion(affected, rows)} have a null or infinite value"
        f"{f' in {listing(columns)}' if columns else ''}, against "
        f"{figure(100 * profile.null_rows / profile.rows_read, 2)}% in training."
    )
    if evidence.rows < rows:
        message += " The projection leaves them out."
    if severity != "info":
        message += " Check the job that fills these columns."
    yield Finding("missing_values", severity, columns, message)
    for j in found.tolist():
        yield Symptom(
            "missing_values",
            (names[j],),
            int(nulls[j]),
            usual=(float(profile.nulls[j]), float(profile.rows_read)),
            tests=len(names),
            warning=limits.missing_values_warning,
            alert=limits.missing_values_alert,
            what=f"{names[j]} is null",
            advice="Check the job that fills this column.",
            cost=finite(nulls[j] / rows * evidence.worth(j)),
            foretells=False,
        )


def column_quality(evidence: Evidence) -> list[ColumnQuality]:
    """List the columns with nulls, unseen levels or values outside the training range."""
    encoder = evidence.reference.encoder

    def counts(values: Indices, columns: list[str]) -> dict[str, int]:
        return {name: rows for name, rows in zip(columns, values.tolist(), strict=False) if rows}

    nulls = counts(evidence.counts.nulls, encoder.input_names)
    outside = counts(evidence.ranges.outside, encoder.names)
    unseen = counts(evidence.counts.unseen, [column.name for column in encoder.schema.categorical])
    listed = [
        ColumnQuality(
            name,
            nulls.get(name, 0),
            outside.get(name, 0),
            unseen.get(name, 0),
            list(evidence.summary.sums.unseen.of(name))[:_NAMES_SHOWN],
        )
        for name in nulls | unseen | outside
    ]
    return sorted(listed, key=lambda column: -(column.nulls + column.unseen + column.out_of_range))
