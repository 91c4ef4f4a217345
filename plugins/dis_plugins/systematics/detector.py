"""Systematics of the detector's scales, resolutions and alignment."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from dis_framework import Events, Floats, Quantity, Variation
from dis_framework.model.randomness import normal
from dis_framework.physics import detector_changes as changes

from .sizes import TwoSided, check_fraction

Quantities = Mapping[str, Quantity]


def scaled(events: Events, scale: str, quantities: Quantities, factor: Floats | float) -> Events:
    """Every column that follows an energy scale, times a factor."""
    change = changes.with_lepton_energy if scale == "lepton_energy" else changes.with_hadron_energy
    return changes.without_unknown_scales(change(events, quantities, factor), quantities, events.measured)


@dataclass(frozen=True)
class LeptonEnergy(TwoSided):
    """The lepton's energy scale, up and down by a fraction."""

    scale: ClassVar[str] = "lepton_energy"

    def variations(self, quantities: Quantities) -> list[Variation]:
        change = partial(scaled, scale=self.scale, quantities=quantities)
        return [Variation(partial(change, factor=1 + step)) for step in self.steps]


class HadronEnergy(LeptonEnergy):
    """The hadrons' energy scale, up and down by a fraction."""

    scale = "hadron_energy"


@dataclass(frozen=True)
class LeptonTheta(TwoSided):
    """The lepton's polar angle, up and down by some radians."""

    def variations(self, quantities: Quantities) -> list[Variation]:
        turned = partial(changes.with_lepton_theta, known=quantities)
        return [Variation(partial(turned, step=step)) for step in self.steps]


@dataclass(frozen=True)
class LeptonResolution:
    """Further Gaussian smearing of the lepton's energy, by a fraction."""

    size: float
    scale: ClassVar[str] = "lepton_energy"
    stream: ClassVar[int] = 7001

    def __post_init__(self) -> None:
        check_fraction(self.size)

    def variations(self, quantities: Quantities) -> list[Variation]:
        return [Variation(partial(self._smeared, quantities=quantities))]

    def _smeared(self, events: Events, quantities: Quantities) -> Events:
        return scaled(events, self.scale, quantities, 1 + self.size * normal(events.key, self.stream))


class HadronResolution(LeptonResolution):
    """Further Gaussian smearing of the hadrons' energy, by a fraction."""

    scale, stream = "hadron_energy", 7002
