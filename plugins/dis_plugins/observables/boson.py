"""The exchanged boson of any method's kinematics, and the Breit frame that it defines."""

from dataclasses import dataclass
from typing import Self

import numba
import numpy as np

from dis_framework import Floats, InputError, Integers, Kinematics, Side
from dis_framework.model.entries import COMPONENTS, Entries
from dis_framework.physics.invariants import lepton_pt2


def hadrons_of(side: Side, *fields: str) -> Entries:
    """The side's hadronic final state, which must have these fields."""
    whose = "true" if side.is_truth else "measured"
    if (hadrons := side.hadrons) is None:
        raise InputError(
            f"it needs the {whose} particles, and these events have none; "
            "use HepMC, Delphes or EDM4eic files, or the generator pythia"
        )
    if missing := [field for field in fields if field not in hadrons]:
        raise InputError(
            f"the {whose} particles have no {' or '.join(missing)}; "
            "add it to a column of your own, or simulate or convert the events again"
        )
    return hadrons


@dataclass(frozen=True, eq=False)
class Boson:
    """The boson of each event. The proton keeps its mass, so the Breit frame is exact at any x and Q²."""

    x: Floats
    q: Floats  # √Q²
    pt: Floats  # in the head-on frame
    lepton_phi: Floats  # the azimuth opposite to its own
    target_mass: float
    target_plus: float  # the target's E + |p|
    lepton_direction: int  # the sign of the lepton beam's p_z
    plane_turn: Floats | None = None  # about q, from the beam to the lepton that has radiated

    @classmethod
    def of(cls, kinematics: Kinematics, side: Side) -> Self:
        x, y, q2, beams = kinematics.x, kinematics.y, kinematics.q2, side.beams
        if side.is_truth and "boson_pt" in side:  # radiation at wide angles turns it away from the lepton
            pt, phi = side["boson_pt"], side["boson_phi"] + np.pi
        else:
            pt, phi = np.sqrt(np.maximum(lepton_pt2(x, y, q2, beams), 0)), _lepton_azimuth(side)
        target = beams.hadron_type.mass, beams.ep + beams.pp
        turn = side.get("plane_turn") if side.is_truth else None
        return cls(x, np.sqrt(q2), pt, phi, *target, beams.lepton_direction, turn)

    def __eq__(self, other: object) -> bool:
        """By value, so that what is `derived` in its frame, such as jets, serves every collection."""
        return isinstance(other, Boson) and self._values() == other._values()

    def __hash__(self) -> int:
        return hash(self._values())

    def _values(self) -> tuple[object, ...]:
        return tuple(v.tobytes() if isinstance(v, np.ndarray) else v for v in vars(self).values())

    @property
    def slowness(self) -> Floats:
        """The proton's E/p in the Breit frame: √(1 + 4x²M²/Q²)."""
        return np.sqrt(1 + (2 * self.x * self.target_mass / self.q) ** 2)

    def to_breit(self, particles: Entries) -> Entries:
        """From the head-on frame to where q = (0, 0, −Q, 0) and the lepton has p_y = 0 and p_x > 0."""
        momentum = particles.momentum
        _transform(particles.offsets, self._matrices(), momentum)
        return Entries(particles.offsets, dict(zip(COMPONENTS, momentum, strict=True)))

    def from_breit(self, particles: Entries) -> Entries:
        """The reverse of `to_breit`."""
        momentum, signs = particles.momentum, np.array([1, 1, 1, -1])
        inverse = self._matrices().transpose(1, 0, 2) * np.outer(signs, signs)[:, :, None]
        _transform(particles.offsets, np.ascontiguousarray(inverse), momentum)
        return Entries(particles.offsets, dict(zip(COMPONENTS, momentum, strict=True)))

    def share(self, breit: Entries) -> Floats:
        """z = P·p/P·q of particles in the Breit frame."""
        return np.asarray(
            (breit["energy"] * breit.spread(self.slowness) - breit["pz"]) / breit.spread(self.q)
        )

    def to_hcm(self, breit: Entries) -> Entries:
        """From the Breit frame to the hadronic centre of mass: P + q is at rest, and q runs along +z."""
        energy, pz = self.hadronic_system
        cosh, sinh = breit.spread([energy / self.w, pz / self.w])
        return breit.with_columns(
            py=-breit["py"],
            pz=sinh * breit["energy"] - cosh * breit["pz"],
            energy=cosh * breit["energy"] - sinh * breit["pz"],
        )

    def feynman_x(self, hcm: Entries) -> Floats:
        """2 p_z/W of particles in the hadronic centre of mass."""
        return np.asarray(2 * hcm["pz"] / hcm.spread(self.w))

    def missing_mass2(self, breit: Entries) -> Floats:
        """(P + q − p)² of particles in the Breit frame."""
        energy, pz = breit.spread(self.hadronic_system)
        pt2 = breit["px"] ** 2 + breit["py"] ** 2
        return np.asarray((energy - breit["energy"]) ** 2 - (pz - breit["pz"]) ** 2 - pt2)

    @property
    def target(self) -> tuple[Floats, Floats]:
        """E and p_z of P in the Breit frame."""
        pz = self.q / (2 * self.x)
        return pz * self.slowness, pz

    @property
    def hadronic_system(self) -> tuple[Floats, Floats]:
        """E and p_z of P + q in the Breit frame."""
        energy, pz = self.target
        return energy, pz - self.q

    @property
    def w(self) -> Floats:
        """The mass of P + q. There is none where smearing has taken x well above 1."""
        energy, pz = self.hadronic_system
        return np.asarray(np.sqrt(np.where(energy > abs(pz), energy * energy - pz * pz, np.nan)))

    def _matrices(self) -> Floats:
        """Of shape (4, 4, events). Each row is the product with one axis: p_z = q·p/Q and E ∝ (q + 2xP)·p."""
        x, q, pt, plus, mass = self.x, self.q, self.pt, self.target_plus, self.target_mass
        cos, sin, zero = np.cos(self.lepton_phi), np.sin(self.lepton_phi), 0 * q
        # E − p_z and E + p_z of the boson, from P·q = Q²/2x and q² = −Q², with the lepton beam along −z.
        twice, longitudinal = q * q / x, q * q - pt * pt
        q_minus = (twice + np.sqrt(np.maximum(twice**2 + 4 * mass**2 * longitudinal, 0))) / (2 * plus)
        q_plus = -longitudinal / q_minus
        along = np.array([pt * cos, pt * sin, (q_minus - q_plus) / 2, (q_minus + q_plus) / 2]) / q
        target = np.array([0, 0, mass**2 / plus - plus, mass**2 / plus + plus])[:, None] * (x / q)
        time = (along + target) / self.slowness
        # The lepton's transverse direction, less its parts along those two axes.
        across = np.array([cos, sin, zero, zero]) + pt / q * (time / self.slowness - along)
        across /= np.sqrt(1 - (pt / q) ** 2 * (1 - self.slowness**-2))
        matrices = np.array([across, [zero - sin, zero + cos, zero, zero], along, time])
        if self.lepton_direction > 0:  # mirror z, and the Breit frame's y so that it stays right-handed
            matrices[:, 2] *= -1
            matrices[1] *= -1
        if self.plane_turn is not None:
            cos, sin = np.cos(self.plane_turn), np.sin(self.plane_turn)
            matrices[:2] = cos * matrices[0] - sin * matrices[1], sin * matrices[0] + cos * matrices[1]
        return matrices


