"""How a monitor stands now, and the notices that head its card and its page."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from drift_monitor.analysis.assessment import LEVELS, Assessment, Thresholds, verdict_sentence
from drift_monitor.analysis.review import labels_sentence, realised_text
from drift_monitor.analysis.scan.segments import SegmentAssessment, SegmentedAssessment
from drift_monitor.display.card import Card
from drift_monitor.display.sections import ROWS_SHOWN
from drift_monitor.display.wording import count, minute, printable
from drift_monitor.policy.alerts import BATCHES, LABELS, Alert
from drift_monitor.report.results import LabelResult, MonitorResult, Scope, batch_card, scopes


class Notice(NamedTuple):
    """One verdict about a monitor, and what it rests on."""

    status: str
    source: str
    sentence: str


@dataclass(frozen=True, repr=False)
class MonitorStatus(MonitorResult):
    """A monitor now. Counts and assessments cover the time since the baseline was set.

    ``status`` is the worst of the latest batch and the open alerts; ``alerts`` counts all ever.
    """

    name: str
    status: str
    batches: int
    rows: int
    batch_id: str | None
    timestamp: str | None
    batch: Assessment | None
    window: Assessment | None
    total: Assessment | None
    segments: list[SegmentAssessment]
    labels: LabelResult | None
    open_alerts: list[Alert]
    alerts: int
    baseline_id: str
    model_version: str | None
    window_size: int
    thresholds: Thresholds
    dashboard_url: str

    def scopes(self) -> list[Scope]:
        """Name the batch, the window and the total, as far as they differ."""
        window = f"Last {count(self.window_size, 'batch')}"
        return scopes(self.batch, self.window, self.total, window) if self.batch else []

    def notices(self) -> list[Notice]:
        """List what stands, worst first. A calm batch hides no other open alert."""
        found = [
            Notice("info", "No batch yet", "Nothing has been ingested since the baseline was set.")
        ]
        if batch := self.batch:
            found = [Notice(batch.status, "Latest batch", verdict_sentence(batch))]
            if part := SegmentedAssessment(batch, self.segments).hidden_segment:
                worse = part.assessment
                found.append(Notice(worse.status, part.title, verdict_sentence(worse)))
        shown = {BATCHES: max(LEVELS[notice.status] for notice in found)}
        if (labels := self.labels) and LEVELS[labels.status]:
            found.append(Notice(labels.status, "Latest labels", labels_sentence(labels.comparison)))
            shown[LABELS] = LEVELS[labels.status]
        found += [
            Notice(alert.status, "Still open", printable(alert.body.partition("\n")[0]))
            for alert in self.open_alerts[:ROWS_SHOWN]
            if LEVELS[alert.status] > shown.get(alert.topic, 0)
        ]
        return sorted(found, key=lambda notice: -LEVELS[notice.status])

    def card(self) -> Card:
        """Return the notices and the totals, above the latest batch's figures."""
        card = batch_card(self.scopes(), self.segments) if self.batch else Card("")
        labels = self.labels
        about = [
            ("Since the baseline", f"{count(self.batches, 'batch')}, {count(self.rows)}"),
            ("Model", self.model_version),
            ("Latest labels", labels and f"MSE {realised_text(labels.comparison)}"),
            ("Latest batch", self.batch_id),
            ("Time", self.timestamp and f"{minute(self.timestamp)} UTC"),
        ]
        return replace(
            card,
            title=self.name,
            status=self.status,
            sentences=[f"{notice.source}: {notice.sentence}" for notice in self.notices()],
            facts=[(name, printable(value)) for name, value in about if value] + card.facts,
            names=card.names + (labels.card().names if labels else []),
        )
