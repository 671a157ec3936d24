"""Linear relations in the user's columns and units."""

import numpy as np

from drift_monitor.analysis.reference import Reference
from drift_monitor.core.arrays import Indices, Vector
from drift_monitor.display.wording import listing
from drift_monitor.tables import describe_value

# A longer relation is unreadable, and only its columns are named.
_MOST_TERMS = 8
# A constant under this share of a relation's terms is rounding.
_NO_CONSTANT = 1e-6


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
