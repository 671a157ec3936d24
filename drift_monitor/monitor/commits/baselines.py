"""Deciding the commit that sets a baseline."""

from __future__ import annotations

from drift_monitor.analysis.baseline import Baseline
from drift_monitor.policy import alerts
from drift_monitor.storage.ledger.replica import Draft


def install(
    draft: Draft,
    baseline: Baseline,
    current: Baseline | None,
    *,
    version: str | None,
    follow: str | None,
) -> bool:
    """Fill in the commit that sets a baseline. Return False if the monitor has it already.

    Setting it again does not undo what labels have taught since. Ω* starts anew only with another
    geometry: a baseline that differs in its noise model alone keeps the sums.
    """
    facts = draft.facts
    if current is not None and baseline.id in (facts.baseline_id, current.id):
        draft.change(model_version=version or facts.model_version, follow=follow)
        if draft.facts != facts:
            message = (
                f"The baseline is unchanged, and comes from {follow or version or 'a caller'}."
            )
            draft.record |= {"kind": "event", "message": message}
        return False
    restart = current is None or current.geometry_id != baseline.geometry_id
    draft.payload = baseline.to_bytes()
    draft.record |= {
        "kind": "baseline",
        "content": baseline.id,
        "origin": version,
        "restart": restart,
        "message": f"Baseline {facts.baselines + 1}, fitted on {baseline.rows:,} rows.",
    }
    draft.change(
        baseline=draft.seq,
        baseline_id=baseline.id,
        baselines=facts.baselines + 1,
        model_version=version,
        follow=follow,
        labels=None,
        heard=facts.heard or draft.now,
        bad_times={},
    )
    lines = ["The labels that raised the alert were about the previous baseline."]
    alerts.update(draft, alerts.compose(alerts.LABELS, "ok", "a new baseline was set", lines))
    return True
