"""Faults that only a whole batch can show, as a monitor's symptoms."""

from drift_monitor.analysis.assessment import Severity
from drift_monitor.analysis.signals import Symptom
from drift_monitor.core.arrays import finite

# A share of rows that is never reached.
_NEVER = 2.0


def proven(
    kind: str,
    severity: Severity,
    columns: list[str],
    *,
    rows: int,
    what: str,
    advice: str,
    cost: float,
    foretells: bool,
) -> Symptom:
    """Return a symptom that needs no further test, and has its severity in any share of rows."""
    alert = 0.0 if severity == "alert" else _NEVER
    return Symptom(
        kind, tuple(columns), int(rows), None, 1, 0.0, alert, what, advice, finite(cost), foretells
    )
