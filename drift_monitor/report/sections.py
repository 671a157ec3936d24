"""The tables that explain a result, written once for the report, notebooks and terminals.

Each takes ``to_dict()`` values, since stored results are read back as those, and is cut to a
length that a person would read.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

from drift_monitor.analysis.assessment import LEVELS
from drift_monitor.report.wording import NONE, listing, number, percent, plural, printable, times

Values = Mapping[str, Any]

MAX_ROWS = 20
MAX_CAUSES = 8
MAX_SENTENCES = 10


class Status(NamedTuple):
    """A cell that shows a status or a severity."""

    status: str


class Bar(NamedTuple):
    """A cell that shows a share as a bar and as text. ``length`` is from -1 to 1."""

    length: float
    text: str


Cell = str | Status | Bar


@dataclass(frozen=True)
class Section:
    """A table. ``align`` has ``l`` or ``r`` for each column, and ``hidden`` counts rows cut."""

    title: str
    headers: tuple[str, ...]
    align: str
    rows: list[list[Cell]]
    hidden: int = 0


def table(
    title: str,
    headers: tuple[str, ...],
    align: str,
    rows: Iterable[Sequence[Cell]],
    limit: int = MAX_ROWS,
) -> Section:
    """Make a section whose text is safe to print, without the columns that hold nothing."""
    every = list(rows)
    shown = [
        [printable(cell, 600) if isinstance(cell, str) else cell for cell in row]
        for row in every[:limit]
    ]
    filled = [any(row[i] not in ("", NONE) for row in shown) for i in range(len(align))]
    return Section(
        title,
        tuple(printable(header, 60) for header in compress(headers, filled)),
        "".join(compress(align, filled)),
        [list(compress(row, filled)) for row in shown],
        len(every) - len(shown),
    )


def is_reliable(assessment: Values) -> bool:
    """Tell whether an estimate needs no warning. Without usable rows there is none to warn of."""
    return bool(assessment["reliable"]) or assessment["projected_mse"] is None


def minute(timestamp: str) -> str:
    return timestamp[:16].replace("T", " ")


def error_ratio(assessment: Values) -> str:
    """Write the projected error as a multiple of training's, saying when it is unreliable."""
    shown = times(assessment["error_ratio"])
    return shown if is_reliable(assessment) else f"{shown} (unreliable)"


def interval(result: Values, scale: float | None = None) -> str:
    """Write the 90% range as MSEs, or as multiples of ``scale``."""
    if not result.get("interval"):
        return NONE
    return " to ".join(times(end / scale) if scale else number(end) for end in result["interval"])


def closed_form(assessment: Values) -> str:
    """Write what the OLS formulas alone give, which is where an unbounded error shows."""
    ols = assessment["ols"]
    if not ols["unbounded"]:
        mse = f"MSE {number(ols['gaussian_mse'])} if linear with constant noise"
    elif ols["bounded_mse"] is None:
        mse = "MSE unbounded"
    else:
        mse = f"MSE at most {number(ols['bounded_mse'])}, given the coefficient bound"
    return f"{mse}; leverage {number(ols['leverage'])}"


def worst_first(findings: Iterable[Values]) -> list[Values]:
    return sorted(findings, key=lambda finding: -LEVELS[finding["severity"]])


def findings(found: Iterable[Values]) -> Section:
    rows = ([Status(finding["severity"]), finding["message"]] for finding in worst_first(found))
    return table("Findings", (), "ll", rows, MAX_SENTENCES)


_PARTS = {
    "noise": "Noise",
    "departure": "Departure from linearity",
    "estimation": "Estimation error",
    "unknown": "Unknown directions",
}


def parts(assessment: Values) -> Section:
    values = assessment["parts"] or {}
    total = sum(values.values()) or 1
    rows: list[list[Cell]] = [
        [name, Bar(values[key] / total, percent(values[key] / total)), number(values[key])]
        for key, name in _PARTS.items()
        if values
    ]
    return table("Parts of the error", ("Part", "Share", "MSE"), "llr", rows)


def causes(assessment: Values) -> Section:
    """List the columns behind a rise. There are none to blame when the error did not rise."""
    risen = (assessment["error_ratio"] or 0) > 1
    blamed = [cause for cause in assessment["causes"] if risen and abs(cause["share"]) >= 0.005]
    longest = max((abs(cause["share"]) for cause in blamed), default=1)
    rows = (
        [c["column"], Bar(c["share"] / max(longest, 1), percent(c["share"])), number(c["rise"])]
        for c in blamed
    )
    return table("Causes", ("Column", "Share of the rise", "MSE"), "llr", rows, MAX_CAUSES)


def missing_directions(assessment: Values) -> Section:
    rows = (
        [entry["description"], listing(entry["columns"]), f"{entry['rows']:,}"]
        for entry in assessment["missing_directions"]
    )
    headers = ("What training never saw", "Columns", "Rows")
    return table("Missing directions", headers, "llr", rows, MAX_SENTENCES)


def directions(assessment: Values) -> Section:
    rows = ([entry["description"]] for entry in assessment["directions"])
    return table("Directions that grew", (), "l", rows, limit=5)


def quality(assessment: Values) -> Section:
    def unseen(entry: Values) -> str:
        names = listing([f"“{name}”" for name in entry["unseen_levels"]], 3)
        return count(entry["unseen"]) + (f" ({names})" if names else "")

    def count(rows: int) -> str:
        return f"{rows:,}" if rows else NONE

    rows = (
        [entry["column"], count(entry["nulls"]), count(entry["out_of_range"]), unseen(entry)]
        for entry in assessment["quality"]
    )
    return table(
        "Data quality, in rows", ("Column", "Missing", "Out of range", "Unseen level"), "lrrr", rows
    )


def _reason(assessment: Values) -> str:
    kinds = (
        finding["kind"].replace("_", " ")
        for finding in worst_first(assessment["findings"])
        if LEVELS[finding["severity"]] or finding["kind"] == "too_few_rows"
    )
    return listing(list(dict.fromkeys(kinds)), 2)


def comparison(title: str, header: str, named: Iterable[tuple[str, Values]]) -> Section:
    """Put several assessments side by side."""
    rows: Iterable[list[Cell]] = (
        [printable(name, 80), Status(a["status"]), error_ratio(a), f"{a['rows']:,}", _reason(a)]
        for name, a in named
    )
    return table(title, (header, "Status", "Projected", "Rows", "Why"), "llrrl", rows)


def segments(assessed: Iterable[Values]) -> Section:
    named = ((entry["segment"], entry) for entry in assessed)
    return comparison("Segments, worst first", "Segment", named)


def rows_read(assessment: Values, noun: str = "") -> str:
    rows, left_out = assessment["rows"], assessment["rows"] - assessment["rows_used"]
    return (plural(rows, noun) if noun else f"{rows:,}") + (
        f" ({left_out:,} left out)" if left_out else ""
    )


def history(records: Sequence[Values]) -> Section:
    def row(record: Values) -> list[Cell]:
        kind = record["kind"] + (" (retracted)" if record["retracted"] else "")
        status = Status(record["status"]) if record["status"] else ""
        ratio = times(record["error_ratio"]) if record["error_ratio"] is not None else ""
        what = record["labels_id"] or record["batch_id"] or record["message"] or ""
        return [minute(record["timestamp"]), kind, status, ratio, what]

    headers = ("Time (UTC)", "Record", "Status", "Error", "Id")
    return table("", headers, "lllrl", map(row, records), limit=len(records))
