"""A monitor's history in constant space, for charts.

The latest batches are kept one by one. Older ones are merged into spans, each of which keeps exact
counts, a typical error and its worst batches whole, so that one bad batch stays visible for ever.
Everything here is immutable, and errors are multiples of the training MSE.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from drift_monitor.analysis.assessment import LEVELS

MAX_SPANS = 100
#: How many of the latest spans are never merged.
RECENT = 30
#: A span keeps its runner-up too, to stand in when the worst batch is retracted.
KEPT_POINTS = 2
MAX_BASELINES = 50
MAX_TEXT = 60
#: Logarithms are summed as integers of this resolution, so that a retraction is exact.
LOG_SCALE = 1000
SMALLEST_RATIO = 1e-6

#: A batch with one of these statuses and no finding to match has it from a segment.
_RAISED = ("warning", "alert")

Key = tuple[float, int]


class Point(NamedTuple):
    """One batch, or one delivery of labels. ``time`` is in seconds since 1970, UTC."""

    time: float
    step: int
    name: str
    status: str
    rows: int
    training_mse: float
    ratio: float | None
    low: float | None
    high: float | None
    reliable: bool
    why: str

    @property
    def key(self) -> Key:
        return self.time, self.step

    @classmethod
    def of_batch(cls, assessment: Mapping[str, Any], name: str, *, time: float, step: int) -> Point:
        """Make the point for ``Assessment.to_dict()``. ``step`` is unique and breaks time ties."""
        return cls._of(
            assessment, assessment["projected_mse"], assessment["training_mse"], name, time, step
        )

    @classmethod
    def of_labels(
        cls, review: Mapping[str, Any], name: str, *, time: float, step: int, training_mse: float
    ) -> Point:
        """Make the point for ``LabelReview.to_dict()``. ``time`` is the labelled batch's own."""
        return cls._of(review, review["realised_mse"], training_mse, name, time, step)

    @classmethod
    def _of(
        cls,
        result: Mapping[str, Any],
        mse: float | None,
        training_mse: float,
        name: str,
        time: float,
        step: int,
    ) -> Point:
        def ratio(value: float | None) -> float | None:
            if value is None or training_mse <= 0:
                return None
            return float(f"{min(value / training_mse, 1e300):.4g}")

        low, high = result.get("interval") or (None, None)
        return cls(
            time,
            step,
            name if len(name) <= MAX_TEXT else f"…{name[1 - MAX_TEXT :]}",
            result["status"],
            result["rows"],
            float(f"{training_mse:.5g}"),
            ratio(mse),
            ratio(low),
            ratio(high),
            result.get("reliable", True) or mse is None,
            _why(result["findings"]) or ("a segment" if result["status"] in _RAISED else ""),
        )


def _why(findings: list[Mapping[str, Any]]) -> str:
    """Name the worst finding, preferring a cause to the rise that it explains."""
    serious = [finding for finding in findings if LEVELS[finding["severity"]]]
    if not serious:
        return ""
    finding = max(serious, key=lambda f: (LEVELS[f["severity"]], f["kind"] != "projected_error"))
    text: str = finding["kind"].replace("_", " ")
    if finding["columns"]:
        text += ": " + ", ".join(finding["columns"][:3])
    return text if len(text) <= MAX_TEXT else f"{text[: MAX_TEXT - 1]}…"


class Tally(NamedTuple):
    """The additive part of a span. ``alerts`` includes batches with no usable row."""

    points: int
    warnings: int
    alerts: int
    unreliable: int
    rated: int
    log_ratio: int
    log_low: int
    log_high: int

    @classmethod
    def of(cls, point: Point) -> Tally:
        level = LEVELS[point.status]
        counts = (1, level == 1, level == 2, not point.reliable, point.ratio is not None)
        if point.ratio is None:
            return cls._make((*map(int, counts), 0, 0, 0))
        values = (point.ratio if v is None else v for v in (point.ratio, point.low, point.high))
        logs = (round(math.log(max(value, SMALLEST_RATIO)) * LOG_SCALE) for value in values)
        return cls._make((*map(int, counts), *logs))

    def plus(self, other: Tally, sign: int = 1) -> Tally:
        return Tally._make(a + sign * b for a, b in zip(self, other, strict=True))

    @property
    def typical(self) -> tuple[float, ...]:
        """The geometric means of the ratio and of its interval's ends; empty without ratios."""
        sums = (self.log_ratio, self.log_low, self.log_high) if self.rated else ()
        return tuple(math.exp(total / LOG_SCALE / self.rated) for total in sums)


