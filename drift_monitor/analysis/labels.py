"""Late labels: the realised error beside its projection, and a noise model that has learnt."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from drift_monitor.analysis.assessment import Finding, Severity, Status, Thresholds, worst
from drift_monitor.analysis.baseline import Baseline
from drift_monitor.analysis.display import Displayed
from drift_monitor.analysis.features import PREDICTED, Encoded
from drift_monitor.analysis.scanning import Scan
from drift_monitor.analysis.summary import Summary
from drift_monitor.analysis.wording import count, figure
from drift_monitor.core.arrays import Sums, merge
from drift_monitor.core.noise import learn, sample_size
from drift_monitor.core.sampling import Reservoir, uniform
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
    summary, sums = _read(baseline, table, sample)
    expected = baseline.assess(summary, thresholds)
    if expected.projected_mse is None or expected.interval is None:
        raise InputError(
            f"{table.name} has no row with both a value of {baseline.target!r} and every feature."
        )
    _, numeric, codes, residuals = sample.draw()
    rows, realised = summary.rows_used, float(sums["squares"]) / summary.rows_used
    findings = list(
        _concept_drift(realised, expected.projected_mse, expected.interval, rows, thresholds)
    )
    return LabelReview(
        baseline.with_noise(
            learn(geometry, baseline.noise, geometry.rows(numeric, codes), residuals)
        ),
        worst(findings),
        rows,
        geometry.training_mse,
        realised,
        expected.projected_mse,
        expected.interval,
        expected.reliable,
        findings,
    )


def _read(baseline: Baseline, table: Table, sample: Reservoir) -> tuple[Summary, Sums]:
    """Summarise the rows that have a label, sum their residuals, and fill the sample."""
    reference, column = baseline.reference, baseline.reference.settings.prediction
    features, geometry = reference.features, reference.geometry
    scan = Scan(reference, table)

    def work(encoded: Encoded, _: Block) -> tuple[Any, ...] | None:
        raw = features.usable(table, encoded, geometry.layout.scale).rows
        if not len(raw.positions):
            return None
        rows = geometry.rows(geometry.layout.standardise(raw.numeric.copy("K")), raw.codes)
        predicted = raw.numbers[column or PREDICTED] if geometry.held_out else rows.prediction
        residuals = raw.numbers[baseline.target] - predicted
        priority, ones = 1 / uniform(raw.positions), np.ones(len(residuals))
        kept = sample.offer(priority, ones, rows.numeric, rows.codes, residuals)
        return scan.block(raw), {"squares": np.array(residuals @ residuals)}, kept

    sums: Sums = {}
    numbers = list(dict.fromkeys(filter(None, [baseline.target, column])))
    blocks = features.map(table, work, numbers=numbers, predict=geometry.held_out and not column)
    for scanned, block_sums, kept in filter(None, blocks):
        scan.add(scanned, {})
        sums = merge(sums, block_sums)
        sample.add(kept)
    return scan.summary(baseline.noise, baseline.geometry_id), sums


def _concept_drift(
    realised: float, projected: float, interval: list[float], rows: int, limits: Thresholds
) -> Iterator[Finding]:
    ratio = realised / projected / (1 + 3 * (2 / rows) ** 0.5)
    if realised > interval[1] and ratio >= limits.warning:
        severity: Severity = "alert" if ratio >= limits.alert else "warning"
        yield Finding(
            "concept_drift",
            severity,
            [],
            f"On {count(rows, 'labelled row')} the error is {figure(realised / projected)} times "
            "its projection: the target no longer follows the inputs as it did. Check the labels; "
            "if they are right, refit on recent rows.",
        )
