"""Every metric, and the mergeable sums of all those that suit a family."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from drift_monitor.core.arrays import Vector
from drift_monitor.core.families import Family
from drift_monitor.core.metrics.metric import Metric, Predictive
from drift_monitor.core.metrics.mse import MSE

METRICS: tuple[Metric, ...] = (MSE,)


@dataclass(frozen=True)
class MetricSums:
    """Each metric's sums over the same ``rows``, by the metric's name."""

    rows: float
    by_metric: dict[str, Vector]

    def __add__(self, other: MetricSums) -> MetricSums:
        """Add the metrics that both have. Rows summed before a metric existed leave it unknown."""
        theirs = other.by_metric
        both = {name: own + theirs[name] for name, own in self.by_metric.items() if name in theirs}
        return MetricSums(self.rows + other.rows, both)

    def means(self) -> Iterator[tuple[Metric, Vector]]:
        """Yield each metric that was summed, with its sums over the number of rows."""
        for metric in METRICS:
            if metric.name in self.by_metric and self.rows:
                yield metric, self.by_metric[metric.name] / self.rows

    def realised(self) -> dict[str, float]:
        """Return each metric's value, for the sums of :func:`observe`."""
        return {metric.name: metric.realised(means) for metric, means in self.means()}


def observe(family: Family, y: Vector, residuals: Vector) -> MetricSums:
    """Sum a family's metrics over labelled rows."""
    sums = {m.name: m.observed(y, residuals) for m in METRICS if isinstance(family, m.families)}
    return MetricSums(len(y), sums)


def expect(family: Family, rows: Predictive, weights: Vector) -> MetricSums:
    """Sum a family's metrics over unlabelled rows that each stand for ``weights`` rows."""
    sums = {m.name: m.expected(rows, weights) for m in METRICS if isinstance(family, m.families)}
    return MetricSums(float(weights.sum()), sums)
