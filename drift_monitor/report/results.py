"""What a monitor returns for a batch and for labels."""

from __future__ import annotations

from dataclasses import asdict, dataclass, fields, is_dataclass, replace
from typing import Any, NamedTuple, cast

from drift_monitor.analysis.assessment import Assessment, Finding, Status, side_by_side
from drift_monitor.analysis.review import Comparison
from drift_monitor.analysis.scan.segments import SegmentAssessment, SegmentedAssessment
from drift_monitor.core.metrics.estimate import Estimate
from drift_monitor.core.metrics.mse import MSE
from drift_monitor.display.card import Card
from drift_monitor.display.displayed import Displayed
from drift_monitor.display.wording import printable
from drift_monitor.policy.alerts import MAX_LINE
from drift_monitor.policy.step import MonitorState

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
    if hasattr(value, "to_dict"):
        return value.to_dict()
    return asdict(value) if is_dataclass(value) and not isinstance(value, type) else value


@dataclass(frozen=True)
class Verdict:
    """A monitor's status, and the sentence that says why."""

    status: str
    headline: str

    @classmethod
    def of(cls, state: MonitorState) -> Verdict:
        return cls(state.status, state.sentences()[0][1])

    def beside(self, card: Card) -> Card:
        """Add this to the card of some rows, which alone do not decide it."""
        told = self.status if self.status == "ok" else f"{self.status}. {self.headline}"
        return replace(card, facts=[*card.facts, ("Monitor", printable(told, MAX_LINE))])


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
    ``monitor`` is how the monitor stands now, on all its evidence.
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
    monitor: Verdict

    def card(self) -> Card:
        """Return the batch's card, with the window and the total below it."""
        card = batch_card(scopes(self.batch, self.window, self.total, "Window"), self.segments)
        preface = [_DUPLICATE] if self.duplicate else []
        card = replace(card, title=self.batch_id, sentences=preface + card.sentences)
        return self.monitor.beside(card)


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
    monitor: Verdict

    @classmethod
    def of(
        cls,
        found: Comparison,
        labels_id: str,
        batch_id: str | None,
        duplicate: bool,
        monitor: Verdict,
    ) -> LabelResult:
        return cls(
            labels_id=labels_id,
            batch_id=batch_id,
            duplicate=duplicate,
            status=found.status,
            rows=found.rows,
            training_mse=found.training_mse,
            realised_mse=found.realised_mse,
            projected_mse=found.projected_mse,
            interval=found.interval,
            findings=found.findings,
            monitor=monitor,
        )

    @property
    def comparison(self) -> Comparison:
        """The figures alone. A monitor does not record whether their projection was reliable."""
        mse = Estimate(self.training_mse, self.projected_mse, self.interval, self.realised_mse)
        status = cast(Status, self.status)
        return Comparison({MSE.name: mse}, status, self.rows, reliable=True, findings=self.findings)

    def card(self) -> Card:
        """Return the comparison's card, with the names of the labels and of their batch."""
        card = self.comparison.card()
        card = replace(
            card,
            title=f"Labels for {self.batch_id}" if self.batch_id else card.title,
            sentences=([_DUPLICATE] if self.duplicate else []) + card.sentences,
            facts=[*card.facts, ("Id", printable(self.labels_id))],
        )
        return self.monitor.beside(card)
