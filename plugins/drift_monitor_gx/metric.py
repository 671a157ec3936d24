"""The one metric behind every expectation, so that they share a pass over the batch."""

from __future__ import annotations

import logging
from dataclasses import dataclass
from typing import Any

from great_expectations.execution_engine.pandas_execution_engine import PandasExecutionEngine
from great_expectations.execution_engine.sparkdf_execution_engine import SparkDFExecutionEngine
from great_expectations.execution_engine.sqlalchemy_execution_engine import (
    SqlAlchemyExecutionEngine,
)
from great_expectations.expectations.metrics.metric_provider import metric_value
from great_expectations.expectations.metrics.table_metric_provider import TableMetricProvider

from drift_monitor import Assessment, Baseline, Summary, resolve_baseline
from drift_monitor.errors import shareable
from drift_monitor.plumbing.redaction import scrub
from drift_monitor_gx.batches import EngineBatch, PandasBatch, SparkBatch, SqlBatch

log = logging.getLogger("drift_monitor")

METRIC = "table.drift_monitor"
SOURCE_KEYS = ("baseline", "tracking_uri", "load_model")


@dataclass(frozen=True, eq=False)
class Measured:
    """A batch, and what the baseline at ``source`` made of it."""

    batch: EngineBatch
    source: str
    baseline: Baseline
    summary: Summary
    assessment: Assessment

    def __deepcopy__(self, memo: object) -> Measured:
        return self  # Results are copied whenever they are stored, and this holds the rows.


def _measure(batch: EngineBatch, options: dict[str, Any]) -> Measured | str:
    """Return the measurement, or why there is none.

    An exception would make Great Expectations read the batch three times, and put its traceback,
    with any cell that it quotes, into Data Docs as markup.
    """
    source = options["baseline"]
    try:
        baseline = resolve_baseline(
            source, options["tracking_uri"], load_model=bool(options["load_model"])
        )
        summary = batch.summarize(baseline)
    except Exception as error:  # A database or Spark may raise anything, and quote a cell in it.
        log.warning("The batch could not be checked: %s", scrub(str(error)))
        return shareable(error)
    return Measured(batch, source, baseline, summary, baseline.assess(summary))


class DriftMetric(TableMetricProvider):
    metric_name = METRIC
    value_keys = SOURCE_KEYS

    @metric_value(engine=PandasExecutionEngine)
    def _pandas(cls, execution_engine: Any, **given: Any) -> Measured | str:
        frame = execution_engine.get_domain_records(given["metric_domain_kwargs"])
        return _measure(PandasBatch(frame), given["metric_value_kwargs"])

    @metric_value(engine=SqlAlchemyExecutionEngine)
    def _sql(cls, execution_engine: Any, **given: Any) -> Measured | str:
        selectable = execution_engine.get_domain_records(given["metric_domain_kwargs"])
        return _measure(SqlBatch(execution_engine, selectable), given["metric_value_kwargs"])

    @metric_value(engine=SparkDFExecutionEngine)
    def _spark(cls, execution_engine: Any, **given: Any) -> Measured | str:
        frame = execution_engine.get_domain_records(given["metric_domain_kwargs"])
        return _measure(SparkBatch(frame), given["metric_value_kwargs"])
