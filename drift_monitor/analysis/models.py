"""Adapters for models that users have already fitted."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from drift_monitor.core.arrays import Matrix, Vector
from drift_monitor.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Adapter:
    """What a fitted model tells ``fit``.

    A linear model has ``coefficients``, the intercept first if it has one. If its features are
    not the ``inputs`` themselves, ``transform`` makes them (NaN for a row that it cannot take)
    and ``names`` labels them. Any other model only has ``predict``.
    """

    inputs: tuple[str, ...] | None = None
    categorical: tuple[str, ...] = ()
    intercept: bool = True
    coefficients: Vector | None = None
    names: tuple[str, ...] = ()
    transform: Callable[[pd.DataFrame], Matrix] | None = None
    predict: Callable[[pd.DataFrame], Vector] | None = None


def adapt(model: Any) -> Adapter:
    """Return the adapter for a fitted model."""
    raise InputError(f"Cannot monitor a model of type {type(model).__name__}.")
