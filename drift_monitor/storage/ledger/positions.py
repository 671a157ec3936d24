"""How far each source has been read. A position moves in the same commit as its rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from drift_monitor.storage.ledger.index import key
from drift_monitor.storage.ledger.state import State
from drift_monitor.storage.records import Commit


class StalePosition(Exception):
    """Another worker has moved this position. Nothing was written: read it again."""


@dataclass(frozen=True)
class Position:
    """How far a source has been read. ``version`` tells whether anyone has moved it since."""

    key: str
    value: Any = None
    version: int | None = None

    def moved_to(self, value: Any) -> Position:
        """Return the position to commit with the rows that lead up to ``value``."""
        return replace(self, value=value)


def moves(state: State, name: str) -> Iterator[tuple[Commit, Any]]:
    """Yield the commits that moved the position ``name``, and where to, newest first."""
    hashed = key("position", name)
    seq = state.index.find(hashed)
    while seq is not None:
        commit = state.ledger.read(seq)
        move = commit.moves[hashed]
        yield commit, move.value
        seq = move.previous


def read_position(state: State, name: str) -> Position:
    """Return where the source ``name`` stands."""
    positions = (Position(name, value, commit.seq) for commit, value in moves(state, name))
    return next(positions, Position(name))
