"""Made-up histories, for what is too slow to ingest."""

import math
import random

from drift_monitor.report.timeline import Point, Timeline

START = 1_700_006_400  # Midnight UTC.


def point(step, ratio=1.0, *, status=None, time=None, name=None, reliable=True, gap=3600):
    if status is None:
        status = "no_data" if ratio is None else ("ok", "alert")[ratio > 1.5]
    assessment = {
        "status": status,
        "rows": 500,
        "training_mse": 2.0,
        "projected_mse": ratio and 2 * ratio,
        "interval": ratio and [1.7 * ratio, 2.4 * ratio],
        "reliable": reliable,
        "findings": [],
    }
    when = START + gap * step if time is None else time
    return Point.of_batch(assessment, name or f"batch-{step}", time=when, step=step)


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
