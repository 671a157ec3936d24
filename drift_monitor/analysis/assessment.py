"""What a baseline says about a batch: figures, findings and a verdict."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from numbers import Real
from typing import Any, Literal

from drift_monitor.analysis.display import Displayed
from drift_monitor.core.arrays import finite
from drift_monitor.core.metrics.estimate import Estimate
from drift_monitor.core.metrics.mse import MSE
from drift_monitor.errors import InputError

Severity = Literal["info", "warning", "alert"]
Status = Literal["ok", "warning", "alert", "no_data"]

#: How bad each status or severity is. Having no usable row counts as an alert.
LEVELS = {"ok": 0, "info": 0, "warning": 1, "alert": 2, "no_data": 2}


@dataclass(frozen=True)
class Thresholds:
    """Where findings become warnings and alerts.

    Errors are multiples of the training MSE, and shares are fractions of a batch's rows.
    """

    warning: float = 1.25
    alert: float = 1.5
    extrapolation_warning: float = 0.25
    extrapolation_alert: float = 0.5
    #: How much a lost direction must have moved the prediction in training.
    collapse_warning: float = 0.25
    missing_direction_alert: float = 0.01
    missing_values_warning: float = 0.01
    missing_values_alert: float = 0.05
    min_rows: float = 30
    #: A count or a share matters only if chance would produce it less often than this.
    chance: float = 0.002

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not (isinstance(value, Real) and 0 < float(value) < math.inf):
                raise InputError(f"Threshold {name!r} must be a positive number, not {value!r}.")
            object.__setattr__(self, name, float(value))  # A NumPy scalar is no JSON value.
        for prefix in ("", "extrapolation_", "missing_values_"):
            warning, alert = getattr(self, f"{prefix}warning"), getattr(self, f"{prefix}alert")
            if warning > alert:
                raise InputError(
                    f"Threshold '{prefix}warning' must not exceed '{prefix}alert', but they are "
                    f"{warning:g} and {alert:g}. Set both."
                )
        for name in ("missing_direction_alert", "missing_values_alert", "chance"):
            if getattr(self, name) > 1:
                raise InputError(f"Threshold {name!r} is a fraction: it must not exceed 1.")

    @classmethod
    def of(cls, given: ThresholdsLike) -> Thresholds:
        """Return thresholds as they are, or the defaults with those of a mapping in their place."""
        if isinstance(given, Thresholds):
            return given
        known = [item.name for item in fields(cls)]
        if given is None or (isinstance(given, Mapping) and set(given) <= set(known)):
            return cls(**(given or {}))
        raise InputError(f"thresholds takes the keys {', '.join(known)}, not {given!r}.")


ThresholdsLike = Thresholds | Mapping[str, float] | None


@dataclass(frozen=True)
class Finding:
    """One thing worth knowing, in a sentence that an on-call engineer can act on."""

    kind: str
    severity: Severity
    columns: list[str]
    message: str


@dataclass(frozen=True)
class MissingDirection:
    """Something that production rows do and training rows never did."""

    columns: list[str]
    rows: int
    description: str


@dataclass(frozen=True)
class InRange:
    """T1 and the first term of T2, over the directions that training saw."""

    gaussian_mse: float
    estimation_error: float


@dataclass(frozen=True)
class Ols:
    """The closed-form figures. Those that depend on rows are None when there are none."""

    sigma2: float
    leverage: float | None = None
    gaussian_mse: float | None = None
    estimation_error: float | None = None
    in_range: InRange | None = None
    unbounded: bool = False
    bounded_mse: float | None = None


@dataclass(frozen=True)
class Rank:
    """The design's width, and the ranks of Ω̃ and Ω*."""

    columns: int
    training: int
    production: int


@dataclass(frozen=True)
class Parts:
    """The projected MSE, in parts that add up to it."""

    noise: float
    departure: float
    estimation: float
    unknown: float


@dataclass(frozen=True)
class Cause:
    """One column's part of the rise of the projected MSE above the training MSE."""

    column: str
    rise: float
    share: float


