"""Deciding the commits for what goes wrong around the data: bad files, dead sources, silence."""

from datetime import timedelta

from drift_monitor.errors import InputError
from drift_monitor.plumbing.redaction import scrub
from drift_monitor.policy import alerts
from drift_monitor.storage.ledger.index import key
from drift_monitor.storage.ledger.replica import Draft


def check_duration(name: str, value: timedelta) -> float:
    """Return a positive duration in seconds."""
    if not isinstance(value, timedelta) or value <= timedelta(0):
        raise InputError(f"{name} must be a positive datetime.timedelta, not {value!r}.")
    return value.total_seconds()


def _described(draft: Draft, alert: alerts.Alert) -> bool:
    draft.record |= {"status": alert.status, "message": alert.body}
    return True


def problem(draft: Draft, name: str, message: str) -> bool:
    """Draft one warning, unless the key ``name`` has been seen."""
    if draft.state.index.find(key("seen", name)) is not None:
        return False
    alert = alerts.compose(alerts.PROBLEM, "warning", "input was skipped", [scrub(message)])
    return _described(draft, alerts.announce(draft, alert))


def condition(draft: Draft, topic: str, message: str | None) -> bool:
    """Draft the start or the end of a lasting problem with ``topic``."""
    if topic in (alerts.BATCHES, alerts.LABELS, alerts.SILENCE):
        raise InputError(f"The topic {topic!r} is the monitor's own. Choose another.")
    if message is None:
        alert = alerts.compose(topic, "ok", f"{topic} is working again", ["The problem is over."])
    else:
        alert = alerts.compose(topic, "alert", f"{topic} is failing", [scrub(message)])
    return alerts.update(draft, alert) and _described(draft, alert)


def silence(draft: Draft, seconds: float) -> bool:
    """Draft an alert if no batch has been recorded for ``seconds``."""
    if draft.now - draft.facts.heard < seconds:
        return False
    lines = [
        f"No batch has arrived since {alerts.when(draft.facts.heard)}, so the model is not being "
        "watched. Check the job that produces the data, and the source's path or query."
    ]
    alert = alerts.compose(alerts.SILENCE, "alert", "no data", lines)
    return alerts.update(draft, alert) and _described(draft, alert)
