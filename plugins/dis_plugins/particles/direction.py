"""Telling radiation by its direction, where a record's ancestry cannot."""

import math

import numba

from dis_framework import Floats, Integers

from .lists import FINAL, PHOTON

MARGIN = 1.5  # how much nearer to a lepton than to any hadron a radiated photon is, in angle
TWO_PHOTON_MASSES = (0.13498, 0.5478)  # π⁰ and η
MASS_TOLERANCE = 2e-3  # the generators' tables differ by less


@numba.njit(cache=True, error_model="numpy")  # type: ignore[untyped-decorator]
def angle(p: Floats, i: int, j: int) -> float:
    along = p[0, i] * p[0, j] + p[1, i] * p[1, j] + p[2, i] * p[2, j]
    sizes = (p[0, i] ** 2 + p[1, i] ** 2 + p[2, i] ** 2) * (p[0, j] ** 2 + p[1, j] ** 2 + p[2, j] ** 2)
    return math.atan2(math.sqrt(max(sizes - along**2, 0.0)), along)


@numba.njit(cache=True, error_model="numpy")  # type: ignore[untyped-decorator]
def decay_partner(p: Floats, pdg: Integers, status: Integers, start: int, stop: int, photon: int) -> int:
    """The first photon in a range of rows with which this one makes a π⁰ or an η, or −1."""
    for i in range(start, stop):
        if pdg[i] == PHOTON and status[i] == FINAL:
            along = p[0, i] * p[0, photon] + p[1, i] * p[1, photon] + p[2, i] * p[2, photon]
            mass2 = 2 * (p[3, i] * p[3, photon] - along)
            for mass in TWO_PHOTON_MASSES:
                if abs(mass2 - mass**2) < 2 * MASS_TOLERANCE * mass**2:
                    return i
    return -1


@numba.njit(cache=True, error_model="numpy")  # type: ignore[untyped-decorator]
def is_near_a_hadron(
    p: Floats, pdg: Integers, status: Integers, start: int, stop: int, photon: int, to_lepton: float
) -> bool:
    """Of a photon at the angle `to_lepton` from the nearer lepton."""
    size = math.sqrt(p[0, photon] ** 2 + p[1, photon] ** 2 + p[2, photon] ** 2)
    least = size * math.cos(min(MARGIN * to_lepton, math.pi))
    for i in range(start, stop):
        if status[i] == FINAL and pdg[i] != PHOTON and not 11 <= abs(pdg[i]) <= 16:
            along = p[0, i] * p[0, photon] + p[1, i] * p[1, photon] + p[2, i] * p[2, photon]
            if along > least * math.sqrt(p[0, i] ** 2 + p[1, i] ** 2 + p[2, i] ** 2):
                return True
    return False
