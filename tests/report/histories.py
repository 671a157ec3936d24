"""Made-up histories, for what is too slow to ingest."""

import math
import random
from dataclasses import replace

import drift_monitor as dm
from drift_monitor.analysis.assessment import Assessment
from drift_monitor.analysis.explanation import Ols, Rank
from drift_monitor.analysis.review import Comparison
from drift_monitor.analysis.signals import Signals
from drift_monitor.core.metrics.estimate import Estimate
from drift_monitor.policy.health import Health
from drift_monitor.policy.judging import JudgedBatch
from drift_monitor.policy.step import MonitorState, Standing
from drift_monitor.report.status import MonitorStatus, Notice, status_fields
from drift_monitor.report.timeline.buckets import Timeline
from drift_monitor.report.timeline.points import batch_point, labels_point

START = 1_700_006_400  # Midnight UTC.


def point(step, ratio=1.0, *, status=None, time=None, name=None, reliable=True, gap=3600, parts=()):
    if status is None:
        status = "no_data" if ratio is None else ("ok", "alert")[ratio > 1.5]
    mse = Estimate(2.0, ratio and 2 * ratio, ratio and [1.7 * ratio, 2.4 * ratio])
    assessment = Assessment(
        {"mse": mse}, status, "", 500, 500, reliable, Ols(2.0), Rank(1, 1, 1), []
    )
    when = START + gap * step if time is None else time
    judged = JudgedBatch(name or f"batch-{step}", when, status, assessment, parts, Signals(), {})
    return batch_point(judged, step)


def labels_for(batch, step, ratio, rows=100):
    """The point of labels that were recorded at ``step``."""
    mse = Estimate(2.0, 2 * batch.ratio, [2 * batch.low, 2 * batch.high], 2 * ratio)
    found = Comparison({"mse": mse}, ("ok", "alert")[ratio > 1.5], rows, True, [])
    return labels_point(found, batch.name, batch.time, step)


def timeline_of(points, timeline=None):
    timeline = timeline or Timeline()
    for each in points:
        timeline = timeline.with_batch(each)
    return timeline


def long_history(length, spike_at):
    """A calm, seasonal history with one batch at 50 times the training error."""
    noise = random.Random(0)
    ratios = (1 + 0.08 * math.sin(i / 700) + noise.uniform(-0.07, 0.07) for i in range(length))
    return timeline_of(point(i, 50.0 if i == spike_at else r) for i, r in enumerate(ratios))


def status_of(batch):
    """A monitor whose every batch was like this assessment. With None, it has had none."""
    window, total = (batch and replace(batch, rows=batch.rows * n) for n in (7, 10_000))
    fields = status_fields(MonitorState(Health(), Standing()), "prices")
    if batch:
        notice = Notice(batch.status, batch.card().sentences[0])
        fields |= {"status": batch.status, "headline": notice.sentence, "notices": [notice]}
    return MonitorStatus(
        name="houses",
        **fields,
        refit=None,
        batches=10_000 if batch else 0,
        rows=total.rows if batch else 0,
        batch_id="latest",
        timestamp=None,
        batch=batch,
        window=window,
        total=total,
        segments=[],
        labels=None,
        baseline_id="",
        model_version=None,
        window_size=7,
        thresholds=dm.Thresholds(),
        dashboard_url="",
    )
