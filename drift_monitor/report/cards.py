"""What to show for each kind of result, whatever the medium."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from drift_monitor.analysis.assessment import LEVELS
from drift_monitor.report import sections
from drift_monitor.report.sections import Section, Values
from drift_monitor.report.wording import listing, number, plural, printable, times

_DUPLICATE = "Duplicate: nothing changed."


@dataclass(frozen=True)
class Card:
    """A result ready to be drawn: all of its text is printable. The first sentence sums it up."""

    title: str
    status: str = ""
    sentences: list[str] = field(default_factory=list)
    reliable: bool = True
    facts: list[tuple[str, str]] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    #: The user's own words in the sentences, whose full stops end none of them.
    names: list[str] = field(default_factory=list)


class Notice(NamedTuple):
    """One verdict about a monitor, and what it rests on."""

    status: str
    source: str
    sentence: str


def card_of(values: Values, title: str = "") -> Card:
    """Make the card for a result's ``to_dict()``, which is recognised by a key of its own."""
    makers = {
        "coefficients": baseline,
        "reduction": _plan,
        "realised_mse": _labels,
        "batches": _monitor,
        "duplicate": _ingested,
        "verdict": _assessment,
    }
    card = next(make for key, make in makers.items() if key in values)(values)
    title = title or values.get("segment", "")
    if title and card.title != "Assessment":
        title = f"{title}: {card.title}"
    return replace(card, title=printable(title or card.title, 300), names=names(values))


def names(values: Values) -> list[str]:
    """List the columns and the segment that a result's verdicts can mention."""
    worst = values.get("segments", [])[:1]
    results = [values, values.get("batch") or {}, values.get("labels") or {}, *worst]
    found = [part["segment"] for part in worst]
    for result in results:
        found += [name for finding in result.get("findings", ()) for name in finding["columns"]]
        found += [cause["column"] for cause in result.get("causes", ())]
    return found


def _worst(*statuses: str) -> str:
    return max(statuses, key=LEVELS.__getitem__)


def _segment_notices(values: Values) -> list[Notice]:
    """Name the worst segment if it is worse than the whole, which would otherwise hide it."""
    whole = LEVELS[(values.get("batch") or values)["status"]]
    return [
        Notice(part["status"], f"Segment {printable(part['segment'], 80)}", _verdict(part))
        for part in values.get("segments", ())[:1]
        if LEVELS[part["status"]] > whole
    ]


def _verdict(assessment: Values) -> str:
    """Return the verdict without its remark on reliability, which each display makes itself."""
    if assessment["status"] in ("warning", "alert"):
        return printable(sections.worst_first(assessment["findings"])[0]["message"])
    return printable(assessment["verdict"])


def _labels_verdict(labels: Values) -> str:
    for finding in sections.worst_first(labels["findings"]):
        if LEVELS[finding["severity"]]:
            return printable(finding["message"])
    realised, projected = number(labels["realised_mse"]), number(labels["projected_mse"])
    return f"The realised MSE is {realised}, against a projected {projected}."


def notices(monitor: Values) -> list[Notice]:
    """List what stands for a monitor, worst first. A calm batch hides no other open alert."""
    batch, labels = monitor["batch"], monitor.get("labels")
    found = [
        Notice("info", "No batch yet", "Nothing has been ingested since the baseline was set.")
    ]
    if batch:
        found = [Notice(batch["status"], "Latest batch", _verdict(batch))]
        found += _segment_notices(monitor)
    shown = {"batches": max(LEVELS[notice.status] for notice in found)}
    if labels and LEVELS[labels["status"]]:
        found.append(Notice(labels["status"], "Latest labels", _labels_verdict(labels)))
        shown["labels"] = LEVELS[labels["status"]]
    found += [
        Notice(alert["status"], "Still open", printable(alert["body"].partition("\n")[0]))
        for alert in monitor.get("open_alerts", ())[: sections.MAX_ROWS]
        if LEVELS[alert["status"]] > shown.get(alert["topic"], 0)
    ]
    return sorted(found, key=lambda notice: -LEVELS[notice.status])


def scopes(values: Values) -> list[tuple[str, Values]]:
    """Name a monitor's assessments, leaving out one that only repeats another."""
    batch, window, total = values["batch"], values["window"], values["total"]
    named = [("Latest batch", batch)] if batch else []
    if window and window["rows"] not in (batch["rows"], total["rows"]):
        size = values.get("window_size")
        named.append((f"Last {plural(size, 'batch')}" if size else "Window", window))
    if total and total["rows"] != batch["rows"]:
        named.append(("Since the baseline", total))
    return named


def _projected(values: Values) -> str:
    return f"{number(values['projected_mse'])} (90% range {sections.interval(values)})"


