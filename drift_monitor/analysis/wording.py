"""Numbers, lists and linear relations in words."""

from collections.abc import Sequence

import numpy as np

from drift_monitor.analysis.reference import Reference
from drift_monitor.core.arrays import Indices, Vector
from drift_monitor.tables import describe_value

# A longer relation is unreadable, and only its columns are named.
_MOST_TERMS = 8
# A constant under this share of a relation's terms is rounding.
_NO_CONSTANT = 1e-6


def count(number: int, noun: str = "row") -> str:
    """Return "1 row" or "1,200 rows"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def portion(rows: int, total: int) -> str:
    """Return "60 of 300 rows (20%)"."""
    percent = 100 * rows / total
    shown = "over 99" if 99 < percent < 100 else figure(percent, 2)
    return f"{rows:,} of {count(total)} ({shown}%)"


def figure(value: float, digits: int = 3) -> str:
    """Return a number to a few digits, without an exponent unless it is extreme."""
    return f"{value:,.0f}" if 10**digits - 0.5 <= abs(value) < 1e12 else f"{value:.{digits}g}"


def listing(items: Sequence[str], most: int = 4) -> str:
    """Return "a, b and c", or "a, b, c, d and 3 more"."""
    shown = [*items[:most], f"{len(items) - most:,} more"] if len(items) > most else list(items)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def members(reference: Reference, function: Vector) -> Indices:
    """Return the design columns that a function of the basic coordinates involves."""
    return np.unique(reference.space.layout.owners[1:][function[1:] != 0])


def constant_value(reference: Reference, column: int, value: float) -> str:
    """Return a numeric column's raw value as the user would write it."""
    return describe_value(reference.encoder.design.numeric[column], value)


def relation(reference: Reference, function: Vector) -> str:
    """Write "this function of the basic coordinates is zero" in the user's columns and units."""
    encoder, layout = reference.encoder, reference.space.layout
    raw = function.copy()
    raw[layout.numeric] /= layout.scale
    for slots in layout.slots:
        raw[slots.stop] = 0
    terms = 1 + np.flatnonzero(raw[1:])
    if len(terms) > _MOST_TERMS:
        return f"the link between {listing(encoder.in_table_order(members(reference, function)))}"
    offsets = raw[layout.numeric] * layout.centre
    constant = raw[0] - offsets.sum()
    if abs(constant) <= _NO_CONSTANT * (np.abs(offsets).sum() + np.abs(function[1:]).sum()):
        constant = 0

    # The side with fewer terms goes left; between equals, the one with the later column.
    sides = terms[raw[terms] > 0], terms[raw[terms] < 0]
    left, right = sorted(sides, key=lambda side: (len(side) or np.inf, -side.max(initial=0)))
    unit = raw[left[0]]

    def term(index: int) -> str:
        size, label = f"{abs(raw[index] / unit):.5g}", encoder.labels[index]
        label = label if index < layout.offsets[0] else f"[{label}]"
        return label if size == "1" else f"{size} × {label}"

    rest = " + ".join(map(term, right))
    offset = -constant / unit
    if not rest:
        rest = f"{offset + 0.0:.6g}"
    elif offset:
        rest += f" {'+' if offset > 0 else '−'} {abs(offset):.6g}"
    return f"{' + '.join(map(term, left))} = {rest}"
