"""Where a position stands for rows that are given by hand, which may follow a retraction."""

from __future__ import annotations

from typing import Any

from drift_monitor.storage.ledger.draft import Draft
from drift_monitor.storage.ledger.index import key
from drift_monitor.storage.ledger.positions import moves
from drift_monitor.storage.ledger.state import State
from drift_monitor.storage.records import BatchRecord, Commit, LabelsRecord


def _repeat_name(seq: int) -> str:
    return f"repeats:{seq}"


def note_repeat(draft: Draft, earlier: Commit) -> None:
    """Say that the positions which this commit moves are past rows that `earlier` has counted."""
    draft.move(_repeat_name(draft.seq), earlier.seq)


def standing(state: State, name: str) -> tuple[Any, Commit | None]:
    """Return the stored position after the last commit of rows that is not retracted, and that."""
    stored = None
    for commit, value in moves(state, name):
        stored = value if stored is None else stored
        if repeated := commit.moves.get(key("position", _repeat_name(commit.seq))):
            commit = state.ledger.read(repeated.value)
        if isinstance(commit.record, BatchRecord | LabelsRecord):
            if not state.is_retracted(commit):
                return stored, commit
            stored = None
    return stored, None
