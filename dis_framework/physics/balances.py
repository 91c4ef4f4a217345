"""The angles of the lepton and the hadrons, and the balances between them.

An event has four measurements and two or three unknowns, so the data can measure the detector
(S. Bentvelsen, J. Engelen and P. Kooijman, Physics at HERA (1992) 23).
"""

from collections.abc import Callable, Mapping
from types import MappingProxyType

import numpy as np

from ..model.arrays import Floats
from ..model.kinematics import Kinematics
from ..model.side import Side

MEASUREMENTS = ("lepton_energy", "lepton_theta", "hfs_sigma", "hfs_pt")
TINY = 1e-6  # GeV; smearing can take a hadronic sum below zero


def e_minus_pz(energy: Floats, theta: Floats, sigma: Floats) -> Floats:
    """E − p_z of the lepton and the hadrons together."""
    return np.asarray(sigma + energy * (1 - np.cos(theta)))


def lepton_eta(side: Side) -> Floats:
    """The pseudorapidity of the scattered lepton."""
    return np.asarray(-np.log(np.tan(side["lepton_theta"] / 2)))


def hadron_eta(side: Side) -> Floats:
    """The pseudorapidity of the hadronic angle γ, with tan(γ/2) = Σ/T."""
    return np.asarray(np.log(np.maximum(side["hfs_pt"], TINY) / np.maximum(side["hfs_sigma"], TINY)))


def delta(side: Side) -> Floats:
    """E − p_z, which is twice the lepton beam's energy unless that has radiated."""
    return e_minus_pz(side["lepton_energy"], side["lepton_theta"], side["hfs_sigma"])


def pt_balance(side: Side) -> Floats:
    """The hadrons' p_T over the lepton's."""
    return np.asarray(side["hfs_pt"] / (side["lepton_energy"] * np.sin(side["lepton_theta"])))


def energy_balance(side: Side) -> Floats:
    """The lepton's energy over the one that the two angles give."""
    t = np.tan(side["lepton_theta"] / 2)
    g = side["hfs_sigma"] / side["hfs_pt"]  # tan(γ/2)
    return np.asarray(side["lepton_energy"] * t * (g + t) / (side.beams.e0 * (1 + t * t)))


def by_sigma(side: Side) -> Kinematics:
    """The Σ method, which resolves y everywhere and needs no training."""
    y = side["hfs_sigma"] / delta(side)
    q2 = (side["lepton_energy"] * np.sin(side["lepton_theta"])) ** 2 / (1 - y)
    return Kinematics(q2 / (y * side.beams.s), y, q2)


ANGLES: Mapping[str, Callable[[Side], Floats]] = MappingProxyType(
    {"lepton_eta": lepton_eta, "hadron_eta": hadron_eta}
)
