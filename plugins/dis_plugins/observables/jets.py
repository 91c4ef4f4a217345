"""Jets by fastjet, and their balance against the lepton."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from types import MappingProxyType
from typing import Any, ClassVar, Literal

import numpy as np

from dis_framework import Beams, Floats, InputError, Integers, Kinematics, Quantity, Side
from dis_framework.model.entries import COMPONENTS, Entries
from dis_framework.model.frame import head_on_particles
from dis_framework.model.hadron_sums import directions
from dis_framework.model.readonly import Deferred
from dis_framework.physics import laboratory
from dis_framework.physics.matching import nearest

from ..particles.lists import NEUTRINOS
from .boson import Boson, hadrons_of
from .momenta import invariant_mass, joined, of_members, trento_azimuth

ALGORITHMS = {"antikt": "antikt_algorithm", "kt": "kt_algorithm", "cambridge": "cambridge_algorithm"}
BLOCK = 1000  # events in one call, since fastjet keeps each one's whole history
MAX_RADIUS = 10


@dataclass(frozen=True)
class Clustering:
    """Inclusive jets of the whole hadronic final state but its neutrinos.

    Attributes:
        frame: Where they are clustered: "head-on", which is the laboratory without its crossing angle,
            "lab" or "breit".
        algorithm: "antikt", "kt" or "cambridge". By default k_T in the Breit frame, and else anti-k_T.
        radius: R.
        pt_min: The least p_T in that frame, in GeV.
        eta: The jets' range of η in the laboratory.
        scheme: How two particles are merged, by FastJet's name. "E" adds their four-momenta. "pt", "Et" and
            "BIpt" make a massless one, with the mean direction weighted by p_T or E_T.
        pt_max: Jets from this p_T up are left out, before the rest are ranked and counted.
        order: Whether they are ranked by "pt" or by "et".
    """

    frame: Literal["head-on", "lab", "breit"] = "head-on"
    algorithm: Literal["antikt", "kt", "cambridge"] | None = None
    radius: float = 1.0
    pt_min: float = 4.0
    eta: tuple[float, float] = (-math.inf, math.inf)
    scheme: Literal["E", "pt", "Et", "BIpt"] = "E"
    pt_max: float = math.inf
    order: Literal["pt", "et"] = "pt"

    def __post_init__(self) -> None:
        if find_spec("fastjet") is None:
            raise InputError("jets need fastjet: pip install 'dis-framework[jets]'")
        if not 0 < self.radius <= MAX_RADIUS:
            raise InputError(f"the radius must be above 0 and at most {MAX_RADIUS}, not {self.radius}")
        laboratory.check_acceptance(self.pt_min, self.eta)
        if not self.pt_max > self.pt_min:
            raise InputError(f"pt_max must be above pt_min, not {self.pt_max}")

    @property
    def _algorithm(self) -> str:
        return self.algorithm or ("kt" if self.frame == "breit" else "antikt")

    @property
    def definition(self) -> str:
        reach = f", {self.eta[0]:g} < lab η < {self.eta[1]:g}" if any(map(math.isfinite, self.eta)) else ""
        clustering = f"{self._algorithm}, R = {self.radius:g}, {self.frame} frame"
        scheme = "" if self.scheme == "E" else f", {self.scheme} scheme"
        below = f", pT < {self.pt_max:g} GeV" if math.isfinite(self.pt_max) else ""
        return f"jets ({clustering}{scheme}, pT > {self.pt_min:g} GeV{below}{reach})"

    def jets(self, kinematics: Kinematics, side: Side) -> Entries:
        """In the order of their rank. Their px, py, pz and energy are those of the head-on frame."""
        hadrons = hadrons_of(side)
        if "pdg" in hadrons:
            hadrons = hadrons.derived(_without_neutrinos)
        boson = Boson.of(kinematics, side)
        settings = (self._algorithm, self.radius, self.scheme, self.pt_min)
        if self.frame == "breit":
            own = hadrons.derived(_clustered_in_breit_frame, boson, *settings)
            jets = boson.from_breit(own)
        elif self.frame == "lab":
            own = hadrons.derived(_clustered_in_laboratory, side.beams, *settings)
            jets = head_on_particles(own, side.beams)
        else:
            jets = own = hadrons.derived(_clustered, *settings)
        lab, (eta, phi) = laboratory.in_laboratory(jets, side.beams), directions(own)
        pt = np.hypot(own["px"], own["py"])
        breit = Deferred(boson.to_breit, jets)
        jets = jets.with_columns(
            pt=pt,
            et=Deferred(laboratory.transverse_energy, own),
            eta=eta,
            phi=phi,
            mass=Deferred(invariant_mass, own),
            z=Deferred(boson.share, breit),
            phi_h=Deferred(trento_azimuth, breit),
            **_balance(jets, boson),
            **{name: lab.later(name) for name in laboratory.QUANTITIES},
        ).select(laboratory.within(lab, self.eta) & (pt < self.pt_max))
        jets = jets.taken(jets.offsets, np.lexsort((-jets[self.order], jets.owner)))
        rank = np.arange(1, jets.offsets[-1] + 1) - jets.spread(jets.offsets[:-1])
        return jets.with_columns(rank=rank, multiplicity=jets.spread(jets.counts))


def _without_neutrinos(hadrons: Entries) -> Entries:
    return hadrons.select(~np.isin(np.abs(hadrons["pdg"]), NEUTRINOS))


def _balance(jets: Entries, boson: Boson) -> dict[str, Floats]:
    """Against the lepton as the method sees it, whose transverse momentum is opposite to the boson's."""
    cos, sin = jets.spread([np.cos(boson.lepton_phi), np.sin(boson.lepton_phi)])
    along, across = cos * jets["px"] + sin * jets["py"], cos * jets["py"] - sin * jets["px"]
    qt = np.hypot(along + jets.spread(boson.pt), across)
    return {"qt": qt, "qt_over_q": qt / jets.spread(boson.q), "delta_phi": np.abs(np.arctan2(across, -along))}


