"""Everything that can change a monitor's status. Times are seconds since 1970."""

from __future__ import annotations

from dataclasses import dataclass

from drift_monitor.analysis.assessment import Assessment, Finding
from drift_monitor.analysis.scan.segments import SegmentAssessment


@dataclass(frozen=True)
class BatchJudged:
    """``status`` is the worst of the batch and its segments."""

    batch_id: str
    time: float
    status: str
    assessment: Assessment
    segments: list[SegmentAssessment]


@dataclass(frozen=True)
class LabelsJudged:
    batch_id: str | None
    time: float
    status: str
    rows: int
    training_mse: float
    realised_mse: float
    projected_mse: float
    interval: list[float]
    findings: list[Finding]


@dataclass(frozen=True)
class BatchRetracted:
    """``latest`` is the batch that is the latest from now on."""

    batch_id: str
    time: float
    was_latest: bool
    latest: BatchJudged | None


@dataclass(frozen=True)
class LabelsRetracted:
    """``latest`` are the labels that are the latest from now on."""

    labels_id: str
    latest: LabelsJudged | None


@dataclass(frozen=True)
class BaselineSet:
    pass


@dataclass(frozen=True)
class InputSkipped:
    message: str


@dataclass(frozen=True)
class SourceChecked:
    """``problem`` is None if the source works."""

    source: str
    problem: str | None


@dataclass(frozen=True)
class SilenceChecked:
    limit: float


@dataclass(frozen=True)
class RemindersDue:
    interval: float


Event = (
    BatchJudged
    | LabelsJudged
    | BatchRetracted
    | LabelsRetracted
    | BaselineSet
    | InputSkipped
    | SourceChecked
    | SilenceChecked
    | RemindersDue
)
