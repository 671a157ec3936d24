"""The report's charts as plain geometry, which the templates draw as SVG."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from drift_monitor.report.axes import RESOLUTION, RatioAxis, Tick, TimeAxis
from drift_monitor.report.timeline import Key, Point, Series, Span
from drift_monitor.report.wording import (
    NONE,
    STATUSES,
    listing,
    moment,
    number,
    plural,
    printable,
    times,
)

#: The error axis reaches at most this many times the alert threshold.
HEADROOM = 40


class Mark(NamedTuple):
    """A point on a chart. ``base`` is the height of the line from which its stem rises."""

    x: float
    y: float
    base: float
    status: str
    hollow: bool = False
    label: str = ""


class Tip(NamedTuple):
    """What hovering at ``x`` shows: a heading, then pairs of a name and a value."""

    x: float
    heading: str
    lines: list[tuple[str, str]]


@dataclass
class Chart:
    y_ticks: list[Tick]
    x_ticks: list[Tick]
    #: The heights of the reference lines, with their kinds and labels.
    rules: list[tuple[float, str, str]]
    marks: list[Mark] = field(default_factory=list)
    realised: list[Mark] = field(default_factory=list)
    tips: list[Tip] = field(default_factory=list)
    #: Polyline points: one line and one band for each run of batches that have a projection.
    lines: list[str] = field(default_factory=list)
    bands: list[str] = field(default_factory=list)
    baselines: list[float] = field(default_factory=list)
    even: bool = False
    merged: bool = False


def error_chart(
    batches: Series,
    labels: Series,
    baselines: Sequence[Key],
    thresholds: Mapping[str, float],
    *,
    even: bool = False,
) -> Chart:
    """Chart projected and realised error over time. One of the two series must hold something."""
    across = TimeAxis(list(map(_anchor, batches)), list(map(_anchor, labels)), even=even)
    projected, realised = _columns(batches, across), _columns(labels, across)
    values = [1.0, thresholds["warning"], thresholds["alert"]]
    values += [value for _, span in projected for value in span.tally.typical]
    values += [p.ratio for _, span in projected + realised for p in span.worst if p.ratio]
    floor = min(0.1, thresholds["warning"])
    up = RatioAxis(values, floor=floor, ceiling=HEADROOM * max(thresholds["alert"], 1))
    chart = Chart(
        y_ticks=up.ticks(),
        x_ticks=across.ticks(),
        rules=[(up.at(1), "training", "")]
        + [(up.at(thresholds[k]), k, f"{thresholds[k]:g}×") for k in ("warning", "alert")],
        marks=[_mark(x, span, up) for x, span in projected],
        realised=[_mark(x, span, up) for x, span in realised if span.tally.rated],
        baselines=[across.at(key) for key in baselines if batches and key >= batches[0].first],
        even=across.even,
        merged=any(span.tally.points > 1 for _, span in projected),
    )
    for rated, run in groupby(projected, key=lambda column: column[1].tally.rated > 0):
        if rated:
            _trace(chart, [(x, span.tally.typical) for x, span in run], up)
    chart.tips = [_batch_tip(x, span) for x, span in projected]
    chart.tips += [_labels_tip(x, span) for x, span in realised]
    chart.tips += [Tip(x, "A new baseline starts here", []) for x in chart.baselines]
    return chart


def _anchor(span: Span) -> Key:
    return (span.first[0] + span.last[0]) / 2, span.first[1]


def _columns(series: Series, across: TimeAxis) -> list[tuple[float, Span]]:
    """Place the spans, merging those that would be drawn on top of each other."""
    columns: list[tuple[float, Span]] = []
    for span in series:
        x = across.at(_anchor(span))
        if columns and x - columns[-1][0] < RESOLUTION:
            columns[-1] = columns[-1][0], columns[-1][1].merge(span)
        else:
            columns.append((x, span))
    return columns


def _trace(chart: Chart, run: list[tuple[float, tuple[float, ...]]], up: RatioAxis) -> None:
    if len(run) == 1:  # A lone batch still shows its range.
        run = [(run[0][0] + side * RESOLUTION, run[0][1]) for side in (-1, 1)]
    middle, low, high = ([f"{x:g},{up.at(values[i]):g}" for x, values in run] for i in range(3))
    chart.lines.append(" ".join(middle))
    chart.bands.append(" ".join(low + high[::-1]))


def _mark(x: float, span: Span, up: RatioAxis) -> Mark:
    """Mark a span's worst batch, so that no averaging hides it."""
    tally = span.tally
    typical = tally.typical[0] if tally.rated else up.high
    peak = max((point.ratio for point in span.worst if point.ratio is not None), default=typical)
    status = "alert" if tally.alerts else "warning" if tally.warnings else "ok"
    label = f"↑ {times(peak)}" if peak > up.high * 1.001 else ""
    status = status if tally.rated or status == "ok" else "no_data"
    return Mark(x, up.at(peak), up.at(typical), status, tally.unreliable > 0, label)


def _heading(span: Span, noun: str) -> str:
    if span.tally.points == 1 and span.worst:
        return moment(span.worst[0].time)
    period = dict.fromkeys((moment(span.first[0]), moment(span.last[0])))
    return f"{plural(span.tally.points, noun)}, {' to '.join(period)}"


def error_range(point: Point) -> str:
    return NONE if point.low is None else f"{times(point.low)} to {times(point.high)}"


def _error(point: Point) -> str:
    if point.ratio is None:
        return NONE
    return f"{times(point.ratio)} (MSE {number(point.ratio * point.training_mse)})"


def _verdict(point: Point) -> str:
    return " · ".join(filter(None, (STATUSES[point.status][1], printable(point.why))))


def _batch_tip(x: float, span: Span) -> Tip:
    tally, lines = span.tally, []
    if tally.points > 1:
        lines.append(("Typical", times(tally.typical[0]) if tally.rated else NONE))
        counts = plural(tally.alerts, "alert"), plural(tally.warnings, "warning")
        lines.append(("Verdicts", listing(counts) if tally.alerts + tally.warnings else "All OK"))
    for point in span.worst[:1]:
        lines += [
            ("Worst batch" if tally.points > 1 else "Batch", printable(point.name)),
            ("Projected", _error(point) + ("" if point.reliable else ", unreliable")),
            ("90% range", error_range(point)),
            ("Status", _verdict(point)),
            ("Rows", f"{point.rows:,}"),
        ]
    return Tip(x, _heading(span, "batch"), lines)


def _labels_tip(x: float, span: Span) -> Tip:
    lines = []
    for point in span.worst[:1]:
        lines += [
            ("Worst realised" if span.tally.points > 1 else "Realised", _error(point)),
            ("Status", _verdict(point)),
        ]
    return Tip(x, f"Labels for {_heading(span, 'batch')}", lines)


def spectrum_chart(spectrum: Sequence[float]) -> Chart:
    """Chart the eigenvalues of Ω̃⁺Ω* as bars that rise or fall from 1."""
    up = RatioAxis([0.5, 2, *spectrum], floor=0.1, ceiling=1e4)
    chart = Chart(up.ticks(), [], [(up.at(1), "training", "")])
    for index, ratio in enumerate(spectrum):
        x = round(100 * (index + 0.5) / len(spectrum), 2)
        chart.marks.append(Mark(x, up.at(ratio), up.at(1), "wider" if ratio > 1 else "narrower"))
        heading = f"Direction {index + 1} of {len(spectrum)} shown"
        chart.tips.append(Tip(x, heading, [("Against training", times(ratio))]))
    return chart
