"""The errors of the polarisations, and of the spin states' relative luminosities."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from dis_framework import Quantity, Variation

from .sizes import TwoSided


@dataclass(frozen=True)
class BeamPolarisation(TwoSided):
    """One beam's polarisation, up and down by a fraction of itself. The hadron's serves for a dilution."""

    beam: Literal["lepton", "hadron"]

    def variations(self, quantities: Mapping[str, Quantity]) -> list[Variation]:
        return [Variation(polarisation={self.beam: 1 + step}) for step in self.steps]


@dataclass(frozen=True)
class RelativeLuminosity(TwoSided):
    """The luminosity of some spin states against the others, up and down by a fraction.

    Attributes:
        states: Such as "+-": the lepton's sign and then the hadron's, with 0 for an unpolarised beam.
    """

    states: Annotated[list[str], Field(min_length=1)]

    def variations(self, quantities: Mapping[str, Quantity]) -> list[Variation]:
        return [Variation(spin_luminosity=dict.fromkeys(self.states, 1 + step)) for step in self.steps]
