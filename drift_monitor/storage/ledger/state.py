"""What the ledger's commits add up to.

The commits are the truth. The state is also kept as one file that is overwritten, so that a new
worker need not read them all. If that file is old, missing or damaged, they are replayed.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from drift_monitor.analysis.scan.summary import Summary
from drift_monitor.errors import InputError
from drift_monitor.plumbing.archive import Format
from drift_monitor.storage.ledger.cache import DamagedCache, Derived
from drift_monitor.storage.ledger.commits import Commit, Ledger
from drift_monitor.storage.ledger.index import ABSENT, Index, key
from drift_monitor.storage.ledger.totals import Sums

SNAPSHOT = "cache/state.npz"


@dataclass(frozen=True)
class Facts:
    """The small part of the state, in JSON values. Each commit carries those that it changes."""

    window: int = 7
    thresholds: dict[str, float] = field(default_factory=dict)
    segments: str | None = None
    max_segments: int = 20

    #: The commit whose payload is the current baseline, and the id it had before any labels.
    baseline: int | None = None
    baseline_id: str | None = None
    baselines: int = 0
    follow: str | None = None
    model_version: str | None = None
    #: The latest labels' commit, whose payload is the current noise model.
    labels: int | None = None

    #: Batches ever recorded, those of them that alerted, and when data was last heard of.
    steps: int = 0
    alerting_batches: int = 0
    heard: float = 0.0

    #: Alerts ever raised, each topic's unresolved one, and the time of its latest bad batch.
    alerts: int = 0
    open_alerts: dict[str, dict[str, Any]] = field(default_factory=dict)
    bad_times: dict[str, float] = field(default_factory=dict)
    #: For each alert target's hash, the number of the first alert that it is owed.
    targets: dict[str, int] = field(default_factory=dict)


class State:
    """The state after the first ``length`` commits, of which the dashboard shows ``published``."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.length = 0
        self.published = 0
        #: Whether other workers have made any of the commits after ``published``.
        self.shared = False
        self.facts = Facts()
        #: The report's history as of ``published``. Its layout belongs to the report.
        self.timeline: dict[str, Any] | None = None
        self._derived = Derived(ledger.cache)
        self.index = Index(self._derived)
        self.sums = Sums(ledger, self._derived)

    def advance(self, length: int) -> None:
        """Apply the commits up to ``length``. One that cannot be read changes nothing."""
        for seq in range(self.length, length):
            self._apply(self.ledger.read(seq))
            self.length = seq + 1

    def _apply(self, commit: Commit) -> None:
        record = commit.record
        if commit.kind == "batch":
            self.sums.add(commit)
        elif commit.kind == "retraction":
            self.sums = self.sums.without(record["retracts"])
        elif record.get("restart"):
            self.sums = Sums(self.ledger, self._derived)
        self.index.update(record.get("keys", ()), commit.seq)
        self.index.update(record.get("forget", ()), ABSENT)
        self.facts = Facts(**vars(self.facts) | record.get("facts", {}))

    def find(self, hashed: int) -> Commit | None:
        """Return the commit that an index key points at."""
        seq = self.index.find(hashed)
        return None if seq is None else self.ledger.read(seq)

    def is_retracted(self, commit: Commit) -> bool:
        """Tell whether a commit is a batch or labels that a later one has taken back."""
        name = {"batch": "batch_id", "labels": "labels_id"}.get(commit.kind)
        return name is not None and self.index.find(key(name, commit.record[name])) != commit.seq

    def save(self, timeline: dict[str, Any]) -> None:
        """Store the snapshot. This also records that everything in it has been published."""
        pages = self.sums.pages.items()
        meta = {
            "length": self.length,
            "entry": self.ledger.entry(self.length - 1),
            "runs": self.ledger.runs,
            "facts": vars(self.facts),
            "timeline": timeline,
            "index": self.index.files,
            "pages": [[n, hex(bits), self.sums.subtotals.get(n)] for n, bits in pages],
        }
        arrays: dict[str, Any] = {"tail": self.index.tail}
        for name, summary in (("closed", self.sums.closed), ("open", self.sums.open)):
            if summary is not None:
                arrays[name] = np.frombuffer(summary.to_bytes(), np.uint8)
        self._derived.save()
        self.ledger.cache.write(SNAPSHOT, Format("state").pack(meta, arrays))
        self.published, self.timeline, self.shared = self.length, timeline, False

    def published_by_anyone(self) -> int:
        """Return how many commits are charted. Charting again is harmless, but on SQLite slow."""
        content = self.ledger.cache.read(SNAPSHOT) if self.shared and self.published else None
        with suppress(InputError):
            meta = Format("state").unpack(content)[0] if content else {"length": 0}
            length: int = meta["length"]
            reaches = self.published < length <= self.length
            if reaches and self.ledger.entry(length - 1) == meta["entry"]:
                return length
        return self.published

    @classmethod
    def load(cls, ledger: Ledger) -> State:
        """Return the stored snapshot, or the empty state if there is none to trust."""
        # A second look, because a server can cut short a file that is replaced as it is sent.
        for _ in range(2):
            if (content := ledger.cache.read(SNAPSHOT)) is None:
                break
            try:
                return cls._restore(ledger, *Format("state").unpack(content))
            except (InputError, DamagedCache):
                continue
        return cls(ledger)

    @classmethod
    def _restore(cls, ledger: Ledger, meta: dict[str, Any], arrays: dict[str, Any]) -> State:
        # After a restore from backups, the artifacts can be ahead of the database.
        if not ledger.resume(meta["runs"], meta["length"] - 1, meta["entry"]):
            raise DamagedCache(SNAPSHOT)
        state = cls(ledger)
        state.length = state.published = meta["length"]
        state.facts, state.timeline = Facts(**meta["facts"]), meta["timeline"]
        state.index = Index(state._derived, meta["index"], arrays["tail"].tolist())
        state.sums.pages = {number: int(bits, 16) for number, bits, _ in meta["pages"]}
        state.sums.subtotals = {number: file for number, _, file in meta["pages"] if file}
        state.sums.closed, state.sums.open = (
            Summary.from_bytes(arrays[name].tobytes()) if name in arrays else None
            for name in ("closed", "open")
        )
        return state
