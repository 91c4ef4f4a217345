"""What the kernels share: compiler settings, tiles of events, and single-precision exp and log.

A kernel's inner loops run over the `LANES` events of a tile, so the compiler vectorises them and every event
gets the same operations in the same order, wherever it stands. numba widens a float32 that meets a plain
number, which halves the speed: hence `ZERO`, `HALF`, `ONE` and `Single`.

numba renews its cache only when a kernel's own file changes: after editing what a kernel calls, delete the
kernel's __pycache__.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., Any])
Record = Any  # an element of a structured array, which numba reads by attribute, or an array of them
Singles = NDArray[np.float32]
Single: Any = np.float32

LANES = 128
CACHE_LINE = 64  # bytes
ZERO, HALF, ONE, TWO = Single(0), Single(0.5), Single(1), Single(2)
LN2 = Single(math.log(2))
ROUNDER = Single(1.5 * 2**23 + 127)  # adding it leaves the exponent of 2^round(x) in the lowest bits
SQRT_HALF_BITS = 0x3F3504F3
EXP_RANGE = Single(60)  # products of what lies within it stay clear of the slow subnormal numbers
EXP_NODES = math.log(2) / 2 * np.cos(np.pi * (np.arange(6) + 0.5) / 6)  # Chebyshev's
EXP_SERIES = tuple(map(Single, np.polyfit(EXP_NODES, np.exp(EXP_NODES), 5)[::-1]))
LOG_SERIES = tuple(Single(2 / power) for power in (1, 3, 5, 7))


def _compiler(**options: Any) -> Callable[[Function], Function]:
    # No flag lets the compiler assume that NaN is absent, or reorder a sum. No kernel makes an array, and
    # they compile quicker without the runtime that counts references to those.
    settings = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False, "fastmath": {"contract"}}
    return cast(Callable[[Function], Function], numba.njit(**settings, **options))


kernel = _compiler(cache=True, nogil=True)
# A function that is called, not inlined, rounds differently when fresh and when from the cache.
inlined = _compiler(forceinline=True, no_cpython_wrapper=True)


def aligned(shape: tuple[int, ...], kind: np.dtype[Any]) -> NDArray[Any]:
    """An empty array that starts on a cache line, which NumPy's need not. Vectors then never straddle two."""
    size = math.prod(shape) * kind.itemsize
    memory = np.empty(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size].view(kind).reshape(shape)


@inlined
def larger(value: float, other: float) -> float:
    """`other` if either is NaN."""
    return value if value > other else other


@inlined
def maximum(value: Any, other: Any) -> Any:
    """`larger` for a running maximum. Adding zero keeps the compiler from a masked store, slow on AMD."""
    return larger(value, other) + ZERO


@inlined
def clip(value: float, low: float, high: float) -> float:
    """NaN becomes `low`, so the result is always safe as an index."""
    value = larger(value, low)
    return value if value < high else high


@inlined
def exp(x: Any) -> Any:
    """To 4 parts in 10⁷ up to 60, and 0 below −60. Unlike libm's, it can be vectorised."""
    shifted = x * (ONE / LN2) + ROUNDER
    r, c = x - (shifted - ROUNDER) * LN2, EXP_SERIES
    series = c[0] + r * (c[1] + r * (c[2] + r * (c[3] + r * (c[4] + r * c[5]))))
    power = np.int32(np.float32(shifted).view(np.int32) << 23).view(np.float32)
    return series * power if x > -EXP_RANGE else ZERO


@inlined
def log(x: Any) -> Any:
    """To 2 parts in 10⁷, for positive x."""
    bits = np.float32(x).view(np.int32)
    exponent = np.int32(np.int32(bits - SQRT_HALF_BITS) >> 23)
    mantissa = np.int32(bits - (exponent << 23)).view(np.float32)
    s, c = (mantissa - ONE) / (mantissa + ONE), LOG_SERIES
    s2 = s * s
    return np.float32(exponent) * LN2 + s * (c[0] + s2 * (c[1] + s2 * (c[2] + s2 * c[3])))
