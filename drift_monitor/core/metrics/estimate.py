"""A metric as results give it, and as the flat figures of MLflow and Prometheus."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from drift_monitor.core.metrics.mse import MSE

Role = Literal["reference", "projected", "low", "high", "realised"]


@dataclass(frozen=True)
class Estimate:
    """A metric's value in training and, where rows allow, its projection and its realised value."""

    reference: float
    projected: float | None = None
    interval: list[float] | None = None
    realised: float | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return plain values. Only an estimate that has met labels has the key "realised"."""
        return {
            "reference": self.reference,
            "projected": self.projected,
            "interval": self.interval and list(self.interval),
            **({} if self.realised is None else {"realised": self.realised}),
        }


class Figure(NamedTuple):
    """One number of an estimate. ``name`` is unique, such as "projected_mse"."""

    name: str
    metric: str
    role: Role
    value: float


def flatten(metrics: Mapping[str, Estimate]) -> Iterator[Figure]:
    """Yield the figures that are known.

    >>> [f.name for f in flatten({"mse": Estimate(1.0, 2.0, [1.5, 3.0])})]
    ['training_mse', 'projected_mse', 'interval_low', 'interval_high']
    """
    for metric, estimate in metrics.items():
        low, high = estimate.interval or (None, None)
        # Users' charts and validation thresholds know the MSE's interval by the bare name.
        suffix = "" if metric == MSE.name else f"_{metric}"
        figures: list[tuple[str, Role, float | None]] = [
            (f"training_{metric}", "reference", estimate.reference),
            (f"projected_{metric}", "projected", estimate.projected),
            (f"interval_low{suffix}", "low", low),
            (f"interval_high{suffix}", "high", high),
            (f"realised_{metric}", "realised", estimate.realised),
        ]
        for name, role, value in figures:
            if value is not None:
                yield Figure(name, metric, role, value)
