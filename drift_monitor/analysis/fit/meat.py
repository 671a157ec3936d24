"""Feeds training residuals to the estimator of M̃ that the user chose."""

from typing import Any

import numpy as np

from drift_monitor.analysis.reference import Settings
from drift_monitor.core.arrays import Matrix, Sums, Vector
from drift_monitor.core.design.geometry import Geometry
from drift_monitor.core.linear import sandwich
from drift_monitor.errors import InputError

Scores = tuple[Matrix, Vector]


class Meat:
    """Any thread may call :meth:`block`; one passes the scores to :meth:`add`, in row order."""

    def __init__(self, settings: Settings, geometry: Geometry) -> None:
        self._settings, self._geometry = settings, geometry
        self.lags = settings.lags
        self._series = self._clusters = None
        self._numbers: dict[str, int] = {}
        if settings.cluster is not None:
            self._clusters = sandwich.Clusters(settings.covariance, geometry.rank, geometry.n)
        elif settings.covariance == "NeweyWest":
            self.lags = sandwich.default_lags(geometry.n) if self.lags is None else int(self.lags)
            self._series = sandwich.NeweyWest(geometry.rank, self.lags)

    def block(
        self, whitened: Matrix, residuals: Vector, hat: Vector, weights: Vector
    ) -> tuple[Sums, Scores]:
        """Return the block's additive sums, and what :meth:`add` needs of it."""
        root = np.sqrt(weights)
        whitened, residuals = whitened * root[:, None], residuals * root
        power = sandwich.CORRECTIONS.get(self._settings.covariance, 0)
        corrected = sandwich.corrected(residuals, hat, power, sigma2=self._geometry.sigma2)
        scores = whitened * corrected[:, None]
        return {"meat": scores.T @ scores}, (whitened, residuals)

    def add(self, scores: Scores, clusters: Any = None) -> None:
        """Take a block's scores, and its rows' clusters as an Arrow dictionary array."""
        whitened, residuals = scores
        if self._series is not None:
            self._series.add(whitened * residuals[:, None])
        if self._clusters is not None:
            if clusters.null_count:
                raise InputError(
                    f"The cluster column {self._settings.cluster!r} has missing values. "
                    "Give every row a cluster."
                )
            found, inverse = np.unique(np.asarray(clusters.indices), return_inverse=True)
            names = clusters.dictionary.take(found).to_pylist()
            numbers = [self._numbers.setdefault(name, len(self._numbers)) for name in names]
            self._clusters.add(np.array(numbers)[inverse], whitened, residuals)

    def finish(self, sums: Sums, *, cluster_adjust: bool) -> Matrix:
        """Return M̃ in whitened coordinates."""
        geometry, kind = self._geometry, self._settings.covariance
        if self._clusters is not None:
            return self._clusters.meat(adjust=cluster_adjust)
        if kind == "const":
            return geometry.sigma2 * np.eye(geometry.rank)
        total = sums["meat"] if self._series is None else sums["meat"] + self._series.lagged
        return total * (sandwich.degrees_factor(kind, geometry.n, geometry.rank) / geometry.n)
