"""EDM4eic and EDM4hep files, as podio writes them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dis_framework import InputError, Origin

from ..particles import Particles, Record
from ..particles.lists import PHOTON, PION_MASS, with_mass
from .collider import cross_section
from .formats import EDM4EIC_BRANCHES
from .trees import Layout, Window

MOMENTUM = ("momentum.x", "momentum.y", "momentum.z")
GENERATED, RECONSTRUCTED, PARENTS = "MCParticles.", "ReconstructedParticles.", "_MCParticles_parents."
WEIGHT = "EventHeader.weight"
STRING_PARAMETERS = (("GPStringKeys", "GPStringValues"), ("_stringMap.first", "_stringMap.second"))


@dataclass(frozen=True)
class EDM4eic(Layout):
    weighted: bool
    tree, number = "events", "EventHeader.eventNumber"
    prefixes = EDM4EIC_BRANCHES
    bulk = (GENERATED + MOMENTUM[0], RECONSTRUCTED + MOMENTUM[0])

    @classmethod
    def of(cls, whole: Window) -> Self:
        """If the generator gave no weights, the header's weight stays 0 and its list of weights empty."""
        return cls(whole.firsts(WEIGHT, 0.0).any() or whole.firsts("EventHeader.weights_end", 0).any())

    def origin(self, whole: Window) -> Origin:
        found = (whole.parameter(*branches, "GenCrossSection") for branches in STRING_PARAMETERS)
        stated = cross_section(next((values[0] for values in found if values), None))
        reconstructed = RECONSTRUCTED + MOMENTUM[0] in whole
        content = "EDM4eic reconstructed particles" if reconstructed else "EDM4hep generator events"
        note = "" if self.weighted else " (no weights stored, so each is 1)"
        return Origin(content + note, stated, generator_level=not reconstructed)

    def record(self, window: Window) -> Record | None:
        if GENERATED + "PDG" not in window:
            return None
        offsets, (pdg, status, *parts) = window.lists(GENERATED, "PDG", "generatorStatus", *MOMENTUM, "mass")
        first = second = np.full(len(pdg), -1)
        if PARENTS + "index" in window:
            _, (begin, end) = window.lists(GENERATED, "parents_begin", "parents_end")
            list_offsets, (parents,) = window.lists(PARENTS, "index")
            base, length = (
                np.repeat(a, np.diff(offsets)) for a in (list_offsets[:-1], np.diff(list_offsets))
            )
            if ((begin > end) | (end > length)).any():
                raise InputError(f"{GENERATED}parents_end points past the end of {PARENTS}index")
            parents = np.append(parents, -1)
            first = np.where(end > begin, parents[base + begin], -1)
            second = np.where(end > begin + 1, parents[base + end - 1], -1)
        return Record(offsets, with_mass(*parts), pdg, status, first, second)

    def detected(self, window: Window) -> Particles | None:
        if RECONSTRUCTED + MOMENTUM[0] not in window:
            return None
        offsets, (pdg, charge, px, py, pz, energy) = window.lists(
            RECONSTRUCTED, "PDG", "charge", *MOMENTUM, "energy"
        )
        # A track without an identity is stored massless, and so would lose E − p_z.
        momentum = with_mass(px, py, pz, PION_MASS)
        identified = (charge != 0) & (np.abs(pdg) > 211)
        momentum[3] = np.where(identified | (charge == 0), energy, momentum[3])
        has_cluster = None
        if RECONSTRUCTED + "clusters_end" in window:
            _, (begin, end) = window.lists(RECONSTRUCTED, "clusters_begin", "clusters_end")
            has_cluster = end > begin
        # A track's identity is too uncertain to rule out the lepton, and may be copied from the truth.
        opinion = np.where(charge != 0, 0, np.where(pdg == 0, PHOTON, pdg))
        return Particles(offsets, momentum, charge, opinion, has_cluster)

    def weight(self, window: Window) -> Any:
        return window.firsts(WEIGHT, 1.0) if self.weighted else np.ones(len(window))
