"""What labelled rows show: harm, and whether the projection foresaw it."""

import math
from collections.abc import Iterator

import numpy as np

from drift_monitor.analysis.assessment import Finding, Severity, Thresholds
from drift_monitor.analysis.reference import Reference
from drift_monitor.analysis.scan.summary import Summary
from drift_monitor.analysis.tallies import MOST_AUTOCORRELATION, NORMAL_VARIANCE
from drift_monitor.core.arrays import Vector
from drift_monitor.core.chance import independent_rows, lag_correlation, normal_quantile
from drift_monitor.core.metrics.estimate import Estimate
from drift_monitor.display.wording import count, figure, portion

# Squared errors are capped at this quantile. A few mistyped labels then raise no alert, and harm
# in fewer than 2% of the rows raises none either.
_CAPPED_ABOVE = 0.98


def label_findings(
    reference: Reference,
    summary: Summary,
    mse: Estimate,
    residuals: Vector,
    wild: str,
    limits: Thresholds,
) -> list[Finding]:
    """Judge labelled rows. ``residuals`` are those of a uniform sample of them, in row order.

    ``wild`` names the rows that carry the error, if a few do.
    """
    return [
        *harm_findings(mse, summary.rows_used, residuals, reference.space.n, wild, limits),
        *_left_out(summary, reference.options.target),
    ]


def harm_findings(
    mse: Estimate, rows: int, residuals: Vector, training_rows: int, wild: str, limits: Thresholds
) -> Iterator[Finding]:
    """The harm sets the severity. Whether the projection foresaw it sets the kind."""
    if mse.realised is None or mse.projected is None or mse.interval is None:
        return
    typical, error = _typical_error(residuals, training_rows)
    surely = typical / math.exp(normal_quantile(limits.chance) * error)
    likely = typical / math.exp(error) / mse.reference
    severity: Severity = "info"
    if surely > mse.reference and likely >= limits.warning:
        severity = "alert" if likely >= limits.alert else "warning"
    told = (
        f"On {count(rows, 'labelled row')} the error is "
        f"{figure(mse.realised / mse.reference)} times the training MSE, against a "
        f"projected {figure(mse.projected / mse.reference)}"
    )
    if (
        severity == "info"
        and rows >= limits.min_rows
        and mse.realised >= limits.alert * mse.reference
    ):
        why = f"{wild}. Check those rows" if wild else "that may be chance. Label more rows"
        yield Finding("uncertain_error", "warning", [], f"{told}, but {why}.")
    if surely > mse.projected and mse.realised > mse.interval[1]:
        advice = "the target no longer follows the inputs as it did. Check the labels"
        kind = "concept_drift"
    elif severity != "info":
        kind, advice = "realised_error", "the model does harm. Check the inputs and the labels"
    else:
        return
    yield Finding(kind, severity, [], f"{told}: {advice}; if they are right, refit on recent rows.")


def _typical_error(residuals: Vector, training_rows: int) -> tuple[float, float]:
    """Return the MSE with the worst rows capped, and the standard error of its logarithm.

    The error allows for autocorrelated rows, and for the sampling error of the training MSE.
    """
    squares = np.minimum(residuals**2, np.quantile(residuals**2, _CAPPED_ABOVE, method="lower"))
    mean = float(squares.mean())
    relative = squares / (mean or 1)
    rows = independent_rows(len(squares), min(lag_correlation(relative), MOST_AUTOCORRELATION))
    variance = max(float(relative.var()), NORMAL_VARIANCE)
    return mean, math.sqrt(variance * (1 / rows + 1 / training_rows))


def _left_out(summary: Summary, target: str) -> Iterator[Finding]:
    if summary.rows_used < summary.rows:
        lost = portion(summary.rows - summary.rows_used, summary.rows)
        message = f"{lost} lack a value of {target!r} or of a feature, and were left out."
        yield Finding("missing_values", "info", [], message)
