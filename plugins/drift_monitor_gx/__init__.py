"""Great Expectations checks of a model's projected error. Importing this registers them."""

try:
    import great_expectations  # noqa: F401
except ModuleNotFoundError as error:
    raise ImportError(
        'drift_monitor_gx needs Great Expectations. Run pip install ".[gx]" in the drift-monitor '
        'checkout, or pip install "mlflow-drift-monitor[gx] @ git+URL" with its git URL.'
    ) from error
except SystemExit as error:
    # PySpark without gRPC takes `python -c` for a run of its doctests, and exits with status 0.
    raise ImportError('PySpark is incomplete. Run pip install "pyspark[connect]".') from error

from drift_monitor_gx.actions import RecordInMonitor, RequireDriftExpectations
from drift_monitor_gx.checkpoints import add_checkpoint
from drift_monitor_gx.expectations import (
    ExpectNoMissingDirections,
    ExpectProductionRankToBeAtLeast,
    ExpectProjectedErrorRatioToBeAtMost,
)

__all__ = [
    "ExpectNoMissingDirections",
    "ExpectProductionRankToBeAtLeast",
    "ExpectProjectedErrorRatioToBeAtMost",
    "RecordInMonitor",
    "RequireDriftExpectations",
    "add_checkpoint",
]
