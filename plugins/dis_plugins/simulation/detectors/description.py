"""The detector file."""

import math
import os
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from dis_framework import Floats, InputError, Integers, Mask
from dis_framework.model.errors import about
from dis_framework.support.files import read_toml, with_home
from dis_framework.support.settings import Settings

FORMAT = 4
MAX_BYTES = 2**20
LEAST_DEGREES = 1e-6  # from the beam, where η is infinite
EVERYWHERE = [-100.0, 100.0]  # in η
PARTS = ("tracker", "electromagnetic", "hadronic")


def _at_most(limit: float) -> AfterValidator:
    def checked(value: float) -> float:
        if value > limit:
            raise InputError(f"should be {limit:g} at most, not {value:g}; give a fraction, not a percentage")
        return value

    return AfterValidator(checked)


def _rising(edges: list[float]) -> list[float]:
    if any(low >= high for low, high in pairwise(edges)):
        raise InputError("the edges must rise")
    return edges


def _repeated(given: Any) -> Any:
    if isinstance(given, dict):
        raise InputError("write each of its sections in double brackets, as in [[tracker]]")
    return given


Energy = Annotated[float, Field(ge=0)]
Momentum = Annotated[float, Field(gt=0)]
Edges = Annotated[list[float], Field(min_length=2), AfterValidator(_rising)]
Fraction = Annotated[float, Field(ge=0), _at_most(1)]
Pair = Annotated[list[float], Field(min_length=2, max_length=2)]


class Section(Settings):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)


class Angles(Section):
    degrees: Pair


class EtaRange(Section):
    eta: Pair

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


class Region(EtaRange):
    constant: Fraction = 0.0
    angular: Fraction = 0.0  # σ of η, and of φ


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


class Reach(EtaRange):
    """Identification of hadrons in a range of η and momentum. With no reach it makes no mistakes."""

    eta: Pair = Field(EVERYWHERE)
    pi_k: Momentum | None = None  # up to which pions and kaons are 3σ apart
    k_p: Momentum | None = None  # the same for kaons and protons; by default what the masses imply
    thresholds: Annotated[list[Energy], Field(min_length=3, max_length=3)] = Field([0.0] * 3)  # π, K, p
    p_max: Momentum | None = None

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.k_p is not None and self.pi_k is None:
            raise InputError("k_p needs pi_k too")
        if self.p_max is not None and self.p_max <= min(self.thresholds):
            raise InputError(f"p_max = {self.p_max:g} lies below every threshold")
        return self


class TableFile(Section):
    """Identification from a look-up table in ePIC's format, which says neither its units nor its edges."""

    path: Annotated[str, BeforeValidator(lambda path: str(path) if isinstance(path, os.PathLike) else path)]
    angles: Literal["radians", "degrees"]
    places: Literal["centres", "lower edges"] = "centres"  # what a row's p, θ and φ are of its bin
    p_edges: Edges | None = None
    theta_edges: Edges | None = None


def _identifier(given: Any) -> Any:
    if not isinstance(given, dict):
        raise InputError(
            f"write a section as {{ eta = [-1, 1], pi_k = 6 }} or with a path, not {given!r:.80}"
        )
    return TableFile(**given) if "path" in given else Reach(**given)


Identification = list[Annotated[Reach | TableFile, BeforeValidator(_identifier)]]


class Description(Section):
    format: int = FORMAT
    fixed_target: bool = False  # the lepton beam then runs along +z
    noise: Energy = 0.0  # the Landau width of each momentum component
    hadron_response: HadronResponse | None = None  # with it, electrons are known by E/p alone
    tracker: Annotated[list[Tracker], BeforeValidator(_repeated)] = Field([])
    electromagnetic: Annotated[list[Calorimeter], BeforeValidator(_repeated)] = Field([])
    hadronic: Annotated[list[Calorimeter], BeforeValidator(_repeated)] = Field([])
    identification: Annotated[Identification, BeforeValidator(_repeated), Field(max_length=200)] = Field([])

    @model_validator(mode="before")
    @classmethod
    def _from_format_3(cls, given: Any) -> Any:
        """Its key `identifies_hadrons` is one section of identification with no limits."""
        if not isinstance(given, dict) or "identifies_hadrons" not in given:
            return given
        rest = dict(given)
        if not isinstance(identifies := rest.pop("identifies_hadrons"), bool):
            raise InputError(f"identifies_hadrons is true or false, not {identifies!r:.80}")
        return rest | {"identification": [{}] * identifies}

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not (self.tracker or self.electromagnetic or self.hadronic):
            raise InputError("it needs a [[tracker]], [[electromagnetic]] or [[hadronic]] section")
        if self.hadron_response is not None and not self.electromagnetic:
            raise InputError("[hadron_response] needs an [[electromagnetic]] section")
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
        if {"identifies_hadrons", "identification"} <= given.keys():
            raise InputError("[[identification]] takes the place of identifies_hadrons; leave that out")
        description = Description(**given)
    sections = [_beside(path, section) for section in description.identification]
    return description.model_copy(update={"identification": sections})


def _beside(file: Path, section: Reach | TableFile) -> Reach | TableFile:
    """A table's path counts from the folder of the file that names it."""
    if not isinstance(section, TableFile):
        return section
    return section.model_copy(update={"path": str(file.expanduser().parent / with_home(section.path))})
