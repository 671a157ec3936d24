"""Late labels: the realised error beside its projection, and a noise model that has learnt."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from drift_monitor.analysis.assessment import Finding, Severity, Status, Thresholds, worst
from drift_monitor.analysis.baseline import Baseline
from drift_monitor.analysis.display import Displayed
from drift_monitor.analysis.scan.encoding import PREDICTED, Encoded
from drift_monitor.analysis.scan.summarize import Scan, Scanned
from drift_monitor.analysis.scan.summary import Summary
from drift_monitor.analysis.wording import count, figure, portion
from drift_monitor.core import chance
from drift_monitor.core.arrays import Vector
from drift_monitor.core.noise.learning import learn_labels, sample_size
from drift_monitor.core.sampling import Candidates, Reservoir, uniform
from drift_monitor.errors import InputError
from drift_monitor.tables import Block, Table


@dataclass(frozen=True, repr=False)
class LabelReview(Displayed):
    """What labelled rows say of a projection. ``baseline`` has learnt from them.

    ``projected_mse`` and ``interval`` are for exactly these rows, before their labels were seen.
    """

    baseline: Baseline
    status: Status
    rows: int
    training_mse: float
    realised_mse: float
    projected_mse: float
    interval: list[float]
    reliable: bool
    findings: list[Finding]

    def to_dict(self) -> dict[str, Any]:
        """Return plain values that serialise as strict JSON."""
        values = {name: value for name, value in vars(self).items() if name != "baseline"}
        return values | {
            "findings": [asdict(finding) for finding in self.findings],
            "noise_version": self.baseline.noise_version,
        }


def review_labels(baseline: Baseline, table: Table, thresholds: Thresholds) -> LabelReview:
    """Compare labelled rows with their projection, and learn from them, in one pass."""
    geometry = baseline.reference.geometry
    sample = Reservoir(sample_size(len(geometry.coefficients)))
    summary, squares = _read(baseline, table, sample)
    expected = baseline.assess(summary, thresholds)
    if expected.projected_mse is None or expected.interval is None:
        raise InputError(
            f"{table.name} has no row with both a value of {baseline.target!r} and every feature."
        )
    _, numeric, codes, residuals = sample.draw()
    noise = learn_labels(baseline.noise, geometry.rows(numeric, codes), residuals)
    review = LabelReview(
        baseline=baseline.with_noise(noise),
        status="ok",
        rows=summary.rows_used,
        training_mse=geometry.training_mse,
        realised_mse=min(squares / summary.rows_used, 1e300),
        projected_mse=expected.projected_mse,
        interval=expected.interval,
        reliable=expected.reliable,
        findings=[],
    )
    findings = [*_judge(review, residuals, thresholds), *_left_out(summary, baseline.target)]
    return replace(review, status=worst(findings), findings=findings)


def _read(baseline: Baseline, table: Table, sample: Reservoir) -> tuple[Summary, float]:
    """Summarise the rows that have a label, sum their squared errors, and fill the sample."""
    reference, column = baseline.reference, baseline.reference.settings.prediction
    features, geometry = reference.features, reference.geometry
    scan = Scan(reference, table)

    def work(encoded: Encoded, _: Block) -> tuple[Scanned, Vector, Candidates]:
        usable = scan.usable(encoded)
        raw = usable.rows
        rows = geometry.rows(geometry.layout.standardise(raw.numeric.copy("K")), raw.codes)
        predicted = raw.numbers[column or PREDICTED] if geometry.held_out else rows.prediction
        residuals = raw.numbers[baseline.target] - predicted
        priority, ones = 1 / uniform(raw.positions), np.ones(len(residuals))
        kept = sample.offer(priority, ones, rows.numeric, rows.codes, residuals)
        return scan.sum(usable), residuals, kept

    squares = 0.0
    numbers = list(dict.fromkeys(filter(None, [baseline.target, column])))
    blocks = features.map(table, work, numbers=numbers, predict=geometry.held_out and not column)
    for scanned, residuals, kept in blocks:
        scan.add(scanned, {})
        squares += float(residuals @ residuals)
        sample.add(kept)
    return scan.summary(baseline.noise, baseline.geometry_id), squares


def _judge(review: LabelReview, residuals: Vector, limits: Thresholds) -> Iterator[Finding]:
    """The harm sets the severity. Whether the projection foresaw it sets the kind."""
    typical, error = _typical_error(residuals, review.baseline.rows)
    surely = typical / math.exp(chance.deviations(limits.chance) * error)
    likely = typical / math.exp(error) / review.training_mse
    severity: Severity = "info"
    if surely > review.training_mse and likely >= limits.warning:
        severity = "alert" if likely >= limits.alert else "warning"
    told = (
        f"On {count(review.rows, 'labelled row')} the error is "
        f"{figure(review.realised_mse / review.training_mse)} times the training MSE, against a "
        f"projected {figure(review.projected_mse / review.training_mse)}"
    )
    if surely > review.projected_mse and review.realised_mse > review.interval[1]:
        advice = "the target no longer follows the inputs as it did. Check the labels"
        kind = "concept_drift"
    elif severity != "info":
        kind, advice = "realised_error", "the model does harm. Check the inputs and the labels"
    else:
        return
    yield Finding(kind, severity, [], f"{told}: {advice}; if they are right, refit on recent rows.")


def _typical_error(residuals: Vector, training_rows: int) -> tuple[float, float]:
    """Return the MSE with the worst 2% of rows capped, and the standard error of its logarithm.

    The error allows for autocorrelated rows, and for the luck of the training MSE.
    """
    squares = np.minimum(residuals**2, np.quantile(residuals**2, 0.98, method="lower"))
    mean = float(squares.mean())
    relative = squares / (mean or 1)
    rows = chance.independent_rows(len(squares), min(chance.lag_correlation(relative), 0.8))
    return mean, math.sqrt(max(float(relative.var()), 2) * (1 / rows + 1 / training_rows))


def _left_out(summary: Summary, target: str) -> Iterator[Finding]:
    if summary.rows_used < summary.rows:
        lost = portion(summary.rows - summary.rows_used, summary.rows)
        message = f"{lost} lack a value of {target!r} or of a feature, and were left out."
        yield Finding("missing_values", "info", [], message)
