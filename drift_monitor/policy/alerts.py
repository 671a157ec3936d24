"""When to alert and what to say. Alerts are part of the commit that causes them, so none is lost.

Each topic (batches, labels, silence, a source) has at most one open alert and recovers alone:
a batch that looks fine says nothing about what the labels showed.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from drift_monitor.analysis.assessment import LEVELS, Finding
from drift_monitor.storage.ledger.index import key
from drift_monitor.storage.ledger.replica import Draft

BATCHES, LABELS, SILENCE, PROBLEM = "batches", "labels", "silence", "problem"
MAX_FINDINGS = 6
MAX_LINE = 400
#: How many past causes an open alert remembers. Segments can bring new ones for ever.
MAX_CAUSES = 500
MAX_HEADLINE = 120
REMINDER = "Reminder: "


@dataclass(frozen=True)
class Alert:
    """A message for people. It may arrive twice, and then has the same ``id``."""

    topic: str
    status: str
    title: str
    body: str
    causes: list[str] = field(default_factory=list)
    id: str = ""
    number: int = 0
    time: float = 0.0

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def when(seconds: float) -> str:
    """Write a time for a message."""
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M UTC")


def line(text: str) -> str:
    """Keep text that holds users' names to one short line, so that it cannot forge another."""
    text = "".join(c if c.isprintable() else " " for c in text[: MAX_LINE + 1])
    return text if len(text) <= MAX_LINE else f"{text[: MAX_LINE - 1]}…"


def serious(findings: Iterable[Finding]) -> list[Finding]:
    """Return the warnings and alerts, worst first."""
    found = (finding for finding in findings if LEVELS[finding.severity])
    return sorted(found, key=lambda finding: -LEVELS[finding.severity])


def causes_of(findings: Iterable[Finding]) -> list[str]:
    """Name what would be news. The columns blamed for a rise vary by chance, so they are not."""
    return sorted(
        {
            f"{finding.kind}:{column}"
            for finding in findings
            for column in (finding.kind != "projected_error" and finding.columns) or [""]
        }
    )


def bullets(findings: Sequence[Finding]) -> list[str]:
    """List findings for a message."""
    lines = [f"- {finding.message}" for finding in findings[:MAX_FINDINGS]]
    more = len(findings) - MAX_FINDINGS
    return [*lines, f"- and {more} more in the report"] if more > 0 else lines


def headline(findings: Sequence[Finding]) -> str:
    """Name the worst two findings and their columns, for a title."""
    names = (
        f"{f.kind.replace('_', ' ')} ({', '.join(f.columns[:3])})".removesuffix(" ()")
        for f in findings[:2]
    )
    return ", ".join(names)[:MAX_HEADLINE]


def compose(
    topic: str, status: str, what: str, lines: Iterable[str], causes: Iterable[str] = ()
) -> Alert:
    """Make an alert. `announce` puts the monitor's name in its title."""
    body = "\n".join(line(text) for text in lines if text)
    return Alert(topic, status, line(what), body, list(causes))


def announce(draft: Draft, alert: Alert) -> Alert:
    """Add an alert to the draft unconditionally."""
    home = draft.state.ledger.home
    level = {"ok": "RECOVERED", "warning": "WARNING"}.get(alert.status, "ALERT")
    return _number(draft, replace(alert, title=f"[{level}] {home.name}: {alert.title}"))


def _number(draft: Draft, alert: Alert) -> Alert:
    number = draft.facts.alerts
    identity = f"{draft.state.ledger.home.dashboard.run_id[:12]}-{number + 1}"
    alert = replace(alert, id=identity, number=number, time=draft.now)
    draft.change(alerts=number + 1)
    draft.extend("alerts", [alert.to_dict()])
    draft.extend("keys", [key("alert", number)])
    draft.record.setdefault("kind", "event")
    return alert


def update(draft: Draft, alert: Alert, *, data_time: float | None = None) -> bool:
    """Announce a topic's situation if its status has changed or it has a new cause.

    ``data_time`` is the event time of the rows judged. Rows older than the latest bad ones,
    as in a backfill, can add to an open alert but cannot lower or end it.
    """
    topic, facts = alert.topic, draft.facts
    old = Alert(**facts.open_alerts[topic]) if topic in facts.open_alerts else None
    late = data_time is not None and old and data_time < facts.bad_times.get(topic, 0)
    if late and old and LEVELS[alert.status] < LEVELS[old.status]:
        return False
    if alert.status == "ok":
        if old is not None:
            others = {name: value for name, value in facts.open_alerts.items() if name != topic}
            still = "".join(f"\nStill open: {other['title']}" for other in others.values())
            announce(draft, replace(alert, body=alert.body + still))
            draft.change(open_alerts=others)
        return old is not None
    if data_time is not None and not late:
        # A date in the future is a mistake, and must not block the recovery until then.
        draft.change(bad_times=facts.bad_times | {topic: min(data_time, draft.now)})
    known = set(old.causes if old else ())
    if old and old.status == alert.status and known.issuperset(alert.causes):
        return False
    # Causes add up until the recovery, so that one that comes and goes is announced once.
    past = [cause for cause in (old.causes if old else ()) if cause not in alert.causes]
    alert = announce(draft, replace(alert, causes=past[-MAX_CAUSES:] + alert.causes))
    draft.change(open_alerts=facts.open_alerts | {topic: alert.to_dict()})
    return True


def remind(draft: Draft, seconds: float) -> None:
    """Repeat each open alert that was last announced at least ``seconds`` ago."""
    for topic, values in draft.facts.open_alerts.items():
        alert = Alert(**values)
        if draft.now - alert.time >= seconds:
            title = REMINDER + alert.title.removeprefix(REMINDER)
            alert = _number(draft, replace(alert, title=title))
            draft.change(open_alerts=draft.facts.open_alerts | {topic: alert.to_dict()})
