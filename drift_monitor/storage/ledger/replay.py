"""The model's health as it follows from the commits, with or without some of them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from drift_monitor.analysis.assessment import Thresholds
from drift_monitor.policy.events import (
    BaselineSet,
    BatchArrived,
    Observation,
    ThresholdsSet,
)
from drift_monitor.policy.health import Health, observe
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


def _observations(commit: Commit) -> Iterator[Observation]:
    if "thresholds" in commit.changes:
        yield ThresholdsSet(Thresholds(**commit.changes["thresholds"]))
    match record := commit.record:
        case BaselineRecord(restart=True):
            yield BaselineSet()
        case BatchRecord():
            yield record.judged.event(commit.seq, commit.recorded)
        case LabelsRecord(current=True):
            yield record.judged.event()


class Replay:
    """Keeps the health at the start of each page, so that a retraction replays only from there."""

    def __init__(self, ledger: Ledger, cache: Cache) -> None:
        self._ledger, self._cache = ledger, cache
        self.health = Health()
        #: For each page but the first, the file with the health before its first commit.
        self.checkpoints: dict[int, str] = {}

    def apply(self, commit: Commit) -> None:
        """Take the next commit."""
        record, health, checkpoints = commit.record, self.health, dict(self.checkpoints)
        steps = [(commit.seq, list(_observations(commit)))]
        if isinstance(record, RetractionRecord) and record.counted:
            health, earlier = self.without(record, commit.seq)
            steps = [*earlier, *steps]
        for seq, observations in steps:
            if seq and not seq % PAGE:
                checkpoints[seq // PAGE] = self._cache.put(encode_health(health))
            for observation in observations:
                health = observe(health, observation)
        self.health, self.checkpoints = health, checkpoints

    def without(
        self, retraction: RetractionRecord, end: int
    ) -> tuple[Health, list[tuple[int, list[Observation]]]]:
        """Return a health from before a retracted commit, and what each commit since still says."""
        page = retraction.retracts // PAGE
        before = decode_health(self._cache.get(self.checkpoints[page])) if page else Health()
        said: dict[int, list[Observation]] = {}
        for seq in range(page * PAGE, end):
            commit = self._ledger.read(seq)
            said[seq] = list(_observations(commit))
            if isinstance(commit.record, RetractionRecord):
                _take_back(commit.record, said)
        _take_back(retraction, said)
        return before, list(said.items())


def _take_back(retraction: RetractionRecord, said: dict[int, list[Observation]]) -> None:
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
