"""Taking labels by id back: those of a delivery, or those of a batch."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from drift_monitor.errors import InputError
from drift_monitor.monitor.joining.books import Books
from drift_monitor.monitor.joining.commits import wait_for_rows
from drift_monitor.monitor.transaction import Transaction
from drift_monitor.policy.events import SkippedLabelsRetracted
from drift_monitor.storage.ledger.index import key
from drift_monitor.storage.records import BatchLabels, Commit, JoinedRecord


def without_delivery(
    transaction: Transaction, delivery: Commit
) -> tuple[list[BatchLabels], list[int]]:
    """Return what the batches' labels are without the last delivery, and the commits it is in."""
    state, facts, seq = transaction.state, transaction.facts, delivery.seq
    record, books = delivery.of(JoinedRecord), Books(transaction)
    if facts.delivered is not None and facts.delivered != seq:
        raise InputError(
            f"Later labels have built on {record.name!r}. Send the right values, which replace "
            "the wrong ones, or retract the later labels first, starting with "
            f"{state.ledger.read(facts.delivered).labels.name!r}."
        )
    joined = state.replay.since(seq, transaction.seq).joined
    commits = [state.ledger.read(one) for one, deliveries in joined.items() if seq in deliveries]
    parts = []
    for batch in sorted({p.batch for one in commits for p in one.of(JoinedRecord).parts}):
        known = state.labels_by_id(batch)
        if known is None or not known.commits:
            continue
        if known.commits[0] < facts.rows_from:
            raise InputError(
                f"Labels {record.name!r} can no longer be retracted: the row index of batch "
                f"{books.batch(batch).name!r} has expired. Retract that batch instead."
            )
        held = books.held(batch)
        rest = held.take(held.deliveries != seq)
        name = state.ledger.read(int(rest.deliveries.max())).labels.name if len(rest) else ""
        parts.append(books.restated(batch, held, rest, name or ""))
    waiting = {one: rows for one, rows in facts.waiting.items() if one != seq}
    transaction.change(delivered=record.earlier, waiting=waiting)
    transaction.forgotten.append(key("delivery", seq))
    if record.matches.found is None:
        transaction.observe(SkippedLabelsRetracted(), more=True)
    return parts, [one.seq for one in commits]


def without_batch(transaction: Transaction, batch: int) -> list[BatchLabels]:
    """Take a batch's labels off it. They wait again, for the time that they have left."""
    known = transaction.state.labels_by_id(batch)
    if known is None or not known.commits:
        return []
    if known.commits[0] >= transaction.facts.rows_from:
        deliveries, rows = np.unique(Books(transaction).held(batch).deliveries, return_counts=True)
        wait_for_rows(transaction, dict(zip(deliveries.tolist(), rows.tolist(), strict=True)))
    transaction.keys.append(key("joined", batch))
    counted, points = dict.fromkeys(known.commits), replace(known.points, values={})
    return [BatchLabels(batch, [], "", counted, known.after, None, points)]
