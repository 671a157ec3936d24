"""What floating point can resolve, and which columns were rounded to float32."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from drift_monitor.core.additive import Additive
from drift_monitor.core.arrays import Indices, Mask, Matrix

EPSILON = 2.0**-52
EPSILON32 = 2.0**-23
#: The units in the last place by which a value may be off after a little arithmetic.
ULPS = 4
_LARGEST_WHOLE32 = 2**24


def to_single(values: Matrix) -> Matrix:
    """Return the values as float32 would hold them."""
    with np.errstate(over="ignore"):
        return values.astype(np.float32).astype(np.float64)


@dataclass(frozen=True)
class PrecisionCounts(Additive):
    """Per column, the values that float32 cannot hold, and those that it may have rounded."""

    double: Indices
    inexact: Indices

    @classmethod
    def of(cls, numeric: Matrix) -> PrecisionCounts:
        """Count raw numerics (n, k). Small whole numbers are exact in either type."""
        exact = (numeric == np.rint(numeric)) & (np.abs(numeric) <= _LARGEST_WHOLE32)
        return cls(np.sum(numeric != to_single(numeric), axis=0), np.sum(~exact, axis=0))

    @property
    def single(self) -> Mask:
        """Which columns were rounded to float32."""
        return np.asarray((self.double == 0) & (self.inexact > 0))
