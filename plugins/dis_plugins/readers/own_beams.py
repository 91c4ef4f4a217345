"""The beams that a generator's record holds."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dis_framework import Beams, EventFile, Floats, InputError, Integers
from dis_framework.model.beams import LEPTONS, NUCLEONS, NUCLEUS

from ..particles import Record
from ..particles import history as h
from ..particles.lists import BEAM, NUCLEI, magnitude
from ..particles.truth import hadron_beam

DRIFT = 0.05  # of a beam's energy: more is another beam, not its spread
FERMI_MOTION = 0.005  # a nucleon whose energy scatters more than this is bound in an ion
AT_REST = 0.5  # GeV; Fermi motion gives a target's nucleons less momentum than this
DIVERGENCE = 1e-3  # rad; a smaller crossing angle does not define a plane


@dataclass(frozen=True, eq=False)
class OwnBeams:
    """A file's beams, and what it takes to bring its records to them."""

    beams: Beams
    recorded: bool = False
    rotation: Floats | None = None  # from the file's axes to those of `Beams`
    steady: bool = False  # whether the hadron has the same energy in every event

    @classmethod
    def of(cls, file: EventFile, record: Record | None, nucleus: int | None = None) -> Self:
        """From the first events. `nucleus` is the code of an ion that the file names outside the record."""
        if record is None:
            return cls(file.beams())
        history = h.find_beams(record)
        events = np.flatnonzero(history.has(h.LEPTON_BEAM) & history.has(h.HADRON_BEAM))
        if not len(events):
            if history.has(h.HADRON_BEAM).any():
                raise InputError("it has no electron or muon beam, so it does not hold DIS events")
            return cls(file.beams())
        lepton, hadron = history.momentum(h.LEPTON_BEAM)[:, events], hadron_beam(history)[:, events]
        if (magnitude(hadron) < AT_REST).mean() > 0.5:
            energies, angle, rotation = _on_target(lepton.mean(axis=1))
            steady = bool(np.quantile(magnitude(hadron), 0.5, method="lower") < FERMI_MOTION)
        else:
            energies, angle, rotation = _geometry(lepton.mean(axis=1), hadron.mean(axis=1))
            jumps = np.abs(np.diff(hadron[3], prepend=hadron[3, 0]))
            steady = bool(np.quantile(jumps, 0.5, method="lower") < FERMI_MOTION * energies[1])
        code = history.pdg(h.LEPTON_BEAM)[events[0]]
        lepton_name = next(name for name, species in LEPTONS.items() if species.pdg == code)
        hadrons = {nucleus} if nucleus else set(history.pdg(h.HADRON_BEAM)[events].tolist())
        found = Beams(*energies, angle, lepton_name, _hadron_name(hadrons, steady))
        stated = file.options.beams
        if not steady and stated and abs(stated.hadron - found.hadron) < DRIFT * found.hadron:
            found = replace(found, hadron=stated.hadron)  # the mean of moving nucleons is only rough
        return cls(file.beams(found), True, rotation, steady)

    def turned(self, momentum: Floats) -> Floats:
        if self.rotation is None:
            return momentum
        # Not a matrix product, whose last digits would depend on the size of the batch.
        px, py, pz, energy = momentum
        return np.array([*(x * px + y * py + z * pz for x, y, z in self.rotation), energy])

    def standard(self, record: Record) -> Record:
        """On the standard axes, and with beams."""
        if not self.recorded:
            return _with_beams(record, self.beams)
        return record if self.rotation is None else replace(record, momentum=self.turned(record.momentum))

    def require_in(self, record: Record, event: Integers) -> None:
        history, beams = h.find_beams(record), self.beams
        energies = history.momentum(h.LEPTON_BEAM)[3], hadron_beam(history)[3]
        lepton, hadron = history.pdg(h.LEPTON_BEAM), history.pdg(h.HADRON_BEAM)
        other = (lepton != 0) & (lepton != beams.lepton_type.pdg)
        if beams.hadron_species in NUCLEONS:
            other |= (hadron != 0) & (hadron < NUCLEI) & (hadron != beams.hadron_type.pdg)
        other |= np.abs(energies[0] / beams.lepton - 1) > DRIFT
        other |= self.steady & (np.abs(energies[1] / beams.momenta[1, 3] - 1) > DRIFT)
        if other.any():
            at = np.argmax(other)
            raise InputError(
                f"event {event[at]} has other beams (particles {lepton[at]} and {hadron[at]}, "
                f"{energies[0][at]:.4g} × {energies[1][at]:.4g} GeV) than the first events ({beams}); "
                "keep one setting in each file"
            )


def _on_target(lepton: Floats) -> tuple[tuple[float, float], float, Floats | None]:
    """As `_geometry`, for a fixed target, on which the lepton runs along +z."""
    (energy, _), _, rotation = _geometry(lepton, lepton * [-1, -1, -1, 1])
    rotation = np.diag([1.0, -1, -1]) @ (np.eye(3) if rotation is None else rotation)
    return (energy, 0.0), 0.0, None if np.allclose(rotation, np.eye(3), rtol=0, atol=1e-9) else rotation


def _geometry(lepton: Floats, hadron: Floats) -> tuple[tuple[float, float], float, Floats | None]:
    """The energies, the angle, and the rotation that puts the lepton along −z and the hadron in x–z."""
    are_opposite = lepton[:3] @ hadron[:3] < -0.5 * abs(lepton[3] * hadron[3])
    if not (are_opposite and np.isfinite([lepton, hadron]).all()):
        raise InputError("its beams do not run against each other, nor is the hadron at rest")
    z = -lepton[:3] / np.linalg.norm(lepton[:3])
    x = np.array([1.0, 0, 0]) - z[0] * z
    across = hadron[:3] - (hadron[:3] @ z) * z
    if np.linalg.norm(np.cross(across, x)) > DIVERGENCE * hadron[3] or not x.any():
        x = across * math.copysign(1, across[0]) if across.any() else np.array([0, 1.0, 0])
    x = x / np.linalg.norm(x)
    rotation = np.array([x, np.cross(z, x), z])
    # Seven digits are all that single-precision files hold: 27.600000381 is 27.6.
    energies = float(f"{lepton[3]:.7g}"), float(f"{hadron[3]:.7g}")
    angle = round(math.atan2(hadron[:3] @ x, hadron[:3] @ z), 8) + 0.0
    return energies, angle, None if np.allclose(rotation, np.eye(3), rtol=0, atol=1e-9) else rotation


def _hadron_name(codes: set[int], steady: bool) -> str:
    """Protons and neutrons in turn, or one that moves, are the struck nucleons of some nucleus."""
    nucleons = {species.pdg: name for name, species in NUCLEONS.items()}
    if codes <= nucleons.keys() and (len(codes) > 1 or not steady):
        return NUCLEUS
    if len(codes) > 1:
        raise InputError(f"it has several hadron beams ({sorted(codes)}); keep one setting in each file")
    (code,) = codes
    if name := (nucleons | {1000010010: "p", 1000000010: "n", 1000010020: "d"}).get(code):
        return name
    from particle import InvalidParticle, Particle, ParticleNotFound

    try:
        return str(Particle.from_pdgid(code // 10 * 10).name)
    except (InvalidParticle, ParticleNotFound) as error:
        raise InputError(f"its hadron beam has the code {code}, which is no known nucleus") from error


def _with_beams(record: Record, beams: Beams) -> Record:
    """The stated beams, added at the end of each event of a record that has none."""
    return record.extended(beams.momenta.T[:, None, :], [beams.lepton_type.pdg, beams.hadron_type.pdg], BEAM)
