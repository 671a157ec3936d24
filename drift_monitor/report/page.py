"""The monitor's report: one self-contained HTML page."""

from __future__ import annotations

import math
from base64 import b64encode
from hashlib import sha256
from typing import NamedTuple

from drift_monitor.analysis.assessment import LEVELS
from drift_monitor.report import cards, sections
from drift_monitor.report.charts import Chart, error_chart, error_range, spectrum_chart
from drift_monitor.report.markup import asset, render
from drift_monitor.report.sections import Section, Status, Values
from drift_monitor.report.timeline import RECENT, Point, Series, Timeline
from drift_monitor.report.wording import (
    NONE,
    UNRELIABLE,
    headline,
    moment,
    number,
    plural,
    printable,
    times,
)

LISTED_BATCHES = 10


class Tile(NamedTuple):
    """A headline figure."""

    title: str
    value: str
    detail: str
    status: str
    reliable: bool = True


def render_report(status: Values, timeline: Timeline, baseline: Values) -> str:
    """Return the page for a monitor. Its size and cost do not grow with the monitor's history.

    ``status`` and ``baseline`` are ``to_dict()`` values.
    """
    batch, thresholds, notices = status["batch"], status["thresholds"], cards.notices(status)
    history = recent = None
    if timeline.batches or timeline.labels:
        history = error_chart(timeline.batches, timeline.labels, timeline.baselines, thresholds)
        recent = _recent_chart(timeline, thresholds) if history.merged else None
    return render(
        "page.html",
        name=printable(status["name"]),
        facts=_facts(timeline),
        notices=notices,
        headline=headline(notices[0].sentence, [*baseline["features"], *cards.names(status)]),
        unreliable=UNRELIABLE if batch and not sections.is_reliable(batch) else "",
        tiles=_tiles(status),
        history=history,
        recent=recent,
        scopes=[_diagnosis(title, scope, status) for title, scope in cards.scopes(status)],
        latest=_latest_batches(timeline),
        earlier=_earlier_alerts(timeline),
        baseline=cards.baseline(baseline),
        script_hash=b64encode(sha256(asset("page.js").encode()).digest()).decode(),
    )


def _recent_chart(timeline: Timeline, thresholds: Values) -> Chart:
    batches = timeline.batches[-RECENT:]
    labels = tuple(span for span in timeline.labels if span.first[0] >= batches[0].first[0])
    return error_chart(batches, labels, timeline.baselines, thresholds, even=True)


def _facts(timeline: Timeline) -> list[str]:
    if not timeline.batches:
        return []
    tallies = [span.tally for span in timeline.batches]
    period = (moment(timeline.batches[0].first[0]), moment(timeline.batches[-1].last[0]))
    return [
        " to ".join(dict.fromkeys(period)),
        plural(sum(tally.points for tally in tallies), "batch"),
        f"{sum(tally.alerts for tally in tallies):,} at alert",
    ]


def _tiles(status: Values) -> list[Tile]:
    labels, tiles = status["labels"], []
    for title, assessment in cards.scopes(status):
        detail = "No usable row"
        if assessment["interval"]:
            detail = f"Projected (90%: {sections.interval(assessment, assessment['training_mse'])})"
        ratio, reliable = times(assessment["error_ratio"]), sections.is_reliable(assessment)
        tiles.append(Tile(title, ratio, detail, assessment["status"], reliable))
    if labels and labels["training_mse"] > 0:
        realised = times(labels["realised_mse"] / labels["training_mse"])
        detail = f"Realised on {plural(labels['rows'], 'row')}"
        tiles.append(Tile("Latest labels", realised, detail, labels["status"]))
    return tiles


def _diagnosis(title: str, scope: Values, status: Values) -> dict[str, object]:
    latest, rows = scope is status["batch"], sections.rows_read(scope, "row")
    return {
        "title": title,
        "status": scope["status"],
        "about": f"{printable(status['batch_id'], 120)} · {rows}" if latest else rows,
        "segments": sections.segments(status["segments"] if latest else ()),
        "used": scope["rows_used"],
        "mse": number(scope["projected_mse"]),
        "rmse": number(scope["projected_rmse"]),
        "training_mse": number(scope["training_mse"]),
        "closed_form": sections.closed_form(scope),
        "rank": scope["rank"],
        "findings": sections.findings(scope["findings"]),
        "parts": sections.parts(scope),
        "causes": sections.causes(scope),
        "missing": sections.missing_directions(scope),
        "directions": sections.directions(scope),
        "spectrum": spectrum_chart(scope["spectrum"]) if scope["spectrum"] else None,
        "quality": sections.quality(scope),
    }


def _points(series: Series) -> list[Point]:
    return sorted(
        (point for span in series for point in span.worst), key=lambda p: p.key, reverse=True
    )


def _batch_table(title: str, points: list[Point], labels: Series) -> Section:
    realised = {
        (late.time, late.name): times(late.ratio)
        + (f" ({late.status})" if LEVELS[late.status] else "")
        for late in reversed(_points(labels))
    }

    def row(point: Point) -> list[sections.Cell]:
        ratio = times(point.ratio) + ("" if point.reliable else " (unreliable)")
        figures = ratio, error_range(point), realised.get((point.time, point.name), NONE)
        return [point.name, Status(point.status), moment(point.time), *figures, point.why]

    headers = ("Batch", "Status", "Time", "Projected", "90% range", "Realised", "Why")
    return sections.table(title, headers, "lllrrrl", map(row, points[:LISTED_BATCHES]))


def _latest_batches(timeline: Timeline) -> Section:
    return _batch_table("Latest batches", _points(timeline.batches), timeline.labels)


def _earlier_alerts(timeline: Timeline) -> Section:
    """List the worst of what the latest batches have pushed out of sight."""
    alerts = [p for p in _points(timeline.batches)[LISTED_BATCHES:] if LEVELS[p.status] == 2]
    alerts.sort(key=lambda point: -(point.ratio or math.inf))
    return _batch_table("Worst earlier alerts", alerts, timeline.labels)
