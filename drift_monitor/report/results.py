"""What a monitor returns for a batch and for labels."""

from __future__ import annotations

from dataclasses import asdict, dataclass, fields, replace
from typing import Any, NamedTuple, cast

from drift_monitor.analysis.assessment import Assessment, Finding, Status, Thresholds, side_by_side
from drift_monitor.analysis.review import Comparison
from drift_monitor.analysis.scan.segments import SegmentAssessment, SegmentedAssessment
from drift_monitor.core.metrics.estimate import Estimate
from drift_monitor.core.metrics.mse import MSE
from drift_monitor.display.card import Card
from drift_monitor.display.displayed import Displayed
from drift_monitor.display.wording import printable

_DUPLICATE = "Duplicate: nothing changed."


class Scope(NamedTuple):
    """Some of a monitor's rows, assessed together."""

    title: str
    assessment: Assessment


def scopes(
    batch: Assessment, window: Assessment | None, total: Assessment | None, window_title: str
) -> list[Scope]:
    """Name a monitor's assessments, batch first, leaving out one that only repeats another."""
    named = [Scope("Latest batch", batch)]
    if window and total and window.rows not in (batch.rows, total.rows):
        named.append(Scope(window_title, window))
    if total and total.rows != batch.rows:
        named.append(Scope("Since the baseline", total))
    return named


def batch_card(named: list[Scope], segments: list[SegmentAssessment]) -> Card:
    """Show the first scope in full with its segments, and the others in a line each."""
    batch, *longer = named
    card = SegmentedAssessment(batch.assessment, segments).card()
    return replace(card, sections=[*card.sections, side_by_side("Over time", "", longer)])


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, Thresholds | Finding):
        return asdict(value)
    return value.to_dict() if hasattr(value, "to_dict") else value


@dataclass(frozen=True, repr=False)
class MonitorResult(Displayed):
    """A result whose fields are the keys of its ``to_dict()``."""

    def to_dict(self) -> dict[str, Any]:
        """Return plain values that serialise as strict JSON."""
        return {field.name: _plain(getattr(self, field.name)) for field in fields(self)}


@dataclass(frozen=True, repr=False)
class IngestResult(MonitorResult):
    """A batch as it was judged, with the window and the total as they are now.

    ``status`` is the worst of the batch and its segments, and ``step`` its place on the charts.
    """

    batch_id: str
    duplicate: bool
    status: str
    step: int
    timestamp: str
    batch: Assessment
    window: Assessment | None
    total: Assessment | None
    segments: list[SegmentAssessment]

    def card(self) -> Card:
        """Return the batch's card, with the window and the total below it."""
        card = batch_card(scopes(self.batch, self.window, self.total, "Window"), self.segments)
        preface = [_DUPLICATE] if self.duplicate else []
        return replace(card, title=self.batch_id, sentences=preface + card.sentences)


@dataclass(frozen=True, repr=False)
class LabelResult(MonitorResult):
    """Late labels against the projection. ``batch_id`` is None if they match no batch."""

    labels_id: str
    batch_id: str | None
    duplicate: bool
    status: str
    rows: int
    training_mse: float
    realised_mse: float
    projected_mse: float
    interval: list[float]
    findings: list[Finding]

    @property
    def comparison(self) -> Comparison:
        """The figures alone. A monitor does not record whether their projection was reliable."""
        mse = Estimate(self.training_mse, self.projected_mse, self.interval, self.realised_mse)
        status = cast(Status, self.status)
        return Comparison({MSE.name: mse}, status, self.rows, reliable=True, findings=self.findings)

    def card(self) -> Card:
        """Return the comparison's card, with the names of the labels and of their batch."""
        card = self.comparison.card()
        return replace(
            card,
            title=f"Labels for {self.batch_id}" if self.batch_id else card.title,
            sentences=([_DUPLICATE] if self.duplicate else []) + card.sentences,
            facts=[*card.facts, ("Id", printable(self.labels_id))],
        )