def _clustered_in_breit_frame(hadrons: Entries, boson: Boson, *settings: Any) -> Entries:
    return _clustered(boson.to_breit(hadrons), *settings)


def _clustered_in_laboratory(hadrons: Entries, beams: Beams, *settings: Any) -> Entries:
    return _clustered(laboratory.in_laboratory(hadrons, beams), *settings)


def _clustered(particles: Entries, algorithm: str, radius: float, scheme: str, pt_min: float) -> Entries:
    import fastjet

    merging = getattr(fastjet, f"{scheme}_scheme")
    definition = fastjet.JetDefinition(getattr(fastjet, ALGORITHMS[algorithm]), radius, merging)
    names = ("px", "py", "pz", "E")
    inputs = Entries(
        particles.offsets,
        {n: np.asarray(particles[c], float) for n, c in zip(names, COMPONENTS, strict=True)},
    )
    if not (finite := np.isfinite(sum(inputs.values()))).all():  # in the Breit frame of an invalid event
        inputs = inputs.select(finite)
    parts = [Entries([0], dict.fromkeys(names, np.empty(0)))]
    for start in range(0, len(inputs.counts), BLOCK):
        block = inputs.of_events(slice(start, start + BLOCK)).to_awkward()
        parts.append(Entries.from_awkward(fastjet.ClusterSequence(block, definition).inclusive_jets(pt_min)))
    jets = Entries.concatenate(parts)
    return Entries(jets.offsets, {c: jets[n] for n, c in zip(names, COMPONENTS, strict=True)})


