"""Particles of many events as flat arrays."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numba
import numpy as np
from numpy.typing import NDArray

from dis_framework import Floats, Integers, Mask
from dis_framework.model.entries import COMPONENTS, Entries, offsets_of

ELECTRON, MUON, PHOTON = 11, 13, 22
NEUTRINOS = (12, 14, 16)
SOME_HADRON = 99  # of unknown kind; the standard leaves 81 to 100 free for such uses
PION_MASS = 0.13957039  # for tracks of unknown kind
NUCLEI = 10**9  # their codes are 10LZZZAAAI
COMMON = 10_000  # only nuclei and excited states have larger codes
FINAL, DECAYED, BEAM = 1, 2, 4  # HepMC's status codes


def _convert(owner: object, **types: type) -> None:
    """One type for each array, so that each kernel compiles once."""
    for name, dtype in types.items():
        if (array := getattr(owner, name)) is not None:
            object.__setattr__(owner, name, np.require(array, dtype, ["C", "W", "E"]))


@dataclass(frozen=True)
class Record:
    """A generator's event record.

    `status` is HepMC's: 4 for the two beams, 1 for the final state, anything else in between. The mothers
    count from the event's first particle and are negative where there is none.

    The record needs the lepton's line: the beam, any initial-state photon as its daughter, the outgoing
    lepton with two mothers (the incoming lepton and parton), and that lepton's descendants. Hadrons need
    no mothers.
    """

    offsets: Integers
    momentum: Floats
    pdg: Integers
    status: Integers
    mother1: Integers
    mother2: Integers

    def __post_init__(self) -> None:
        integers = dict.fromkeys(("offsets", "pdg", "status", "mother1", "mother2"), np.int64)
        _convert(self, momentum=np.float64, **integers)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def of_events(self, which: Mask) -> Self:
        counts = np.diff(self.offsets)
        rows = np.flatnonzero(np.repeat(which, counts))
        arrays: tuple[Any, ...] = (self.momentum, self.pdg, self.status, self.mother1, self.mother2)
        return type(self)(offsets_of(counts[which]), *(array.take(rows, -1) for array in arrays))

    def extended(self, momentum: Floats, pdg: Any, status: Any, mother: Any = -1) -> Self:
        """With more particles at the end of each event. Each array spreads to (events, new particles)."""
        shape = (len(self), momentum.shape[-1])
        offsets = self.offsets + shape[1] * np.arange(len(self) + 1)
        p, codes = np.empty((4, offsets[-1])), np.empty((4, offsets[-1]), dtype=np.int64)
        before = (*self.momentum, self.pdg, self.status, self.mother1, self.mother2)
        for target, old, new in zip((*p, *codes), before, (*momentum, pdg, status, mother, -1), strict=True):
            _interleave(self.offsets, old, np.full(shape, new, target.dtype), target)
        return type(self)(offsets, p, *codes)

    def particles(self, which: Mask) -> "Particles":
        offsets, rows = marked(self.offsets, which)
        pdg = self.pdg[rows]
        return Particles(offsets, self.momentum.take(rows, 1), charges(pdg), pdg)


@dataclass(frozen=True)
class Particles:
    """Stable or detected particles.

    Attributes:
        offsets: Event i owns the rows `offsets[i]:offsets[i + 1]`.
        momentum: px, py, pz and energy in GeV, in the shape (4, particles).
        charge: In units of the proton's.
        pdg: For detected particles, the detector's opinion: 22 for an electromagnetic cluster without a
            track, 0 for a track of unknown kind, and `SOME_HADRON` for a hadron of unknown kind.
        e_over_p: A track's energy in the electromagnetic calorimeter over its momentum, and 0 if it has
            no cluster. None where the source does not tell.
        cluster_is_better: Whether that cluster measures an electron better than the track does.

    Example:
        >>> from dis_plugins.particles import Particles
        >>> tracks = Particles([0, 2], [[3, 0], [0, 1], [4, 0], [5, 1]], charge=[-1, 1], pdg=[0, 0])
        >>> tracks.select(tracks.charge < 0).to_awkward().energy.tolist()
        [[5.0]]
    """

    offsets: Integers
    momentum: Floats
    charge: Floats
    pdg: Integers
    e_over_p: Floats | None = None
    cluster_is_better: Mask | None = None

    def __post_init__(self) -> None:
        _convert(self, offsets=np.int64, pdg=np.int64, cluster_is_better=np.bool_)
        _convert(self, momentum=np.float64, charge=np.float64, e_over_p=np.float64)

    @classmethod
    def from_entries(cls, particles: Entries) -> Self:
        return cls(particles.offsets, particles.momentum, particles["charge"], particles["pdg"])

    @classmethod
    def from_awkward(cls, particles: Any) -> Self:
        return cls.from_entries(Entries.from_awkward(particles))

    @classmethod
    def joined(cls, kinds: Sequence[Self]) -> Self:
        """Several collections of the same events as one. What only some of them know is 0 in the others."""
        offsets = np.sum([kind.offsets for kind in kinds], axis=0)
        arrays: dict[str, Any] = {}
        free = offsets[:-1]  # each event's next row
        for kind in kinds:
            rows = np.arange(len(kind.pdg)) + kind.spread(free - kind.offsets[:-1])
            free = free + np.diff(kind.offsets)
            for name, array in kind._arrays().items():
                if name not in arrays:
                    arrays[name] = np.zeros((*array.shape[:-1], offsets[-1]), array.dtype)
                for target, values in zip(np.atleast_2d(arrays[name]), np.atleast_2d(array), strict=True):
                    target[rows] = values
        return cls(offsets, **arrays)

    def to_entries(self) -> Entries:
        momentum = dict(zip(COMPONENTS, self.momentum, strict=True))
        return Entries(self.offsets, momentum | {"pdg": self.pdg, "charge": self.charge})

    def to_awkward(self) -> Any:
        return self.to_entries().to_awkward()

    def select(self, which: Mask) -> Self:
        offsets, rows = marked(self.offsets, which)
        return type(self)(offsets, **{name: array.take(rows, -1) for name, array in self._arrays().items()})

    def spread(self, per_event: Any) -> Any:
        """Each event's value once for each of its particles."""
        return np.repeat(per_event, np.diff(self.offsets), axis=-1)

    def _arrays(self) -> dict[str, Any]:
        return {name: array for name, array in vars(self).items() if name != "offsets" and array is not None}


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _interleave(offsets: Integers, old: Any, new: Any, target: Any) -> None:
    for event in range(len(offsets) - 1):
        shift = event * new.shape[1]
        for i in range(np.uint64(offsets[event]), np.uint64(offsets[event + 1])):
            target[i + np.uint64(shift)] = old[i]  # unsigned indices need no check
        for j in range(new.shape[1]):
            target[offsets[event + 1] + shift + j] = new[event, j]


