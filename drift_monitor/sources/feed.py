"""What a source sees of its monitor during one tick."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from drift_monitor.analysis.baseline import Baseline
from drift_monitor.display.wording import count
from drift_monitor.errors import StoreError
from drift_monitor.monitor import (
    IngestResult,
    Intake,
    LabelResult,
    Progress,
)
from drift_monitor.tables import Table

#: A wrong glob can match thousands of bad files. A warning spells out this many.
_MOST_TOLD = 5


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
    _seen: list[str] = field(default_factory=list)
    _problems: dict[str, str] = field(default_factory=dict)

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
            result = self.intake.add_labels(table, progress, timestamp=timestamp, arrived=arrived)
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
        """Note a problem for `warn`, once for each `name` over all ticks and workers.

        Only after the warning is `seen` committed, so a tick that dies meets the problem again.
        """
        self._seen += seen
        key, message = self.key(f"problem:{name}"), self.redact(message)
        if key not in self._problems and self.intake.unseen([key]):
            self._problems[key] = message
            self.on_skip(message)

    def warn(self) -> None:
        """Send one warning for all that was reported. Rows that are counted after it end it."""
        problems, seen, self._problems, self._seen = self._problems, self._seen, {}, []
        # Another worker may have told of some meanwhile.
        keys = self.intake.unseen(list(problems)) if problems else []
        if keys:
            lines = [problems[key] for key in keys[:_MOST_TOLD]]
            if more := len(keys) - len(lines):
                lines.append(f"{count(more, 'more file')} had to be skipped. The log names each.")
            self.intake.report_problem(keys[0], "\n".join(lines), labels=self.labels)
        if keys[1:] or seen:
            self.intake.mark(Progress([*keys[1:], *seen]))
