"""Tell a text file whose unreadable cells were corrected from one that holds other rows.

Runs of lines are sampled from its start. A corrected file has most of them where they were, or
earlier by no more than the number of bad lines, which may have been deleted.
"""

from __future__ import annotations

import xxhash

from drift_monitor.monitor.files.growing import GrowingText
from drift_monitor.monitor.files.positions import NO_EXTENT, Extent, Flaw

_SAMPLED_BYTES, _SAMPLES, _RUN_LINES = 1 << 20, 32, 4
#: With more than one bad cell to so many lines, a correction might leave too few runs as they were.
_LINES_PER_CELL = 20


def _lines(text: GrowingText, size: int) -> list[bytes]:
    return text.read(0, min(size, _SAMPLED_BYTES)).splitlines()


def _run(lines: list[bytes], at: int) -> str:
    return xxhash.xxh32_hexdigest(b"\n".join(lines[at : at + _RUN_LINES]))


def note_flaw(text: GrowingText, start: Extent, stop: Extent, cells: int) -> Flaw | None:
    """Describe a piece with unreadable `cells`, unless its correction could not be recognised."""
    lines = _lines(text, stop.size)
    places = range(1, len(lines) - _RUN_LINES)
    estimated_lines = len(lines) * max(stop.size / _SAMPLED_BYTES, 1)
    if not places or cells * _LINES_PER_CELL > estimated_lines:
        return None
    sampled = places[:: len(places) // _SAMPLES + 1]
    return Flaw(start, cells, tuple((at, _run(lines, at)) for at in sampled))


def corrected(text: GrowingText, flaws: tuple[Flaw, ...]) -> Flaw | None:
    """Return the piece to read again from, in a file that no longer holds what was counted."""
    lines, bad = _lines(text, text.size), sum(flaw.cells for flaw in flaws)
    for flaw in reversed(flaws):
        kept = sum(
            any(
                _run(lines, at) == run
                for at in range(min(was, len(lines)), max(was - bad, 0) - 1, -1)
            )
            for was, run in flaw.runs
        )
        if 2 * kept > len(flaw.runs) and (flaw.start == NO_EXTENT or text.holds(flaw.start)):
            return flaw
    return None
