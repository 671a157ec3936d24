"""What a scan can tell of each single row: its prediction and its segment."""

from dataclasses import replace
from typing import Any

import numpy as np

from drift_monitor.analysis.encoding import Encoded, Usable
from drift_monitor.analysis.reference import Reference
from drift_monitor.core.arrays import Indices, Vector
from drift_monitor.tables import Table


class RowNotes:
    """Collects the deployed model's predictions during one scan, from any thread.

    There are none if they come from a column that the table lacks, or a model that is not at hand.
    """

    def __init__(self, reference: Reference, table: Table) -> None:
        self._model, encoder = reference.model, reference.encoder
        predictor = self._model.predictor
        column = predictor.column
        served = [column] if column and table.has(column, hint=encoder.schema.names) else []
        calls = predictor.calls_model and encoder.adapter.predict is not None
        #: What the scan must ask of `Encoder.map`.
        self.request: dict[str, Any] = {"numbers": served, "predict": calls}
        self._predicts = bool(served or calls or not (column or predictor.calls_model))
        self._predictions: list[tuple[Indices, Vector]] = []
        self._segments: dict[str, list[Indices]] = {}

    @staticmethod
    def features(encoded: Encoded) -> Encoded:
        """Return a block without its predictions, whose absence must leave no row out."""
        return replace(encoded, numbers={})

    def predict(self, encoded: Encoded, usable: Usable) -> None:
        """Note the predictions for a block's usable rows, whose numerics are standardised."""
        if self._predicts and len(usable):
            rows = usable.rows
            places = rows.positions - encoded.positions[0]
            numbers = {name: values[places] for name, values in encoded.numbers.items()}
            design = self._model.linear.rows(rows.numeric, rows.codes)
            predicted = self._model.predictor.predict(design, numbers)
            self._predictions.append((rows.positions, predicted))

    def place(self, segment: str, positions: Indices) -> None:
        self._segments.setdefault(segment, []).append(positions)

    def predictions(self, rows: int) -> Vector:
        """Return each row's prediction, or NaN."""
        found = np.full(rows, np.nan)
        for positions, values in self._predictions:
            found[positions] = values
        return found

    def segments(self, rows: int) -> tuple[Indices, list[str]]:
        """Return each row's place in a list of the segments, and that list. Both may be empty."""
        codes = np.zeros(rows if self._segments else 0, np.intp)
        for code, parts in enumerate(self._segments.values()):
            codes[np.concatenate(parts)] = code
        return codes, list(self._segments)
