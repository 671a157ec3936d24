"""Sort a stream of rows into days or hours, in bounded memory."""

from __future__ import annotations

import tempfile
from array import array
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, tzinfo
from typing import Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from drift_monitor.errors import InputError

PeriodLength = Literal["day", "hour"]

#: The period of rows without a usable time, and of all rows if nothing is split. It sorts first.
UNDATED = -1
#: Rows are sorted in runs of this many bytes, and as many again stay out of the temporary file.
RUN_BYTES = 32 << 20
#: Over eleven years of hours. More suggests a column that holds no times, and each is a commit.
MAX_PERIODS = 100_000
#: Every time zone's hours begin at a multiple of this many seconds.
_QUARTER = 900
#: A day's margin keeps every period's start after 1970, which is as early as MLflow can chart.
_EARLIEST, _LATEST = 86_400, datetime.fromisoformat("9000-01-01T00:00Z").timestamp()


class Periods:
    """Rows grouped by the start of their period, in seconds. Use it in a `with` block.

    Days and hours are those of `zone`. With `every` None, rows come without times, as one period.
    """

    def __init__(self, every: PeriodLength | None, zone: tzinfo = UTC) -> None:
        self._every, self._zone = every, zone
        self._run: list[tuple[pa.RecordBatch, NDArray[np.int64]]] = []
        self._run_bytes = 0
        self._file = tempfile.SpooledTemporaryFile(RUN_BYTES)  # noqa: SIM115
        #: For each period, the offset and the length of each of its pieces in the file.
        self._pieces: dict[int, array[int]] = defaultdict(lambda: array("q"))

    def __enter__(self) -> Periods:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def add(self, batch: pa.RecordBatch, times: pa.Array | None) -> None:
        """Take some rows and their times. A period keeps its rows in the order given."""
        if not len(batch):
            return
        if self._run and (self._run_bytes > RUN_BYTES or batch.schema != self._run[0][0].schema):
            self._write_run()
        starts = np.full(len(batch), UNDATED)
        if times is not None:
            per_second = 1000 ** ("s", "ms", "us", "ns").index(times.type.unit)
            seconds = times.cast(pa.int64()).fill_null(UNDATED).to_numpy() // per_second
            dated = (seconds >= _EARLIEST) & (seconds < _LATEST)
            quarters, which = np.unique(seconds[dated] // _QUARTER, return_inverse=True)
            naive = times.type.tz is None
            found = [self._start(quarter * _QUARTER, naive) for quarter in quarters.tolist()]
            starts[dated] = np.array(found, np.int64)[which]
        self._run.append((batch, starts))
        self._run_bytes += batch.nbytes

    def starts(self) -> list[int]:
        """Return the periods that have rows, oldest first."""
        self._write_run()
        return sorted(self._pieces)

    def batches(self, start: int) -> Iterator[pa.RecordBatch]:
        """Yield one period's rows."""
        pieces = self._pieces[start]
        for offset, length in zip(pieces[::2], pieces[1::2], strict=True):
            self._file.seek(offset)
            yield from pa.ipc.open_stream(self._file.read(length))

    def time(self, start: int) -> float | None:
        """Return the timestamp of a period's batch."""
        return None if start == UNDATED else start

    def label(self, start: int) -> str:
        """Return a period's name, such as ``2026-03-01`` or ``2026-03-01T14+0100``."""
        if self._every is None:
            return ""
        if start == UNDATED:
            return "undated"
        moment = datetime.fromtimestamp(start, self._zone)
        return f"{moment:%Y-%m-%d}" if self._every == "day" else f"{moment:%Y-%m-%dT%H%z}"

    def _start(self, seconds: int, naive: bool) -> int:
        moment, zone = datetime.fromtimestamp(seconds, UTC), self._zone
        moment = moment.replace(tzinfo=zone) if naive else moment.astimezone(zone)
        moment = moment.replace(minute=0)
        if self._every == "day":
            moment = moment.replace(hour=0, fold=0)
        return int(moment.timestamp())

    def _write_run(self) -> None:
        if not self._run:
            return
        rows = pa.Table.from_batches([batch for batch, _ in self._run])
        starts = np.concatenate([starts for _, starts in self._run])
        self._run, self._run_bytes = [], 0
        if (starts[1:] < starts[:-1]).any():
            order = np.argsort(starts, kind="stable")
            rows, starts = rows.take(order), starts[order]
        periods, firsts, counts = np.unique(starts, return_index=True, return_counts=True)
        for start, first, count in zip(periods.tolist(), firsts, counts, strict=True):
            offset = self._file.seek(0, 2)
            with pa.ipc.new_stream(self._file, rows.schema) as writer:
                writer.write_table(rows.slice(first, count))
            self._pieces[start].extend((offset, self._file.tell() - offset))
        if len(self._pieces) > MAX_PERIODS:
            raise InputError(
                f"The time column spans more than {MAX_PERIODS:,} periods. Split by the day, or "
                "check 'split.column'."
            )
