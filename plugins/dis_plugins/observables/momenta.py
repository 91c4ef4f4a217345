"""What is measured of a hadron's or a pair's four-momentum: about the boson, and in the laboratory."""

from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType

import numpy as np

from dis_framework import Floats, Quantity
from dis_framework.model.entries import COMPONENTS, Entries
from dis_framework.model.readonly import Deferred
from dis_framework.physics import laboratory

from .boson import Boson

QUANTITIES = MappingProxyType(
    {
        "z": Quantity("z", "$z$", ""),
        "pt": Quantity("pT", "$p_T$", "GeV"),
        "qt": Quantity("qT", "$q_T$", "GeV"),
        "phi": Quantity("φh", r"$\phi_h$", "rad"),
        "xp": Quantity("xp", "$x_p$", ""),
        "xi": Quantity("ξ", r"$\xi$", ""),
        "xf": Quantity("xF", "$x_F$", ""),
        "mx": Quantity("missing mass", "$M_X$", "GeV"),
        "mx2": Quantity("missing mass squared", "$M_X^2$", "GeV^2"),
        "hcm_eta": Quantity("η*", r"$\eta^*$", ""),
        "hcm_et": Quantity("ET*", "$E_T^*$", "GeV"),
        **laboratory.QUANTITIES,
    }
)
ORDINALS = ("first", "second", "third")


def with_quantities(particles: Entries, lab: Entries | Deferred[Entries], boson: Boson) -> Entries:
    """Particles of the head-on frame with the fields of `QUANTITIES`, each worked out when it is read."""
    breit = Deferred(boson.to_breit, particles)
    hcm = Deferred(boson.to_hcm, breit)
    z, pt = Deferred(boson.share, breit), Deferred(_transverse_momentum, breit)
    xp, mx2 = Deferred(_scaled_momentum, breit, boson.q), Deferred(boson.missing_mass2, breit)
    return particles.with_columns(
        z=z,
        pt=pt,
        qt=Deferred(np.divide, pt, z),
        phi=Deferred(trento_azimuth, breit),
        xp=xp,
        xi=Deferred(np.negative, Deferred(np.log, xp)),
        xf=Deferred(boson.feynman_x, hcm),
        mx=Deferred(_root, mx2),
        mx2=mx2,
        hcm_eta=Deferred(_pseudorapidity, hcm, pt),
        hcm_et=Deferred(laboratory.transverse_energy, hcm),
        **{name: Deferred(Entries.__getitem__, lab, name) for name in laboratory.QUANTITIES},
    )


def trento_azimuth(breit: Entries) -> Floats:
    """From 0 to 2π, right-handed about the boson, which runs along −z."""
    return np.asarray(np.arctan2(breit["py"], -breit["px"]) + np.pi)


def invariant_mass(particles: Entries) -> Floats:
    px, py, pz, energy = particles.momentum
    return np.asarray(np.sqrt(np.maximum(energy**2 - pz**2 - px**2 - py**2, 0)))


def joined(*members: Entries) -> Entries:
    """The members' summed four-momenta, with their own fields under names such as `first_z`."""
    sums = {c: Deferred(_sum, *(member.later(c) for member in members)) for c in COMPONENTS}
    own = {f"{n}_{name}": m.later(name) for n, m in zip(ORDINALS, members, strict=False) for name in m}
    return Entries(members[0].offsets, sums | own)


def of_members(quantities: Mapping[str, Quantity], count: int) -> dict[str, Quantity]:
    """The quantities of each member of a pair or triple, under names such as `first_z`."""
    return {
        f"{ordinal}_{name}": replace(quantity, label=f"{quantity.label} of the {ordinal}", tex=None)
        for ordinal in ORDINALS[:count]
        for name, quantity in quantities.items()
    }


def _root(squares: Floats) -> Floats:
    """Absent where smearing has made the square negative."""
    return np.asarray(np.sqrt(np.where(squares >= 0, squares, np.nan)))


def _sum(*columns: Floats) -> Floats:
    return np.asarray(sum(columns))


def _transverse_momentum(breit: Entries) -> Floats:
    return np.asarray(np.sqrt(breit["px"] ** 2 + breit["py"] ** 2))


def _pseudorapidity(particles: Entries, pt: Floats) -> Floats:
    return np.asarray(np.arcsinh(particles["pz"] / pt))


def _scaled_momentum(breit: Entries, q: Floats) -> Floats:
    size = np.sqrt(breit["px"] ** 2 + breit["py"] ** 2 + breit["pz"] ** 2)
    return np.where(breit["pz"] < 0, 2 * size / breit.spread(q), np.nan)