class Span(NamedTuple):
    """The points from ``first`` to ``last``. ``worst`` is empty if retractions took them all."""

    first: Key
    last: Key
    tally: Tally
    worst: tuple[Point, ...]

    @classmethod
    def of(cls, point: Point) -> Span:
        return cls(point.key, point.key, Tally.of(point), (point,))

    def merge(self, other: Span) -> Span:
        ranked = sorted(
            self.worst + other.worst, key=lambda p: (LEVELS[p.status], p.ratio or 0), reverse=True
        )
        return Span(
            min(self.first, other.first),
            max(self.last, other.last),
            self.tally.plus(other.tally),
            tuple(ranked[:KEPT_POINTS]),
        )


Series = tuple[Span, ...]


def _locate(series: Series, key: Key) -> tuple[int, bool]:
    """Return where a key belongs, and whether the span there covers it."""
    index = bisect_left(series, key, key=lambda span: span.last)
    return index, index < len(series) and series[index].first <= key


def _add(series: Series, point: Point) -> Series:
    spans = list(series)
    index, covered = _locate(series, point.key)
    if covered:
        spans[index] = spans[index].merge(Span.of(point))
    else:
        spans.insert(index, Span.of(point))
    if len(spans) > MAX_SPANS:
        sizes = [span.tally.points for span in spans[:-RECENT]]
        index = min(range(len(sizes) - 1), key=lambda i: sizes[i] + sizes[i + 1])
        spans[index : index + 2] = [spans[index].merge(spans[index + 1])]
    return tuple(spans)


def _remove(series: Series, point: Point) -> Series:
    index, covered = _locate(series, point.key)
    if not covered:
        return series
    span = series[index]
    tally = span.tally.plus(Tally.of(point), sign=-1)
    worst = tuple(kept for kept in span.worst if kept.key != point.key)
    rest = (span._replace(tally=tally, worst=worst),) if tally.points else ()
    return series[:index] + rest + series[index + 1 :]


def _pack(series: Series) -> list[Any]:
    """Write a span of one point as that point, and any other as nested lists."""
    return [
        list(span.worst[0])
        if span.first == span.last
        else [list(span.first), list(span.last), list(span.tally), [list(p) for p in span.worst]]
        for span in series
    ]


def _unpack(packed: list[Any]) -> Series:
    return tuple(
        Span(tuple(item[0]), tuple(item[1]), Tally(*item[2]), tuple(Point(*p) for p in item[3]))
        if isinstance(item[0], list)
        else Span.of(Point(*item))
        for item in packed
    )


@dataclass(frozen=True)
class Timeline:
    """Projected and realised errors in order of event time, whatever order they arrived in."""

    batches: Series = ()
    labels: Series = ()
    #: The first batch after each change of baseline, so that a backfill marks the right place.
    baselines: tuple[Key, ...] = ()
    baseline_is_new: bool = False

    def with_batch(self, point: Point) -> Timeline:
        marks = (*self.baselines, point.key) if self.baseline_is_new else self.baselines
        return Timeline(_add(self.batches, point), self.labels, marks[-MAX_BASELINES:])

    def without_batch(self, point: Point) -> Timeline:
        """Retract a batch, given a point equal to the one that was added."""
        return replace(self, batches=_remove(self.batches, point))

    def with_labels(self, point: Point) -> Timeline:
        return replace(self, labels=_add(self.labels, point))

    def without_labels(self, point: Point) -> Timeline:
        """Retract labels, given a point equal to the one that was added."""
        return replace(self, labels=_remove(self.labels, point))

    def with_baseline(self) -> Timeline:
        """Note a new baseline. A monitor's first one changes nothing, and gets no mark."""
        return replace(self, baseline_is_new=bool(self.batches))

    def to_dict(self) -> dict[str, Any]:
        """Return strict JSON values. Whoever stores them adds the version and the checksum."""
        return {
            "batches": _pack(self.batches),
            "labels": _pack(self.labels),
            "baselines": [list(key) for key in self.baselines],
            "baseline_is_new": self.baseline_is_new,
        }

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Timeline:
        return cls(
            _unpack(values["batches"]),
            _unpack(values["labels"]),
            tuple((time, step) for time, step in values["baselines"]),
            values["baseline_is_new"],
        )
