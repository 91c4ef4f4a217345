"""Compiler settings, and an exponential and logarithm that the compiler can vectorise, unlike libm's."""

import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

LN2 = math.log(2)
ROUNDER = 1.5 * 2**52  # adding it leaves the nearest integer in the lowest bits
SQRT_HALF_BITS = 0x3FE6A09E667F3BCD


def _compiler(**options: Any) -> Callable[[Function], Function]:
    compile_it = numba.njit(error_model="numpy", no_cfunc_wrapper=True, _nrt=False, **options)
    return cast(Callable[[Function], Function], compile_it)


# No flag lets the compiler assume that NaN is absent. Only sums may be reordered.
kernel = _compiler(cache=True, nogil=True, fastmath={"contract"})
inlined = _compiler(forceinline=True, no_cpython_wrapper=True, fastmath={"contract"})
summing = _compiler(no_cpython_wrapper=True, fastmath={"contract", "reassoc"})


@inlined
def clip(value: float, low: float, high: float) -> float:
    """NaN becomes `low`, so the result is always safe as an index."""
    value = value if value > low else low
    return value if value < high else high


@inlined
def exp(x: float) -> float:
    """To 2 parts in 10⁷, and 0 below −700."""
    bounded = clip(x, -700.0, 700.0)
    shifted = bounded * (1 / LN2) + ROUNDER
    r = bounded - (shifted - ROUNDER) * LN2
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720))))))
    power = np.int64((np.float64(shifted).view(np.int64) + 1023) << 52).view(np.float64)
    return series * power if x > -700 else 0.0


@inlined
def log(x: float) -> float:
    """To 3 × 10⁻⁸, for positive x."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - SQRT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    s = (mantissa - 1) / (mantissa + 1)
    s2 = s * s
    return np.int32(exponent) * LN2 + s * (2 + s2 * (2 / 3 + s2 * (2 / 5 + s2 * (2 / 7))))
