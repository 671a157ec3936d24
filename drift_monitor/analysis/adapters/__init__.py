"""Adapters for models that users have already fitted.

Neither scikit-learn nor statsmodels is imported unless the model comes from it.
"""

from collections.abc import Sequence
from typing import Any

from drift_monitor.analysis.adapters.adapter import Adapter
from drift_monitor.analysis.adapters.libraries import library_of, unwrap

__all__ = ["Adapter", "adapt", "unwrap"]


def adapt(model: Any, columns: Sequence[str] | None = None) -> Adapter:
    """Return the adapter for a fitted model. ``columns`` names the inputs if the model cannot."""
    model = unwrap(model)
    if "statsmodels" in library_of(model):
        from drift_monitor.analysis.adapters.from_statsmodels import adapt_result

        return adapt_result(model, columns)
    from drift_monitor.analysis.adapters.from_sklearn import adapt_estimator

    return adapt_estimator(model, columns)
