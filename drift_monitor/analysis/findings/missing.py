"""Directions that production has and training lacks: broken relations and unseen levels (T5)."""

from collections.abc import Iterator

import numpy as np

from drift_monitor.analysis import wording
from drift_monitor.analysis.assessment import Finding, MissingDirection, Severity
from drift_monitor.analysis.findings.evidence import Evidence
from drift_monitor.analysis.reference import Reference
from drift_monitor.analysis.wording import count, listing, portion

Found = tuple[Finding, list[MissingDirection]]

_MOST_NAMED = 10
# A gap below this share of the spread of a relation's smallest term is what rounding leaves.
_ROUNDING = 1e-4


def _statement(reference: Reference, group: int) -> str:
    """Return what a group of relations says, as the subject of a sentence."""
    relations = reference.relations
    indices = relations.groups[group]
    columns = np.flatnonzero(relations.members[:, indices[0]])
    if len(indices) > 1:
        return f"the link between {listing(reference.features.in_table_order(columns))}"
    if len(columns) == 1 and columns[0] < len(relations.constant):
        value = wording.constant_value(reference, columns[0], relations.layout.centre[columns[0]])
        return f"{reference.features.names[columns[0]]} = {value}"
    return wording.relation(reference, relations.functions[:, indices[0]])


def _by_share(evidence: Evidence, share: float) -> Severity:
    return "alert" if share >= evidence.thresholds.missing_direction_alert else "warning"


def _only_rounding(evidence: Evidence) -> bool:
    """Return whether every break is as small as writing the values with fewer digits makes it."""
    reference = evidence.reference
    functions, squares = reference.relations.functions[1:], np.diag(evidence.sum("breaks"))
    terms = np.abs(functions) * reference.moments.spread[1:, None]
    smallest = terms.min(axis=0, where=functions != 0, initial=np.inf)
    return bool(np.all(np.sqrt(squares / evidence.sum("broken_rows")) <= _ROUNDING * smallest))


def rank_deficient_training(reference: Reference) -> Iterator[Finding]:
    """Say which relations make Ω̃ singular."""
    relations, geometry = reference.relations, reference.geometry
    if not relations.groups:
        return
    width = len(geometry.coefficients)
    shown = [_statement(reference, group) for group in range(min(len(relations.groups), 3))]
    why = "; ".join(shown) + ("; and more" if len(relations.groups) > 3 else "")
    if geometry.n <= geometry.rank:
        why = f"there are only {count(geometry.n)}"
    yield Finding(
        "rank_deficient_training",
        "info",
        reference.features.in_table_order(np.flatnonzero(relations.members.any(axis=1))),
        f"The training rows span {geometry.rank:,} of {width:,} directions: {why}. "
        "That does no harm while production rows stay within them.",
    )


def broken_relations(evidence: Evidence) -> Iterator[Found]:
    """Name each independent break of a relation that every training row kept."""
    reference, broken = evidence.reference, evidence.sum("broken", 0)
    if not broken.any():
        return
    relations, features = reference.relations, reference.features
    directions = []
    for groups in relations.independent_breaks(broken, evidence.sum("breaks")):
        involved = relations.members[:, [relations.groups[g][0] for g in groups]].any(axis=1)
        rows = int(broken[groups].max())
        description = f"{_statement(reference, groups[0])} no longer holds in {count(rows)}"
        if len(groups) > 1:
            description += f", nor does {listing([_statement(reference, g) for g in groups[1:4]])}"
        columns = features.in_table_order(np.flatnonzero(involved))
        directions.append(MissingDirection(columns, rows, description))
    directions.sort(key=lambda direction: -direction.rows)

    rows = int(evidence.sum("broken_rows"))
    severity = _by_share(evidence, rows / evidence.rows)
    # Rare levels of two categoricals can coincide in training by luck. Each such coincidence
    # shows as a row of leverage 1, and their number predicts how often the next one comes.
    numerics = relations.members[: len(relations.constant)].sum(axis=0)
    lucky, n = reference.profile.self_fitted, reference.geometry.n
    among_levels = not any(numerics[relations.groups[g][0]] for g in np.flatnonzero(broken))
    if among_levels and 0 < lucky < n and not evidence.beyond_chance(rows, evidence.rows, lucky, n):
        severity = "info"
    columns = list(dict.fromkeys(name for direction in directions for name in direction.columns))
    more = f"; and {len(directions) - 3:,} more" if len(directions) > 3 else ""
    advice = (
        f"Training never showed this, so the error of {portion(rows, evidence.rows)} has no bound. "
        "Check how these columns are produced; if the change is real, label such rows and refit."
    )
    if severity == "alert" and _only_rounding(evidence):
        severity, advice = "info", "The gap is as small as rounding: export more digits to end it."
    message = f"{'; '.join(direction.description for direction in directions[:3])}{more}. {advice}"
    yield Finding("missing_direction", severity, columns, message), directions


def unseen_categories(evidence: Evidence) -> Iterator[Found]:
    """Judge each column's unseen levels against the rate that training's rare levels predict.

    Rows that a null leaves out do not count: a level that always comes with one is never learnt.
    """
    reference, total = evidence.reference, evidence.summary.rows
    columns, n = reference.features.schema.categorical, reference.geometry.n
    counts = evidence.sum("unseen", 0).tolist()
    for j, (column, rows) in enumerate(zip(columns, counts, strict=False)):
        if not rows:
            continue
        used, rare = rows - evidence.sum("unseen_left_out")[j], reference.profile.unseen_expected[j]
        severity: Severity = "info"
        # Levels seen once estimate the rate of new ones, with about three times a count's variance.
        known = (rare / 3, n / 3) if rare else (0, n)
        if evidence.beyond_chance(used, total, *known, tests=len(columns)):
            severity = _by_share(evidence, used / total - rare / n)
        names = evidence.summary.unseen.get(column.name, {})
        complete = sum(names.values()) == rows
        quoted = [repr(name) for name in list(names)[:_MOST_NAMED]]
        which = f": {listing(quoted) if complete else ', '.join([*quoted[:4], 'and others'])}"
        found = f"{column.name} has levels that training never saw in {portion(rows, total)}"
        found += which if names else ""
        if complete and len(names) <= _MOST_NAMED:
            directions = [
                MissingDirection(
                    [column.name], many, f"{column.name} = {name!r} is new, in {count(many)}"
                )
                for name, many in names.items()
            ]
        else:
            directions = [MissingDirection([column.name], rows, found)]

        advice = "The model has no coefficient for them: label such rows and refit."
        if not used:
            advice, directions = "Those rows also have a null, so they are left out.", []
        elif severity == "info":
            advice = "That is no more than chance and training's rare levels explain."
        for name in list(names)[:_MOST_NAMED]:
            if level := column.near_miss(name):
                advice = f"{name!r} differs from {level!r} only in letter case: fix the spelling."
                break
        yield Finding("unseen_category", severity, [column.name], f"{found}. {advice}"), directions
