"""Which kind of particle a described detector takes each track for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from dis_framework import Floats, Integers
from dis_framework.model.arrays import Keys
from dis_framework.model.randomness import mix, normal
from dis_framework.model.species import KINDS

from ...particles import Particles
from ...particles.lists import ELECTRON, SOME_HADRON, magnitude, masses, pseudorapidity
from .description import Reach, TableFile
from .lookup_table import read_table

PION, KAON, PROTON = KINDS
NO_ANSWER = 0
STREAM = 8  # after those of the readout
# Cherenkov angles and times of flight differ as Δm²/p², so a reach grows as the root of Δm².
K_P_OVER_PI_K = 1.685


class Identifier(Protocol):
    def __call__(self, pdg: Integers, charge: Floats, momentum: Floats, keys: Keys) -> Integers:
        """The |code| that each track is given, from its true code and its measured momentum; or NO_ANSWER."""


@dataclass(frozen=True)
class ByReach:
    """One Gaussian signal for each hadron, with cuts midway between the species.

    Neighbours in mass are 3 (p₃/p)² standard deviations apart, and so mistaken at the rate Φ(−1.5 (p₃/p)²).
    """

    section: Reach

    def __call__(self, pdg: Integers, charge: Floats, momentum: Floats, keys: Keys) -> Integers:
        section, kind, p = self.section, np.abs(pdg), magnitude(momentum)
        place = np.select([kind == PION, kind == KAON], [0, 1], 2)  # any heavier hadron acts as a proton
        covered = (kind > SOME_HADRON) & (p >= np.take(section.thresholds, place))
        if section.p_max is not None:
            covered &= p < section.p_max
        rows, called = section.rows(pseudorapidity(momentum), covered), np.full(len(p), NO_ANSWER)
        if section.pi_k is None:
            called[rows] = kind[rows]
            return called
        pi_k = 3 * (section.pi_k / p[rows]) ** 2
        k_p = 3 * ((section.k_p or K_P_OVER_PI_K * section.pi_k) / p[rows]) ** 2
        signal = np.choose(place[rows], [-pi_k, 0, k_p]) + normal(keys[rows], 0)
        called[rows] = np.select([signal < -pi_k / 2, signal < k_p / 2], [PION, KAON], PROTON)
        return called


def identifiers_of(sections: Sequence[Reach | TableFile]) -> tuple[Identifier, ...]:
    """Tables are read here, once, so that their numbers go to the workers and into a checkpoint's key."""
    return tuple(read_table(each) if isinstance(each, TableFile) else ByReach(each) for each in sections)


def identified(
    found: Particles, true_pdg: Integers, keys: Keys, identifiers: Sequence[Identifier]
) -> Particles:
    """The tracks with the code, mass and energy of what they are called. A later answer overwrites."""
    knows_leptons = found.e_over_p is None
    rows = np.flatnonzero((found.charge != 0) & np.isin(found.pdg, (0, SOME_HADRON)))
    tracks = true_pdg[rows], found.charge[rows], found.momentum.take(rows, 1)
    called = np.full(len(rows), NO_ANSWER)
    for number, identifier in enumerate(identifiers):
        answer = identifier(*tracks, mix(mix(keys[rows], STREAM), number))
        if knows_leptons:
            answer[answer == ELECTRON] = NO_ANSWER
        called = np.where(answer == NO_ANSWER, called, answer)
    rows, called = rows[called != NO_ANSWER], called[called != NO_ANSWER]

    pdg, momentum = found.pdg.copy(), found.momentum.copy()
    signed = np.where(called == ELECTRON, -called, called) * found.charge[rows]
    pdg[rows] = np.where(called == np.abs(true_pdg[rows]), true_pdg[rows], signed)  # Σ⁻ has a positive code
    momentum[3, rows] = np.hypot(magnitude(momentum.take(rows, 1)), np.nan_to_num(masses(called)))
    return replace(found, momentum=momentum, pdg=pdg)
