"""The commits that take back a batch or labels, so that the monitor is as if it never had them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from drift_monitor.analysis.signals import Symptom
from drift_monitor.errors import InputError
from drift_monitor.monitor.commits.batches import find_batch
from drift_monitor.monitor.commits.labels import deliveries_of
from drift_monitor.monitor.transaction import Change, Transaction
from drift_monitor.policy.judging import REPEATED, pooled
from drift_monitor.policy.step import Retracted
from drift_monitor.storage.ledger.index import key
from drift_monitor.storage.ledger.replica import read_baseline
from drift_monitor.storage.ledger.state import State
from drift_monitor.storage.ledger.totals import Totals
from drift_monitor.storage.records import (
    BatchRecord,
    Commit,
    LabelsRecord,
    Points,
    RetractionRecord,
)


@dataclass
class RetractBatch(Change[None]):
    """Takes a batch and its labels out of every sum, and frees their ids and content."""

    batch_id: str

    def decide(self, transaction: Transaction) -> None:
        state = transaction.state
        commit = find_batch(state, self.batch_id)
        record, seq = commit.of(BatchRecord), commit.seq
        own = [key("batch_id", self.batch_id), key("content", record.content), record.likeness]
        transaction.forgotten += [one for one in own if state.index.find(one) == seq]
        labels = deliveries_of(state, commit)
        counted = seq in state.totals
        # Adding up now means that a commit that could not be applied is never written.
        totals = state.totals.without(seq)
        retraction = RetractionRecord(
            retracts=seq,
            batch_id=self.batch_id,
            labels_id=None,
            points=Points(record.points.step, record.judged.time, {"history/retracted": 1}),
            counted=counted,
            labels=[delivery.seq for delivery in labels],
            unlearnt=_forget_labels(transaction, labels),
            symptoms=dict(_revised_symptoms(transaction, commit, totals)) if counted else {},
        )
        _commit(transaction, retraction, f"Batch {self.batch_id}")


@dataclass
class RetractLabels(Change[None]):
    """Takes back a delivery of labels on which no later one has built."""

    labels_id: str

    def decide(self, transaction: Transaction) -> None:
        state, name = transaction.state, self.labels_id
        commit = state.find(key("labels_id", name))
        if commit is None:
            raise InputError(f"There are no labels {name!r}. The monitor's history lists the ids.")
        record = commit.of(LabelsRecord)
        chain = list(_taught_since(transaction, commit.seq))
        later = chain[:-1] if chain and chain[-1].seq == commit.seq else []
        batch = record.judged.batch_id and state.find(key("batch_id", record.judged.batch_id))
        later += (
            [one for one in deliveries_of(state, batch) if one.seq > commit.seq] if batch else []
        )
        if later:
            last = max(later, key=lambda one: one.seq).of(LabelsRecord)
            raise InputError(
                f"Later labels have built on {name!r}. Retract them first, starting with "
                f"{last.name!r}, and add them again afterwards."
            )
        retraction = RetractionRecord(
            retracts=commit.seq,
            batch_id=None,
            labels_id=name,
            points=replace(record.points, values={"history/labels_retracted": 1}),
            counted=record.current,
            labels=[],
            unlearnt=_forget_labels(transaction, [commit]),
            symptoms={},
        )
        _commit(transaction, retraction, f"The delivery of labels {name}")


def _commit(transaction: Transaction, retraction: RetractionRecord, what: str) -> None:
    transaction.record = retraction
    if retraction.counted:
        before, said = transaction.state.replay.without(retraction, transaction.seq)
        others = [observation for _, observations in said for observation in observations]
        transaction.observe(Retracted(what, before, others))


def _taught_since(transaction: Transaction, seq: int) -> Iterator[Commit]:
    """Yield the labels from commit ``seq`` on that the noise model has learnt, newest first."""
    link = transaction.facts.labels
    while link is not None and link >= seq:
        commit = transaction.state.ledger.read(link)
        yield commit
        link = commit.of(LabelsRecord).previous


def _forget_labels(transaction: Transaction, deliveries: list[Commit]) -> int | None:
    """Free some deliveries' ids, and return the first of them that had taught the noise model.

    That goes back to what it was before them. What later labels taught goes with it, since their
    rows are not kept, but they still count towards the status.
    """
    gone = {commit.seq for commit in deliveries}
    for commit in deliveries:
        record = commit.of(LabelsRecord)
        transaction.forgotten += [key("labels", record.content), key("labels_id", record.name)]
    if transaction.facts.shown_labels in gone:
        transaction.change(shown_labels=_latest_labels(transaction.state, gone))
    taught = [
        c for c in _taught_since(transaction, min(gone, default=transaction.seq)) if c.seq in gone
    ]
    if not taught:
        return None
    transaction.change(labels=taught[-1].of(LabelsRecord).previous)
    return taught[-1].seq


def _latest_labels(state: State, gone: set[int]) -> int | None:
    """Return the commit of the latest batch's labels that still count."""
    latest: Commit | None = None
    for seq in range(state.length - 1, state.facts.baseline or 0, -1):
        commit = state.ledger.read(seq)
        record = commit.record
        if isinstance(record, LabelsRecord) and record.current and seq not in gone:
            if state.is_retracted(commit):
                continue
            if latest is None or record.judged.moment > latest.of(LabelsRecord).judged.moment:
                latest = commit
        elif latest and seq <= latest.of(LabelsRecord).judged.moment.order:
            break  # Earlier labels came before that batch did.
    return latest.seq if latest else None


def _revised_symptoms(
    transaction: Transaction, retracted: Commit, totals: Totals
) -> Iterator[tuple[int, tuple[Symptom, ...]]]:
    """Find again the symptoms of later batches that were judged with the retracted one.

    Those are the small batches that were pooled with it, and any that repeated it.
    """
    state, limits = transaction.state, transaction.facts.thresholds
    content, rows = retracted.of(BatchRecord).content, 0
    for seq in range(retracted.seq + 1, state.length):
        commit = state.ledger.read(seq)
        if not isinstance(record := commit.record, BatchRecord) or state.is_retracted(commit):
            continue
        symptoms, used = record.judged.signals.symptoms, record.judged.assessment.rows_used
        repeats = tuple(s for s in symptoms if s.kind == REPEATED and record.content != content)
        rows += used
        if used and rows < limits.min_rows:
            earlier = (c.summary for c in totals.newest_first() if c.seq < seq)
            baseline = read_baseline(state.ledger, *record.judged_by)
            recent = pooled(commit.summary, earlier, limits)
            yield (
                seq,
                (*baseline.examine(commit.summary, limits, recent=recent)[1].symptoms, *repeats),
            )
        elif record.content == content:
            yield seq, tuple(symptom for symptom in symptoms if symptom.kind != REPEATED)
