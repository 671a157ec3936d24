"""The demo's story. Every figure and verdict in it comes from the run."""

from __future__ import annotations

from datetime import date
from itertools import groupby
from statistics import fmean

from rich.padding import Padding
from rich.text import Text

from drift_monitor.analysis.assessment import LEVELS
from drift_monitor.cli.demo_data import TRAINING_DAYS, Week
from drift_monitor.cli.demo_year import LABEL_DELAY, Year
from drift_monitor.cli.output import say, show
from drift_monitor.report import sections
from drift_monitor.report.terminal import badge, draw_section
from drift_monitor.report.wording import times


def _day(day: date) -> str:
    return f"{day.day} {day:%B}"


def _heading(text: str) -> None:
    show(Text(f"\n{text}", style="bold"))


def _paragraph(*pieces: str | Text) -> None:
    show(Padding(Text.assemble(*pieces), (0, 0, 0, 2)))


def introduce(weeks: list[Week]) -> None:
    _heading("Hourly bike rentals in Washington, DC, 2011")
    _paragraph(
        f"A linear model is trained on the first {TRAINING_DAYS} days, then serves {len(weeks)} "
        "weekly batches.\nData: UCI Bike Sharing (Fanaee-T and Gama, 2013), CC BY 4.0."
    )


def tell(plain: Year, seasonal: Year) -> None:
    _projection(plain)
    _late_labels(plain)
    _missing_direction(seasonal)
    _heading("Look for yourself")
    say(f"  Report:     {plain.report}")
    say(f"              {seasonal.report}")
    say(f"  Dashboard:  {plain.monitor.ui_command}")
    say(f"  then open   {plain.monitor.dashboard_url}")


def _projection(year: Year) -> None:
    _heading("1. Without labels, it projects the error, as a multiple of the training error")
    rows: list[list[sections.Cell]] = []
    scale = max(*year.truth.values(), *(r.batch.error_ratio or 0 for r in year.batches.values()))
    for month, group in groupby(year.batches, key=lambda start: f"{start:%B}"):
        starts = list(group)
        projected = fmean(year.batches[start].batch.error_ratio or 0 for start in starts)
        real = fmean(year.truth[start] for start in starts)
        alerts = sum(year.batches[start].status == "alert" for start in starts)
        bars = [sections.Bar(ratio / scale, times(ratio)) for ratio in (projected, real)]
        rows.append([month, *bars, f"{alerts} of {len(starts)}"])
    headers = ("Month", "Projected", "Real (unknown to the monitor)", "Weeks at alert")
    show(draw_section(sections.table("", headers, "lllr", rows)))
    for start, result in year.batches.items():
        if result.status == "alert":
            say()
            _paragraph(f"Week of {_day(start)}: ", badge("alert"), f" {result.batch.verdict}")
            break


def _late_labels(year: Year) -> None:
    _heading("2. Ridership grows, which no feature shows: only labels can tell")
    contradicted = [start for start, labels in year.labels.items() if LEVELS[labels.status]]
    if not contradicted:
        _paragraph("The labels that came did not contradict the projection.")
        return
    start = min(contradicted, key=lambda start: LEVELS[year.batches[start].status])
    batch, labels = year.batches[start].batch, year.labels[start]
    projected = f" Projected at {times(batch.error_ratio)}."
    _paragraph(f"Week of {_day(start)}: ", badge(batch.status), projected)
    late = f"Its labels, {LABEL_DELAY} weeks later: "
    _paragraph(late, badge(labels.status), f" {labels.findings[0].message}")


def _missing_direction(year: Year) -> None:
    _heading("3. A second model uses the season as a feature, and has never seen summer")
    for start, result in year.batches.items():
        for finding in result.batch.findings:
            if finding.kind == "unseen_category" and "season" in finding.columns:
                week = f"Week of {_day(start)}: "
                _paragraph(week, badge(finding.severity), f" {finding.message}")
                return