def _assessment(values: Values) -> Card:
    others = _segment_notices(values)
    status = _worst(values["status"], *(notice.status for notice in others))
    facts = [("Rows", sections.rows_read(values))]
    if values["rows_used"]:
        rank = values["rank"]
        facts = [
            ("Projected MSE", _projected(values)),
            ("Projected RMSE", number(values["projected_rmse"])),
            ("Training MSE", number(values["training_mse"])),
            ("Error ratio", sections.error_ratio(values)),
            ("OLS formulas", sections.closed_form(values)),
            *facts,
            ("Rank", f"{rank['production']:,} (training: {rank['training']:,})"),
        ]
    # The verdict repeats its worst finding, and a calm batch needs no diagnosis.
    rest = [f for f in values["findings"] if f["message"] not in values["verdict"]]
    tables = [sections.findings(rest)]
    if status != "ok":
        diagnosis = sections.causes, sections.directions, sections.parts, sections.quality
        tables += [section(values) for section in diagnosis]
    tables.append(sections.segments(values.get("segments", ())))
    sentences = [*(f"{n.source}: {n.sentence}" for n in others), _verdict(values)]
    if others:
        sentences[-1] = f"All rows together: {sentences[-1]}"
    return Card("Assessment", status, sentences, sections.is_reliable(values), facts, tables)


def _with_scopes(values: Values) -> Card:
    card = _assessment({**values["batch"], "segments": values["segments"]})
    named = scopes(values)[1:]
    return replace(card, sections=[*card.sections, sections.comparison("Over time", "", named)])


def _ingested(values: Values) -> Card:
    card = _with_scopes(values)
    if values["duplicate"]:
        card = replace(card, sentences=[_DUPLICATE, *card.sentences])
    return replace(card, title=values["batch_id"])


def _monitor(values: Values) -> Card:
    card = _with_scopes(values) if values["batch"] else Card("")
    totals = f"{plural(values['batches'], 'batch')}, {plural(values['rows'], 'row')}"
    about = [
        ("Since the baseline", totals),
        ("Model", values["model_version"]),
        ("Latest labels", values["labels"] and f"MSE {_realised(values['labels'])}"),
        ("Latest batch", values["batch_id"]),
        ("Time", values["timestamp"] and f"{sections.minute(values['timestamp'])} UTC"),
    ]
    return replace(
        card,
        title=values["name"],
        status=values["status"],
        sentences=[f"{notice.source}: {notice.sentence}" for notice in notices(values)],
        facts=[(name, printable(value)) for name, value in about if value] + card.facts,
    )


def _realised(labels: Values) -> str:
    mse, training = labels["realised_mse"], labels["training_mse"]
    return number(mse) + (f" ({times(mse / training)} training's)" if training else "")


def _labels(values: Values) -> Card:
    facts = [("Realised MSE", _realised(values)), ("Projected MSE", _projected(values))]
    facts.append(("Rows", f"{values['rows']:,}"))
    if "labels_id" in values:
        facts.append(("Id", printable(values["labels_id"])))
    sentences = [_DUPLICATE] if values.get("duplicate") else []
    sentences.append(_labels_verdict(values))
    rest = [f for f in values["findings"] if printable(f["message"]) not in sentences]
    title = f"Labels for {values['batch_id']}" if values.get("batch_id") else "Labels"
    reliable = values.get("reliable", True)
    return Card(title, values["status"], sentences, reliable, facts, [sections.findings(rest)])


def _plan(values: Values) -> Card:
    records = values["rows"]
    headers = tuple(records[0])[:8] if records else ()
    words = {None: "", True: "yes", False: "no"}
    rows = ([str(r[h]) if h == "row" else words.get(r[h], r[h]) for h in headers] for r in records)
    chosen = sections.table("Best first", headers, "l" * len(headers), rows)
    return Card("What to label next", sentences=[printable(values["message"])], sections=[chosen])


def baseline(values: Values) -> Card:
    """Describe a baseline: its data, its error and its coefficients."""
    rank, dropped = values["rank"], values["dropped"]
    mse, source = values["training_mse"], "held-out" if values["held_out"] else "leave-one-out"
    facts = [
        ("Rows", sections.rows_read({"rows": values["rows_read"], "rows_used": values["rows"]})),
        ("Missing values", listing([f"{name} ({rows:,})" for name, rows in dropped.items()])),
        ("Features", listing(values["features"], 12)),
        ("Categorical", listing(values["categorical"], 12)),
        ("Training MSE", f"{number(mse)} ({source}; RMSE {number(mse**0.5)})"),
        ("Rank", f"{rank['training']:,} of {plural(rank['columns'], 'design column')}"),
        ("Covariance", values["covariance"]),
        ("Learnt from", values["noise_version"] and plural(values["noise_version"], "label set")),
    ]
    errors = values["standard_errors"]
    rows = ([name, number(b), number(errors[name])] for name, b in values["coefficients"].items())
    headers = ("Term", "Estimate", "Standard error")
    return Card(
        f"Baseline for {printable(values['target'], 80)}",
        facts=[fact for fact in facts if fact[1]],
        sections=[sections.table("Coefficients", headers, "lrr", rows, limit=12)],
    )
