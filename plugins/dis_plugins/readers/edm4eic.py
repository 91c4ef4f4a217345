"""EDM4eic and EDM4hep files, as podio writes them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from dis_framework import Beams, EventFile, Origin

from ..particles import Record
from ..particles.lists import with_mass
from .assembly import Detection
from .claims import stated_origin
from .edm4eic_names import EDM4EIC_BRANCHES, HADRONIC
from .eicrecon import MOMENTUM, detection, has_showers, stored
from .podio import link_rows
from .trees import TreeFormat, Window

GENERATED, RECONSTRUCTED, PARENTS = "MCParticles.", "ReconstructedParticles.", "_MCParticles_parents."
STRING_PARAMETERS = (("GPStringKeys", "GPStringValues"), ("_stringMap.first", "_stringMap.second"))


@dataclass(frozen=True)
class EDM4eic(TreeFormat):
    weighted: bool
    only_weight, all_weights = "EventHeader.weight", "_EventHeader_weights"
    tree, number = "events", "EventHeader.eventNumber"
    prefixes = EDM4EIC_BRANCHES
    bulk = (GENERATED + MOMENTUM[0], RECONSTRUCTED + MOMENTUM[0])

    @classmethod
    def of(cls, whole: Window, file: EventFile) -> Self:
        """If the generator gave no weights, the header's weight stays 0 and its list of weights empty."""
        weighted = any(whole.firsts(name, 0.0).any() for name in (cls.only_weight, "EventHeader.weights_end"))
        return cls(whole.numbered(cls.all_weights), weighted)

    def origin(self, whole: Window) -> Origin:
        found = (whole.parameter(*branches, "GenCrossSection") for branches in STRING_PARAMETERS)
        stated = next((values[0] for values in found if values), None)
        reconstructed = RECONSTRUCTED + MOMENTUM[0] in whole
        content = "EDM4eic reconstructed particles" if reconstructed else "EDM4hep generator events"
        note = "" if self.weighted else " (no weights stored, so each is 1)"
        origin = stated_origin(content + note, stated, generator_level=not reconstructed)
        return replace(origin, notes=origin.notes + _lacking(whole)) if reconstructed else origin

    def record(self, window: Window) -> Record | None:
        if GENERATED + "PDG" not in window:
            return None
        offsets, (pdg, status, *parts) = window.lists(GENERATED, "PDG", "generatorStatus", *MOMENTUM, "mass")
        first = second = np.full(len(pdg), -1)
        if PARENTS + "index" in window:
            list_offsets, (parents,) = window.lists(PARENTS, "index")
            begin, end = link_rows(window, GENERATED[:-1], "parents", list_offsets)
            parents = np.append(parents, -1)
            first = np.where(end > begin, parents[begin], -1)
            second = np.where(end > begin + 1, parents[end - 1], -1)
        return Record(offsets, with_mass(*parts), pdg, status, first, second)

    def detected(self, window: Window, beams: Beams) -> Detection | None:
        return detection(window, beams) if RECONSTRUCTED + MOMENTUM[0] in window else None

    def weight(self, window: Window) -> Any:
        return super().weight(window) if self.weighted or self.weight_names else np.ones(len(window))


def _lacking(whole: Window) -> tuple[str, ...]:
    if not has_showers(whole):
        return ("The file holds no calorimeter clusters, so the lepton is found without E/p.",)
    if not stored(whole, HADRONIC):
        return ("The file holds no hadronic calorimeter's clusters, so most neutral hadrons are not seen.",)
    return ()
