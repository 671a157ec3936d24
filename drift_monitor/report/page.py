"""The monitor's report: one self-contained HTML page."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple

from drift_monitor.report import cards, sections
from drift_monitor.report.charts import Chart, error_chart, error_range, spectrum_chart
from drift_monitor.report.markup import asset, render
from drift_monitor.report.sections import Section, Status, Values
from drift_monitor.report.timeline import RECENT, Point, Timeline
from drift_monitor.report.wording import UNRELIABLE, moment, number, plural, printable, times

LISTED_BATCHES = 10


class Tile(NamedTuple):
    """A headline figure."""

    title: str
    value: str
    detail: str
    status: str
    reliable: bool = True


def render_report(
    status: Values,
    timeline: Timeline,
    *,
    thresholds: Values,
    segments: Sequence[Values] = (),
    labels: Values | None = None,
    baseline: Values | None = None,
) -> str:
    """Return the page for a monitor. Its size and cost do not grow with the monitor's history.

    ``status``, ``segments``, ``labels`` (the latest) and ``baseline`` are ``to_dict()`` values.
    """
    batch = status["batch"]
    history = recent = None
    if timeline.batches or timeline.labels:
        history = error_chart(timeline.batches, timeline.labels, timeline.baselines, thresholds)
        recent = _recent_chart(timeline, thresholds) if history.merged else None
    return render(
        "page.html",
        name=printable(status["name"]),
        facts=_facts(timeline),
        notices=cards.notices({**status, "segments": segments, "labels": labels}),
        unreliable=UNRELIABLE if batch and not sections.is_reliable(batch) else "",
        tiles=_tiles(status, labels),
        history=history,
        recent=recent,
        batch=_diagnosis(batch) if batch else None,
        batch_id=printable(status.get("batch_id") or "", 120),
        segments=sections.segments(segments),
        latest=_latest_batches(timeline),
        baseline=cards.baseline(baseline) if baseline else None,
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


def _tiles(status: Values, labels: Values | None) -> list[Tile]:
    if not status["batch"]:
        return []
    training_mse = status["batch"]["training_mse"]
    tiles = []
    for title, assessment in cards.scopes(status):
        detail = "no usable row"
        if assessment["interval"]:
            detail = f"90% range {sections.interval(assessment, training_mse)}"
        ratio, reliable = times(assessment["error_ratio"]), sections.is_reliable(assessment)
        tiles.append(Tile(title, ratio, detail, assessment["status"], reliable))
    if labels and labels["realised_mse"] is not None and training_mse > 0:
        realised = times(labels["realised_mse"] / training_mse)
        detail = f"realised on {plural(labels['rows'], 'row')}"
        tiles.append(Tile("Latest labels", realised, detail, labels["status"]))
    return tiles


def _diagnosis(batch: Values) -> dict[str, object]:
    return {
        "used": batch["rows_used"],
        "rows": f"Rows: {sections.rows_read(batch)}",
        "mse": number(batch["projected_mse"]),
        "rmse": number(batch["projected_rmse"]),
        "training_mse": number(batch["training_mse"]),
        "rank": batch["rank"],
        "findings": sections.findings(batch["findings"]),
        "parts": sections.parts(batch),
        "causes": sections.causes(batch),
        "missing": sections.missing_directions(batch),
        "directions": sections.directions(batch),
        "spectrum": spectrum_chart(batch["spectrum"]) if batch["spectrum"] else None,
        "quality": sections.quality(batch),
    }


def _latest_batches(timeline: Timeline) -> Section:
    def row(point: Point) -> list[sections.Cell]:
        ratio = times(point.ratio) + ("" if point.reliable else " (unreliable)")
        when, name = moment(point.time), point.name
        return [when, name, Status(point.status), ratio, error_range(point), point.why]

    points = [point for span in timeline.batches[-LISTED_BATCHES:] for point in span.worst[:1]]
    headers = ("Time", "Batch", "Status", "Projected", "90% range", "Why")
    return sections.table("Latest batches", headers, "lllrrl", map(row, reversed(points)))
