"""Transactions on a monitor: read the state, draft a commit, and start again if another won."""

from __future__ import annotations

import logging
import secrets
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from drift_monitor.analysis.baseline import Baseline
from drift_monitor.errors import InputError, StoreError
from drift_monitor.storage.ledger.cache import DamagedCache
from drift_monitor.storage.ledger.commits import PAGE, Commit, Ledger, Rewound
from drift_monitor.storage.ledger.index import key
from drift_monitor.storage.ledger.state import State
from drift_monitor.storage.tracking.home import find_home
from drift_monitor.storage.tracking.names import UnknownMonitor, check_name
from drift_monitor.storage.tracking.store import PurgedRun, Store

T = TypeVar("T")
log = logging.getLogger("drift_monitor")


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
        move = commit.record["positions"][str(hashed)]
        yield commit, move["value"]
        seq = move["previous"]


def read_position(state: State, name: str) -> Position:
    """Return where the source ``name`` stands."""
    positions = (Position(name, value, commit.seq) for commit, value in moves(state, name))
    return next(positions, Position(name))


class Draft:
    """The next commit, while it is being decided. One that changes nothing is not written."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.seq = state.length
        self.now = time.time()
        self.facts = state.facts
        self.record: dict[str, Any] = {}
        self.payload = b""

    def change(self, **facts: Any) -> None:
        self.facts = replace(self.facts, **facts)

    def extend(self, name: str, items: Iterable[Any]) -> None:
        """Add to one of the record's lists."""
        for item in items:
            self.record.setdefault(name, []).append(item)

    def see(self, names: Iterable[str]) -> None:
        """Remember a source's keys for ever."""
        keys = [key("seen", name) for name in names]
        found = self.state.index.find_all(keys)
        self.extend("keys", (one for one, seq in zip(keys, found, strict=True) if seq < 0))

    def require(self, positions: Iterable[Position]) -> None:
        """Move positions with this commit, unless another commit has moved any of them."""
        for position in positions:
            if self.state.index.find(key("position", position.key)) != position.version:
                raise StalePosition(position.key)
            self.move(position.key, position.value)

    def move(self, name: str, value: Any) -> None:
        hashed = key("position", name)
        self.extend("keys", [hashed])
        move = {"value": value, "previous": self.state.index.find(hashed)}
        self.record.setdefault("positions", {})[str(hashed)] = move

    def commit(self) -> Commit | None:
        before = vars(self.state.facts)
        facts = {name: value for name, value in vars(self.facts).items() if value != before[name]}
        if not (facts or self.record):
            return None
        # The token makes two workers' drafts differ, so that only one can find its own accepted.
        record = {"kind": "mark", "recorded": self.now, "token": secrets.token_hex(8)}
        return Commit(self.seq, record | self.record | {"facts": facts}, self.payload)


class Journal:
    """One monitor's state in this process. It connects on first use and is thread-safe."""

    def __init__(self, name: str, tracking_uri: str | None) -> None:
        self.name = check_name(name)
        self.store = Store(tracking_uri)
        self.lock = threading.RLock()
        self._state: State | None = None
        self._baseline: tuple[object, Baseline] | None = None

    def _sync(self, *, create: bool) -> State:
        known = self._state is not None
        if self._state is None:
            home = find_home(self.store, self.name, create=create)
            if home is None:
                raise self._unknown()
            self._state = State.load(Ledger(home))
        state = self._state
        try:
            length = state.ledger.length(at_least=state.length)
        except (PurgedRun, Rewound):
            self._state = self._baseline = None  # The store may have been restored from a backup.
            if not known:
                raise
            return self._sync(create=create)
        if length - state.length > PAGE // 2 and state.length:
            self._state = state = max(state, State.load(state.ledger), key=lambda s: s.length)
            length = state.ledger.length()
        state.shared |= length > state.length
        state.advance(length)
        if state.facts.baseline is None and not create:
            raise self._unknown()
        return state

    def _unknown(self) -> UnknownMonitor:
        return UnknownMonitor(
            f"There is no monitor {self.name!r} in {self.store.label}. Check the name and the "
            f"tracking URI, or give it a baseline with `drift-monitor fit --name`."
        )

    def read(self, look: Callable[[State], T], *, fresh: bool = True, create: bool = False) -> T:
        """Return ``look(state)``. Without ``fresh``, the state last seen will do."""
        with self.lock:
            try:
                stale = None if fresh else self._state
                return look(stale or self._sync(create=create))
            except DamagedCache as error:
                log.warning("%s: %s is damaged; rebuilding it from the ledger.", self.name, error)
                assert self._state is not None
                self._state = State(self._state.ledger)
                self._state.advance(self._state.ledger.length())
                return look(self._state)

    def write(self, decide: Callable[[Draft], T], *, fresh: bool = True, create: bool = False) -> T:
        """Let ``decide`` fill in a draft and commit it, again and again until no one else wins."""

        def attempt(state: State) -> tuple[bool, T]:
            draft = Draft(state)
            result = decide(draft)
            commit = draft.commit()
            if commit is not None and not state.ledger.append(commit):
                return False, result
            state.advance(state.length + (commit is not None))
            return True, result

        while True:
            won, result = self.read(attempt, fresh=fresh, create=create)
            if won:
                return result
            fresh = True

    def baseline(self, state: State) -> Baseline:
        """Return the current baseline, labels included."""
        version = fit, labels = state.facts.baseline, state.facts.labels
        assert fit is not None
        if self._baseline is None or self._baseline[0] != version:
            self._baseline = version, read_baseline(state.ledger, fit, labels)
        return self._baseline[1]


def read_baseline(ledger: Ledger, fit: int, labels: int | None) -> Baseline:
    """Return the baseline of commit ``fit``, with the noise model of commit ``labels``."""
    try:
        baseline = Baseline.from_bytes(ledger.read(fit).payload)
        if labels is None:
            return baseline
        return baseline.with_noise_from_bytes(ledger.read(labels).payload)
    except InputError as error:
        raise StoreError(f"The baseline of {ledger.home.name!r} cannot be read. {error}") from None
