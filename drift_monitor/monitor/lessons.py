"""The chain of commits that have taught the noise model, and the labels that a status shows."""

from __future__ import annotations

from collections.abc import Iterator

from drift_monitor.analysis.refit.history import RefitHistory
from drift_monitor.monitor.transaction import Transaction
from drift_monitor.policy.series import Moment
from drift_monitor.storage.records import Commit


def taught_since(transaction: Transaction, seq: int) -> Iterator[Commit]:
    """Yield the labels from commit ``seq`` on that the noise model has learnt, newest first."""
    link = transaction.facts.labels
    while link is not None and link >= seq:
        commit = transaction.state.ledger.read(link)
        yield commit
        link = commit.labels.previous


def refit_history(transaction: Transaction, seq: int | None) -> RefitHistory:
    """Return the sums for a refit as the labels of a commit left them."""
    stored = b"" if seq is None else transaction.state.ledger.read(seq).labels.refit_history
    return RefitHistory.from_bytes(stored) if stored else RefitHistory()


def show_if_latest(transaction: Transaction, seq: int, moment: Moment) -> None:
    """Let the status show the labels that a commit stands for, unless it has later ones."""
    shown = transaction.state.shown_labels()
    if shown is None or moment >= shown[1].moment:
        transaction.change(shown_labels=seq)