@dataclass(frozen=True)
class Direction:
    """A combination of columns whose second moment is ``ratio`` times training's."""

    columns: list[str]
    ratio: float
    description: str


@dataclass(frozen=True)
class ColumnQuality:
    """What is wrong with one column's values, in rows. Sound columns are not listed."""

    column: str
    nulls: int = 0
    out_of_range: int = 0
    unseen: int = 0
    unseen_levels: list[str] = field(default_factory=list)


def worst(findings: Iterable[Finding]) -> Status:
    """Return the status that the most severe finding calls for."""
    statuses: tuple[Status, ...] = ("ok", "warning", "alert")
    return statuses[max((LEVELS[finding.severity] for finding in findings), default=0)]


@dataclass(frozen=True, repr=False)
class Estimated(Displayed):
    """A result with an estimate of each metric, by name. The MSE's figures are attributes too."""

    metrics: dict[str, Estimate]

    @property
    def training_mse(self) -> float:
        """The MSE on training rows that the model had not seen."""
        return self.metrics[MSE.name].reference

    @property
    def projected_mse(self) -> float | None:
        """The MSE that the rows' inputs predict."""
        return self.metrics[MSE.name].projected

    @property
    def interval(self) -> list[float] | None:
        """The range in which their realised MSE lies nine times in ten."""
        return self.metrics[MSE.name].interval

    def _metric_values(self) -> dict[str, Any]:
        return {
            "training_mse": self.training_mse,
            "projected_mse": self.projected_mse,
            "interval": self.interval and list(self.interval),
            "metrics": {name: estimate.to_dict() for name, estimate in self.metrics.items()},
        }


@dataclass(frozen=True, repr=False)
class Assessment(Estimated):
    """The verdict on some production rows. Every number is finite or None."""

    status: Status
    verdict: str
    rows: int
    rows_used: int
    reliable: bool
    ols: Ols
    rank: Rank
    findings: list[Finding]
    parts: Parts | None = None
    missing_directions: list[MissingDirection] = field(default_factory=list)
    causes: list[Cause] = field(default_factory=list)
    directions: list[Direction] = field(default_factory=list)
    #: Eigenvalues of Ω̃⁺Ω*, largest first, thinned to at most 64. All are 1 without drift.
    spectrum: list[float] = field(default_factory=list)
    quality: list[ColumnQuality] = field(default_factory=list)

    @property
    def projected_rmse(self) -> float | None:
        """The root of the projected MSE, in the target's units."""
        return None if self.projected_mse is None else math.sqrt(self.projected_mse)

    @property
    def error_ratio(self) -> float | None:
        """The projected MSE over the training MSE."""
        return (
            None if self.projected_mse is None else finite(self.projected_mse / self.training_mse)
        )

    def with_findings(self, *findings: Finding) -> Assessment:
        """Return the assessment with more findings, and the status and verdict that follow."""
        ranked = sorted([*self.findings, *findings], key=lambda f: -LEVELS[f.severity])
        status: Status = worst(ranked) if self.rows_used else "no_data"
        return replace(self, findings=ranked, status=status, verdict=self._verdict(status, ranked))

    def _verdict(self, status: Status, ranked: list[Finding]) -> str:
        if status == "no_data":
            read = (
                f"None of the {self.rows:,} rows can be used" if self.rows else "There are no rows"
            )
            return f"{read}. {ranked[0].message}" if ranked else f"{read}."
        if status != "ok":
            caveat = "" if self.reliable else " The projected error is unreliable."
            return ranked[0].message + caveat
        return self.verdict  # Findings only ever raise the status, so it was ok before them.

    def to_dict(self) -> dict[str, Any]:
        """Return plain values that serialise as strict JSON."""
        values = asdict(self)
        del values["metrics"]
        derived = {"projected_rmse": self.projected_rmse, "error_ratio": self.error_ratio}
        return values | derived | self._metric_values()
