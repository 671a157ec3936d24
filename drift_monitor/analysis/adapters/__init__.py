"""Adapters for models that users have already fitted.

Neither scikit-learn nor statsmodels is imported unless the model comes from it.
"""

from collections.abc import Sequence
from typing import Any

from drift_monitor.analysis.adapters.adapter import Adapter

__all__ = ["Adapter", "adapt", "library_of", "unwrap"]


def library_of(model: Any) -> set[str]:
    """Return the packages that define a model's class and its ancestors."""
    return {kind.__module__.partition(".")[0] for kind in type(model).__mro__}


def unwrap(model: Any) -> Any:
    """Return the object inside a loaded MLflow model, or any other model as it is."""
    try:
        return model.get_raw_model() if "mlflow" in library_of(model) else model
    except (AttributeError, NotImplementedError):
        return model


def adapt(model: Any, columns: Sequence[str] | None = None) -> Adapter:
    """Return the adapter for a fitted model. ``columns`` names the inputs if the model cannot."""
    model = unwrap(model)
    if "statsmodels" in library_of(model):
        from drift_monitor.analysis.adapters.from_statsmodels import adapt_result

        return adapt_result(model, columns)
    from drift_monitor.analysis.adapters.from_sklearn import adapt_estimator

    return adapt_estimator(model, columns)
