"""What changes when the table holds the very rows that the model was fitted on."""

import math
import warnings
from typing import Any

import numpy as np
import pandas as pd

from drift_monitor.analysis.adapters import boosters
from drift_monitor.analysis.adapters.adapter import SAME_VALUE, Adapter
from drift_monitor.analysis.adapters.calling import failure, inputs_of
from drift_monitor.analysis.adapters.from_sklearn import steps_of, unfitted_copy
from drift_monitor.analysis.adapters.libraries import library_of
from drift_monitor.core.arrays import Vector
from drift_monitor.errors import InputError
from drift_monitor.tables import Block, Schema, Table, map_blocks

#: scikit-learn's default. Fewer folds overstate the error, and each one costs a refit.
FOLDS = 5
# In-sample error is too low by about 2 × coefficients / rows, and less than this is harmless.
_OPTIMISM = 0.1
# A model's own count of its rows is rounded, and may leave out a few with nulls: a table within
# this share of it, or this many rows, is taken to be its training table.
_SIZE_SHARE, _SIZE_ROWS = 0.002, 2
_HELD_OUT = "rows that the model was not fitted on, or name held-out predictions in prediction="


def own_weights(model: Any, adapter: Adapter, table: Table, target: str) -> Vector | None:
    """Return a WLS result's weight for each row of the table, or None if they are all 1."""
    if adapter.coefficients is None or "statsmodels" not in library_of(model):
        return None
    fitted = model.model
    if type(fitted).__name__ == "OLS" or np.all(fitted.weights == 1):
        return None
    blocks = map_blocks(table, Schema(()), lambda block: block.numbers[target], numbers=[target])
    y = np.concatenate(list(blocks))
    y = adapter.respond(target, y)
    if fitted.endog is not None:
        for left_out in ([], getattr(fitted.data, "missing_row_idx", [])):
            if len(y) == len(fitted.endog) + len(left_out):
                kept = np.delete(np.arange(len(y)), left_out)
                if np.allclose(y[kept], fitted.endog, rtol=SAME_VALUE, atol=0):
                    weights = np.full(len(y), np.nan)
                    weights[kept] = fitted.weights
                    return weights
    raise InputError(
        f"The model has weights, and {table.name} does not hold the rows that it was fitted on, "
        "in their order. Put each row's weight in a column, and name that in weights=."
    )


def held_out_predictions(
    model: Any, adapter: Adapter, table: Table, schema: Schema, target: str, rows: int
) -> Vector | None:
    """Return cross-validated predictions if a flexible model seems to know these ``rows``.

    A table that merely has as many rows as the model's gets about the same error this way.
    """
    last = [*steps_of(model)][-1]
    last = [*steps_of(getattr(last, "regressor_", last))][-1]
    name, coefficients = type(last).__name__, getattr(last, "coef_", getattr(last, "params", 0))
    # A LightGBM Booster's params are its settings.
    if np.ndim(coefficients) and 2 * np.count_nonzero(coefficients) <= _OPTIMISM * rows:
        return None
    size = rows if boosters.seems_fitted_on(last, rows) else _training_size(last)
    if size is None:
        warnings.warn(
            f"If this {name} was fitted on {table.name}, its error there is too low, and so is "
            f"every projection. Give {_HELD_OUT}.",
            stacklevel=4,
        )
    if size is None or not math.isclose(size, rows, rel_tol=_SIZE_SHARE, abs_tol=_SIZE_ROWS):
        return None
    warnings.warn(
        f"This {name} was fitted on as many rows as {table.name} has, and its error on its own "
        f"rows is too low, so {FOLDS} copies of it are fitted to cross-validate it. To skip that, "
        f"give {_HELD_OUT}.",
        stacklevel=4,
    )
    return _cross_validate(model, adapter, table, schema, target)


def _training_size(model: Any) -> float | None:
    """Return how many rows an estimator was fitted on, where scikit-learn has kept that."""
    for name in ("_n_samples", "n_samples_fit_"):
        if hasattr(model, name):
            return float(getattr(model, name))
    for name in ("X_train_", "X_fit_"):
        if hasattr(model, name):
            return float(np.shape(getattr(model, name))[0])
    if hasattr(model, "shape_fit_"):
        return float(model.shape_fit_[0])
    if hasattr(model, "tree_"):
        return float(model.tree_.n_node_samples[0])
    if hasattr(model, "_predictors"):  # Histogram boosting.
        size, stops = model._predictors[0][0].nodes["count"][0], model.do_early_stopping_
    elif hasattr(model, "train_score_") and hasattr(model, "subsample"):  # Gradient boosting.
        size = model.estimators_[0, 0].tree_.n_node_samples[0] / model.subsample
        stops = model.n_iter_no_change is not None
    else:
        return None
    aside = (model.validation_fraction or 0) if stops else 0
    return float(size + aside if aside >= 1 else size / (1 - aside))


def _cross_validate(
    model: Any, adapter: Adapter, table: Table, schema: Schema, target: str
) -> Vector:
    from sklearn.model_selection import KFold, cross_val_predict

    def work(block: Block) -> tuple[pd.DataFrame, Vector]:
        return inputs_of(block, schema, adapter), block.numbers[target]

    blocks = list(map_blocks(table, schema, work, numbers=[target], keep_values=True))
    frame = pd.concat([frame for frame, _ in blocks], ignore_index=True)
    y = np.concatenate([y for _, y in blocks])
    shown = boosters.input_names(next(steps_of(model)), adapter.inputs)
    # Columns that the model drops are not read, but a refit must find them in their places.
    frame = frame.reindex(columns=shown)
    known, predicted = np.isfinite(y), np.full(len(y), np.nan)
    rows = frame[known].to_numpy() if shown is None else frame[known]
    folds = KFold(FOLDS, shuffle=True, random_state=0)
    try:
        with warnings.catch_warnings(action="ignore"):
            copy = unfitted_copy(model)
            predicted[known] = np.ravel(cross_val_predict(copy, rows, y[known], cv=folds))
    except Exception as error:
        raise InputError(f"Cannot cross-validate. {failure(error)}. Give {_HELD_OUT}.") from error
    return predicted
