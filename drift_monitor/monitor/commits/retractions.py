"""The commits that take back a batch or labels, so that the monitor is as if it never had them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from drift_monitor.analysis.signals import Symptom
from drift_monitor.errors import InputError
from drift_monitor.monitor.commits.batches import find_batch
from drift_monitor.monitor.commits.labels import latest_delivery
from drift_monitor.monitor.transaction import Change, Transaction
from drift_monitor.policy.events import BatchArrived
from drift_monitor.policy.judging import REPEATED, pooled
from drift_monitor.policy.step import Retracted
from drift_monitor.storage.ledger.index import key
from drift_monitor.storage.ledger.replay import Said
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
        since = state.replay.since(seq, transaction.seq)
        named = (one for one, name in since.labelled.items() if name == self.batch_id and one > seq)
        labels = [one for one in map(state.ledger.read, named) if not state.is_retracted(one)]
        current = seq in state.totals
        # Adding up now means that a commit that could not be applied is never written.
        totals = state.totals.without(seq)
        retraction = RetractionRecord(
            retracts=seq,
            batch_id=self.batch_id,
            labels_id=None,
            points=Points(record.points.step, record.judged.time, {"history/retracted": 1}),
            counted=current or any(one.of(LabelsRecord).current for one in labels),
            labels=[delivery.seq for delivery in labels],
            unlearnt=_forget_labels(transaction, labels),
            symptoms=_revised_symptoms(transaction, commit, totals, since.said) if current else {},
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
        if batch and (last := latest_delivery(state, batch)) and last.of(LabelsRecord).earlier:
            later += [last] if batch.seq < commit.seq < last.seq else []
        if later:
            newest = max(later, key=lambda one: one.seq).of(LabelsRecord)
            raise InputError(
                f"Later labels have built on {name!r}. Retract them first, starting with "
                f"{newest.name!r}, and add them again afterwards."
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


class ForgetRows(Change[None]):
    """Lets every row index expire now."""

    def decide(self, transaction: Transaction) -> None:
        transaction.change(rows_from=transaction.seq + 1)


def _commit(transaction: Transaction, retraction: RetractionRecord, what: str) -> None:
    transaction.record = retraction
    if retraction.counted:
        health = transaction.state.replay.without(retraction, transaction.seq).health
        transaction.observe(Retracted(what, health, ()))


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
    transaction: Transaction, retracted: Commit, totals: Totals, said: Said
) -> dict[int, tuple[Symptom, ...]]:
    """Find again the symptoms of later batches that were judged with the retracted one.

    Those are the small batches that were pooled with it, and the first that repeated it.
    """
    ledger, limits = transaction.state.ledger, transaction.facts.thresholds
    batches = {
        seq: event
        for seq, events in said.items()
        for event in events
        if seq >= retracted.seq and isinstance(event, BatchArrived)
    }
    own, content = batches.pop(retracted.seq), retracted.of(BatchRecord).content
    revised: dict[int, tuple[Symptom, ...]] = {}
    between, is_original = 0.0, not _repeats(own)
    for seq, batch in batches.items():
        repeats, used = _repeats(batch), batch.signals.errors.rows
        if repeats and is_original and ledger.read(seq).of(BatchRecord).content == content:
            revised[seq] = tuple(one for one in batch.signals.symptoms if one not in repeats)
            repeats, is_original = (), False
        if used and used + between < limits.min_rows:
            commit = ledger.read(seq)
            earlier = (one.summary for one in totals.newest_first() if one.seq < seq)
            baseline = read_baseline(ledger, *commit.of(BatchRecord).judged_by)
            recent = pooled(commit.summary, earlier, limits)
            signals = baseline.examine(commit.summary, limits, recent=recent)[1]
            revised[seq] = (*signals.symptoms, *repeats)
        between += used if batch.moment > own.moment else 0
    return revised


def _repeats(batch: BatchArrived) -> tuple[Symptom, ...]:
    return tuple(symptom for symptom in batch.signals.symptoms if symptom.kind == REPEATED)
