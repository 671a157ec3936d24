"""The one step from an event to a monitor's next standing, and to the messages that it sends.

Each topic (batches, labels, silence, a source) has at most one open alert and recovers alone:
a batch that looks fine says nothing about what the labels showed.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from drift_monitor.analysis.assessment import LEVELS
from drift_monitor.policy import events
from drift_monitor.policy.alerts import BATCHES, LABELS, PROBLEM, SILENCE, Alert, compose, when
from drift_monitor.policy.messages import batch_alert, labels_alert

#: How many past causes an open alert remembers. Segments can bring new ones for ever.
MAX_CAUSES = 500
REMINDER = "Reminder: "


@dataclass(frozen=True)
class Standing:
    """Each topic's open alert and the time of its latest bad rows, and how many alerts went out."""

    open_alerts: dict[str, Alert] = field(default_factory=dict)
    bad_times: dict[str, float] = field(default_factory=dict)
    alerts: int = 0
    #: When the latest batch, or else the first baseline, was recorded.
    last_arrival: float = 0.0


@dataclass(frozen=True)
class Context:
    """What a step may know of the world. An alert's id starts with ``prefix``."""

    name: str
    prefix: str
    now: float
    min_rows: float


def worst_status(*statuses: str) -> str:
    """Return the worst of some statuses, and the first of equally bad ones."""
    return max(statuses, key=LEVELS.__getitem__, default="ok")


def status_of(standing: Standing, latest_batch: str) -> str:
    """Return a monitor's status, given that of its latest batch."""
    return worst_status(latest_batch, *(alert.status for alert in standing.open_alerts.values()))


def step(standing: Standing, event: events.Event, context: Context) -> tuple[Standing, list[Alert]]:
    """Return the standing after an event, and the messages that it calls for."""
    out = _Step(standing, context)
    match event:
        case events.BatchJudged():
            out.change(last_arrival=context.now)
            arrived = [f"Batch {event.batch_id} has arrived."]
            out.update(compose(SILENCE, "ok", "data is arriving again", arrived))
            out.update(batch_alert(event), event.time)
        case events.LabelsJudged() if event.status != "ok" or event.rows >= context.min_rows:
            # A handful of labels that contradict nothing are no evidence that the drift is over.
            out.update(labels_alert(event), event.time)
        case events.BatchRetracted() if event.was_latest or (
            event.time == standing.bad_times.get(BATCHES)
        ):
            preface, latest = f"Batch {event.batch_id} was retracted.", event.latest
            out.change(bad_times=standing.bad_times | {BATCHES: 0})
            if latest is None:
                out.update(compose(BATCHES, "ok", "the batch was retracted", [preface]))
            else:
                out.update(batch_alert(latest, preface), latest.time)
        case events.LabelsRetracted():
            preface = f"Labels {event.labels_id} were retracted."
            out.change(bad_times=standing.bad_times | {LABELS: 0})
            if event.latest is None:
                out.update(compose(LABELS, "ok", "the labels were retracted", [preface]))
            else:
                out.update(labels_alert(event.latest, preface))
        case events.BaselineSet():
            out.change(last_arrival=standing.last_arrival or context.now, bad_times={})
            lines = ["The labels that raised the alert were about the previous baseline."]
            out.update(compose(LABELS, "ok", "a new baseline was set", lines))
        case events.InputSkipped():
            out.announce(compose(PROBLEM, "warning", "input was skipped", [event.message]))
        case events.SourceChecked(source, None):
            out.update(
                compose(source, "ok", f"{source} is working again", ["The problem is over."])
            )
        case events.SourceChecked(source, str(problem)):
            out.update(compose(source, "alert", f"{source} is failing", [problem]))
        case events.SilenceChecked() if context.now - standing.last_arrival >= event.limit:
            lines = [
                f"No batch has arrived since {when(standing.last_arrival)}, so the model is not "
                "being watched. Check the job that produces the data, and the source's path or "
                "query."
            ]
            out.update(compose(SILENCE, "alert", "no data", lines))
        case events.RemindersDue():
            out.remind(event.interval)
    return out.standing, out.messages


class _Step:
    """A standing while one event changes it."""

    def __init__(self, standing: Standing, context: Context) -> None:
        self.standing, self._context = standing, context
        self.messages: list[Alert] = []

    def change(self, **fields: object) -> None:
        self.standing = replace(self.standing, **fields)  # type: ignore[arg-type]

    def announce(self, alert: Alert) -> Alert:
        level = {"ok": "RECOVERED", "warning": "WARNING"}.get(alert.status, "ALERT")
        return self._send(replace(alert, title=f"[{level}] {self._context.name}: {alert.title}"))

    def _send(self, alert: Alert) -> Alert:
        number, context = self.standing.alerts, self._context
        alert = replace(alert, id=f"{context.prefix}-{number + 1}", number=number, time=context.now)
        self.change(alerts=number + 1)
        self.messages.append(alert)
        return alert

    def update(self, alert: Alert, data_time: float | None = None) -> None:
        """Announce a topic's situation if its status has changed or it has a new cause.

        ``data_time`` is the event time of the rows judged. Rows older than the latest bad ones,
        as in a backfill, can add to an open alert but cannot lower or end it.
        """
        topic, before = alert.topic, self.standing
        old = before.open_alerts.get(topic)
        late = data_time is not None and old and data_time < before.bad_times.get(topic, 0)
        if late and old and LEVELS[alert.status] < LEVELS[old.status]:
            return
        if alert.status == "ok":
            if old is not None:
                others = {name: a for name, a in before.open_alerts.items() if name != topic}
                still = "".join(f"\nStill open: {other.title}" for other in others.values())
                self.announce(replace(alert, body=alert.body + still))
                self.change(open_alerts=others)
            return
        if data_time is not None and not late:
            # A date in the future is a mistake, and must not block the recovery until then.
            self.change(bad_times=before.bad_times | {topic: min(data_time, self._context.now)})
        known = old.causes if old else []
        if old and old.status == alert.status and set(known).issuperset(alert.causes):
            return
        # Causes add up until the recovery, so that one that comes and goes is announced once.
        past = [cause for cause in known if cause not in alert.causes]
        alert = self.announce(replace(alert, causes=past[-MAX_CAUSES:] + alert.causes))
        self.change(open_alerts=before.open_alerts | {topic: alert})

    def remind(self, seconds: float) -> None:
        """Repeat each open alert that was last announced at least ``seconds`` ago."""
        for topic, alert in self.standing.open_alerts.items():
            if self._context.now - alert.time >= seconds:
                title = REMINDER + alert.title.removeprefix(REMINDER)
                again = self._send(replace(alert, title=title))
                self.change(open_alerts=self.standing.open_alerts | {topic: again})
