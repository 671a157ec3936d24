"""Great Expectations checks of a model's projected error. Importing this registers them."""

from drift_monitor.errors import with_install_command

try:
    import great_expectations  # noqa: F401
except ModuleNotFoundError as error:
    raise ImportError(with_install_command(error)) from error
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
