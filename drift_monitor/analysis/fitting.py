"""``fit``: check the options, infer the schema, and learn a baseline."""

import math
from collections.abc import Sequence
from typing import Any

from drift_monitor.analysis.baseline import Baseline
from drift_monitor.analysis.features import Features
from drift_monitor.analysis.models import Adapter, adapt
from drift_monitor.analysis.reference import Settings
from drift_monitor.analysis.training import Training
from drift_monitor.errors import InputError
from drift_monitor.tables import infer_schema, open_table

COVARIANCES = ("HC0", "HC1", "HC2", "HC3", "cluster", "NeweyWest", "const")
MAX_LAGS = 10_000


def fit(
    train: Any,
    target: str,
    *,
    features: Sequence[str] | None = None,
    categorical: Sequence[str] | None = None,
    intercept: bool = True,
    weights: str | None = None,
    covariance: str = "HC3",
    cluster: str | None = None,
    cluster_adjust: bool = True,
    lags: int | None = None,
    rank_tolerance: float = 1e-6,
    coefficient_bound: float | None = None,
    prediction: str | None = None,
    model: Any = None,
) -> Baseline:
    """Fit least squares to a table, streaming it, and learn what its rows look like.

    Args:
        train: A frame, Arrow data, a NumPy array, a path, a URL or an opened table.
        target: The column to predict.
        features: The model's columns. By default, all that no other option names.
        categorical: Columns to treat as categories although they hold numbers.
        intercept: Whether the model has one. With ``model``, the model decides.
        weights: A column of precisions, one per training row.
        covariance: How M̃ is estimated: "HC0" to "HC3", "NeweyWest", "const" (equal variances),
            or "cluster", which is HC1 by cluster.
        cluster: A column whose values group correlated rows; goes with "cluster" or "HC0" to "HC3".
        cluster_adjust: Whether clustered HC0 and HC1 carry the factor G / (G − 1).
        lags: How many rows apart Newey-West looks. By default ⌊4 (n / 100)^(2/9)⌋.
        rank_tolerance: The singular value, on unit-scale columns, at which a direction is null.
        coefficient_bound: A bound on ‖β‖₂, which makes the worst case finite.
        prediction: A column of any deployed model's held-out predictions, to monitor that model.
        model: A fitted scikit-learn or statsmodels model to monitor.
    """
    covariance = _covariance(covariance, cluster, lags)
    if not 0 <= rank_tolerance < 1:
        raise InputError(f"rank_tolerance must be at least 0 and below 1, not {rank_tolerance!r}.")
    if coefficient_bound is not None and not 0 <= coefficient_bound < math.inf:
        raise InputError(
            f"coefficient_bound must be 0 or more and finite, not {coefficient_bound}."
        )
    roles = {"target": target, "weights": weights, "prediction": prediction, "cluster": cluster}
    for role, name in roles.items():
        if not isinstance(name, str) and (name is not None or role == "target"):
            raise InputError(f"{role} must be the name of a column, not {type(name).__name__}.")
    if prediction is not None and model is not None:
        raise InputError("Give either model or prediction, not both.")

    adapter = Adapter(intercept=intercept) if model is None else adapt(model)
    features = adapter.inputs if features is None else _names(features)
    for role in ("target", "prediction"):
        if roles[role] in (features or ()):
            raise InputError(f"The {role} column {roles[role]!r} cannot also be a feature.")
    table = open_table(train)
    schema = infer_schema(
        table,
        features=features,
        categorical=[*_names(categorical or ()), *adapter.categorical],
        exclude=[name for name in roles.values() if name is not None],
        require=[name for name in (target, weights, prediction) if name is not None],
    )
    settings = Settings(
        target,
        covariance,
        cluster,
        lags,
        weights,
        prediction,
        rank_tolerance,
        coefficient_bound,
        {},
    )
    training = Training(table, Features(schema, adapter.names, adapter), settings)
    return Baseline(*training.run(cluster_adjust=cluster_adjust))


def _names(columns: Sequence[str]) -> list[str]:
    return [columns] if isinstance(columns, str) else list(columns)


def _covariance(asked: str, cluster: str | None, lags: int | None) -> str:
    """Return the estimator's proper name, once the options that go with it make sense."""
    known = {name.lower(): name for name in COVARIANCES} | {"hac": "NeweyWest"}
    kind = known.get(str(asked).lower().replace("-", "").replace("_", ""))
    if kind is None:
        raise InputError(f"Unknown covariance {asked!r}. Choose from {', '.join(COVARIANCES)}.")
    if kind == "cluster" and cluster is None:
        raise InputError("covariance='cluster' needs cluster, the column that groups the rows.")
    if kind in ("NeweyWest", "const") and cluster is not None:
        raise InputError(f"cluster does not go with covariance={kind!r}.")
    if lags is not None and kind != "NeweyWest":
        raise InputError("lags goes only with covariance='NeweyWest'.")
    if lags is not None and lags not in range(MAX_LAGS + 1):
        raise InputError(f"lags must be a whole number from 0 to {MAX_LAGS:,}, not {lags!r}.")
    return "HC1" if kind == "cluster" else kind
