"""One replay set against what the labels show."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from drift_monitor.backtesting.scoring import Score, Truth
from drift_monitor.backtesting.simulation import Replay
from drift_monitor.core.arrays import finite
from drift_monitor.display.wording import to_iso


class Actual(NamedTuple):
    """A batch's rows, how many of them have a label and every feature, and their squared errors."""

    name: str
    time: float
    rows: int
    labelled: int
    total: float

    @property
    def mse(self) -> float | None:
        return finite(self.total / self.labelled) if self.labelled else None


@dataclass(frozen=True)
class Outcome:
    """The figures are None if no batch has both a projection and labels."""

    replay: Replay
    score: Score
    #: The projected MSE of all the labelled rows.
    projected_mse: float | None
    #: The median factor between a batch's projected and realised MSE, whichever is larger.
    typical_miss: float | None
    #: The share of batches whose realised MSE lay in the 90% range.
    coverage: float | None
    #: The kind of cause that led most of the false alarms.
    false_cause: str

    @classmethod
    def of(cls, replay: Replay, actual: Sequence[Actual], truth: Truth) -> Outcome:
        rated = [
            (real.labelled, real.mse, shown.projected_mse, *shown.interval)
            for shown, real in zip(replay.shown, actual, strict=True)
            if real.mse is not None and shown.projected_mse is not None and shown.interval
        ]
        causes = Counter(
            shown.cause
            for shown, healthy in zip(replay.shown, truth.healthy, strict=True)
            if healthy and shown.status == "alert"
        )
        cause = max(causes, key=causes.__getitem__, default="")
        score = truth.score([shown.status for shown in replay.shown])
        if not rated:
            return cls(replay, score, None, None, None, cause)
        rows, realised, projected, low, high = np.array(rated).T
        coverage = float(np.mean((low <= realised) & (realised <= high)))
        mean = finite(float(np.average(projected, weights=rows)))
        return cls(replay, score, mean, typical_miss(projected, realised), coverage, cause)

    def to_dict(self) -> dict[str, Any]:
        score = self.score
        return {
            "projected_mse": self.projected_mse,
            "typical_miss": self.typical_miss,
            "coverage": self.coverage,
            **score.counts,
            "recoveries_in_harm": score.recoveries,
            "batches_to_first_alert": finite(score.to_alert),
            "messages": [
                {
                    "time": to_iso(one.time),
                    "status": one.status,
                    "title": one.title,
                    "body": one.body,
                }
                for one in self.replay.messages
            ],
        }


def typical_miss(guessed: Any, realised: Any) -> float | None:
    """Return the median factor by which guesses are too high or too low."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return finite(float(np.exp(np.median(np.abs(np.log(np.divide(guessed, realised)))))))
