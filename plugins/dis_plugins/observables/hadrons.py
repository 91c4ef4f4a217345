"""Single hadrons about the boson, their number, and sums over them."""

import math
from dataclasses import dataclass
from types import MappingProxyType
from typing import ClassVar, Literal

import numpy as np

from dis_framework import Beams, Floats, InputError, Integers, Kinematics, Mask, Quantity, Side
from dis_framework.model.entries import Entries
from dis_framework.model.formula import Formula
from dis_framework.model.frame import head_on_particles
from dis_framework.model.readonly import Deferred
from dis_framework.model.species import SPECIES, species_of
from dis_framework.physics import laboratory
from dis_framework.physics.matching import HADRON_DISTANCE, nearest_hadrons

from ..particles.lists import SOME_HADRON, is_short_lived
from .boson import Boson, hadrons_of
from .momenta import QUANTITIES, with_quantities

SIGNS = {"charged": (-1, 1), "positive": (1,), "negative": (-1,), "neutral": (0,), "any": (-1, 0, 1)}
FEW_EVENTS = 100


@dataclass(frozen=True)
class Choice:
    """Some particles of the hadronic final state, by default the charged hadrons.

    Attributes:
        charge: "charged", "positive", "negative", "neutral" or "any".
        pdg: If given, only particles with these codes, such as (211, -211), whatever their charge.
            The measured side has the detector's opinion, and the truth has those that decayed too.
        only_hadrons: Whether known leptons and photons are left out. Tracks of unknown kind always count.
        pt_min: Their least p_T in the laboratory, in GeV.
        eta: Their range of η in the laboratory.
    """

    charge: Literal["charged", "positive", "negative", "neutral", "any"] = "charged"
    pdg: tuple[int, ...] = ()
    only_hadrons: bool = True
    pt_min: float = 0.0
    eta: tuple[float, float] = (-math.inf, math.inf)

    __pydantic_config__: ClassVar = {"extra": "forbid"}  # where it is an option, as in pairs

    def __post_init__(self) -> None:
        if self.pdg and self.charge != "charged":
            raise InputError("choose hadrons by charge or by pdg, not by both")
        laboratory.check_acceptance(self.pt_min, self.eta)

    @property
    def definition(self) -> str:
        kind = f"{self.charge} {'hadrons' if self.only_hadrons else 'particles'}".removeprefix("any ")
        if self.pdg:
            kind = f"particles with the PDG codes {', '.join(map(str, self.pdg))}"
        limits = [f"lab pT > {self.pt_min:g} GeV"] if self.pt_min else []
        if any(map(math.isfinite, self.eta)):
            limits.append(f"{self.eta[0]:g} < lab η < {self.eta[1]:g}")
        return f"{kind} ({', '.join(limits)})" if limits else kind

    def among(self, particles: Entries, beams: Beams) -> Mask:
        """Which of the `candidates` it takes."""
        if self.pdg:
            which = np.isin(particles["pdg"], self.pdg)
        else:
            which = np.isin(np.sign(particles["charge"]), SIGNS[self.charge])
            if "decayed" in particles:
                which &= ~particles["decayed"]
            if self.only_hadrons and "pdg" in particles:  # 0 is a track of unknown kind
                which &= (particles["pdg"] == 0) | (np.abs(particles["pdg"]) > SOME_HADRON)
        if self.pt_min or any(map(math.isfinite, self.eta)):
            lab = particles.derived(laboratory.in_laboratory, beams)
            which &= (lab["lab_pt"] >= self.pt_min) & laboratory.within(lab, self.eta)
        return which

    def entries(self, kinematics: Kinematics, side: Side) -> Entries:
        # Options may be lists, and what is remembered needs a key.
        key = Choice(self.charge, tuple(self.pdg), self.only_hadrons, self.pt_min, (self.eta[0], self.eta[1]))
        chosen, lab = candidates(side, self).derived(_chosen, key, side.beams)
        return with_quantities(chosen, lab, Boson.of(kinematics, side))


