"""The lepton beam, and the hadron beam or the target at rest."""

import math
import re
from dataclasses import dataclass
from functools import cache
from numbers import Real
from typing import NamedTuple, Self, TypeVar

import numpy as np

from .arrays import Floats
from .errors import InputError, unknown

T = TypeVar("T")


class Species(NamedTuple):
    pdg: int
    mass: float  # GeV, per nucleon for an ion
    charge: int
    nucleons: int = 0


LEPTONS = {
    "e-": Species(11, 0.51099895e-3, -1),
    "e+": Species(-11, 0.51099895e-3, 1),
    "mu-": Species(13, 0.1056583755, -1),
    "mu+": Species(-13, 0.1056583755, 1),
}
NUCLEONS = {"p": Species(2212, 0.93827208816, 1, 1), "n": Species(2112, 0.93956542052, 0, 1)}
NUCLEUS = "nucleus"  # one that is not named; it counts as a proton and a neutron
FIXED = "fixed"  # in the place of the hadron beam's energy
SLOWEST = 10  # a beam's energy over its mass: the methods that neglect the mass are then right to 0.25%
ENERGY_TOLERANCE = 0.01
ANGLE_TOLERANCE = 1e-3


@cache
def _hadron(name: str) -> Species:
    if name in NUCLEONS:
        return NUCLEONS[name]
    if name == NUCLEUS:
        return Species(1000010020, (NUCLEONS["p"].mass + NUCLEONS["n"].mass) / 2, 1, 2)
    from particle import Particle, ParticleNotFound

    try:
        ion = Particle.from_name("D2" if name == "d" else name)
    except ParticleNotFound:
        ion = None
    if ion is None or not ion.pdgid.A or ion.mass is None:
        raise InputError(f"unknown hadron species {name!r}; use p, n, d or an isotope such as He3 or Au197")
    return Species(int(ion.pdgid), ion.mass / 1000 / ion.pdgid.A, ion.pdgid.Z or 0, ion.pdgid.A)


