"""Deciding the commit for late labels, or for their retraction."""

from __future__ import annotations

from typing import Any

from drift_monitor.analysis.assessment import Thresholds
from drift_monitor.analysis.baseline import Baseline
from drift_monitor.analysis.labels.review import LabelReview
from drift_monitor.errors import InputError
from drift_monitor.monitor.commits.batches import likeness
from drift_monitor.monitor.files.positions import whole_files
from drift_monitor.monitor.results import LabelResult, label_result
from drift_monitor.policy import alerts
from drift_monitor.policy.messages import labels_alert
from drift_monitor.storage.dashboard import charted
from drift_monitor.storage.ledger.commits import Commit
from drift_monitor.storage.ledger.index import key
from drift_monitor.storage.ledger.replica import Draft, read_baseline
from drift_monitor.storage.ledger.state import State
from drift_monitor.tables import Table, open_table


class Labels:
    """Labelled rows on their way into a monitor."""

    def __init__(
        self,
        data: Any,
        batch_id: str | None,
        labels_id: str | None,
        timestamp: float | None,
        *,
        positioned: bool,
    ) -> None:
        self._table = table = open_table(data)
        self._file = None if positioned else whole_files(table, labels=True)
        self._content = self._file.fingerprint if self._file else table.fingerprint()
        self._batch_id, self._timestamp = batch_id, timestamp
        self._id = labels_id or batch_id or f"labels@{self._content[:16]}"

    def decide(self, draft: Draft, baseline: Baseline) -> LabelResult:
        """Fill in the labels' commit, unless the ledger has them already."""
        state, facts = draft.state, draft.facts
        if earlier := self._earlier(state):
            return label_result(earlier.record, duplicate=True)
        table = self._file.new_rows(state)[0] if self._file else self._table
        batch = self._batch(state, table, baseline)
        replaced = _replaced_baseline(state, batch, baseline)
        if replaced is not None and replaced.takes_model:
            batch = replaced = None  # Its model is gone, so only the current one can be judged.
        thresholds = Thresholds(**facts.thresholds)
        review = (replaced or baseline).review_labels(table, thresholds)
        self._record(draft, review, batch.record if batch else {})
        result = label_result(draft.record)
        if replaced is not None:
            # The current model may have been fitted on these very rows, so they teach it nothing.
            draft.record["message"] = "These labels judge an earlier baseline."
            return result
        draft.payload = review.baseline.noise_to_bytes()
        draft.change(labels=draft.seq)
        # A handful of labels that contradict nothing are no evidence that the drift is over.
        if result.status != "ok" or result.rows >= thresholds.min_rows:
            alerts.update(draft, labels_alert(result), data_time=draft.record["timestamp"])
        return result

    def _earlier(self, state: State) -> Commit | None:
        """Return the commit that has counted these labels, if any has."""
        earlier = state.find(key("labels", self._content))
        if earlier := earlier or (self._file.counted_in(state) if self._file else None):
            return earlier
        if earlier := state.find(key("labels_id", self._id)):
            raise InputError(
                f"Labels {self._id!r} were added on {alerts.when(earlier.record['recorded'])} with "
                "other content. If these are further rows, give them a labels_id of their own; "
                "if they are a correction, retract the earlier labels first."
            )
        return None

    def _batch(self, state: State, table: Table, baseline: Baseline) -> Commit | None:
        """Return the batch that was named, or else the one that had exactly these rows."""
        named = self._batch_id and state.find(key("batch_id", self._batch_id))
        return named or state.find(likeness(baseline.check(table), baseline))

    def _record(self, draft: Draft, review: LabelReview, batch: dict[str, Any]) -> None:
        timestamp = self._timestamp
        timestamp = batch.get("timestamp", draft.now) if timestamp is None else timestamp
        training_mse, realised = review.training_mse, review.realised_mse
        draft.extend("keys", [key("labels", self._content), key("labels_id", self._id)])
        draft.record |= {
            "kind": "labels",
            "labels_id": self._id,
            "batch_id": batch.get("batch_id"),
            "content": self._content,
            "origin": self._table.location,
            "timestamp": timestamp,
            "status": review.status,
            "training_mse": training_mse,
            "review": review.to_dict(),
            "previous": draft.facts.labels,
            "step": batch.get("step", draft.facts.steps),
            "chart_time": timestamp,
            "metrics": charted({"error/realised_mse": realised}, training_mse)
            | charted({"error/realised_ratio": realised / (training_mse or 1)}, 1),
        }
        if self._file is not None:
            self._file.record(draft)


def _replaced_baseline(state: State, batch: Commit | None, current: Baseline) -> Baseline | None:
    """Return the baseline that judged a batch, if another fit has taken its place since."""
    if batch is None or batch.summary.geometry_id == current.geometry_id:
        return None
    return read_baseline(state.ledger, *batch.record["judged_by"])


def retract_labels(draft: Draft, labels_id: str) -> None:
    """Fill in the commit that restores the noise model from before the latest labels."""
    state = draft.state
    labels = state.find(key("labels_id", labels_id))
    if labels is None:
        raise InputError(f"There are no labels {labels_id!r}. The monitor's history lists the ids.")
    record = labels.record
    draft.extend("forget", [key("labels", record["content"]), key("labels_id", labels_id)])
    draft.record |= {
        "kind": "retraction",
        "retracts": labels.seq,
        "labels_id": labels_id,
        "step": record["step"],
        "chart_time": record["chart_time"],
        "metrics": {"history/labels_retracted": 1},
    }
    chain = draft.facts.labels
    if chain != labels.seq:
        later = []
        while chain is not None and chain > labels.seq:
            later.append(state.ledger.read(chain).record["labels_id"])
            chain = state.ledger.read(chain).record["previous"]
        if chain == labels.seq:
            raise InputError(
                f"Later labels have built on {labels_id!r}. Retract them first, starting with "
                f"{later[0]!r}, and add them again afterwards."
            )
        return  # They taught an earlier baseline, so only their id and content are freed.
    draft.change(labels=record["previous"], bad_times=draft.facts.bad_times | {alerts.LABELS: 0})
    preface = f"Labels {labels_id} were retracted."
    if draft.facts.labels is None:
        alert = alerts.compose(alerts.LABELS, "ok", "the labels were retracted", [preface])
    else:
        alert = labels_alert(label_result(state.ledger.read(draft.facts.labels).record), preface)
    alerts.update(draft, alert)
