"""All that a backtest has found."""

from __future__ import annotations

from dataclasses import dataclass

from drift_monitor.analysis.baseline import Baseline
from drift_monitor.backtesting.outcome import Actual, Outcome, typical_miss
from drift_monitor.backtesting.plan import Plan
from drift_monitor.backtesting.scoring import Truth
from drift_monitor.backtesting.tuning import Suggestion
from drift_monitor.core.arrays import finite


@dataclass(frozen=True, repr=False)
class Findings:
    """``outcome`` is of the monitor as it was planned, and ``blind`` of one that gets no label."""

    plan: Plan
    baseline: Baseline
    actual: list[Actual]
    undated: int
    truth: Truth
    outcome: Outcome
    blind: Outcome
    suggestion: Suggestion | None

    @property
    def rows(self) -> int:
        return sum(batch.rows for batch in self.actual)

    @property
    def labelled(self) -> int:
        return sum(batch.labelled for batch in self.actual)

    @property
    def realised_mse(self) -> float | None:
        total = sum(batch.total for batch in self.actual)
        return finite(total / self.labelled) if self.labelled else None

    @property
    def training_miss(self) -> float | None:
        """The typical miss of someone who expects the training error of every batch."""
        realised = [batch.mse for batch in self.actual if batch.mse is not None]
        return typical_miss(self.baseline.training_mse, realised) if realised else None

    @property
    def outcomes(self) -> dict[str, Outcome]:
        """Each replay under its heading."""
        labelled = {} if self.plan.label_delay is None else {"With labels": self.outcome}
        return labelled | {"Without labels": self.blind}