def _lepton_azimuth(side: Side) -> Floats:
    """Without a lepton, as in charged current, the hadrons say where it went."""
    phi = side.get("lepton_phi", np.full(side.count, np.nan))
    if not (absent := np.isnan(phi)).any():
        return np.asarray(phi)
    if side.beams.is_fixed_target:  # a spectrometer misses too many of them
        if "lepton_phi" not in side:
            raise InputError("it needs the lepton's azimuth, the column lepton_phi")
        return np.asarray(phi)
    if "hfs_phi" in side:
        return np.asarray(np.where(absent, side["hfs_phi"] + np.pi, phi))
    hadrons = hadrons_of(side)
    return np.where(absent, np.arctan2(-hadrons.sum(hadrons["py"]), -hadrons.sum(hadrons["px"])), phi)


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _transform(offsets: Integers, matrices: Floats, p: Floats) -> None:
    m = np.empty((4, 4))
    for event in range(len(offsets) - 1):
        for row in range(4):
            for column in range(4):
                m[row, column] = matrices[row, column, event]
        for i in range(offsets[event], offsets[event + 1]):
            px, py, pz, energy = p[0, i], p[1, i], p[2, i], p[3, i]
            for row in range(4):
                p[row, i] = m[row, 0] * px + m[row, 1] * py + m[row, 2] * pz + m[row, 3] * energy
