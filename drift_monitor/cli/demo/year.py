"""The demo's year, lived through the same calls that a user would make."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

import drift_monitor as dm
from drift_monitor.analysis.baseline import LabelReview
from drift_monitor.cli.demo.files import FEATURES, FIRST_DAY, TARGET, Week
from drift_monitor.cli.export import is_report, write_page
from drift_monitor.monitor import IngestResult, LabelResult, MonitorStatus
from drift_monitor.storage.tracking.embedded import database_uri

#: The first model gets labels for the weeks from this day on, this many weeks late.
LABELS_FROM = date(2011, 10, 30)
LABEL_DELAY = 3


@dataclass
class Year:
    """What one monitor said of each week.

    It is never shown ``hindsight``: each week's real error, beside the label-free projection.
    """

    monitor: dm.Monitor
    report: Path
    batches: dict[date, IngestResult] = field(default_factory=dict)
    labels: dict[date, LabelResult] = field(default_factory=dict)
    hindsight: dict[date, LabelReview] = field(default_factory=dict)

    @cached_property
    def status(self) -> MonitorStatus:
        """How the monitor stands when the year is over."""
        return self.monitor.status()

    @cached_property
    def history(self) -> list[dict[str, Any]]:
        """What it recorded, with its status at the time, which a second run's results lack."""
        return self.monitor.history()


def run(
    folder: Path, train: Path, weeks: list[Week], advance: Callable[[int], None]
) -> tuple[Year, Year]:
    """Monitor a model without ``season`` and one with it. A second run finds only duplicates."""
    uri = database_uri(folder / "mlflow.db")
    plain, seasonal = (
        Year(dm.Monitor(name, uri, segments=segments), folder / f"{name}.html")
        for name, segments in (("demo-bikes", None), ("demo-bikes-season", "weathersit"))
    )
    for year in (plain, seasonal):
        if year.report.exists() and not is_report(year.report):
            raise dm.InputError(f"{year.report} is not a report. Move it, or choose another --dir.")

    baseline = dm.fit(train, TARGET, features=FEATURES, categorical=["hr"])
    _live(plain, baseline, weeks, advance, labels_from=LABELS_FROM)
    plain.hindsight = {week.start: baseline.review_labels(week.labels) for week in weeks}
    baseline = dm.fit(train, TARGET, features=[*FEATURES, "season"], categorical=["hr"])
    _live(seasonal, baseline, weeks, advance, labels_from=date.max)
    return plain, seasonal


def _live(
    year: Year,
    baseline: dm.Baseline,
    weeks: list[Week],
    advance: Callable[[int], None],
    labels_from: date,
) -> None:
    monitor = year.monitor
    if not monitor.exists():  # Setting it again would forget what the labels taught.
        monitor.set_baseline(baseline, timestamp=FIRST_DAY)
    with monitor.deferred():
        for index, week in enumerate(weeks):
            name = f"week-{week.start}"
            year.batches[week.start] = monitor.ingest(week.batch, name, timestamp=week.start)
            if index >= LABEL_DELAY and (old := weeks[index - LABEL_DELAY]).start >= labels_from:
                year.labels[old.start] = monitor.add_labels(old.labels, f"week-{old.start}")
            advance(1)
    write_page(year.report, monitor.report())
