"""Jets by fastjet, and their balance against the lepton."""

import math
from dataclasses import dataclass
from importlib.util import find_spec
from types import MappingProxyType
from typing import Literal

import numpy as np

from dis_framework import Beams, Floats, InputError, Integers, Kinematics, Quantity, Side
from dis_framework.model.entries import COMPONENTS, Entries
from dis_framework.model.frame import head_on_particles
from dis_framework.model.hadron_sums import directions
from dis_framework.model.readonly import Deferred
from dis_framework.physics import laboratory
from dis_framework.physics.matching import nearest

from .boson import Boson, hadrons_of

ALGORITHMS = {"antikt": "antikt_algorithm", "kt": "kt_algorithm", "cambridge": "cambridge_algorithm"}
BLOCK = 1000  # events in one call, since fastjet keeps each one's whole history
MAX_RADIUS = 10


@dataclass(frozen=True)
class Clustering:
    """Inclusive jets of the whole hadronic final state, with four-momenta added (the E scheme).

    Attributes:
        frame: Where they are clustered: "head-on", which is the laboratory without its crossing angle,
            "lab" or "breit".
        algorithm: "antikt", "kt" or "cambridge". By default k_T in the Breit frame, and else anti-k_T.
        radius: R.
        pt_min: The least p_T in that frame, in GeV.
        eta: The jets' range of η in the laboratory.
    """

    frame: Literal["head-on", "lab", "breit"] = "head-on"
    algorithm: Literal["antikt", "kt", "cambridge"] | None = None
    radius: float = 1.0
    pt_min: float = 4.0
    eta: tuple[float, float] = (-math.inf, math.inf)

    def __post_init__(self) -> None:
        if find_spec("fastjet") is None:
            raise InputError("jets need fastjet: pip install 'dis-framework[jets]'")
        if not 0 < self.radius <= MAX_RADIUS:
            raise InputError(f"the radius must be above 0 and at most {MAX_RADIUS}, not {self.radius}")
        laboratory.check_acceptance(self.pt_min, self.eta)

    @property
    def _algorithm(self) -> str:
        return self.algorithm or ("kt" if self.frame == "breit" else "antikt")

    @property
    def definition(self) -> str:
        reach = f", {self.eta[0]:g} < lab η < {self.eta[1]:g}" if any(map(math.isfinite, self.eta)) else ""
        clustering = f"{self._algorithm}, R = {self.radius:g}, {self.frame} frame"
        return f"jets ({clustering}, pT > {self.pt_min:g} GeV{reach})"

    def jets(self, kinematics: Kinematics, side: Side) -> Entries:
        """In falling order of p_T. Their px, py, pz and energy are those of the head-on frame."""
        hadrons = hadrons_of(side)
        boson = Boson.of(kinematics, side)
        settings = (self._algorithm, self.radius, self.pt_min)
        if self.frame == "breit":
            own = _clustered(boson.to_breit(hadrons), *settings)
            jets = boson.from_breit(own)
        elif self.frame == "lab":
            own = hadrons.derived(_clustered_in_laboratory, side.beams, *settings)
            jets = head_on_particles(own, side.beams)
        else:
            jets = own = hadrons.derived(_clustered, *settings)
        lab, (eta, phi) = laboratory.in_laboratory(jets, side.beams), directions(own)
        pt = np.hypot(own["px"], own["py"])
        jets = jets.with_columns(
            pt=pt,
            eta=eta,
            phi=phi,
            mass=np.sqrt(np.maximum(own["energy"] ** 2 - own["pz"] ** 2 - pt**2, 0)),
            z=Deferred(boson.share, Deferred(boson.to_breit, jets)),
            **_balance(jets, boson),
            **{name: lab[name] for name in laboratory.QUANTITIES},
        ).select(laboratory.within(lab, self.eta))
        return jets.with_columns(rank=np.arange(1, jets.offsets[-1] + 1) - jets.spread(jets.offsets[:-1]))


def _balance(jets: Entries, boson: Boson) -> dict[str, Floats]:
    """Against the lepton as the method sees it, whose transverse momentum is opposite to the boson's."""
    cos, sin = jets.spread([np.cos(boson.lepton_phi), np.sin(boson.lepton_phi)])
    along, across = cos * jets["px"] + sin * jets["py"], cos * jets["py"] - sin * jets["px"]
    qt = np.hypot(along + jets.spread(boson.pt), across)
    return {"qt": qt, "qt_over_q": qt / jets.spread(boson.q), "delta_phi": np.abs(np.arctan2(across, -along))}


def _clustered_in_laboratory(
    hadrons: Entries, beams: Beams, algorithm: str, radius: float, pt_min: float
) -> Entries:
    return _clustered(laboratory.in_laboratory(hadrons, beams), algorithm, radius, pt_min)


def _clustered(particles: Entries, algorithm: str, radius: float, pt_min: float) -> Entries:
    import fastjet

    definition = fastjet.JetDefinition(getattr(fastjet, ALGORITHMS[algorithm]), radius)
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
    order = np.lexsort((-np.hypot(jets["px"], jets["py"]), jets.owner))
    return Entries(jets.offsets, {c: jets[n][order] for n, c in zip(names, COMPONENTS, strict=True)})


class Jets(Clustering):
    """Jets, each matched to a true one within their radius."""

    quantities = MappingProxyType(
        {
            "pt": Quantity("jet pT", r"$p_T^\mathrm{jet}$", "GeV"),
            "eta": Quantity("jet η", r"$\eta^\mathrm{jet}$", ""),
            "phi": Quantity("jet φ", r"$\phi^\mathrm{jet}$", "rad"),
            "mass": Quantity("jet mass", r"$m^\mathrm{jet}$", "GeV"),
            "z": Quantity("jet z", r"$z^\mathrm{jet}$", ""),
            "rank": Quantity("jet's rank in pT", None, ""),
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
