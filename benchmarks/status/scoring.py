"""Score any tool's status at the end of each day, and its messages, against the true error."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

WEEK = 7
#: A day is in lasting harm, or healthy, by its week's realised MSE over the training MSE.
HARM, HEALTHY = 1.75, 1.15
#: ``info`` asks nobody to act, so it counts as ok.
CALM = ("ok", "info")


class Message(NamedTuple):
    day: int
    level: str
    title: str


@dataclass
class Record:
    """What a tool showed at the end of each day of a stream, and what it sent."""

    statuses: list[str] = field(default_factory=list)
    messages: list[Message] = field(default_factory=list)


def weekly_error(stream):
    """Return the MSE of the week up to each day over the training MSE. Six days have no week."""
    rows = pd.Series([len(day) for day in stream.days])
    pooled = (rows * stream.realised).rolling(WEEK).sum() / rows.rolling(WEEK).sum()
    return pooled.to_numpy() / stream.baseline().training_mse


def score(error, record):
    """Return one stream's counts, given its `weekly_error`.

    A recovery is a day that ends ok after one that did not. An all-clear is a message at the level
    ok. A delay runs from the first day of harm: it is negative if the tool spoke earlier, infinite
    if it never did, and NaN if there was no harm.
    """
    harm, healthy = error >= HARM, error <= HEALTHY
    ok, alert = np.isin(record.statuses, CALM), np.isin(record.statuses, ["alert"])

    def delay(shown):
        if not harm.any():
            return np.nan
        return shown.argmax() - harm.argmax() if shown.any() else np.inf

    return {
        "harm": harm.sum(),
        "harm_ok": np.sum(harm & ok),
        "healthy": healthy.sum(),
        "healthy_alert": np.sum(healthy & alert),
        "recoveries": np.sum(harm[1:] & ok[1:] & ~ok[:-1]),
        "all_clears": sum(harm[day] for day, level, _ in record.messages if level == "ok"),
        "messages": len(record.messages),
        "incident": bool(record.messages) or not ok.all(),
        "to_notice": delay(~ok),
        "to_alert": delay(alert),
    }


def totals(scores):
    """Return the cells of a table's row, by their headings, for the scores of some streams."""
    scores = pd.DataFrame(scores)
    sums, sent = scores.drop(columns=["to_notice", "to_alert"]).sum(), scores.messages
    sent = sent[scores.incident]
    return {
        "Harm days shown ok": _share(sums.harm_ok, sums.harm),
        "Healthy days at alert": _share(sums.healthy_alert, sums.healthy),
        "Recoveries in harm": sums.recoveries,
        "All-clears in harm": sums.all_clears,
        "Messages": sums.messages,
        "Streams with an incident": len(sent),
        "Their mean messages": f"{sent.mean():.1f}" if len(sent) else "",
        "Their most": max(sent, default=""),
        "Days to leave ok": _delays(scores.to_notice.dropna()),
        "Days to alert": _delays(scores.to_alert.dropna()),
    }


def _share(part, whole):
    return f"{part / whole:.1%} of {whole}" if whole else ""


def _delays(days):
    """Give the median of the streams in which the tool spoke, and count those where it did not."""
    spoke, never = days[np.isfinite(days)], np.isinf(days).sum()
    parts = [f"{spoke.median():g}"] if len(spoke) else []
    return ", ".join([*parts, f"never in {never}"] if never else parts)
