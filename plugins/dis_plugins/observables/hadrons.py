"""Single hadrons about the boson, and their number."""

import math
from dataclasses import dataclass
from types import MappingProxyType
from typing import Literal

import numpy as np

from dis_framework import Beams, Floats, InputError, Integers, Kinematics, Quantity, Side
from dis_framework.model.entries import Entries
from dis_framework.model.readonly import Deferred
from dis_framework.physics import laboratory
from dis_framework.physics.matching import nearest

from .boson import Boson, hadrons_of

SIGNS = {"charged": (-1, 1), "positive": (1,), "negative": (-1,), "neutral": (0,), "any": (-1, 0, 1)}
LAST_NON_HADRON = 99  # leptons and the photon have smaller codes; 0 is a track of unknown kind
MOMENTUM_WEIGHT = 0.1  # in matching, a factor of e in momentum counts as this much ΔR


@dataclass(frozen=True)
class Hadrons:
    """The hadrons of the final state, by default the charged ones. Tracks of unknown kind count as hadrons.

    Attributes:
        charge: "charged", "positive", "negative", "neutral" or "any".
        pdg: If given, only particles with these codes, such as (211, -211), whatever their charge.
            The measured side has the detector's opinion.
        match_distance: The ΔR within which a measured hadron may come from a true one of its charge.
    """

    charge: Literal["charged", "positive", "negative", "neutral", "any"] = "charged"
    pdg: tuple[int, ...] = ()
    match_distance: float = 0.2

    quantities = MappingProxyType(
        {
            "z": Quantity("z", "$z$", ""),
            "pt": Quantity("pT", "$p_T$", "GeV"),
            "phi": Quantity("φh", r"$\phi_h$", "rad"),
            "xp": Quantity("xp", "$x_p$", ""),
            "xf": Quantity("xF", "$x_F$", ""),
            "mx2": Quantity("missing mass squared", "$M_X^2$", "GeV^2"),
            "charge": Quantity("charge", None, ""),
            "pdg": Quantity("PDG code", None, ""),
            **laboratory.QUANTITIES,
        }
    )

    def __post_init__(self) -> None:
        if not self.match_distance > 0:
            raise InputError(f"match_distance must be above 0, not {self.match_distance}")
        if self.pdg and self.charge != "charged":
            raise InputError("choose hadrons by charge or by pdg, not by both")

    @property
    def definition(self) -> str:
        if self.pdg:
            return f"particles with the PDG codes {', '.join(map(str, self.pdg))}"
        return f"{self.charge} hadrons".removeprefix("any ")

    def __call__(self, kinematics: Kinematics, side: Side) -> Entries:
        hadrons = hadrons_of(side, "charge", *(["pdg"] if self.pdg else []))
        chosen, lab = hadrons.derived(_chosen, self.charge, tuple(self.pdg), side.beams)
        boson = Boson.of(kinematics, side)
        breit = Deferred(boson.to_breit, chosen)
        about_boson = {
            "z": Deferred(boson.share, breit),
            "pt": Deferred(_transverse_momentum, breit),
            "phi": Deferred(_trento_azimuth, breit),
            "xp": Deferred(_scaled_momentum, breit, boson.q),
            "xf": Deferred(boson.feynman_x, breit),
            "mx2": Deferred(boson.missing_mass2, breit),
        }
        return chosen.with_columns(**about_boson, **{name: lab[name] for name in laboratory.QUANTITIES})

    def match(self, measured: Entries, true: Entries) -> Integers:
        """By direction in the laboratory, momentum and charge."""
        with np.errstate(divide="ignore"):
            sides = [
                each.with_columns(
                    size=MOMENTUM_WEIGHT * np.log(each["lab_p"]),
                    sign=self.match_distance * np.sign(each["charge"]),
                )
                for each in (measured, true)
            ]
        return nearest(sides[0], sides[1], self.match_distance, ("lab_phi", "lab_eta", "size", "sign"))


def _chosen(hadrons: Entries, charge: str, pdg: tuple[int, ...], beams: Beams) -> tuple[Entries, Entries]:
    if pdg:
        which = np.isin(hadrons["pdg"], pdg)
    else:
        which = np.isin(np.sign(hadrons["charge"]), SIGNS[charge])
        if "pdg" in hadrons:
            which &= (hadrons["pdg"] == 0) | (np.abs(hadrons["pdg"]) > LAST_NON_HADRON)
    chosen = hadrons.select(which)
    return chosen, laboratory.in_laboratory(chosen, beams)


def _transverse_momentum(breit: Entries) -> Floats:
    return np.asarray(np.sqrt(breit["px"] ** 2 + breit["py"] ** 2))


def _trento_azimuth(breit: Entries) -> Floats:
    """From 0 to 2π, right-handed about the boson, which runs along −z."""
    return np.asarray(np.arctan2(breit["py"], -breit["px"]) + np.pi)


def _scaled_momentum(breit: Entries, q: Floats) -> Floats:
    size = np.sqrt(breit["px"] ** 2 + breit["py"] ** 2 + breit["pz"] ** 2)
    return np.where(breit["pz"] < 0, 2 * size / breit.spread(q), np.nan)


@dataclass(frozen=True)
class ChargedMultiplicity:
    """The number of charged particles in the hadronic final state.

    Attributes:
        pt_min: Their least p_T in the laboratory, in GeV.
        eta: Their range of η in the laboratory.
        current: Whether only those in the Breit frame's current hemisphere count.
    """

    pt_min: float = 0.0
    eta: tuple[float, float] = (-math.inf, math.inf)
    current: bool = False

    quantity = Quantity("charged multiplicity", r"$n_\mathrm{ch}$", "")

    def __post_init__(self) -> None:
        laboratory.check_acceptance(self.pt_min, self.eta)

    def __call__(self, kinematics: Kinematics, side: Side) -> Floats:
        hadrons = hadrons_of(side, "charge")
        charged = hadrons.select(hadrons["charge"] != 0)
        lab = laboratory.in_laboratory(charged, side.beams)
        counted = (lab["lab_pt"] >= self.pt_min) & laboratory.within(lab, self.eta)
        if not self.current:
            return charged.sum(counted)
        counted &= Boson.of(kinematics, side).to_breit(charged)["pz"] < 0
        return np.where(kinematics.valid, charged.sum(counted), np.nan)
