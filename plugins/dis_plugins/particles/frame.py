"""Directions and distances in the head-on frame."""

import math

import numba
import numpy as np

from dis_framework import Floats

CONE = 0.4  # ΔR around the lepton
COS_CONE = math.cos(CONE)


def angles(momentum: Floats) -> tuple[Floats, Floats]:
    """θ and φ."""
    px, py, pz = momentum[:3]
    return np.arctan2(np.sqrt(px * px + py * py), pz), np.arctan2(py, px)


@numba.njit(cache=True, error_model="numpy")  # type: ignore[untyped-decorator]
def in_cone(p: Floats, i: int, j: int) -> bool:
    """Whether two particles are within ΔR < 0.4 in (η, φ)."""
    along = p[0, i] * p[0, j] + p[1, i] * p[1, j]
    pt2_i, pt2_j = p[0, i] ** 2 + p[1, i] ** 2, p[0, j] ** 2 + p[1, j] ** 2
    if not along * abs(along) > COS_CONE**2 * pt2_i * pt2_j:  # most pairs end here
        return False
    pt_i, pt_j = math.sqrt(pt2_i), math.sqrt(pt2_j)
    eta = math.asinh(p[2, i] / pt_i) - math.asinh(p[2, j] / pt_j)
    return eta**2 + math.acos(min(along / (pt_i * pt_j), 1.0)) ** 2 < CONE**2
