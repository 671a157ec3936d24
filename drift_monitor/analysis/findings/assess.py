"""From a summary to an assessment."""

import math
from dataclasses import replace

import numpy as np

from drift_monitor.analysis.assessment import (
    Assessment,
    Finding,
    InRange,
    Ols,
    Parts,
    Rank,
    Thresholds,
)
from drift_monitor.analysis.findings import collapsed, error, extrapolation, missing, quality, shift
from drift_monitor.analysis.findings.evidence import Evidence
from drift_monitor.analysis.reference import Reference
from drift_monitor.analysis.scan.summary import Summary
from drift_monitor.core.design.collapse import find_collapse
from drift_monitor.core.linear import theory
from drift_monitor.core.linear.least_squares import is_constant
from drift_monitor.core.noise.model import NoiseModel
from drift_monitor.core.noise.projection import Projection, project
from drift_monitor.plumbing.archive import section
from drift_monitor.plumbing.parallel import one_blas_thread

_LARGEST = 1e300
# At alert, each of these means that the projection describes other rows than the model sees.
_UNRELIABLE = {"missing_direction", "unseen_category", "extrapolation", "missing_values"}


def _finite(value: float) -> float:
    return float(value) if value <= _LARGEST else _LARGEST


@one_blas_thread()  # On matrices this small, threads mostly wait, above all on a busy machine.
@np.errstate(over="ignore", invalid="ignore")
def assess(
    reference: Reference,
    noise: NoiseModel,
    summary: Summary,
    thresholds: Thresholds,
    recent: Summary | None,
) -> Assessment:
    """Compute the figures, gather the findings, and give the verdict."""
    geometry, evidence = reference.geometry, Evidence(reference, summary, thresholds)
    found = [*missing.broken_relations(evidence), *missing.unseen_categories(evidence)]
    directions = [direction for _, named in found for direction in named]
    findings = [*(finding for finding, _ in found), *quality.missing_values(evidence)]
    width = len(geometry.coefficients)
    blank = Assessment(
        status="no_data",
        verdict="",
        rows=summary.rows,
        rows_used=summary.rows_used,
        training_mse=geometry.training_mse,
        reliable=False,
        ols=Ols(geometry.sigma2 * geometry.mean_weight, unbounded=bool(directions)),
        rank=Rank(width, geometry.rank, 0),
        findings=[],
        missing_directions=directions,
        quality=quality.column_quality(evidence),
    )
    if not summary.rows_used:
        return blank.with_findings(*findings)

    projection, ols = _project(evidence, noise)
    causes = error.causes(evidence, projection)
    findings += extrapolation.extrapolation(evidence)
    if evidence.rows >= thresholds.min_rows:
        findings += error.projected_error(evidence, projection, causes)
    else:
        findings += _judge_recent(evidence, noise, recent)
    stuck = is_constant(summary.sums["lowest"], summary.sums["highest"])
    collapse = find_collapse(evidence.moments, reference.moments, stuck, reference.relations.single)
    spectrum, strongest = shift.spectrum(evidence)
    findings += collapsed.collapsed_directions(evidence, collapse)
    findings += shift.covariate_shift(evidence, strongest)
    findings += missing.rank_deficient_training(reference)

    gained = sum(len(named) if f.kind == "missing_direction" else bool(named) for f, named in found)
    rank = min(max(geometry.rank + gained - collapse.lost, 0), width, evidence.rows)
    mse = _finite(projection.mse)
    return replace(
        blank,
        status="ok",
        reliable=not any(f.severity == "alert" and f.kind in _UNRELIABLE for f in findings),
        ols=_with_bound(evidence, ols, unbounded=bool(directions)),
        rank=Rank(width, geometry.rank, rank),
        projected_mse=mse,
        projected_rmse=math.sqrt(mse),
        interval=[_finite(end) for end in projection.interval],
        error_ratio=_finite(mse / geometry.training_mse),
        parts=Parts(*map(_finite, projection.parts)),
        causes=causes,
        directions=strongest,
        spectrum=[_finite(value) for value in spectrum],
    ).with_findings(*findings)


def _project(evidence: Evidence, noise: NoiseModel) -> tuple[Projection, Ols]:
    """Return the projection, and the closed-form figures over the directions that training saw."""
    geometry, omega = evidence.reference.geometry, evidence.omega
    leverage = _finite(theory.leverage(None, omega))
    estimation = _finite(max(theory.estimation_error(None, omega, geometry.meat, n=geometry.n), 0))
    projection = project(
        geometry,
        noise,
        section("noise", evidence.summary.sums),
        batch=evidence.moments,
        training=evidence.reference.moments,
        persistence=evidence.reference.profile.persistence,
        leverage=leverage,
        chance=evidence.thresholds.chance,
    )
    # The geometry scales weights to mean 1; these figures are for the weights as they were given.
    weight = geometry.mean_weight
    sigma2 = geometry.sigma2 * weight
    gaussian = _finite(theory.gaussian_mse(None, omega / weight, sigma2=sigma2, n=geometry.n))
    return projection, Ols(
        sigma2, leverage / weight, gaussian, estimation, InRange(gaussian, estimation)
    )


def _with_bound(evidence: Evidence, ols: Ols, *, unbounded: bool) -> Ols:
    """Apply T5: withhold what has no bound, and add the worst case given a bound on β."""
    bound, worst = evidence.reference.settings.coefficient_bound, ols.gaussian_mse
    if bound is not None and worst is not None:
        if unbounded:
            blind = evidence.reference.geometry.blind_spots()
            worst += theory.worst_case_bias(evidence.moments.basic, blind, bound=bound)[0]
        ols = replace(ols, bounded_mse=_finite(worst))
    return (
        replace(ols, unbounded=True, gaussian_mse=None, estimation_error=None) if unbounded else ols
    )


def _judge_recent(evidence: Evidence, noise: NoiseModel, recent: Summary | None) -> list[Finding]:
    if recent is None or recent.rows_used < evidence.thresholds.min_rows:
        return [error.too_few_rows(evidence, None)]
    pooled = replace(evidence, summary=recent)
    projection, _ = _project(pooled, noise)
    subject = f"The error of the latest {recent.rows_used:,} rows"
    judged = error.projected_error(pooled, projection, error.causes(pooled, projection), subject)
    return [*judged, error.too_few_rows(evidence, recent.rows_used)]
