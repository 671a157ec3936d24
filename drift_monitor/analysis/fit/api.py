"""``fit``: check the options, infer the schema, and learn a baseline."""

import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

from drift_monitor.analysis.adapters import Adapter, adapt, unwrap
from drift_monitor.analysis.baseline import Baseline
from drift_monitor.analysis.encoding import Encoder
from drift_monitor.analysis.fit.passes import learn_baseline
from drift_monitor.analysis.fit.training_table import MODEL_WEIGHTS, TrainingTable
from drift_monitor.analysis.reference import FitOptions
from drift_monitor.core.arrays import Vector
from drift_monitor.core.families import GAUSSIAN
from drift_monitor.core.predictors import (
    MODEL_OUTPUT,
    Coefficients,
    ModelObject,
    PredictionColumn,
    Predictor,
)
from drift_monitor.errors import InputError
from drift_monitor.tables import Column, Schema, Table, infer_schema, open_table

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
    rank_tolerance = _number("rank_tolerance", rank_tolerance, below=1)
    if coefficient_bound is not None:
        coefficient_bound = _number("coefficient_bound", coefficient_bound, below=math.inf)
    target = _name("target", target)
    weights, prediction, cluster = (
        None if name is None else _name(role, name)
        for role, name in (("weights", weights), ("prediction", prediction), ("cluster", cluster))
    )
    roles = {"target": target, "weights": weights, "prediction": prediction, "cluster": cluster}
    if prediction is not None and model is not None:
        raise InputError("Give either model or prediction, not both.")

    table, model = open_table(train), unwrap(model)
    features = None if features is None else _names(features)
    if features == []:
        raise InputError("features is empty. Name the model's columns, or leave it out for all.")

    def infer(columns: Sequence[str] | None, encoded: Iterable[str] = ()) -> Schema:
        for role in ("target", "prediction"):
            if roles[role] in (columns or ()):
                raise InputError(f"The {role} column {roles[role]!r} cannot also be a feature.")
        return infer_schema(
            table,
            features=columns,
            categorical=[*_names(categorical or ()), *encoded],
            exclude=[name for name in roles.values() if name is not None],
            require=[name for name in (target, weights, prediction) if name is not None],
        )

    options = FitOptions(
        target,
        covariance,
        cluster,
        None if lags is None else int(lags),
        weights,
        rank_tolerance,
        coefficient_bound,
    )

    def learn(columns: Encoder, given: Mapping[str, Vector]) -> Baseline:
        predictor = _predictor(columns.adapter, prediction)
        training = TrainingTable(table, columns, options, predictor, given)
        return Baseline(*learn_baseline(training, GAUSSIAN, cluster_adjust=cluster_adjust))

    if model is None:
        return learn(Encoder(infer(features), adapter=Adapter(intercept=intercept)), {})

    from drift_monitor.analysis.adapters import training_rows, vetting

    adapter = adapt(model, features)
    if adapter.inputs is None:
        adapter = adapt(model, infer(None).names)
    vetting.check_features(adapter, features)
    schema = infer(adapter.inputs, adapter.categories)
    adapter = adapter.for_schema(schema)
    if adapter.transform is not None:
        schema = _with_all_levels(table, schema, target)
    vetting.vet(adapter, train, table, schema, target)
    columns = Encoder(schema, adapter.names, adapter)
    own = None if weights else training_rows.own_weights(model, adapter, table, target)
    baseline = learn(columns, {} if own is None else {MODEL_WEIGHTS: own})
    if adapter.predict is None:
        return baseline
    rows = baseline.reference.profile.rows_read
    held_out = training_rows.held_out_predictions(model, adapter, table, schema, target, rows)
    return baseline if held_out is None else learn(columns, {MODEL_OUTPUT: held_out})


def _predictor(adapter: Adapter, column: str | None) -> Predictor:
    if adapter.predict is not None:
        return ModelObject()
    return Coefficients() if column is None else PredictionColumn(column)


def _with_all_levels(table: Table, schema: Schema, target: str) -> Schema:
    """Add the levels that occur only beside a null, since an imputer keeps those rows."""

    def alone(name: str) -> Column:
        return infer_schema(table, features=[name], categorical=[name], require=[target]).columns[0]

    return Schema(tuple(alone(c.name) if c.kind == "categorical" else c for c in schema.columns))


def _number(option: str, value: Any, *, below: float) -> float:
    if not (isinstance(value, Real) and 0 <= float(value) < below):
        limit = "finite" if below == math.inf else f"below {below}"
        raise InputError(f"{option} must be a number, at least 0 and {limit}, not {value!r}.")
    return float(value)


def _name(role: str, column: Any) -> str:
    """Return a column's name as text. A frame made from an array has whole numbers for names."""
    if not isinstance(column, str | Integral):
        raise InputError(f"{role} must be the name of a column, not {type(column).__name__}.")
    return str(column)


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
