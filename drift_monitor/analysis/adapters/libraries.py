"""Which library a model comes from, told without importing any."""

from typing import Any


def library_of(model: Any) -> set[str]:
    """Return the packages that define a model's class and its ancestors."""
    return {kind.__module__.partition(".")[0] for kind in type(model).__mro__}


def unwrap(model: Any) -> Any:
    """Return the object inside a loaded MLflow model, or any other model as it is."""
    try:
        return model.get_raw_model() if "mlflow" in library_of(model) else model
    except (AttributeError, NotImplementedError):
        return model
