"""A large frame as MLflow's own kind of dataset, without its visit to every cell."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd
    from mlflow.data.pandas_dataset import PandasDataset

_ROWS = 100


def from_pandas(frame: pd.DataFrame, **options: Any) -> PandasDataset:
    """Return what ``mlflow.data.from_pandas`` does, with the schema taken from a few rows.

    MLflow looks for nulls cell by cell, in Python, which takes far longer than any check. Those
    few rows include each column's first null and first value, so the schema is the same.
    """
    from mlflow.data import pandas_dataset

    null = frame.isna().to_numpy()
    firsts = [*null.argmax(axis=0), *null.argmin(axis=0)] if len(frame) else []
    sample = frame.iloc[sorted({*range(min(len(frame), _ROWS)), *firsts})]
    dataset: PandasDataset = pandas_dataset.from_pandas(frame, **options)
    dataset.schema = pandas_dataset.from_pandas(sample).schema
    return dataset
