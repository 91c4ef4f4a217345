"""The lepton and its photons, for an event that is given at the hadronic vertex.

Photons get their angles here, and the scattered lepton its photon. Neither changes x, y, Q² or the cross
section: the hadrons and the lepton recoil so that the exchanged boson keeps its Q² and its E − p_z.
A transverse vector is a complex number. The lepton beam runs along −z until the columns are made.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from dis_framework import Beams, Floats
from dis_framework.model.columns import LEPTON
from dis_framework.physics import radiation
from dis_framework.physics.couplings import ALPHA

Transverse = NDArray[np.complex128]

BEAM_PIPE = math.exp(-4)  # the slope at η = −4


class Vertex(NamedTuple):
    beams: Beams
    sigma: Floats  # E − p_z of the lepton as it scatters
    y: Floats  # the share of that which the boson takes; without the masses it is the invariant y
    q2: Floats
    loss: Floats  # the share of the beam's E − p_z that its photon takes
    phi: Floats

    @classmethod
    def of(cls, beams: Beams, y: Floats, q2: Floats, loss: Floats, phi: Floats) -> Self:
        """From the invariants, by 2 k·P = (1 − loss) s and 2 q·P = y times that."""
        lepton_mass, target_mass, plus = beams.lepton_type.mass, beams.hadron_type.mass, beams.ep + beams.pp
        s = (1 - loss) * beams.s
        flux = np.sqrt(s * s - (2 * lepton_mass * target_mass) ** 2)
        sigma = (s + flux) / (2 * plus)
        share = (y * s + target_mass**2 * q2 / (plus * sigma)) / flux
        return cls(beams, sigma, share, q2, loss, phi)

    @property
    def pt2(self) -> Floats:
        """p_T² of the scattered lepton, if no photon has an angle."""
        return self.q2 * (1 - self.y) - (self.beams.lepton_type.mass * self.y) ** 2


class Ray(NamedTuple):
    """A particle, on the light cone's axes."""

    sigma: Floats  # E − p_z
    slope: Transverse  # p_T/(E − p_z), whose logarithm is η + iφ if it has no mass

    def energy(self, mass: float = 0.0) -> Floats:
        massless = self.sigma * (1 + self.slope.real**2 + self.slope.imag**2) / 2
        return massless + mass**2 / (2 * self.sigma) if mass else massless


class LeptonLine(NamedTuple):
    lepton: Ray
    photons: tuple[Ray, ...]  # the beam's and the scattered lepton's, if they have an angle
    hadrons_sigma: Floats

    def seen(self, beams: Beams, cone: float) -> dict[str, Floats]:
        """The measured columns. A photon joins the lepton or the hadrons; only the beam's can be lost."""
        steepness, phi = np.abs(self.lepton.slope), np.angle(self.lepton.slope)
        energy = self.lepton.energy(beams.lepton_type.mass)
        pz = beams.lepton_direction * (self.lepton.sigma - energy)
        theta = np.arctan2(self.lepton.sigma * steepness, pz)
        sigma, pt = self.hadrons_sigma, -self.lepton.sigma * self.lepton.slope
        for photon, of_beam in zip(self.photons, (True, False), strict=False):
            own = np.abs(photon.slope)
            visible = (own > BEAM_PIPE) | (not of_beam)
            delta_eta, delta_phi = np.log(own / steepness), np.angle(photon.slope * self.lepton.slope.conj())
            near = delta_eta**2 + delta_phi**2 < cone**2
            near, hadronic = near & visible, ~near & visible
            energy, sigma = energy + near * photon.energy(), sigma + hadronic * photon.sigma
            pt -= ~hadronic * photon.sigma * photon.slope
        lepton = dict(zip(LEPTON, (energy, theta, phi), strict=True))
        if beams.is_fixed_target:
            return lepton
        return lepton | {"hfs_sigma": sigma, "hfs_pt": np.abs(pt), "hfs_phi": np.angle(pt)}


def collinear(vertex: Vertex) -> LeptonLine:
    """Photons keep their lepton's direction: the beam's is lost, and the other is part of the lepton."""
    sigma = vertex.sigma * (1 - vertex.y)
    lepton = Ray(sigma, _towards(vertex.phi) * (np.sqrt(vertex.pt2) / sigma))
    return LeptonLine(lepton, (), vertex.sigma * vertex.y)


def radiating(vertex: Vertex, rng: np.random.Generator, charged_lepton: bool) -> LeptonLine:
    """Each photon's (Eθ)² is even in its logarithm, over the range that β stands for.

    That range ends at the lepton's scattering angle, beyond which the two legs' radiation cancels,
    or sooner where the photon would leave no room to scatter.
    """
    beams, _, y, q2, loss, phi = vertex
    beta = radiation.exponent(q2, beams.lepton_type.mass)
    fractions = np.exp(-np.pi / ALPHA * beta * rng.random((2, len(y))))
    first, second = _towards(rng.uniform(-np.pi, np.pi, (2, len(y))))

    pt2 = vertex.pt2
    spread = fractions[0] * pt2 / ((1 - y) * np.maximum(1 - y, y * loss))
    kick = first * np.sqrt(spread)
    initial = Ray(2 * beams.e0 * loss, kick / (2 * beams.e0))
    room = pt2 - (1 - y) * y * loss * spread  # for p_T² + y M² of the scattered lepton with its photon

    share = _final_share(beta, rng) if charged_lepton else np.zeros(len(y))
    mass2 = fractions[1] * room  # over the photon's share
    pt = _towards(phi) * np.sqrt(room - y * share * mass2) - (1 - y) * loss * kick
    sigma, apart = vertex.sigma * (1 - y), second * np.sqrt(mass2 * (1 - share))
    lepton = Ray(sigma * (1 - share), (pt - share / (1 - share) * apart) / sigma)
    final = Ray(sigma * share, (pt + apart) / sigma)
    return LeptonLine(lepton, (initial, final), vertex.sigma * y)


def _final_share(beta: Floats, rng: np.random.Generator) -> Floats:
    """The share of the scattered lepton's E − p_z that its photon takes, by the beam's density."""
    share = radiation.energy_loss(rng.random(len(beta)), beta)
    if (again := 2 * rng.random(len(beta)) > 1 + (1 - share) ** 2).any():
        share[again] = _final_share(beta[again], rng)
    return share


def _towards(phi: Floats) -> Transverse:
    """exp(iφ), from one tangent, which is several times quicker."""
    tangent = np.tan(phi / 2)
    scale = 2 / (1 + tangent * tangent)
    return np.stack([scale - 1, scale * tangent], axis=-1).view(np.complex128)[..., 0]