@dataclass(frozen=True)
class Beams:
    """Laboratory energies in GeV (per nucleon for an ion) and the crossing angle in radians.

    The lepton runs along −z and the hadron along (sin a, 0, cos a), so the EIC has a = −0.025.
    Both must be fast, with ten times their mass or more. On a fixed target the lepton runs along +z.

    Attributes:
        lepton: The lepton beam's energy.
        hadron: The hadron beam's energy, or 0 for a fixed target.
        crossing_angle: The angle a.
        lepton_species: "e-", "e+", "mu-" or "mu+".
        hadron_species: "p", "n", "d", an isotope such as "Au197", or "nucleus" for one that is not named.

    Example:
        >>> round(disfw.Beams(27.5, 920).s)
        101200
        >>> print(disfw.Beams.parse("18x110,e+,Au197,-25mrad"))
        e+ 18 × Au197 110 GeV, -25 mrad
        >>> print(disfw.Beams.parse("160xfixed,mu+,d"))
        mu+ 160 GeV on d at rest
    """

    lepton: float
    hadron: float
    crossing_angle: float = 0.0
    lepton_species: str = "e-"
    hadron_species: str = "p"

    def __post_init__(self) -> None:
        if self.lepton_species not in LEPTONS:
            raise unknown("lepton species", self.lepton_species, LEPTONS)
        for name, mass in (("lepton", self.lepton_type.mass), ("hadron", self.hadron_type.mass)):
            energy = getattr(self, name)
            if not isinstance(energy, Real) or not 0 <= float(energy) < math.inf:
                raise InputError(f"the {name} beam energy must be a positive number of GeV, not {energy!r}")
            if float(energy) < SLOWEST * mass and not (name == "hadron" and self.is_fixed_target):
                hint = f". For a fixed target write {self.lepton:g}x{FIXED}" if name == "hadron" else ""
                raise InputError(
                    f"a {name} beam of {energy:g} GeV is too slow; "
                    f"it needs at least {SLOWEST} times its mass ({mass:.3g} GeV){hint}"
                )
            object.__setattr__(self, name, float(energy))
        if not abs(self.crossing_angle) < 0.5:
            raise InputError(f"the crossing angle is in radians; {self.crossing_angle} is too large")
        if self.crossing_angle and self.is_fixed_target:
            raise InputError("a fixed target has no crossing angle; leave it out")
        object.__setattr__(self, "crossing_angle", float(self.crossing_angle))

    @classmethod
    def parse(cls, text: str) -> Self:
        """Beams from text such as "27.6x920", "18x110,e+,Au197,-25mrad" or "160xfixed,mu+,d".

        Args:
            text: The two energies, then in any order the species and the angle; e- and p by default.
        """
        energies, *details = (part.strip() for part in text.split(","))
        number = r"(\d+\.?\d*)"
        if not (match := re.fullmatch(rf"{number}\s*[xX×]\s*(?:{number}|{FIXED})", energies)):
            raise InputError(
                f"cannot read the beams {text!r}; write 27.6x920, 18x110,e+,Au197,-25mrad or 10.6x{FIXED}"
            )
        angle, lepton, hadron = 0.0, "e-", "p"
        for detail in details:
            if milliradians := re.fullmatch(rf"([-+]?{number})\s*mrad", detail):
                angle = float(milliradians[1]) / 1000
            elif detail in LEPTONS:
                lepton = detail
            else:
                hadron = detail
        return cls(float(match[1]), float(match[2] or 0), angle, lepton, hadron)

    @property
    def is_fixed_target(self) -> bool:
        """Whether the hadron is at rest."""
        return self.hadron == 0

    def require_collider(self, reason: str) -> None:
        """Refuse a fixed target. A plugin that has no meaning there calls this.

        Args:
            reason: Why, and what to do instead, as the end of the message.
        """
        if self.is_fixed_target:
            raise InputError(f"it has no meaning for a fixed target: {reason}")

    @property
    def lepton_direction(self) -> int:
        """The sign of the lepton beam's p_z: −1 at a collider, and +1 on a fixed target."""
        return 1 if self.is_fixed_target else -1

    @property
    def lepton_type(self) -> Species:
        """The lepton's particle code, mass and charge."""
        return LEPTONS[self.lepton_species]

    @property
    def lepton_flavour(self) -> str:
        """The lepton's name without its charge: "e" or "mu"."""
        return self.lepton_species[:-1]

    @property
    def hadron_type(self) -> Species:
        """The hadron's particle code, mass per nucleon, charge and number of nucleons.

        Fixed-target experiments define x and W of a nucleus with the proton's mass, so that is its mass here.
        """
        species = _hadron(self.hadron_species)
        if self.is_fixed_target and species.nucleons > 1:
            return species._replace(mass=NUCLEONS["p"].mass)
        return species

    @property
    def atomic_mass(self) -> float:
        """That of one atom of the hadron's species, in GeV."""
        species = _hadron(self.hadron_species)
        if self.hadron_species == "p":  # the table of isotopes has the electrons already
            return species.mass + LEPTONS["e-"].mass
        return species.mass * species.nucleons

    @property
    def momenta(self) -> Floats:
        """px, py, pz and E in the laboratory: a row for the lepton, and one for the nucleon."""
        mass, angle = self.hadron_type.mass, self.crossing_angle
        energy = max(self.hadron, mass)
        size = math.sqrt(energy**2 - mass**2)
        lepton = [0, 0, self.lepton_direction * self.p0, self.lepton]
        return np.array([lepton, [size * math.sin(angle), 0, size * math.cos(angle), energy]])

    @property
    def e0(self) -> float:
        """The lepton beam energy in the head-on frame."""
        return self.lepton

    @property
    def ep(self) -> float:
        """The hadron beam energy in the head-on frame. That of a fixed target is its mass."""
        if not self.crossing_angle:
            return self.hadron or self.hadron_type.mass
        # The frame keeps k·P, and with it the hadron's E + p along the lepton's axis.
        mass = self.hadron_type.mass
        plus = self.hadron + math.sqrt(self.hadron**2 - mass**2) * math.cos(self.crossing_angle)
        return (plus + mass**2 / plus) / 2

    @property
    def p0(self) -> float:
        """The size of the lepton beam's momentum."""
        return math.sqrt(self.e0**2 - self.lepton_type.mass**2)

    @property
    def pp(self) -> float:
        """The size of the hadron's momentum in the head-on frame."""
        return math.sqrt(self.ep**2 - self.hadron_type.mass**2)

    @property
    def s(self) -> float:
        """2 k·P in GeV² per nucleon, so that Q² = x y s: nearly 4 E₀ Eₚ, and 2 M E₀ for a fixed target."""
        return 2 * (self.e0 * self.ep + self.p0 * self.pp)

    @property
    def centre_of_mass_energy(self) -> float:
        """Of the lepton and one nucleon, in GeV. Unlike √s it includes their masses."""
        return math.sqrt(self.s + self.lepton_type.mass**2 + self.hadron_type.mass**2)

    def agrees_with(self, other: "Beams") -> bool:
        """Whether these are the same species, with energies within 1% and the angle within 1 mrad.

        Args:
            other: The beams to compare with.
        """
        return (
            (self.lepton_species, self.hadron_species) == (other.lepton_species, other.hadron_species)
            and abs(self.lepton / other.lepton - 1) <= ENERGY_TOLERANCE
            and abs(self.hadron - other.hadron) <= ENERGY_TOLERANCE * other.hadron
            and abs(abs(self.crossing_angle) - abs(other.crossing_angle)) <= ANGLE_TOLERANCE
        )

    def require_joinable(self, other: "Beams") -> None:
        """Refuse beams whose events cannot be kept under these.

        Args:
            other: They must agree, and cross on the same side, as true particles are kept in the laboratory.
        """
        if not self.agrees_with(other) or abs(self.crossing_angle - other.crossing_angle) > ANGLE_TOLERANCE:
            raise InputError(f"cannot join events with different beams: {self} and {other}")

    def __str__(self) -> str:
        if self.is_fixed_target:
            return f"{self.lepton_species} {self.lepton:.5g} GeV on {self.hadron_species} at rest"
        angle = f", {1000 * self.crossing_angle:.3g} mrad" if self.crossing_angle else ""
        return f"{self.lepton_species} {self.lepton:.5g} × {self.hadron_species} {self.hadron:.5g} GeV{angle}"


def as_beams(beams: str | T) -> Beams | T:
    """Beams from their text. Anything else, such as `Beams` or None, stays as it is."""
    return Beams.parse(beams) if isinstance(beams, str) else beams
