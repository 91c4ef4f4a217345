"""Systematics that act on single particles, and through them on everything that is made from them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from dis_framework import Events, InputError, Quantity, Variation
from dis_framework.model.randomness import uniform
from dis_framework.physics import laboratory
from dis_framework.physics.detector_changes import particle_keys, with_particles

from ..observables.boson import hadrons_of
from .sizes import check_fraction

STREAM = 7003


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
        lost = (uniform(particle_keys(events, hadrons), STREAM) < self.size) & (hadrons["charge"] != 0)
        lab = laboratory.in_laboratory(hadrons.select(lost), events.beams)
        lost[lost] = (lab["lab_pt"] < self.pt_max) & laboratory.within(lab, self.eta)
        return with_particles(events, quantities, hadrons.select(~lost))
