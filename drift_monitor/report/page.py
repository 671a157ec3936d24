"""The monitor's report: one self-contained HTML page."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

from drift_monitor.report.timeline import Timeline

Values = Mapping[str, Any]


def render_report(
    status: Values,
    timeline: Timeline,
    *,
    thresholds: Values,
    segments: Sequence[Values] = (),
    labels: Values | None = None,
    baseline: Values | None = None,
) -> str:
    """Return the page for a monitor."""
    return f"<!doctype html><title>{escape(status['name'])}</title>"
