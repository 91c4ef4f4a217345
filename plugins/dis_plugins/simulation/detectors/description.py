"""The detector file."""

import math
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from dis_framework import Floats, InputError, Integers, Mask
from dis_framework.model.errors import about
from dis_framework.support.files import read_toml
from dis_framework.support.settings import Settings

FORMAT = 3
MAX_BYTES = 2**20
LEAST_DEGREES = 1e-6  # from the beam, where η is infinite
PARTS = ("tracker", "electromagnetic", "hadronic")


def _at_most(limit: float) -> AfterValidator:
    def checked(value: float) -> float:
        if value > limit:
            raise InputError(f"should be {limit:g} at most, not {value:g}; give a fraction, not a percentage")
        return value

    return AfterValidator(checked)


def _repeated(given: Any) -> Any:
    if isinstance(given, dict):
        raise InputError("write each of its sections in double brackets, as in [[tracker]]")
    return given


Energy = Annotated[float, Field(ge=0)]
Fraction = Annotated[float, Field(ge=0), _at_most(1)]
Pair = Annotated[list[float], Field(min_length=2, max_length=2)]


class Section(Settings):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)


class Angles(Section):
    degrees: Pair


class Region(Section):
    eta: Pair
    constant: Fraction = 0.0
    angular: Fraction = 0.0  # σ of η, and of φ

    @model_validator(mode="before")
    @classmethod
    def _from_degrees(cls, given: Any) -> Any:
        """A spectrometer's range is known as polar angles."""
        if not isinstance(given, dict) or "degrees" not in given:
            return given
        rest = dict(given)
        low, high = Angles(degrees=rest.pop("degrees")).degrees
        if "eta" in rest:
            raise InputError("give either eta or degrees")
        if not LEAST_DEGREES <= low < high <= 180 - LEAST_DEGREES:
            raise InputError(f"degrees = {[low, high]} must go from low to high, above 0 and below 180")
        return rest | {"eta": [-math.log(math.tan(math.radians(angle) / 2)) for angle in (high, low)]}

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if not self.eta[0] < self.eta[1]:
            raise InputError(f"eta = {self.eta} must go from low to high")
        return self

    def rows(self, eta: Floats, allowed: Any = True) -> Integers:
        """Where the allowed particles in this region are."""
        return np.flatnonzero(allowed & (eta >= self.eta[0]) & (eta < self.eta[1]))


class Tracker(Region):
    """σ/p = constant ⊕ slope p, or their plain sum."""

    slope: Fraction = 0.0
    sum: Literal["quadrature", "linear"] = "quadrature"
    pt_min: Energy = 0.0
    p_min: Energy = 0.0
    efficiency: Fraction = 1.0
    sectors: Annotated[int, Field(ge=1, le=360)] = 1  # in azimuth, the first centred on φ = 0
    gaps: Fraction = 0.0  # the share of the azimuth that lies between the sectors

    def accepts(self, momentum: Floats) -> Mask:
        """Whether particles are fast enough, and inside a sector."""
        px, py, pz, _ = momentum
        pt2 = px * px + py * py
        accepted = (pt2 > self.pt_min**2) & (pt2 + pz * pz > self.p_min**2)
        if self.gaps:
            accepted &= np.cos(self.sectors * np.arctan2(py, px)) > -math.cos(math.pi * self.gaps)
        return np.asarray(accepted)

    def variance(self, p: Floats) -> Floats:
        if self.sum == "linear":
            return (self.constant + self.slope * p) ** 2
        return self.constant**2 + (self.slope * p) ** 2


class Calorimeter(Region):
    """σ/E = stochastic/√E ⊕ constant."""

    stochastic: Annotated[float, Field(ge=0), _at_most(2)] = 0.0
    threshold: Energy = 0.0

    def variance(self, energy: Floats) -> Floats:
        return self.stochastic**2 / energy + self.constant**2


class HadronResponse(Section):
    """What a hadron leaves in the electromagnetic calorimeter."""

    ionisation: Energy = 0.25  # of a charged particle that passes through
    showering: Fraction = 0.6  # the share of hadrons that start a shower there
    tail: Annotated[Fraction, Field(gt=0, lt=1)] = 0.03  # the share of those that leave E/p > 0.8


class Description(Section):
    format: int = FORMAT
    fixed_target: bool = False  # the lepton beam then runs along +z
    identifies_hadrons: bool = False
    noise: Energy = 0.0  # the Landau width of each momentum component
    hadron_response: HadronResponse | None = None  # with it, no identity is known
    tracker: Annotated[list[Tracker], BeforeValidator(_repeated)] = Field([])
    electromagnetic: Annotated[list[Calorimeter], BeforeValidator(_repeated)] = Field([])
    hadronic: Annotated[list[Calorimeter], BeforeValidator(_repeated)] = Field([])

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not (self.tracker or self.electromagnetic or self.hadronic):
            raise InputError("it needs a [[tracker]], [[electromagnetic]] or [[hadronic]] section")
        if self.hadron_response is not None and not self.electromagnetic:
            raise InputError("[hadron_response] needs an [[electromagnetic]] section")
        if self.hadron_response is not None and self.identifies_hadrons:
            raise InputError("with [hadron_response] no identity is known; leave out identifies_hadrons")
        for part in PARTS:
            for lower, upper in pairwise(sorted(region.eta for region in getattr(self, part))):
                if lower[1] > upper[0]:
                    raise InputError(f"the {part} regions with eta = {lower} and {upper} overlap")
        return self

    def span(self, *parts: str) -> tuple[float, float]:
        """The least and the greatest η that these parts cover."""
        edges = [edge for part in parts for region in getattr(self, part) for edge in region.eta]
        return min(edges, default=np.inf), max(edges, default=np.inf)

    def variance(self, part: str, eta: Floats, size: Floats) -> Floats:
        """The relative variance that a part expects. Beyond its ends it is that of the last region."""
        low, high = self.span(part)
        eta, found = np.clip(eta, low, np.nextafter(high, -np.inf)), np.full(len(eta), np.inf)
        for region in getattr(self, part):
            rows = region.rows(eta, size > 0)
            found[rows] = region.variance(size[rows])
        return found


def load(path: Path) -> Description:
    with about(path):
        given = read_toml(path.expanduser(), MAX_BYTES, "a detector file may hold 1 MiB at most")
        if isinstance(version := given.get("format"), int) and version > FORMAT:
            raise InputError(f"has detector format {version}; upgrade dis-framework to read it")
        return Description(**given)
