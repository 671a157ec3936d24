"""Everything about the training rows that never changes, and how it is stored."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from drift_monitor.analysis.scan.encoding import Encoded, Features
from drift_monitor.core.arrays import Indices, Matrix, Sums, Vector
from drift_monitor.core.design.geometry import Geometry
from drift_monitor.core.design.layout import Layout
from drift_monitor.core.design.moments import Moments, mean_moments
from drift_monitor.core.design.profile import Profile
from drift_monitor.core.design.relations import Relations
from drift_monitor.plumbing.archive import prefixed, record_arrays, record_from, section
from drift_monitor.tables import Schema
from drift_monitor.tables.names import distinct


@dataclass(frozen=True)
class Settings:
    """How the fit was asked for, and the rows that it dropped, by column."""

    target: str
    covariance: str
    cluster: str | None
    lags: int | None
    weights: str | None
    prediction: str | None
    rank_tolerance: float
    coefficient_bound: float | None
    dropped: dict[str, int]


@dataclass(frozen=True)
class Reference:
    """The fixed part of a baseline. ``sums`` are the unweighted moments of the training rows."""

    features: Features
    settings: Settings
    geometry: Geometry
    relations: Relations
    profile: Profile
    sums: Sums

    @cached_property
    def moments(self) -> Moments:
        """The training rows' moments, in the same form as a batch's."""
        return mean_moments(self.sums, self.geometry.n, self.geometry.layout)

    @cached_property
    def coefficient_root(self) -> Matrix:
        """The coefficients (d, rank), in the user's units, of each whitened coordinate."""
        geometry = self.geometry
        standard = geometry.directions[:, : geometry.rank] / geometry.singular[: geometry.rank]
        return geometry.layout.raw_coefficients(standard)

    @cached_property
    def standard_errors(self) -> Vector:
        """The standard error of each coefficient of the raw design."""
        root = self.coefficient_root
        variance: Vector = np.sum((root @ self.geometry.meat) * root, axis=1) / self.geometry.n
        return np.sqrt(np.maximum(variance, 0))

    @cached_property
    def order(self) -> Indices:
        """The design's columns in the order of the user's table, after the intercept."""
        layout, features = self.geometry.layout, self.features
        place = {column.name: i for i, column in enumerate(features.design.columns)}
        places = np.array([*(place[name] for name in features.names), -1])
        return np.argsort(places[layout.owners[layout.design]], kind="stable")

    @cached_property
    def labels(self) -> list[str]:
        """The labels of the design's columns, in that order. A repeat is marked " (2)"."""
        return distinct(self.features.labels[i] for i in self.geometry.layout.design[self.order])

    def breaks(self, rows: Encoded) -> Matrix:
        """Return by how much each row (of raw values) breaks each of training's relations."""
        if not self.relations.functions.size:
            return np.zeros((len(rows.positions), 0))
        breaks = self.relations.breaks(rows.numeric, rows.codes)
        if self.features.derived:  # A model's encoder turns a null or a new level into a break.
            codes = rows.input_codes
            breaks[np.any((codes < 0) | (codes == self.features.input_levels), axis=1)] = 0
        return breaks

    def to_parts(self) -> tuple[dict[str, Any], Sums]:
        """Return JSON values and arrays, for an archive."""
        meta = {
            "schema": self.features.schema.to_dict(),
            "derived": list(self.features.derived),
            "settings": vars(self.settings),
        }
        return meta, {
            **prefixed("layout", record_arrays(self.geometry.layout)),
            **prefixed("geometry", record_arrays(self.geometry, "layout")),
            **prefixed("relations", record_arrays(self.relations, "layout")),
            **prefixed("profile", record_arrays(self.profile)),
            **prefixed("training", self.sums),
        }

    @classmethod
    def from_parts(cls, meta: dict[str, Any], arrays: Sums) -> "Reference":
        """Invert :meth:`to_parts`."""
        layout = record_from(Layout, section("layout", arrays))
        return cls(
            Features(Schema.from_dict(meta["schema"]), tuple(meta["derived"])),
            Settings(**meta["settings"]),
            record_from(Geometry, section("geometry", arrays), layout=layout),
            record_from(Relations, section("relations", arrays), layout=layout),
            record_from(Profile, section("profile", arrays)),
            section("training", arrays),
        )
