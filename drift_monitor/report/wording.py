"""Numbers, times and users' text as every display writes them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta

from drift_monitor.analysis import wording

NONE = "–"
UNRELIABLE = "This estimate is unreliable: the real error may be far higher."
#: Each status has a shape as well as a colour and a word.
STATUSES = {
    "ok": ("●", "OK"),
    "info": ("○", "Info"),
    "warning": ("▲", "Warning"),
    "alert": ("◆", "Alert"),
    "no_data": ("×", "No data"),
}

# Control characters, line separators, overrides of the writing direction, and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_QUOTED = r"""(?<!\w)(?:'[^']*'|"[^"]*")(?!\w)"""


def printable(text: object, limit: int = 1000) -> str:
    r"""Spell out the characters that would steer a terminal or reorder a line, and cut long text.

    >>> print(printable("a\x1b[2Jb"))
    a\x1b[2Jb
    """
    shown = _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))
    return shown if len(shown) <= limit else f"{shown[: limit - 1]}…"


def number(value: float | None) -> str:
    """Write about three significant digits, with an exponent only where there must be one.

    >>> [number(x) for x in (0.012345, 1.5, 999.9, 12345.6, 3e12)]
    ['0.0123', '1.5', '1,000', '12,346', '3e+12']
    """
    return NONE if value is None else wording.figure(value)


def times(ratio: float | None) -> str:
    """Write a multiple, as in ``1.25×``."""
    if ratio is None:
        return NONE
    return f"{ratio:.2f}×" if 0.1 <= ratio < 10 else f"{number(ratio)}×"


def percent(share: float) -> str:
    """Write a share, never rounding a small one to nothing."""
    return "<1%" if 0 < share < 0.005 else f"{round(share * 100):,}%"


def plural(count: int, noun: str) -> str:
    return wording.count(count, noun).replace("batchs", "batches")


def listing(names: Sequence[str], limit: int = 6) -> str:
    return wording.listing([printable(name, 60) for name in names], limit)


def headline(text: str, names: Iterable[str] = ()) -> tuple[str, str]:
    """Split a message after its first sentence, which ends in no quoted level and in no name.

    >>> headline("Avg. Area rose 1.5 times in 'St. Paul'. Check it. Refit.", ["Avg. Area"])
    ("Avg. Area rose 1.5 times in 'St. Paul'.", 'Check it. Refit.')
    """
    dotted = sorted({name for name in names if ". " in f"{name} "}, key=len, reverse=True)
    whole = "|".join([*(re.escape(printable(name)) for name in dotted), _QUOTED])
    for found in re.finditer(rf"{whole}|(?P<stop>\. )", text):
        if found["stop"]:
            return text[: found.start() + 1], text[found.end() :]
    return text, ""


def utc(time: float) -> datetime:
    """Convert seconds since 1970. Unlike ``fromtimestamp``, this reaches before it everywhere."""
    return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=time)


def moment(time: float) -> str:
    """Write a date, with the time of day unless it is midnight."""
    when = utc(time)
    return f"{when.day} {when:%b %Y}" + (f", {when:%H:%M} UTC" if time % 86400 else "")