def candidates(side: Side, *choices: Choice) -> Entries:
    """The particles to choose from."""
    codes = [code for choice in choices for code in choice.pdg]
    particles = hadrons_of(side, "charge", *(["pdg"] if codes else []))
    if side.is_truth and codes and _records_decays(side):
        particles = particles.derived(_with_decayed, side.decayed, side.beams)
    elif side.is_truth and (gone := [c for c in codes if is_short_lived(c) and c not in particles["pdg"]]):
        raise InputError(
            f"particles with the code {gone[0]} decay, and these events have no record of those that did; "
            "read a generator's file with its whole record, or simulate the events again"
        )
    return particles.derived(_with_species)


def _records_decays(side: Side) -> bool:
    """A file of final particles alone has an empty list, as a few events may have by chance."""
    return side.decayed is not None and bool(side.decayed.offsets[-1] or side.count < FEW_EVENTS)


def _with_decayed(final: Entries, decayed: Entries, beams: Beams) -> Entries:
    """Each event's final particles, and then its decayed ones. Fields that those lack are 0 there."""
    decayed = head_on_particles(decayed, beams)
    order = np.argsort(np.concatenate([final.owner, decayed.owner]), kind="stable")
    zeros = np.zeros(decayed.offsets[-1], dtype=bool)
    columns = {name: np.concatenate([final[name], decayed.get(name, zeros)])[order] for name in final}
    return Entries(final.offsets + decayed.offsets, columns | {"decayed": order >= final.offsets[-1]})


def _with_species(particles: Entries) -> Entries:
    """Particles without a code have the field too, so that a check can say that none is identified."""
    codes = particles["pdg"] if "pdg" in particles else np.zeros(particles.offsets[-1], dtype=np.int64)
    return particles.with_columns(**{SPECIES: Deferred(species_of, codes)})


def _chosen(particles: Entries, choice: Choice, beams: Beams) -> tuple[Entries, Deferred[Entries]]:
    chosen = particles.select(choice.among(particles, beams))
    return chosen, Deferred(laboratory.in_laboratory, chosen, beams)


@dataclass(frozen=True)
class Hadrons(Choice):
    """The hadrons of the final state, by default the charged ones.

    Attributes:
        match_distance: The ΔR within which a measured hadron may come from a true one of its charge.
    """

    match_distance: float = HADRON_DISTANCE

    quantities = MappingProxyType(
        {
            **QUANTITIES,
            "charge": Quantity("charge", None, ""),
            "pdg": Quantity("PDG code", None, ""),
            SPECIES: Quantity("species", None, ""),
        }
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.match_distance > 0:
            raise InputError(f"match_distance must be above 0, not {self.match_distance}")

    def __call__(self, kinematics: Kinematics, side: Side) -> Entries:
        return self.entries(kinematics, side)

    def match(self, measured: Entries, true: Entries) -> Integers:
        """By direction in the laboratory, momentum and charge."""
        return nearest_hadrons(measured, true, self.match_distance)


@dataclass(frozen=True)
class ChargedMultiplicity(Choice):
    """The number of entries that the collection `hadron` has with the same options.

    Attributes:
        current: Whether only those in the Breit frame's current hemisphere count.
    """

    current: bool = False

    quantity = Quantity("charged multiplicity", r"$n_\mathrm{ch}$", "")

    def __call__(self, kinematics: Kinematics, side: Side) -> Floats:
        if not self.current:  # which needs no boson
            particles = candidates(side, self)
            return particles.sum(self.among(particles, side.beams))
        hadrons = self.entries(kinematics, side)
        return np.where(kinematics.valid, hadrons.sum(np.isfinite(hadrons["xp"])), np.nan)


@dataclass(frozen=True)
class HadronSum(Choice):
    """A sum over the entries that the collection `hadron` has with the same options.

    Attributes:
        of: One of their quantities, or a formula of those.
    """

    of: str = "lab_energy"

    def __post_init__(self) -> None:
        super().__post_init__()
        Formula(self.of)

    @property
    def quantity(self) -> Quantity:
        each = Hadrons.quantities.get(self.of, Quantity(self.of))
        return Quantity(f"Σ {each.label}", None, each.unit)

    def __call__(self, kinematics: Kinematics, side: Side) -> Floats:
        hadrons = self.entries(kinematics, side)
        return hadrons.sum(Formula(self.of)(hadrons.__getitem__, hadrons.offsets[-1]))
