"""What a source sees of its monitor during one tick."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from drift_monitor.analysis.baseline import Baseline
from drift_monitor.errors import StoreError
from drift_monitor.monitor import (
    IngestResult,
    Intake,
    LabelResult,
    Progress,
)
from drift_monitor.tables import Table

#: A wrong glob can match thousands of bad files. Past this many in a tick, they share one alert.
_MAX_REPORTS = 5


class SourceError(StoreError):
    """A source cannot be reached. The store may be fine, so it can record that."""


@dataclass
class Feed:
    """Takes a source's rows to the monitor, as batches or as labels."""

    intake: Intake
    baseline: Baseline
    labels: bool
    redact: Callable[[str], str]
    on_result: Callable[[IngestResult | LabelResult], None]
    on_skip: Callable[[str], None]
    should_stop: Callable[[], bool]
    _reported: int = 0
    _seen: list[str] = field(default_factory=list)
    _held_back: dict[str, str] = field(default_factory=dict)

    def key(self, name: str) -> str:
        """Return a key of this feed's own: one file may give both batches and labels."""
        return f"labels:{name}" if self.labels else name

    def record(
        self,
        table: Table,
        progress: Progress,
        *,
        origin: str,
        timestamp: float | None = None,
        arrived: float | None = None,
        fingerprint: str | None = None,
    ) -> IngestResult | LabelResult:
        """Commit rows with the source's new position. `arrived` stands in for a `timestamp`."""
        result: IngestResult | LabelResult
        if self.labels:
            result = self.intake.add_labels(table, progress, timestamp=timestamp)
        else:
            result = self.intake.ingest(
                table,
                progress,
                timestamp=timestamp,
                arrived=arrived,
                origin=origin,
                fingerprint=fingerprint,
            )
        self.on_result(result)
        return result

    def report(self, name: str, message: str, seen: Sequence[str] = ()) -> None:
        """Warn once for each `name`, over all ticks and workers. Only then is `seen` committed."""
        self._seen += seen
        key, message = self.key(f"problem:{name}"), self.redact(message)
        if not self.intake.unseen([key]):
            return
        if self._reported >= _MAX_REPORTS:
            self._held_back[key] = message
            self.on_skip(message)
        elif self.intake.report_problem(key, message, labels=self.labels):
            self._reported += 1
            self.on_skip(message)

    def report_rest(self) -> None:
        """Send one warning for the problems that `report` held back."""
        keys, messages = list(self._held_back), list(self._held_back.values())
        if keys:
            others = f"\n{len(keys) - 1:,} more files were skipped. The log names each."
            message = messages[0] + (others if keys[1:] else "")
            self.intake.report_problem(keys[0], message, labels=self.labels)
        if keys or self._seen:
            self.intake.mark(Progress([*keys, *self._seen]))
