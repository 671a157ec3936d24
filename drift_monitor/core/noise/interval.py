"""How far the realised error may lie from its projection.

The interval is symmetric in the logarithm. The chance in a batch's residuals, and in the sample
that was scored, is calculated. The other terms say how wrong the noise model itself tends to be.
Their seven weights were fitted to the accuracy benchmark's development scenarios, and
the script was not kept. Raising one buys coverage where its term is large, and pays in width.
"""

import math

from drift_monitor.core.design.space import InputSpace
from drift_monitor.core.noise.model import UNKNOWN, NoiseModel
from drift_monitor.core.noise.scoring import ErrorSums

#: The normal quantile of a two-sided 90% interval.
_Z90 = 1.645

#: On the variance of the log training MSE. That alone would weigh 1, but the noise model's
#: coefficients are learnt from the same rows.
_TRAINING_WEIGHT = 3
#: What is left when nothing else applies: a standard deviation of about 5%.
_LEAST_VARIANCE = 0.003
#: On the share of the projection that rests on no row that was learnt from.
_GUESSED_WEIGHT = 0.7
#: On the share from unseen levels and broken relations, whose effect is one unknown draw.
_UNKNOWN_WEIGHT = 2
#: On the log of the leverage over training's: far rows err in ways that training did not show.
_LEVERAGE_WEIGHT = 0.06
#: On |log(projected / training MSE)|: the larger the projected change, the less exact it is.
_CHANGE_WEIGHT = 0.09
#: On the training residuals' autocorrelation, and the most that it adds. Such residuals follow
#: something slow that no column holds, so a batch's rows err together.
_AUTOCORRELATION_WEIGHT, _AUTOCORRELATION_MOST = 2, 0.25


def reach(
    space: InputSpace, noise: NoiseModel, sums: ErrorSums, rows: int, leverage: float
) -> float:
    """Return the factor within which the realised MSE lies nine times in ten.

    ``leverage`` is ⟨Ω*, Ω̃⁺⟩, which is the rank when nothing has moved.
    """
    total = sums.parts.sum()
    log_variance = (
        math.log1p(sums.outcome_variance / total * sums.rows / total / rows)
        + _TRAINING_WEIGHT * math.log1p(noise.kurtosis / space.n)
        + sums.sampling_error**2
        + _LEAST_VARIANCE
        + _GUESSED_WEIGHT * sums.guessed / total
        + _UNKNOWN_WEIGHT * sums.parts[UNKNOWN] / total
        + _LEVERAGE_WEIGHT * math.log(max(leverage / max(space.rank, 1), 1))
        + _CHANGE_WEIGHT * abs(math.log(total / sums.rows))
        + min(_AUTOCORRELATION_WEIGHT * noise.autocorrelation, _AUTOCORRELATION_MOST)
    )
    return math.exp(_Z90 * math.sqrt(log_variance))
