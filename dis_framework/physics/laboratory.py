"""Where particles and jets go in the laboratory, which is what a detector's acceptance depends on."""

from types import MappingProxyType

import numpy as np

from ..model.arrays import Floats, Mask
from ..model.beams import Beams
from ..model.entries import COMPONENTS, Entries
from ..model.errors import InputError
from ..model.frame import to_laboratory
from ..model.hadron_sums import directions
from ..model.quantity import Quantity
from ..model.readonly import Deferred

QUANTITIES = MappingProxyType(
    {
        "lab_pt": Quantity("laboratory pT", r"$p_T^\mathrm{lab}$", "GeV"),
        "lab_p": Quantity("laboratory momentum", r"$p^\mathrm{lab}$", "GeV"),
        "lab_eta": Quantity("laboratory η", r"$\eta^\mathrm{lab}$", ""),
        "lab_phi": Quantity("laboratory φ", r"$\phi^\mathrm{lab}$", "rad"),
        "lab_energy": Quantity("laboratory energy", r"$E^\mathrm{lab}$", "GeV"),
        "lab_et": Quantity("laboratory ET", r"$E_T^\mathrm{lab}$", "GeV"),
    }
)


def in_laboratory(particles: Entries, beams: Beams) -> Entries:
    """From the head-on frame, with the fields of `QUANTITIES`."""
    lab = Entries(
        particles.offsets, dict(zip(COMPONENTS, to_laboratory(particles.momentum, beams), strict=True))
    )
    pt2, (eta, phi) = lab["px"] ** 2 + lab["py"] ** 2, directions(lab)
    return lab.with_columns(
        lab_pt=np.sqrt(pt2),
        lab_p=np.sqrt(pt2 + lab["pz"] ** 2),
        lab_eta=eta,
        lab_phi=phi,
        lab_energy=lab["energy"],
        lab_et=Deferred(transverse_energy, lab),
    )


def transverse_energy(particles: Entries) -> Floats:
    """E sin θ, which exceeds p_T for anything massive."""
    pt2 = particles["px"] ** 2 + particles["py"] ** 2
    return np.asarray(particles["energy"] * np.sqrt(pt2 / (pt2 + particles["pz"] ** 2)))


def within(entries: Entries, eta: tuple[float, float]) -> Mask:
    """The entries whose η in the laboratory lies between these limits."""
    return np.asarray((entries["lab_eta"] >= eta[0]) & (entries["lab_eta"] <= eta[1]))


def check_acceptance(pt_min: float, eta: tuple[float, float]) -> None:
    """Refuse limits in p_T and η that cannot be meant."""
    if not 0 <= pt_min < np.inf:
        raise InputError(f"pt_min is in GeV, from 0 up, not {pt_min}")
    if not eta[0] < eta[1]:
        raise InputError(f"eta must be [low, high], not {list(eta)}")
