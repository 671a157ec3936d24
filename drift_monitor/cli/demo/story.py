"""The demo's story. Every figure and verdict in it comes from the run."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date, timedelta
from itertools import groupby
from statistics import fmean

from rich.padding import Padding
from rich.text import Text

from drift_monitor.analysis.assessment import LEVELS
from drift_monitor.cli.demo.files import TRAINING_DAYS, Week
from drift_monitor.cli.demo.year import LABEL_DELAY, Year
from drift_monitor.cli.output import say, show
from drift_monitor.display import sections
from drift_monitor.display.terminal import badge, draw_section
from drift_monitor.display.wording import times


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
    say("  The reports open in any browser:")
    say(f"    {plain.report}\n    {seasonal.report}")
    say("  For the MLflow dashboard, run the command and open the link:")
    say(f"    {plain.monitor.ui_command}\n    {plain.monitor.dashboard_url}")


def _ratios(year: Year, starts: Sequence[date]) -> tuple[float, float]:
    """Return some weeks' label-free projection and real error, as multiples of training's."""
    reviews = [year.hindsight[start] for start in starts]
    return (
        fmean(review.projected_mse / review.training_mse for review in reviews),
        fmean(review.realised_mse / review.training_mse for review in reviews),
    )


def _projection(year: Year) -> None:
    _heading("1. The weather warms. Without any label, the monitor projects the model's error")
    by_month = groupby(year.batches, key=lambda start: f"{start:%B}")
    months = {month: _ratios(year, list(starts)) for month, starts in by_month}
    scale = max(map(max, months.values()))
    rows: list[list[sections.Cell]] = [
        [month, *(sections.Bar(ratio / scale, times(ratio)) for ratio in ratios)]
        for month, ratios in months.items()
    ]
    headers = ("Month", "Projected (× training error)", "Real (hidden from the monitor)")
    show(draw_section(sections.table("", headers, "lll", rows)))
    for start, result in year.batches.items():
        if result.batch.status == "alert":
            say()
            _paragraph(f"Week of {_day(start)}: ", badge("alert"), f" {result.batch.verdict}")
            break


def _late_labels(year: Year) -> None:
    _heading("2. By autumn ridership has grown. No feature shows that: only labels can")
    contradicted = {
        start: finding
        for start, labels in year.labels.items()
        for finding in labels.findings
        if finding.kind == "concept_drift"
    }
    if not contradicted:
        _paragraph("The labels that came did not contradict the projection.")
        return
    start = min(contradicted, key=lambda start: LEVELS[year.batches[start].status])
    batch, finding = year.batches[start].batch, contradicted[start]
    projected = f" The error is projected at {times(batch.error_ratio)} training's."
    _paragraph(f"Week of {_day(start)}: ", badge(batch.status), projected)
    late = f"Its labels, {LABEL_DELAY} weeks later: "
    _paragraph(late, badge(finding.severity), f" {finding.message}")

    later = [s for s in year.batches if s > min(year.labels) + timedelta(weeks=LABEL_DELAY)]
    learnt = fmean(year.batches[start].batch.error_ratio or 0 for start in later)
    unaided, real = _ratios(year, later)
    _paragraph(
        f"It learns from labels: the last {len(later)} weeks are projected at {times(learnt)} "
        f"instead of {times(unaided)} (real: {times(real)})."
    )


def _missing_direction(year: Year) -> None:
    _heading("3. A second model uses the season as a feature, and has never seen summer")
    for start, result in year.batches.items():
        for finding in result.batch.findings:
            if finding.kind == "unseen_category" and "season" in finding.columns:
                week = f"Week of {_day(start)}: "
                _paragraph(week, badge(finding.severity), f" {finding.message}")
                for direction in result.batch.missing_directions:
                    _paragraph(f"Missing direction: {direction.description}.")
                return
