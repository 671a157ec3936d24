"""Check and monitor Spark frames where they lie. Only summaries reach the driver."""

try:
    import pyspark  # noqa: F401
except ModuleNotFoundError as error:
    raise ImportError(
        'drift_monitor_spark needs PySpark. Run pip install ".[spark]" in the drift-monitor '
        'checkout, or pip install "mlflow-drift-monitor[spark] @ git+URL" with its git URL.'
    ) from error

from drift_monitor_spark.recording import ingest, sink
from drift_monitor_spark.summarizing import check, summarize, summarize_segments

__all__ = ["check", "ingest", "sink", "summarize", "summarize_segments"]
