"""Made-up histories, for what is too slow to ingest."""

import math
import random
from dataclasses import replace

import drift_monitor as dm
from drift_monitor.analysis.assessment import Assessment
from drift_monitor.analysis.explanation import Ols, Rank
from drift_monitor.core.metrics.estimate import Estimate
from drift_monitor.policy.events import BatchJudged
from drift_monitor.report.status import MonitorStatus
from drift_monitor.report.timeline.buckets import Timeline
from drift_monitor.report.timeline.points import batch_point

START = 1_700_006_400  # Midnight UTC.


def point(step, ratio=1.0, *, status=None, time=None, name=None, reliable=True, gap=3600):
    if status is None:
        status = "no_data" if ratio is None else ("ok", "alert")[ratio > 1.5]
    mse = Estimate(2.0, ratio and 2 * ratio, ratio and [1.7 * ratio, 2.4 * ratio])
    assessment = Assessment(
        {"mse": mse}, status, "", 500, 500, reliable, Ols(2.0), Rank(1, 1, 1), []
    )
    when = START + gap * step if time is None else time
    return batch_point(BatchJudged(name or f"batch-{step}", when, status, assessment, []), step)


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
    return MonitorStatus(
        name="houses",
        status=batch.status if batch else "ok",
        batches=10_000 if batch else 0,
        rows=total.rows if batch else 0,
        batch_id="latest",
        timestamp=None,
        batch=batch,
        window=window,
        total=total,
        segments=[],
        labels=None,
        open_alerts=[],
        alerts=0,
        baseline_id="",
        model_version=None,
        window_size=7,
        thresholds=dm.Thresholds(),
        dashboard_url="",
    )