def marked(offsets: Integers, which: Mask) -> tuple[Integers, Integers]:
    """The offsets that the marked particles have among themselves, and their rows."""
    if len(which) != offsets[-1]:
        raise ValueError(f"a mask of {len(which)} values cannot choose among {offsets[-1]} particles")
    own, rows = np.zeros(len(offsets), dtype=np.int64), np.empty(len(which), dtype=np.int64)
    _mark(np.require(offsets, np.int64, ["C", "W"]), np.require(which, bool, ["C", "W"]), own, rows)
    return own, rows[: own[-1]]


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _mark(offsets: Integers, which: Mask, own: Integers, rows: Integers) -> None:
    count = 0
    for event in range(len(offsets) - 1):
        for i in range(np.uint64(offsets[event]), np.uint64(offsets[event + 1])):
            rows[np.uint64(count)] = i
            count += which[i]
        own[event + 1] = count


def at_rows(values: NDArray[Any], rows: Integers, absent: float) -> NDArray[Any]:
    """One particle's values for each event, and `absent` where its row is negative."""
    if not values.shape[-1]:
        return np.full((*values.shape[:-1], len(rows)), absent)
    return np.where(rows >= 0, values.take(rows, -1, mode="clip"), absent)


def pseudorapidity(momentum: Floats) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.arcsinh(momentum[2] / np.sqrt(momentum[0] ** 2 + momentum[1] ** 2)))


def magnitude(vector: Floats) -> Floats:
    """Of the first three components."""
    return np.asarray(np.sqrt(vector[0] ** 2 + vector[1] ** 2 + vector[2] ** 2))


def with_mass(px: Any, py: Any, pz: Any, mass: Any) -> Floats:
    """Four-momenta from three. A negative mass stands for a spacelike particle."""
    p = np.empty((4, len(px)))
    p[0], p[1], p[2], p[3] = px, py, pz, mass
    _mass_to_energy(p)
    return p


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _mass_to_energy(p: Floats) -> None:
    for i in range(p.shape[1]):
        p[3, i] = math.sqrt(max(p[0, i] ** 2 + p[1, i] ** 2 + p[2, i] ** 2 + p[3, i] * abs(p[3, i]), 0.0))


def charges(pdg: Integers) -> Floats:
    """In units of the proton's."""
    return _looked_up(pdg, _charge)


def masses(pdg: Integers) -> Floats:
    """In GeV, and NaN for a code that names no particle."""
    return _looked_up(pdg, _mass)


def _looked_up(pdg: Integers, of_code: Callable[[int], float]) -> Floats:
    """Each code that occurs is asked for once."""
    pdg = np.require(pdg, np.int64, ["C", "W"])
    seen = np.zeros(2 * COMMON + 1, dtype=bool)
    _tick_off(pdg, seen)
    table, present = np.zeros(len(seen)), np.flatnonzero(seen)
    table[present] = [of_code(int(place) - COMMON) for place in present]
    values = table.take(pdg + COMMON, mode="clip")
    if seen[0] or seen[-1]:
        rare = np.flatnonzero(np.abs(pdg) >= COMMON)
        codes, which = np.unique(pdg[rare], return_inverse=True)
        values[rare] = np.array([of_code(int(code)) for code in codes])[which]
    return values


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _tick_off(pdg: Integers, seen: Mask) -> None:
    for code in pdg:
        seen[np.uint64(min(max(code, -COMMON), COMMON) + COMMON)] = True


@cache
def _charge(code: int) -> float:
    from particle.pdgid import charge

    size = abs(code)
    # Higher digits only say how a state is excited.
    of_particle = size // 10_000 % 1000 if size >= NUCLEI else charge(size % 10_000) or 0
    return float(of_particle * np.sign(code))


@cache
def _mass(code: int) -> float:
    from particle import InvalidParticle, Particle, ParticleNotFound

    try:
        known = Particle.from_pdgid(abs(code))
    except (InvalidParticle, ParticleNotFound):
        return math.nan
    mass = float(known.mass or 0) / 1000
    if (known.pdgid.A or 0) > 1:  # the table has atoms, not bare nuclei
        mass -= (known.pdgid.Z or 0) * _mass(ELECTRON)
    return mass


@cache
def is_short_lived(code: int) -> bool:
    """Whether cτ is under 1 mm, so that it never reaches a detector."""
    from particle import InvalidParticle, Particle, ParticleNotFound

    try:
        ctau = Particle.from_pdgid(abs(code)).ctau
    except (InvalidParticle, ParticleNotFound):
        return False
    return ctau is not None and ctau < 1
