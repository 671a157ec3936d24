"""Expected production error of an ordinary least squares fit under covariate shift.

Training rows have y = ⟨β, x⟩ + z, and x includes the intercept. With n training rows::

    Ω̃ = mean x xᵀ       M̃ = mean Var[z|x] x xᵀ       b̃ = mean x E[z|x]      (training)
    Ω* = mean x xᵀ                                    b* = mean x E[z|x]      (production)

Matrices have shape (d, d) and vectors shape (d,), in any one coordinate system. A baseline
calls these functions in whitened coordinates, where Ω̃ = I and nothing is lost to inversion;
``omega=None`` stands for that identity.
"""

import math

import numpy as np

from drift_monitor.core.arrays import Matrix, Vector

# Second moments resolve no less than the square of 1e-6, the default rank tolerance.
_RESOLUTION = 1e-12


def _directions(omega: Matrix) -> tuple[Matrix, Matrix]:
    """Return W with W Wᵀ = Ω̃⁺, and a basis of Ω̃'s null space, whatever the columns' units."""
    scale = np.sqrt(np.diag(omega))
    scale[scale == 0] = 1
    values, vectors = np.linalg.eigh(omega / np.outer(scale, scale))
    kept = values > _RESOLUTION * max(values[-1], 1)
    vectors = vectors / scale[:, None]
    whitener, null = vectors[:, kept] / np.sqrt(values[kept]), vectors[:, ~kept]
    orthonormal = np.linalg.qr(null).Q
    return whitener - orthonormal @ (orthonormal.T @ whitener), null


def _solve(omega: Matrix | None, right: Matrix) -> Matrix:
    right = np.asarray(right, dtype=float)
    if omega is None:
        return right
    whitener, _ = _directions(np.asarray(omega, dtype=float))
    return whitener @ (whitener.T @ right)


def is_unbounded(omega: Matrix, production: Matrix) -> bool:
    """Return whether Ω* has mass outside the range of Ω̃, so that no bound holds (T5).

    >>> is_unbounded(np.diag([1.0, 0.0]), np.eye(2))
    True
    """
    _, null = _directions(np.asarray(omega, dtype=float))
    mass = np.sum(null * (np.asarray(production) @ null), axis=0)
    return bool(np.any(mass > _RESOLUTION * (np.diag(production) @ null**2)))


def leverage(omega: Matrix | None, production: Matrix) -> float:
    """Return ⟨Ω*, Ω̃⁺⟩: the rank when nothing moved, and finite for any Ω* (T6).

    >>> round(leverage(np.eye(4), np.diag([2.0, 2.0, 0.0, 0.0])), 9)
    4.0
    """
    return float(np.trace(_solve(omega, production)))


def gaussian_mse(omega: Matrix | None, production: Matrix, *, sigma2: float, n: int) -> float:
    """Return σ² (1 + ⟨Ω*, Ω̃⁺⟩ / n), exact for noise of constant variance σ² (T1, T6).

    Infinite when a direction is missing (T5).
    """
    if omega is not None and is_unbounded(omega, production):
        return math.inf
    return sigma2 * (1 + leverage(omega, production) / n)


def estimation_error(omega: Matrix | None, production: Matrix, m: Matrix, *, n: int) -> float:
    """Return ⟨Ω*, Ω̃⁺ M̃ Ω̃⁺⟩ / n, the cost of not knowing β. Infinite if a direction is missing."""
    if omega is not None and is_unbounded(omega, production):
        return math.inf
    return float(np.sum(_solve(omega, production) * _solve(omega, m).T)) / n


def sandwich_mse(
    omega: Matrix | None, production: Matrix, m: Matrix, *, noise: float, n: int
) -> float:
    """Return the error for a linear mean and any noise (T2).

    ``noise`` is the mean of E[z² | x] over production rows.
    """
    return estimation_error(omega, production, m, n=n) + noise


def variance_bound(
    omega: Matrix | None, production: Matrix, *, max_variance: float, n: int
) -> float:
    """Return the most the error can be when Var[z | x] ≤ s² everywhere, as M̃ ⪯ s² Ω̃ (T3)."""
    return gaussian_mse(omega, production, sigma2=max_variance, n=n)


def general_mse(
    omega: Matrix | None,
    production: Matrix,
    m: Matrix,
    *,
    bias: Vector,
    production_bias: Vector,
    noise: float,
    n: int,
) -> float:
    """Return the error when the mean is not linear either (T4)::

        ⟨Ω*, Ω̃⁺ (M̃/n + b̃ b̃ᵀ) Ω̃⁺⟩ − 2 ⟨b*, Ω̃⁺ b̃⟩ + mean E[z² | x]

    ``bias`` is b̃ and ``production_bias`` is b*. The cross term is negative because the error
    of a row is z − ⟨β̂ − β, x⟩, and E[β̂ − β] = Ω̃⁺ b̃.
    """
    shift = _solve(omega, bias)
    unbiased = sandwich_mse(omega, production, m, noise=noise, n=n)
    return unbiased + float(shift @ production @ shift - 2 * production_bias @ shift)


def worst_case_bias(production: Matrix, blind: Matrix, *, bound: float) -> tuple[float, Vector]:
    """Return the largest mean squared bias over ‖β‖₂ ≤ B, and a β that attains it (T5).

    For a fit β̂ = G y, ``blind`` is A = I − G X, the part of β that training cannot see.
    The bias is at most B² λmax(Aᵀ Ω* A).
    """
    values, vectors = np.linalg.eigh(blind.T @ production @ blind)
    return bound**2 * max(float(values[-1]), 0.0), bound * vectors[:, -1]


def bounded_mse(
    production: Matrix, solver: Matrix, x: Matrix, *, sigma2: float, bound: float
) -> float:
    """Return σ² (1 + tr(Ω* G Gᵀ)) + B² λmax(Aᵀ Ω* A), the worst error given ‖β‖₂ ≤ B (T5).

    ``x`` is the training design (n, d), and ``solver`` is G (d, n), with β̂ = G y.
    """
    bias, _ = worst_case_bias(production, np.eye(len(production)) - solver @ x, bound=bound)
    return sigma2 * (1 + float(np.sum(solver * (production @ solver)))) + bias
