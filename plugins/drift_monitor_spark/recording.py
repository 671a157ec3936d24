"""Recording Spark frames, and the micro-batches of a stream, in a monitor."""

from collections.abc import Callable
from typing import Any

from pyspark.sql import DataFrame

from drift_monitor import InputError, Monitor, Summary
from drift_monitor.analysis.scan.segments import Segments
from drift_monitor.errors import shareable
from drift_monitor.monitor import IngestResult, Intake
from drift_monitor_spark.summarizing import summarize_leniently


def ingest(
    dataframe: DataFrame, monitor: Monitor | str, batch_id: str | None = None, **options: Any
) -> IngestResult:
    """Record a frame, by the monitor's own baseline and segments, as ``Monitor.ingest`` does."""
    monitor = _open(monitor)
    return monitor.ingest(_sums(dataframe, monitor), batch_id, **options)


def sink(monitor: Monitor | str, stream: str | None = None) -> Callable[[DataFrame, int], None]:
    """Return a ``foreachBatch`` function that records each micro-batch once, however often it runs.

    A batch's id is its number after ``stream``, by default the query's id. Spark keeps that in the
    checkpoint, so it lasts just as long as the numbering does.
    """
    opened = _open(monitor)
    opened.baseline()  # A wrong name fails here, and not later inside the query.

    def record(dataframe: DataFrame, number: int) -> None:
        batch_id = f"{stream or _query_id(dataframe)}/{number}"
        try:
            sums = _sums(dataframe, opened)
        except InputError as error:
            # The query stops here, and the monitor must not stay ok behind it.
            message = f"Micro-batch {batch_id} cannot be read, so its stream has stopped. "
            message += shareable(error)
            Intake(opened).report_problem(f"problem:{batch_id}", message)
            opened.flush()
            raise
        # Spark also runs batches without rows, just to move a watermark.
        if (sums.total if isinstance(sums, Segments) else sums).rows:
            opened.ingest(sums, batch_id)

    return record


def _open(monitor: Monitor | str) -> Monitor:
    return monitor if isinstance(monitor, Monitor) else Monitor(monitor)


def _sums(dataframe: DataFrame, monitor: Monitor) -> Summary | Segments:
    baseline, (by, most) = monitor.baseline(), Intake(monitor).segmenting
    return summarize_leniently(dataframe, baseline, by, most)


def _query_id(dataframe: DataFrame) -> str:
    query = dataframe.sparkSession.sparkContext.getLocalProperty("sql.streaming.queryId")
    if query is None:
        raise InputError("Outside a streaming query, name the stream: sink(monitor, stream=NAME).")
    return query
