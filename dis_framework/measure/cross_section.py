"""From unfolded events to differential, Born-level and reduced cross sections."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..model.arrays import Floats
from ..model.beams import Beams
from ..model.binning import Binning
from ..physics.integration import integrated_cross_section
from ..physics.structure import StructureFunction
from .spectrum import Spectrum

Region = Mapping[str, tuple[float, float]]
WHOLE: Region = {"x": (0.0, 1.0), "q2": (0.0, math.inf), "y": (0.0, 1.0)}
GEV_POWERS = {"q2": 2} | dict.fromkeys(("w", "e_gamma", "lepton_energy", "hfs_sigma", "hfs_pt", "delta"), 1)

_integral = lru_cache(maxsize=20_000)(integrated_cross_section)  # every method asks for the same bins


def intersection(*regions: Region) -> Region:
    names = dict.fromkeys(name for region in regions for name in region)
    limits = {name: np.array([region[name] for region in regions if name in region]) for name in names}
    return {name: (float(ends[:, 0].max()), float(ends[:, 1].min())) for name, ends in limits.items()}


def _regions(binning: Binning, phase_space: Region) -> list[Region]:
    boxes = [
        dict(zip(binning.names, zip(*ends, strict=True), strict=True))
        for ends in zip(binning.lower, binning.upper, strict=True)
    ]
    return [intersection(WHOLE, phase_space, box) for box in boxes]


def bin_centres(binning: Binning, phase_space: Region, beams: Beams) -> Floats:
    """The middle of each bin; for (x, Q²), the centroid in ln x and ln Q² of its part inside the y limits."""
    centres = (binning.lower + binning.upper) / 2
    if set(binning.names) != {"x", "q2"} or (binning.lower <= 0).any():
        return centres
    steps = (np.arange(200) + 0.5) / 200
    for centre, region in zip(centres, _regions(binning, phase_space), strict=True):
        x, q2 = np.meshgrid(*(low * (high / low) ** steps for low, high in (region["x"], region["q2"])))
        allowed = (q2 >= region["y"][0] * x * beams.s) & (q2 <= region["y"][1] * x * beams.s)
        if allowed.any():
            centre[:] = [np.exp(np.log({"x": x, "q2": q2}[name][allowed]).mean()) for name in binning.names]
    return centres


def differential(events: Spectrum, luminosity: float) -> Spectrum:
    """The cross section inside the phase space, over each bin's whole width or area."""
    power = sum(GEV_POWERS.get(name, 0) for name in events.binning.names)
    unit = "pb" + {0: "", 1: "/GeV"}.get(power, f"/GeV^{power}")
    return events.converted("differential", unit, 1 / (luminosity * events.binning.sizes))


@dataclass(frozen=True)
class Corrections:
    """What a model of the reduced cross section adds: radiative correction and bin centring."""

    model: StructureFunction
    beams: Beams
    phase_space: Region
    radiative: bool

    def applies_to(self, binning: Binning) -> bool:
        """The model knows x, y and Q² alone, and diverges as Q² goes to zero."""
        if not {*binning.names, *self.phase_space} <= WHOLE.keys():
            return False
        return all(region["q2"][0] > 0 for region in _regions(binning, self.phase_space))

    def _integrals(self, binning: Binning, radiative: bool) -> Floats:
        regions = _regions(binning, self.phase_space)
        integrals = np.array(
            [_integral(self.model, self.beams, r["x"], r["q2"], r["y"], radiative) for r in regions]
        )
        return np.where(integrals > 0, integrals, np.nan)

    def born_factors(self, binning: Binning) -> Floats:
        """NaN where the model has no cross section."""
        return self._integrals(binning, False) / self._integrals(binning, self.radiative)

    def born(self, measured: Spectrum) -> Spectrum:
        """A differential cross section without radiation off the lepton beam."""
        return measured.converted("born", measured.unit, self.born_factors(measured.binning))

    def reduced(self, measured: Spectrum) -> Spectrum:
        """σ_r at each bin's point: the model there, times measured over model in the whole bin."""
        at = dict(zip(measured.binning.names, measured.points.T, strict=True))
        in_bin = self._integrals(measured.binning, self.radiative)
        return measured.converted(
            "reduced", "", self.model(at["x"], at["q2"]) * measured.binning.sizes / in_bin
        )
