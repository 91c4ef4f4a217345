"""Lepton finders. Each marks candidates; the one of highest p_T in an event is its lepton.

On a fixed target it is the most energetic one.
"""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from dis_framework import Beams, Floats, InputError, Integers, Mask
from dis_framework.model.errors import unknown

from .frame import angles, in_cone
from .lists import ELECTRON, PHOTON, Particles, magnitude

LeptonFinder = Callable[[Particles, Beams], Mask]  # its particles are in the head-on frame

# What speaks for a track's being the lepton: nothing, its shower, or an identity that cannot be wrong.
UNKNOWN, SHOWERS, IDENTIFIED = range(3)

# E/p of an electron. Its lower edge widens where a calorimeter of 10%/√E would lose electrons, and its upper
# edge leaves room for those that radiate in the tracker.
E_OVER_P, E_OVER_P_STOCHASTIC = (0.8, 2.0), 0.25
E_OVER_P_IDENTIFIED = 0.6  # the lower edge where a Cherenkov or time-of-flight detector says "electron"
VETO_BELOW = 1.0  # GeV; above it those detectors soon take electrons for pions
LEAST_SHARE = 0.03  # of 2E₀ in a shower's E − p_z, which means y < 0.97
IMBALANCE = 1.5  # GeV of missing p_T that losses and resolution cause

# Of the missing p_T, which in charged current exceeds that of any one particle.
IDENTIFIED_SHARE, UNKNOWN_SHARE = 1 / 3, 0.9
LEADING_SHARE = 0.5  # of the hardest particle's p_T
ISOLATION = 0.1  # hadronic energy in the cone over the lepton's
SHOWER_ISOLATION = 1.0  # the same where E/p has spoken, and also the other clusters there over its own
MATCH_DISTANCE = 0.1  # ΔR to the true lepton


def showers_like_an_electron(particles: Particles) -> Mask:
    """Tracks whose E/p is an electron's, and that no identification rules out."""
    assert particles.e_over_p is not None
    p, kind = magnitude(particles.momentum), np.abs(particles.pdg)
    with np.errstate(divide="ignore"):
        least = np.minimum(E_OVER_P[0], 1 - E_OVER_P_STOCHASTIC / np.sqrt(p))
    least = np.where(kind == ELECTRON, np.minimum(least, E_OVER_P_IDENTIFIED), least)
    vetoed = (kind != 0) & (kind != ELECTRON) & (p < VETO_BELOW)
    return np.asarray(
        (particles.e_over_p > np.maximum(least, 0)) & (particles.e_over_p < E_OVER_P[1]) & ~vetoed
    )


def _by_calorimeter(particles: Particles, beams: Beams) -> bool:
    return particles.e_over_p is not None and abs(beams.lepton_type.pdg) == ELECTRON


def highest_pt(particles: Particles, beams: Beams) -> Mask:
    """Any track of the beam's charge that is not known, by its identity or E/p, to be something else."""
    lepton = beams.lepton_type
    if _by_calorimeter(particles, beams):
        possible = showers_like_an_electron(particles)
    else:
        possible = (particles.pdg == 0) | (np.abs(particles.pdg) == abs(lepton.pdg))
    return np.asarray(possible & (particles.charge * lepton.charge > 0))


def isolated(particles: Particles, beams: Beams) -> Mask:
    """As `highest_pt`, but isolated unless identified, and fitting the event's balance of momentum."""
    candidates = highest_pt(particles, beams)
    if beams.is_fixed_target:  # a spectrometer sees no balance
        return candidates
    evidence = np.where(particles.pdg == 0, UNKNOWN, IDENTIFIED)
    if _by_calorimeter(particles, beams):
        evidence[:] = SHOWERS
    _drop_unlikely(particles.offsets, particles.momentum, particles.pdg, evidence, beams.e0, candidates)
    return candidates


@numba.njit(cache=True, error_model="numpy")  # type: ignore[untyped-decorator]
def _drop_unlikely(
    offsets: Integers, p: Floats, pdg: Integers, evidence: Integers, e0: float, candidates: Mask
) -> None:
    for event in range(len(offsets) - 1):
        start, stop = offsets[event], offsets[event + 1]
        px = py = hardest = 0.0
        for i in range(start, stop):
            px, py, hardest = px + p[0, i], py + p[1, i], max(hardest, p[0, i] ** 2 + p[1, i] ** 2)
        missing, hardest = math.sqrt(px * px + py * py), math.sqrt(hardest)
        for i in range(start, stop):
            if not candidates[i]:
                continue
            photons = hadrons = 0.0
            for j in range(start, stop):
                if j != i and in_cone(p, i, j):
                    if pdg[j] == PHOTON:
                        photons += p[3, j]
                    else:
                        hadrons += p[3, j]
            energy = p[3, i] + photons
            pt = math.sqrt(p[0, i] ** 2 + p[1, i] ** 2) * energy / p[3, i]
            minus = energy * (1 - p[2, i] / p[3, i])  # E − p_z
            alone = evidence[i] == IDENTIFIED or hadrons < ISOLATION * energy
            if alone and minus > e0:
                # At low Q² a hadron can have more p_T, but none has most of the event's E − p_z.
                for j in range(start, stop):
                    candidates[j] = j == i or (candidates[j] and in_cone(p, i, j))
                break
            if evidence[i] == IDENTIFIED:
                candidates[i] = pt > IDENTIFIED_SHARE * missing
            elif evidence[i] == SHOWERS:
                alone = hadrons < SHOWER_ISOLATION * energy and photons < SHOWER_ISOLATION * p[3, i]
                balanced = pt > IDENTIFIED_SHARE * (missing - IMBALANCE)
                candidates[i] = alone and balanced and minus > LEAST_SHARE * 2 * e0
            else:
                candidates[i] = alone and pt > UNKNOWN_SHARE * missing and pt > LEADING_SHARE * hardest


def truth_matched(particles: Particles, theta: Floats, phi: Floats) -> Mask:
    """Tracks that point along the true lepton."""
    own_theta, own_phi = angles(particles.momentum)
    with np.errstate(divide="ignore", invalid="ignore"):
        eta = np.log(np.tan(own_theta / 2) / particles.spread(np.tan(theta / 2)))
    azimuth = (own_phi - particles.spread(phi) + np.pi) % (2 * np.pi) - np.pi
    return np.asarray((particles.charge != 0) & (np.hypot(eta, azimuth) < MATCH_DISTANCE))


FINDERS: dict[str, LeptonFinder] = {"isolated": isolated, "highest-pt": highest_pt}


def checked_finder(finder: Any) -> Any:
    """A finder's name, a function or None, refused early if it is none of them."""
    if finder is not None and not callable(finder) and finder not in (*FINDERS, "truth"):
        raise unknown("lepton finder", finder, [*FINDERS, "truth"])
    return finder


def lepton_candidates(particles: Particles, beams: Beams, finder: Any, truth: Any) -> Mask:
    if checked_finder(finder) == "truth":
        if truth is None or "lepton_theta" not in truth:
            raise InputError("the lepton finder 'truth' needs the generator's particles; use 'isolated'")
        return truth_matched(particles, truth["lepton_theta"], truth["lepton_phi"])
    marks = np.array((finder if callable(finder) else FINDERS[finder or "isolated"])(particles, beams))
    if marks.dtype != bool or marks.shape != particles.pdg.shape:
        raise InputError("a lepton finder must return one true or false for each particle")
    return marks
