"""Results as text and as HTML: what ``repr`` and notebooks show."""

from __future__ import annotations

from io import StringIO
from typing import Any, Protocol

from drift_monitor.report.cards import card_of
from drift_monitor.report.wording import UNRELIABLE

WIDTH = 100


class Result(Protocol):
    def to_dict(self) -> dict[str, Any]: ...


def as_text(result: Result) -> str:
    """Return plain text, with no colour or control codes."""
    from rich.console import Console

    from drift_monitor.report.terminal import draw

    text = StringIO()
    console = Console(file=text, width=WIDTH, color_system=None, force_jupyter=False)
    console.print(draw(card_of(result.to_dict())))
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def as_html(result: Result) -> str:
    """Return a fragment with no script, which takes its colours from the notebook's theme."""
    from drift_monitor.report.markup import render

    return render("card.html", card=card_of(result.to_dict()), unreliable=UNRELIABLE)
