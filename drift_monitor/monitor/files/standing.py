"""Where a position stands for rows that are given by hand, which may follow a retraction."""

from __future__ import annotations

from typing import Any

from drift_monitor.storage.ledger.positions import moves
from drift_monitor.storage.ledger.state import State
from drift_monitor.storage.records import BatchRecord, Commit, LabelsRecord


def standing(state: State, name: str) -> tuple[Any, Commit | None]:
    """Return the stored position after the last commit of rows that is not retracted, and that."""
    stored = None
    for commit, value in moves(state, name):
        stored = value if stored is None else stored
        if isinstance(commit.record, BatchRecord | LabelsRecord):
            if not state.is_retracted(commit):
                return stored, commit
            stored = None
    return stored, None
