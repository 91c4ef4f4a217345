"""Systematics that act on single particles, and through them on everything that is made from them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from dis_framework import Events, InputError, Quantity, Variation
from dis_framework.model.entries import COMPONENTS
from dis_framework.model.frame import to_head_on
from dis_framework.model.randomness import uniform
from dis_framework.model.species import species_of
from dis_framework.physics import laboratory
from dis_framework.physics.detector_changes import particle_keys, with_particles
from dis_framework.physics.matching import true_codes

from ..observables.boson import hadrons_of
from ..particles.lists import masses, with_mass
from .sizes import check_fraction

LOSS, RIGHTING = 7003, 7004  # random streams


@dataclass(frozen=True)
class TrackingEfficiency:
    """A fraction of the charged particles is lost, and their energy with them. The lepton stays.

    No track can be added, so it has one side, and the error is the same in the other direction.

    Attributes:
        size: The fraction.
        pt_max: Only tracks below this p_T in the laboratory, in GeV.
        eta: Only tracks in this range of η in the laboratory.
    """

    size: float
    pt_max: float = math.inf
    eta: tuple[float, float] = (-math.inf, math.inf)

    def __post_init__(self) -> None:
        check_fraction(self.size)
        laboratory.check_acceptance(0, self.eta)
        if not self.pt_max > 0:
            raise InputError(f"pt_max is in GeV and above 0, not {self.pt_max}")

    def variations(self, quantities: Mapping[str, Quantity]) -> list[Variation]:
        return [Variation(partial(self._thinned, quantities=quantities))]

    def _thinned(self, events: Events, quantities: Mapping[str, Quantity]) -> Events:
        hadrons = hadrons_of(events.measured, "charge")
        lost = (uniform(particle_keys(events, hadrons), LOSS) < self.size) & (hadrons["charge"] != 0)
        lab = laboratory.in_laboratory(hadrons.select(lost), events.beams)
        lost[lost] = (lab["lab_pt"] < self.pt_max) & laboratory.within(lab, self.eta)
        return with_particles(events, quantities, hadrons.select(~lost))


@dataclass(frozen=True)
class Misidentification:
    """The rates at which pions, kaons and protons pass for each other are off by a fraction of themselves.

    That fraction of the simulation's mistakes is put right, which needs no model of the detector. No mistake
    can be added, so it has one side, and the error is the same in the other direction.

    Attributes:
        size: The fraction.
        eta: Only tracks in this range of η in the laboratory.
    """

    size: float
    eta: tuple[float, float] = (-math.inf, math.inf)

    def __post_init__(self) -> None:
        check_fraction(self.size, whole_allowed=True)
        laboratory.check_acceptance(0, self.eta)

    def variations(self, quantities: Mapping[str, Quantity]) -> list[Variation]:
        return [Variation(partial(self._put_right, quantities=quantities), roles=("simulation",))]

    def _put_right(self, events: Events, quantities: Mapping[str, Quantity]) -> Events:
        assert events.truth is not None  # as in every simulation
        hadrons, true = (hadrons_of(side, "charge", "pdg") for side in (events.measured, events.truth))
        really, called = true_codes(hadrons, true, events.beams), hadrons["pdg"]
        lab = laboratory.in_laboratory(hadrons, events.beams)
        righted = (called != really) & np.isfinite(species_of(called) * species_of(really))
        righted &= uniform(particle_keys(events, hadrons), RIGHTING) < self.size
        righted &= laboratory.within(lab, self.eta)

        # The tracker's momentum stays, and the energy follows the mass.
        lab, momentum = lab.select(righted), hadrons.momentum
        in_lab = with_mass(lab["px"], lab["py"], lab["pz"], masses(really[righted]))
        momentum[:, righted] = to_head_on(in_lab, events.beams)
        columns = dict(zip(COMPONENTS, momentum, strict=True), pdg=np.where(righted, really, called))
        return with_particles(events, quantities, hadrons.with_columns(**columns))