class Jets(Clustering):
    """Jets, each matched to a true one within their radius."""

    quantities = MappingProxyType(
        {
            "pt": Quantity("jet pT", r"$p_T^\mathrm{jet}$", "GeV"),
            "et": Quantity("jet ET", r"$E_T^\mathrm{jet}$", "GeV"),
            "eta": Quantity("jet η", r"$\eta^\mathrm{jet}$", ""),
            "phi": Quantity("jet φ", r"$\phi^\mathrm{jet}$", "rad"),
            "phi_h": Quantity("jet φ about the boson", r"$\phi_h^\mathrm{jet}$", "rad"),
            "mass": Quantity("jet mass", r"$m^\mathrm{jet}$", "GeV"),
            "z": Quantity("jet z", r"$z^\mathrm{jet}$", ""),
            "rank": Quantity("jet's rank", None, ""),
            "multiplicity": Quantity("jet multiplicity", r"$n_\mathrm{jet}$", ""),
            "qt": Quantity("qT", r"$q_T^\mathrm{jet}$", "GeV"),
            "qt_over_q": Quantity("qT/Q", r"$q_T^\mathrm{jet}/Q$", ""),
            "delta_phi": Quantity("Δφ", r"$\Delta\phi^\mathrm{jet}$", "rad"),
            **laboratory.QUANTITIES,
        }
    )

    def __call__(self, kinematics: Kinematics, side: Side) -> Entries:
        return self.jets(kinematics, side)

    def match(self, measured: Entries, true: Entries) -> Integers:
        """By direction in the laboratory, which does not depend on how well the method finds the boson."""
        return nearest(measured, true, self.radius, ("lab_phi", "lab_eta"))


def _of_leading(count: int) -> Mapping[str, Quantity]:
    return MappingProxyType(
        {
            "mean_pt": Quantity(f"mean pT of {count} jets", rf"$\langle p_T \rangle_{count}$", "GeV"),
            "mean_et": Quantity(f"mean ET of {count} jets", rf"$\langle E_T \rangle_{count}$", "GeV"),
            "mass": Quantity(f"mass of {count} jets", f"$M_{{{'j' * count}}}$", "GeV"),
            **of_members(Jets.quantities, count),
        }
    )


class Dijets(Clustering):
    """The two leading jets together: one entry for each event that has so many."""

    count: ClassVar[int] = 2
    quantities = _of_leading(count)

    @property
    def definition(self) -> str:
        return f"the {self.count} leading {super().definition}"

    def __call__(self, kinematics: Kinematics, side: Side) -> Entries:
        jets = self.jets(kinematics, side)
        enough = jets["multiplicity"] >= self.count
        members = [jets.select(enough & (jets["rank"] == place + 1)) for place in range(self.count)]
        together = joined(*members)
        return together.with_columns(
            mean_pt=np.mean([jet["pt"] for jet in members], axis=0),
            mean_et=np.mean([jet["et"] for jet in members], axis=0),
            mass=Deferred(invariant_mass, together),
        )

    def match(self, measured: Entries, true: Entries) -> Integers:
        """The event's own, whichever jets lead there."""
        return measured.spread(np.where(true.counts > 0, true.offsets[:-1], -1))


class Trijets(Dijets):
    """The three leading jets together."""

    count = 3
    quantities = _of_leading(count)


class JetMultiplicity(Clustering):
    """The number of jets."""

    quantity = Quantity("jet multiplicity", r"$n_\mathrm{jet}$", "")

    def __call__(self, kinematics: Kinematics, side: Side) -> Floats:
        return np.where(kinematics.valid, self.jets(kinematics, side).counts, np.nan)


class LeptonJetImbalance(Clustering):
    """q_T = |p_T(lepton) + p_T(jet)| of the leading jet, in GeV; NaN for an event without jets."""

    quantity = Quantity("lepton–jet imbalance", r"$q_T^\mathrm{jet}$", "GeV")

    def __call__(self, kinematics: Kinematics, side: Side) -> Floats:
        jets = self.jets(kinematics, side)
        imbalance = np.full(side.count, np.nan)
        imbalance[jets.counts > 0] = jets["qt"][jets["rank"] == 1]
        return imbalance
