"""Names for the array types, and the worth of weighted events."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Keys = NDArray[np.uint64]
Mask = NDArray[np.bool_]


def summed(places: Integers, weights: Floats, size: int = 0) -> Floats:
    """The sum of the weights at each place."""
    return np.asarray(np.bincount(places, weights, size), dtype=np.float64)


def effective_events(sums: Floats) -> Floats:
    """(Σw)²/Σw², from the sums of weights and of their squares along the first axis."""
    # Rounded, so that exactly ten events pass a limit of ten in whatever order they were added.
    return np.asarray(np.round(np.maximum(sums[0], 0) ** 2 / np.where(sums[1] > 0, sums[1], np.inf), 6))
