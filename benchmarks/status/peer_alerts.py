"""Run NannyML with its default thresholds, in an interpreter that has NannyML.

Usage: python peer_alerts.py FILE.parquet... A file's column ``day`` is -1 in the reference rows,
and ``labelled`` marks the rows that get labels. FILE.json gets, for each day, whether DLE's
estimate and the labelled rows' MSE are above their upper thresholds.
"""

import json
import sys
import warnings
from pathlib import Path

import nannyml
import pandas as pd
from nannyml.chunk import Chunk, Chunker

COLUMNS = {"y_true": "y_true", "y_pred": "y_pred"}


class ByDay(Chunker):
    def _split(self, data):
        return [
            Chunk(str(day), rows, start_index=rows.index[0], end_index=rows.index[-1])
            for day, rows in data.groupby("day")
        ]


def upward(result):
    mse = result.filter(period="analysis").to_df()["mse"]
    if mse.value.isna().any():
        raise RuntimeError("NannyML gave no value for some days.")
    return (mse.alert & (mse.value > mse.upper_threshold)).tolist()


def alerts(rows):
    reference, later = rows[rows.day < 0], rows[rows.day >= 0]
    options = {**COLUMNS, "metrics": ["mse"], "chunk_size": int(later.day.value_counts().median())}
    features = [name for name in rows if name not in (*COLUMNS, "day", "labelled")]
    estimator = nannyml.DLE(feature_column_names=features, **options).fit(reference)
    calculator = nannyml.PerformanceCalculator(problem_type="regression", **options).fit(reference)
    estimator.chunker = calculator.chunker = ByDay()
    return {
        "estimated": upward(estimator.estimate(later.drop(columns="y_true"))),
        "realised": upward(calculator.calculate(later[later.labelled])),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for path in map(Path, sys.argv[1:]):
        path.with_suffix(".json").write_text(json.dumps(alerts(pd.read_parquet(path))))
