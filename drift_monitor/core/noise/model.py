"""The noise and departure model: E[z² | x] for any row, in units of the training MSE.

A residual is a departure r(x) from the fitted model, plus noise of variance v(x). Both are
regressions on the features of :mod:`noise_basis`, learnt in training and then from labels.
"""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from drift_monitor.core.arrays import Matrix, Sums, Vector
from drift_monitor.core.design.geometry import Geometry, Rows
from drift_monitor.core.noise.basis import Basis, Features
from drift_monitor.core.noise.regressions import Departure, Variance

NOISE, DEPARTURE, ESTIMATION, UNKNOWN = range(4)

# What nobody knows errs alike in all of a batch's rows. The batch's error is then one draw of a
# square, whose median is about half its mean.
_TYPICAL = 0.5
_BEYOND = 0.75
#: A model that missed this much of the MSE in training is not trusted to stay linear beyond it.
_CURVED = 0.01
_LARGEST = 1e100
_RECORDS: dict[str, Any] = {"basis": Basis, "departure": Departure, "variance": Variance}


@dataclass(frozen=True)
class NoiseModel:
    """The two regressions, and what training and labels showed beside them.

    From training: ``curvature`` is the mean of r², ``kurtosis`` the variance of noise² / v,
    ``persistence`` the residuals' lag-1 autocorrelation, and ``spread`` and ``spread_persistence``
    the variance and autocorrelation of the rows' capped errors. ``responses`` and
    ``level_responses`` are explained in :mod:`blame`. ``first_departure`` and ``first_variance``
    are the coefficients before any label.

    From labels: ``bias`` is added to r, and ``level`` multiplies noise and departure.
    ``unlabelled``, ``unseen`` and ``untested`` are the shares of the estimation error, of unseen
    levels' error and of the guesses beyond training's range that labels have not replaced.
    """

    version: int
    basis: Basis
    departure: Departure
    variance: Variance
    curvature: float
    kurtosis: float
    persistence: float
    first_departure: Vector
    first_variance: Vector
    level: float = 1.0
    spread: float = 0.0
    spread_persistence: float = 0.0
    responses: Matrix = field(default_factory=lambda: np.zeros((0, 0)))
    level_responses: Vector = field(default_factory=lambda: np.zeros(0))
    bias: float = 0.0
    unlabelled: float = 1.0
    unseen: float = 1.0
    untested: float = 1.0

    def to_arrays(self) -> Sums:
        """Return the model as named arrays."""
        arrays: Sums = {}
        for prefix, record in [("", self), *((f"{n}/", getattr(self, n)) for n in _RECORDS)]:
            names = (f.name for f in fields(record) if f.name not in _RECORDS)
            arrays |= {prefix + name: np.asarray(getattr(record, name)) for name in names}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Sums) -> "NoiseModel":
        """Invert :meth:`to_arrays`."""
        records: dict[str, dict[str, Any]] = {}
        for path, array in arrays.items():
            record, _, name = path.rpartition("/")
            records.setdefault(record, {})[name] = array if array.ndim else array.item()
        return cls(**records[""], **{n: kind(**records[n]) for n, kind in _RECORDS.items()})


@dataclass(frozen=True)
class RowErrors:
    """``parts`` (4, n) add up to each row's error.

    Of that, ``guessed`` rests on no row that was learnt from, and ``taught`` was added by labels.
    """

    parts: Matrix
    guessed: Vector
    taught: Vector


@np.errstate(over="ignore", invalid="ignore")
def modelled(geometry: Geometry, noise: NoiseModel, features: Features) -> RowErrors:
    """Return noise and departure alone: the parts that the regressions give."""
    mean, doubt = noise.departure.predict(features.departure)
    # Beyond training's range the bend may go on, or stop, or the target may go flat: take the
    # middle one of the three.
    extrapolated = features.beyond / np.sqrt(geometry.training_mse)
    continued = noise.basis.continued(noise.departure.coefficients, features)
    middle = np.clip(0, np.minimum(continued, -extrapolated), np.maximum(continued, -extrapolated))
    mean += noise.untested * (middle - continued)
    beyond = noise.untested * np.log1p(extrapolated**2)
    guessed = _TYPICAL * noise.level * doubt + _BEYOND * min(noise.curvature / _CURVED, 1) * beyond
    parts = np.zeros((4, len(mean)))
    parts[NOISE] = noise.level * noise.variance.predict(features.variance)
    parts[DEPARTURE] = noise.level * (mean + noise.bias) ** 2 + guessed
    first = (noise.first_departure @ features.departure) ** 2
    first += np.exp(noise.first_variance @ features.variance)
    taught = (parts.sum(axis=0) - guessed - first) * (noise.version > 0)
    return RowErrors(*(np.fmin(v, _LARGEST).clip(-_LARGEST) for v in (parts, guessed, taught)))


@np.errstate(over="ignore", invalid="ignore")
def relative_errors(noise: NoiseModel, rows: Rows, features: Features | None = None) -> RowErrors:
    """Return all four parts of each row's error."""
    geometry = rows.geometry
    errors = modelled(geometry, noise, features or noise.basis.features(rows))
    if not geometry.held_out:
        sandwich = np.einsum("ij,ij->i", rows.whitened @ geometry.meat, rows.whitened)
        scale = noise.unlabelled / geometry.n / geometry.training_mse
        errors.parts[ESTIMATION] = np.fmin(scale * np.abs(sandwich), _LARGEST)
    unknown = (rows.codes == geometry.layout.levels) @ unseen_level_errors(geometry, noise)
    if geometry.rank < len(geometry.coefficients):
        # A direction that training lacks is taken to matter as much as the average one.
        moved = geometry.layout.apply(geometry.null_functions, rows.numeric, rows.codes)
        worth = geometry.influence.mean() / geometry.training_mse
        unknown += _TYPICAL * np.log1p(worth * np.einsum("ij,ij->i", moved, moved))
    errors.parts[UNKNOWN] = np.fmin(unknown, _LARGEST)
    return errors


def unseen_level_errors(geometry: Geometry, noise: NoiseModel) -> Vector:
    """Return, per categorical, the error of a new level that is like a known one."""
    return _TYPICAL * noise.unseen * geometry.influence[len(geometry.low) :] / geometry.training_mse


def row_errors(geometry: Geometry, noise: NoiseModel, rows: Rows) -> Matrix:
    """Return each row's noise, departure, estimation error and unknown part: (n, 4), as an MSE."""
    return relative_errors(noise, rows).parts.T * geometry.training_mse
