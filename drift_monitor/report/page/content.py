"""The monitor's report: one self-contained HTML page."""

from __future__ import annotations

import math
from base64 import b64encode
from hashlib import sha256
from typing import NamedTuple

from drift_monitor.analysis import explanation
from drift_monitor.analysis.assessment import LEVELS, Thresholds, findings_table
from drift_monitor.analysis.baseline import Baseline
from drift_monitor.analysis.scan.segments import segments_table
from drift_monitor.display.markup import asset, render
from drift_monitor.display.sections import Badge, Cell, Section, table
from drift_monitor.display.wording import (
    NONE,
    UNRELIABLE,
    count,
    figure,
    moment,
    printable,
    rows_read,
    split_first_sentence,
    times,
)
from drift_monitor.report.page.charts import Chart, error_chart, error_range, spectrum_chart
from drift_monitor.report.results import Scope
from drift_monitor.report.status import MonitorStatus
from drift_monitor.report.timeline.buckets import UNMERGED, Buckets, Timeline
from drift_monitor.report.timeline.points import TimelinePoint

_TEMPLATES = "drift_monitor.report.page"
# The tables name the few batches that someone would look up; the charts show them all.
_LISTED_BATCHES = 10
# A batch's id shares a line with its count of rows.
_ID_LENGTH = 120


class Tile(NamedTuple):
    """A headline figure."""

    title: str
    value: str
    detail: str
    status: str
    reliable: bool = True


def render_report(status: MonitorStatus, timeline: Timeline, baseline: Baseline) -> str:
    """Return the page for a monitor. Its size and cost do not grow with the monitor's history."""
    batch, thresholds, notices = status.batch, status.thresholds, status.notices
    names = [*baseline.schema.names, *status.card().names]
    history = recent = None
    if timeline.batches or timeline.labels:
        history = error_chart(timeline.batches, timeline.labels, timeline.baselines, thresholds)
        recent = _recent_chart(timeline, thresholds) if history.merged else None
    return render(
        _TEMPLATES,
        "page.html",
        name=printable(status.name),
        facts=_facts(timeline),
        notices=notices,
        headline=split_first_sentence(notices[0].sentence, names),
        unreliable=UNRELIABLE if batch and batch.doubtful else "",
        tiles=_tiles(status),
        history=history,
        recent=recent,
        scopes=[_diagnosis(scope, status) for scope in status.scopes()],
        latest=_latest_batches(timeline),
        earlier=_earlier_alerts(timeline),
        baseline=baseline.card(),
        script_hash=b64encode(sha256(asset(_TEMPLATES, "page.js").encode()).digest()).decode(),
    )


def _recent_chart(timeline: Timeline, thresholds: Thresholds) -> Chart:
    batches = timeline.batches[-UNMERGED:]
    labels = tuple(
        bucket for bucket in timeline.labels if bucket.first.time >= batches[0].first.time
    )
    return error_chart(batches, labels, timeline.baselines, thresholds, even=True)


def _facts(timeline: Timeline) -> list[str]:
    if not timeline.batches:
        return []
    tallies = [bucket.tally for bucket in timeline.batches]
    period = (moment(timeline.batches[0].first.time), moment(timeline.batches[-1].last.time))
    return [
        " to ".join(dict.fromkeys(period)),
        count(sum(tally.points for tally in tallies), "batch"),
        f"{sum(tally.alerts for tally in tallies):,} at alert",
    ]


def _tiles(status: MonitorStatus) -> list[Tile]:
    labels, tiles = status.labels, []
    for title, assessment in status.scopes():
        detail = "No usable row"
        if assessment.interval:
            low, high = (times(end / assessment.training_mse) for end in assessment.interval)
            detail = f"Projected (90%: {low} to {high})"
        ratio = times(assessment.error_ratio)
        tiles.append(Tile(title, ratio, detail, assessment.status, not assessment.doubtful))
    if labels and labels.training_mse > 0:
        realised = times(labels.realised_mse / labels.training_mse)
        detail = f"Realised on {count(labels.rows)}"
        tiles.append(Tile("Latest labels", realised, detail, labels.status))
    return tiles


def _diagnosis(scope: Scope, status: MonitorStatus) -> dict[str, object]:
    """Return what ``diagnosis.html`` shows of one scope."""
    assessment = scope.assessment
    latest, rows = (
        assessment is status.batch,
        rows_read(assessment.rows, assessment.rows_used, "row"),
    )
    return {
        "title": scope.title,
        "status": assessment.status,
        "about": f"{printable(status.batch_id, _ID_LENGTH)} · {rows}" if latest else rows,
        "segments": segments_table(status.segments if latest else ()),
        "used": assessment.rows_used,
        "mse": figure(assessment.projected_mse),
        "rmse": figure(assessment.projected_rmse),
        "training_mse": figure(assessment.training_mse),
        "closed_form": explanation.closed_form(assessment.ols),
        "rank": assessment.rank,
        "findings": findings_table(assessment.findings),
        "parts": explanation.parts_table(assessment.parts),
        "causes": explanation.causes_table(assessment.causes, assessment.error_ratio),
        "missing": explanation.missing_directions_table(assessment.missing_directions),
        "directions": explanation.directions_table(assessment.directions),
        "spectrum": spectrum_chart(assessment.spectrum) if assessment.spectrum else None,
        "quality": explanation.quality_table(assessment.quality),
    }


def _points(series: Buckets) -> list[TimelinePoint]:
    return sorted(
        (point for bucket in series for point in bucket.worst), key=lambda p: p.key, reverse=True
    )


def _batch_table(title: str, points: list[TimelinePoint], labels: Buckets) -> Section:
    realised = {
        (late.time, late.name): times(late.ratio)
        + (f" ({late.status})" if LEVELS[late.status] else "")
        for late in reversed(_points(labels))
    }

    def row(point: TimelinePoint) -> list[Cell]:
        ratio = times(point.ratio) + ("" if point.reliable else " (unreliable)")
        figures = ratio, error_range(point), realised.get((point.time, point.name), NONE)
        return [point.name, Badge(point.status), moment(point.time), *figures, point.why]

    headers = ("Batch", "Status", "Time", "Projected", "90% range", "Realised", "Why")
    return table(title, headers, "lllrrrl", map(row, points[:_LISTED_BATCHES]))


def _latest_batches(timeline: Timeline) -> Section:
    return _batch_table("Latest batches", _points(timeline.batches), timeline.labels)


def _earlier_alerts(timeline: Timeline) -> Section:
    """List the worst of what the latest batches have pushed out of sight."""
    alerts = [
        p
        for p in _points(timeline.batches)[_LISTED_BATCHES:]
        if LEVELS[p.status] == LEVELS["alert"]
    ]
    alerts.sort(key=lambda point: -(point.ratio or math.inf))
    return _batch_table("Worst earlier alerts", alerts, timeline.labels)
