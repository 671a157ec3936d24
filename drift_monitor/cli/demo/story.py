"""The demo's story. Every figure and verdict in it comes from the run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import date, datetime, timedelta
from itertools import groupby, pairwise
from statistics import fmean
from typing import Any

from rich.padding import Padding
from rich.text import Text

from drift_monitor.cli.demo.files import TRAINING_DAYS, Week
from drift_monitor.cli.demo.year import LABEL_DELAY, Year
from drift_monitor.cli.output import say, show
from drift_monitor.display import sections
from drift_monitor.display.terminal import badge, draw_section
from drift_monitor.display.wording import beside_projection, count, times
from drift_monitor.report.incidents import IncidentReport, cause_text, peak_text


def _day(day: date) -> str:
    return f"{day.day} {day:%B}"


def _day_of(timestamp: str) -> str:
    return _day(datetime.fromisoformat(timestamp))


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
    say()
    for entry in _changes(year, by_labels=False):
        _tell_change(entry)
    for first in _incidents(year)[:1]:
        end = f"to that of {_day_of(first.end)}" if first.end else "on"
        _paragraph(
            f"The monitor dates the incident from the week of {_day_of(first.start)} {end}: "
            f"{cause_text(first.cause)}, with a peak of {peak_text(first)}."
        )


def _incidents(year: Year) -> list[IncidentReport]:
    return [*year.status.past_incidents, *filter(None, [year.status.incident])]


def _changes(year: Year, *, by_labels: bool) -> Iterator[dict[str, Any]]:
    """Yield the entries that changed the monitor's status, before any labels or from then on."""
    labelled = False
    for before, entry in pairwise(year.history):
        labelled = labelled or entry["kind"] == "labels"
        if labelled == by_labels and entry["monitor_status"] != before["monitor_status"]:
            yield entry


def _tell_change(entry: dict[str, Any]) -> None:
    week, ratio = f"Week of {_day_of(entry['timestamp'])}", entry["error_ratio"]
    error = f"The week is projected at {times(ratio)}."
    if entry["kind"] == "labels":
        week += f", by its labels {LABEL_DELAY} weeks later"
        error = f"The error was {beside_projection(ratio, entry['foreseen_ratio'])}."
    _paragraph(f"{week}: ", badge(entry["monitor_status"]), f" {error}")


def _late_labels(year: Year) -> None:
    _heading("2. By autumn ridership has grown. No feature shows that: only labels can")
    for entry in _changes(year, by_labels=True):
        _tell_change(entry)

    later = [s for s in year.batches if s > min(year.labels) + timedelta(weeks=LABEL_DELAY)]
    learnt = fmean(year.batches[start].batch.error_ratio or 0 for start in later)
    unaided, real = _ratios(year, later)
    _paragraph(
        f"It learns from labels: the last {len(later)} weeks are projected at {times(learnt)} "
        f"instead of {times(unaided)} (real: {times(real)})."
    )
    _paragraph("At the end of the year: ", badge(year.status.status), f" {year.status.headline}")
    if year.status.refit is not None:
        _paragraph(year.status.refit.sentence)
    messages = sum(len(entry["alerts"]) for entry in year.history)
    incidents = count(len(_incidents(year)), "incident")
    _paragraph(f"The whole year made {incidents} and {count(messages, 'message')}.")


def _missing_direction(year: Year) -> None:
    _heading("3. A second model uses the season as a feature, and has never seen summer")
    statuses = {entry["batch_id"]: entry["monitor_status"] for entry in year.history}
    for start, result in year.batches.items():
        for finding in result.batch.findings:
            if finding.kind == "unseen_category" and "season" in finding.columns:
                week = f"Week of {_day(start)}: "
                _paragraph(week, badge(statuses[result.batch_id]), f" {finding.message}")
                for direction in result.batch.missing_directions:
                    _paragraph(f"Missing direction: {direction.description}.")
                return
