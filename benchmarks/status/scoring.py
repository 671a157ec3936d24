"""Score any tool's status at the end of each day, and its messages, against the true error."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from drift_monitor.backtesting.plan import read_period
from drift_monitor.backtesting.scoring import CALM, Truth, lasting_error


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
    rows = np.array([len(day) for day in stream.days])
    pooled = lasting_error(rows, rows * np.asarray(stream.realised), read_period("day").lasting)
    return pooled / stream.baseline().training_mse


def score(error, record):
    """Return one stream's counts, given its `weekly_error`.

    They are those of a backtest's `Score`. An all-clear is a message at the level ok.
    """
    truth = Truth(error)
    return {
        **truth.score(record.statuses)._asdict(),
        "all_clears": sum(truth.harm[day] for day, level, _ in record.messages if level == "ok"),
        "messages": len(record.messages),
        "incident": bool(record.messages) or not np.isin(record.statuses, CALM).all(),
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
