"""The commits for late labels, or for their retraction."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from drift_monitor.analysis.baseline import Baseline, LabelReview
from drift_monitor.errors import InputError
from drift_monitor.monitor.commits.batches import likeness
from drift_monitor.monitor.files.by_hand import whole_files
from drift_monitor.monitor.queries import label_result
from drift_monitor.monitor.transaction import Change, Transaction
from drift_monitor.policy.alerts import when
from drift_monitor.policy.events import LabelsJudged, LabelsRetracted
from drift_monitor.report.results import LabelResult
from drift_monitor.storage.dashboard import charted, estimate_metrics
from drift_monitor.storage.ledger.index import key
from drift_monitor.storage.ledger.replica import read_baseline
from drift_monitor.storage.ledger.state import State
from drift_monitor.storage.records import (
    BatchRecord,
    Commit,
    LabelsRecord,
    Points,
    RetractionRecord,
)
from drift_monitor.tables import Table, open_table


class Labels(Change[LabelResult]):
    """Labelled rows on their way into a monitor."""

    reads_rows = True

    def __init__(
        self,
        data: Any,
        batch_id: str | None,
        labels_id: str | None,
        timestamp: float | None,
        *,
        positioned: bool = False,
    ) -> None:
        self._table = table = open_table(data)
        self._file = None if positioned else whole_files(table, labels=True)
        self._content = self._file.fingerprint if self._file else table.fingerprint()
        self._batch_id, self._timestamp = batch_id, timestamp
        self._id = labels_id or batch_id or f"labels@{self._content[:16]}"

    def decide(self, transaction: Transaction) -> LabelResult:
        """Fill in the labels' commit, unless the ledger has them already."""
        state, facts, baseline = transaction.state, transaction.facts, transaction.baseline
        if earlier := self._earlier(state):
            return label_result(earlier.of(LabelsRecord), duplicate=True)
        table = self._file.new_rows(state)[0] if self._file else self._table
        batch = self._batch(state, table, baseline)
        replaced = _replaced_baseline(state, batch, baseline)
        if replaced is not None and replaced.takes_model:
            batch = replaced = None  # Its model is gone, so only the current one can be judged.
        review = (replaced or baseline).review_labels(table, facts.thresholds)
        message = None if replaced is None else "These labels judge an earlier baseline."
        labelled = batch.of(BatchRecord) if batch else None
        transaction.record = record = self._record(transaction, review, labelled, message)
        transaction.keys += [key("labels", self._content), key("labels_id", self._id)]
        if self._file is not None:
            self._file.record(transaction)
        # Labels of an earlier baseline teach nothing: this one may have been fitted on them.
        if replaced is None:
            transaction.payload = review.baseline.noise_to_bytes()
            transaction.change(labels=transaction.seq)
            transaction.observe(record.judged)
        return label_result(record)

    def _earlier(self, state: State) -> Commit | None:
        """Return the commit that has counted these labels, if any has."""
        earlier = state.find(key("labels", self._content))
        if earlier := earlier or (self._file.counted_in(state) if self._file else None):
            return earlier
        if earlier := state.find(key("labels_id", self._id)):
            raise InputError(
                f"Labels {self._id!r} were added on {when(earlier.recorded)} with "
                "other content. If these are further rows, give them a labels_id of their own; "
                "if they are a correction, retract the earlier labels first."
            )
        return None

    def _batch(self, state: State, table: Table, baseline: Baseline) -> Commit | None:
        """Return the batch that was named, or else the one that had exactly these rows."""
        named = self._batch_id and state.find(key("batch_id", self._batch_id))
        return named or state.find(likeness(baseline.check(table), baseline))

    def _record(
        self,
        transaction: Transaction,
        review: LabelReview,
        batch: BatchRecord | None,
        message: str | None,
    ) -> LabelsRecord:
        time = self._timestamp
        time = (batch.judged.time if batch else transaction.now) if time is None else time
        training_mse, realised = review.training_mse, review.realised_mse
        judged = LabelsJudged(
            batch_id=batch.name if batch else None,
            time=time,
            status=review.status,
            rows=review.rows,
            training_mse=training_mse,
            realised_mse=realised,
            projected_mse=review.projected_mse,
            interval=review.interval,
            findings=review.findings,
        )
        metrics = estimate_metrics(review.metrics, ("realised",))
        metrics |= charted({"error/realised_ratio": realised / (training_mse or 1)}, 1)
        return LabelsRecord(
            name=self._id,
            judged=judged,
            content=self._content,
            origin=self._table.location,
            previous=transaction.facts.labels,
            points=Points(batch.points.step if batch else transaction.facts.steps, time, metrics),
            message=message,
        )


def _replaced_baseline(state: State, batch: Commit | None, current: Baseline) -> Baseline | None:
    """Return the baseline that judged a batch, if another fit has taken its place since."""
    if batch is None or batch.summary.geometry_id == current.geometry_id:
        return None
    return read_baseline(state.ledger, *batch.of(BatchRecord).judged_by)


@dataclass
class RetractLabels(Change[None]):
    """Restores the noise model from before the latest labels."""

    labels_id: str

    def decide(self, transaction: Transaction) -> None:
        state, name = transaction.state, self.labels_id
        commit = state.find(key("labels_id", name))
        if commit is None:
            raise InputError(f"There are no labels {name!r}. The monitor's history lists the ids.")
        record = commit.of(LabelsRecord)
        transaction.forgotten += [key("labels", record.content), key("labels_id", name)]
        points = Points(record.points.step, record.points.time, {"history/labels_retracted": 1})
        transaction.record = RetractionRecord(commit.seq, None, name, points)
        chain, later = transaction.facts.labels, []
        while chain is not None and chain > commit.seq:
            later.append(state.ledger.read(chain).of(LabelsRecord))
            chain = later[-1].previous
        if chain != commit.seq:
            return  # They taught an earlier baseline, so only their id and content are freed.
        if later:
            raise InputError(
                f"Later labels have built on {name!r}. Retract them first, starting with "
                f"{later[0].name!r}, and add them again afterwards."
            )
        transaction.change(labels=record.previous)
        before = None if record.previous is None else state.ledger.read(record.previous)
        transaction.observe(
            LabelsRetracted(name, before.of(LabelsRecord).judged if before else None)
        )
