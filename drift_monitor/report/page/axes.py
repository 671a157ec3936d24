"""Chart scales. Positions are percentages of the plot, so a chart fits any screen."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from drift_monitor.display.wording import DAY, figure, utc
from drift_monitor.report.timeline.points import TimeKey

AxisTick = tuple[float, str]

# More labels than these would touch. Those of evenly spaced batches are whole dates, and longer.
_MAX_TICKS, _MAX_EVEN_TICKS = 8, 5
# The room above and below the values, in logarithms: a share of their range, but never none.
_PAD_SHARE, _LEAST_PAD = 0.08, 0.1
# Batches are spaced evenly when time would give no more than this share a place of their own.
_CROWDED = 0.5
# Over a longer period, a label needs its year more than its time of day.
_CLOCK_PERIOD = 3 * DAY
# Room at the left and right edges, so that a mark there is not cut.
_MARGIN = 2.0
#: Points closer than this cannot be told apart.
RESOLUTION = 0.6

_SECOND_STEPS = (1, 5, 15, 60, 300, 900, 3600, 10800, 21600, DAY, 2 * DAY, 7 * DAY, 14 * DAY)
_MONTH_STEPS = (1, 2, 3, 6, 12, 24, 60, 120, 1200, 24000)


class RatioAxis:
    """A logarithmic vertical axis that covers ``values``, but stops at ``floor`` and ``ceiling``.

    Values beyond sit on the edge: a millionfold error must not flatten everything else.
    """

    def __init__(self, values: Iterable[float], *, floor: float, ceiling: float) -> None:
        held = [min(max(value, floor), ceiling) for value in values]
        self.low, self.high = min(held), max(held)
        pad = max(_PAD_SHARE * math.log(self.high / self.low), _LEAST_PAD)
        self._bottom, self._top = math.log(self.low) - pad, math.log(self.high) + pad

    def at(self, value: float) -> float:
        return self._place(min(max(value, self.low), self.high))

    def _place(self, value: float) -> float:
        return round(100 * (self._top - math.log(value)) / (self._top - self._bottom), 2)

    def ticks(self) -> list[AxisTick]:
        powers = range(math.floor(math.log10(self.low)) - 1, math.ceil(math.log10(self.high)) + 1)
        for leading in ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,)):
            values = (digit * 10.0**power for power in powers for digit in leading)
            ticks = [(y, f"{figure(v)}×") for v in values if 0 <= (y := self._place(v)) <= 100]
            if len(ticks) <= _MAX_TICKS:
                break
        return ticks


class TimeAxis:
    """Event time from left to right, or even steps when time would pile the batches up.

    That happens when a folder is ingested at once, or a backfill lies years before the rest.
    """

    def __init__(
        self, batches: Sequence[TimeKey], labels: Sequence[TimeKey], *, even: bool
    ) -> None:
        times = [time for time, _ in (*batches, *labels)]
        self._keys = sorted(batches or labels)
        self.start, self.end = min(times), max(times)
        places = {self._by_time(time) // RESOLUTION for time, _ in self._keys}
        self.even = even or len(places) <= _CROWDED * len(self._keys)

    def _by_time(self, time: float) -> float:
        return _spread(time - self.start, self.end - self.start)

    def at(self, key: TimeKey) -> float:
        if not self.even:
            return self._by_time(key.time)
        index = bisect_left(self._keys, key)
        if self._keys[index : index + 1] != [key]:  # Labels sit on the batch before them.
            index = max(index - 1, 0)
        return _spread(index, len(self._keys) - 1)

    def span(self, start: float, end: float) -> tuple[float, float] | None:
        """Return the left and right edges of a period, unless it lies outside the axis."""
        if end < self.start or start > self.end:
            return None
        if self.even:
            times, last = [key.time for key in self._keys], len(self._keys) - 1
            places = min(bisect_left(times, start), last), max(bisect_right(times, end) - 1, 0)
            left, right = (_spread(index, last) for index in sorted(places))
        else:
            left, right = self._by_time(max(start, self.start)), self._by_time(min(end, self.end))
        return round(left - RESOLUTION, 2), round(right + RESOLUTION, 2)

    def ticks(self) -> list[AxisTick]:
        if self.even or self.start == self.end:
            keys = self._keys[:: math.ceil(len(self._keys) / _MAX_EVEN_TICKS)]
            length = self.end - self.start
            form = "%d %b %Y" if length > _CLOCK_PERIOD else "%d %b %H:%M"
            return [(self.at(key), utc(key.time).strftime(form).lstrip("0")) for key in keys]
        return [(self._by_time(time), label) for time, label in _round_times(self.start, self.end)]


def _spread(offset: float, length: float) -> float:
    return round(_MARGIN + (100 - 2 * _MARGIN) * offset / length, 2) if length else 50.0


def _round_times(start: float, end: float) -> list[AxisTick]:
    """Return a few round moments between two times, with their labels."""
    for step in _SECOND_STEPS:
        if (end - start) / step < _MAX_TICKS:
            ticks: list[AxisTick] = []
            for time in range(math.ceil(start / step) * step, math.floor(end) + 1, step):
                when = utc(time)
                clock = f"{when:%H:%M:%S}" if step < 60 else f"{when:%H:%M}"
                ticks.append((time, clock if time % DAY else f"{when.day} {when:%b}"))
            return ticks
    first, last = (12 * when.year + when.month - 1 for when in (utc(start), utc(end)))
    step = next(step for step in _MONTH_STEPS if (last - first) / step <= _MAX_TICKS)
    months = (month for month in range(first, last + 1) if month % step == 0)
    starts = (datetime(month // 12, month % 12 + 1, 1, tzinfo=UTC) for month in months)
    return [
        (when.timestamp(), f"{when:%b %Y}" if step < 12 else f"{when:%Y}")
        for when in starts
        if when.timestamp() >= start
    ]
