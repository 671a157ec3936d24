"""The model's health as it follows from the commits, with or without some of them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import NamedTuple

from drift_monitor.analysis.assessment import Thresholds
from drift_monitor.policy.events import (
    BaselineSet,
    BatchArrived,
    LabelsArrived,
    Observation,
    ThresholdsSet,
)
from drift_monitor.policy.health import Health, observe
from drift_monitor.policy.series import Moment
from drift_monitor.storage.codecs.health import decode_health, encode_health
from drift_monitor.storage.ledger.cache import Cache
from drift_monitor.storage.ledger.commits import PAGE, Ledger
from drift_monitor.storage.records import (
    BaselineRecord,
    BatchRecord,
    Commit,
    LabelsRecord,
    RetractionRecord,
)

Said = dict[int, list[Observation]]


class _Outcome(NamedTuple):
    """What the commits before ``end`` add up to."""

    health: Health
    checkpoints: dict[int, str]
    end: int


@dataclass
class Stretch:
    """What each commit from ``start`` on still says, and the batch id of each that has labels."""

    start: int
    said: Said = field(default_factory=dict)
    labelled: dict[int, str | None] = field(default_factory=dict)


class Replay:
    """Keeps the health at the start of each page, so that a retraction replays only from there.

    ``find_batch`` returns the commit that has a batch id.
    """

    def __init__(
        self, ledger: Ledger, cache: Cache, find_batch: Callable[[str], int | None]
    ) -> None:
        self._ledger, self._cache, self._find_batch = ledger, cache, find_batch
        self.health = Health()
        #: For each page but the first, the file with the health before its first commit.
        self.checkpoints: dict[int, str] = {}
        # The work done for a retraction that is being decided. Without it, a long replay would
        # lose every race against a busy daemon, and be done once more when it is applied.
        self._stretch: Stretch | None = None
        self._trial: tuple[RetractionRecord, _Outcome] | None = None

    def apply(self, commit: Commit) -> None:
        """Take the next commit."""
        record, before = commit.record, _Outcome(self.health, self.checkpoints, commit.seq)
        if isinstance(record, RetractionRecord):
            before = self.without(record, commit.seq) if record.counted else before
            self._stretch = self._trial = None
        said = {commit.seq: list(self._observations(commit))}
        self.health, self.checkpoints, _ = self._after(before, said)

    def since(self, seq: int, end: int) -> Stretch:
        """Return the commits from the start of the page of ``seq``, up to ``end``."""
        start = seq // PAGE * PAGE
        if self._stretch is None or self._stretch.start != start:
            self._stretch = Stretch(start)
        stretch = self._stretch
        for commit in map(self._ledger.read, range(start + len(stretch.said), end)):
            stretch.said[commit.seq] = list(self._observations(commit))
            if isinstance(commit.record, LabelsRecord):
                stretch.labelled[commit.seq] = commit.record.judged.batch_id
            elif isinstance(commit.record, RetractionRecord):
                _take_back(commit.record, stretch.said)
        return stretch

    def without(self, retraction: RetractionRecord, end: int) -> _Outcome:
        """Return what the commits before ``end`` add up to, once a retraction is applied."""
        stretch = self.since(retraction.retracts, end)
        if self._trial is not None and self._trial[0] == retraction:
            before = self._trial[1]
        else:
            file = self.checkpoints[stretch.start // PAGE] if stretch.start else None
            health = decode_health(self._cache.get(file)) if file else Health()
            before = _Outcome(health, self.checkpoints, stretch.start)
        said = {seq: list(stretch.said[seq]) for seq in range(before.end, end)}
        _take_back(retraction, said)
        self._trial = retraction, self._after(before, said)
        return self._trial[1]

    def _after(self, before: _Outcome, said: Said) -> _Outcome:
        health, checkpoints, end = before
        for seq, observations in said.items():
            if seq and not seq % PAGE:
                checkpoints = checkpoints | {seq // PAGE: self._cache.put(encode_health(health))}
            health = reduce(observe, observations, health)
        return _Outcome(health, checkpoints, end + len(said))

    def _observations(self, commit: Commit) -> Iterator[Observation]:
        if "thresholds" in commit.changes:
            yield ThresholdsSet(Thresholds(**commit.changes["thresholds"]))
        match record := commit.record:
            case BaselineRecord(restart=True):
                yield BaselineSet()
            case BatchRecord():
                yield record.judged.event(commit.seq, commit.recorded)
            case LabelsRecord(current=True):
                yield self._labels(record, commit.seq)

    def _labels(self, record: LabelsRecord, seq: int) -> LabelsArrived:
        """Format 1 stored the id of the labels' batch, but not its place in the ledger."""
        event, name = record.judged.event(), record.judged.batch_id
        if event.moment.order >= 0:
            return event
        batch = self._find_batch(name) if name else None
        return replace(event, moment=Moment(event.moment.time, min(batch or seq, seq)))


def _take_back(retraction: RetractionRecord, said: Said) -> None:
    """Remove what was retracted, and every trace of it from what came after."""
    gone = {retraction.retracts, *retraction.labels}
    for seq in said.keys() & gone:
        said[seq] = [one for one in said[seq] if isinstance(one, ThresholdsSet)]
    for seq, observations in said.items():
        if seq > retraction.retracts and observations:
            batch = observations[-1]
            if isinstance(batch, BatchArrived):
                if seq in retraction.symptoms:
                    signals = replace(batch.signals, symptoms=retraction.symptoms[seq])
                    batch = replace(batch, signals=signals)
                unlearnt = retraction.unlearnt is not None and seq > retraction.unlearnt
                observations[-1] = batch.without_learning() if unlearnt else batch
