"""Keep a baseline with its MLflow run or model. The evaluator needs no import."""

from drift_monitor_mlflow.training import log_baseline

__all__ = ["log_baseline"]
