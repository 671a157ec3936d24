"""Names for the array types that the mathematics passes around, and sums of them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]
Vector = NDArray[np.float64]
Codes = NDArray[np.int32]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

#: Named arrays that merge by adding, except that "lowest" and "highest" keep the extremes.
Sums = dict[str, NDArray[Any]]

_MERGE: dict[str, np.ufunc] = {"lowest": np.minimum, "highest": np.maximum}


def merge(first: Sums, second: Sums) -> Sums:
    """Return the sums of both sets of rows. A name that one side lacks counts as no rows."""
    shared = first.keys() & second.keys()
    both = {name: _MERGE.get(name, np.add)(first[name], second[name]) for name in shared}
    return first | second | both
