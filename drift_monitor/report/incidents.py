"""Incidents and their causes as users get them: ISO times, and multiples of the training MSE."""

from __future__ import annotations

from dataclasses import dataclass

from drift_monitor.display.wording import to_iso
from drift_monitor.policy.headline import Cause
from drift_monitor.policy.health import Incident


@dataclass(frozen=True)
class CauseReport:
    """One thing that is wrong. ``kind`` is "error", or the kind of a finding.

    ``realised_ratio`` is that of the latest labels, and ``foreseen_ratio`` what was projected for
    their rows at the time.
    """

    status: str
    kind: str
    since: str
    segment: str | None
    columns: list[str]
    projected_ratio: float | None
    realised_ratio: float | None
    foreseen_ratio: float | None
    sentence: str
    advice: str

    @classmethod
    def of(cls, cause: Cause) -> CauseReport:
        realised = cause.realised
        return cls(
            status=cause.level,
            kind=cause.kind,
            since=to_iso(cause.since),
            segment=cause.segment,
            columns=list(cause.columns),
            projected_ratio=cause.projected,
            realised_ratio=realised.ratio if realised else None,
            foreseen_ratio=realised.foreseen if realised else None,
            sentence=cause.sentence,
            advice=cause.advice,
        )


@dataclass(frozen=True)
class IncidentReport:
    """A time of harm. ``status`` and ``cause`` are as they were at its peak.

    ``end`` is None while it lasts. ``replaced`` says that a new baseline ended it, not a recovery.
    """

    number: int
    status: str
    start: str
    end: str | None
    peak_ratio: float
    peak_time: str
    cause: CauseReport
    replaced: bool

    @classmethod
    def of(cls, incident: Incident) -> IncidentReport:
        return cls(
            number=incident.number,
            status=incident.worst_level,
            start=to_iso(incident.start),
            end=None if incident.end is None else to_iso(incident.end),
            peak_ratio=incident.peak,
            peak_time=to_iso(incident.peak_time),
            cause=CauseReport.of(incident.cause),
            replaced=incident.replaced,
        )
