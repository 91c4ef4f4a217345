"""Names for the array types, and three small things to do with sums of weights."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Keys = NDArray[np.uint64]
Mask = NDArray[np.bool_]


def summed(places: Integers, weights: Floats, size: int = 0) -> Floats:
    """The sum of the weights at each place."""
    return np.asarray(np.bincount(places, weights, size), dtype=np.float64)


def quotient(above: ArrayLike, below: ArrayLike, if_zero: float = 0.0) -> Floats:
    """`above / below`, and `if_zero` where the divisor is zero. Pass `below.clip(0)` to add negative ones."""
    result = np.full(np.broadcast(above, below).shape, if_zero, dtype=np.float64)
    np.divide(above, below, out=result, where=np.not_equal(below, 0))
    return result


def effective_events(sums: Floats) -> Floats:
    """(Σw)²/Σw², from the sums of weights and of their squares along the first axis."""
    # Rounded, so that exactly ten events pass a limit of ten in whatever order they were added.
    return np.asarray(np.round(quotient(np.maximum(sums[0], 0) ** 2, np.maximum(sums[1], 0)), 6))
