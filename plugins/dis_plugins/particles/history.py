"""Telling beams, scattered lepton, radiation and hadrons apart in a generator's record."""

from dataclasses import dataclass

import numba
import numpy as np
from numpy.typing import NDArray

from dis_framework import Floats, Integers, Mask
from dis_framework.model.entries import events_of

from .direction import angle, decay_partner, is_near_a_hadron
from .lists import BEAM, FINAL, NUCLEI, PHOTON, Record, at_rows

Marks = NDArray[np.int8]
# What a final-state particle is; all others are INTERNAL.
INTERNAL, HADRON, LEPTON, ISR, FSR = range(5)
# Until their direction decides: radiation from either lepton, and a photon that may be radiation.
RADIATED, SUSPECT = 5, 6
DOCUMENTATION = (3, 21)  # the status of the beams in HEPEVT and in Pythia 6
# Marks on the lepton's line, on either side of the hard vertex.
INCOMING, OUTGOING = 1, 2
# Rows of History.rows.
LEPTON_BEAM, HADRON_BEAM, SCATTERED, HARD_IN, HARD_OUT = range(5)


@dataclass(frozen=True)
class History:
    """A record with the role of each particle, and the places of the beams and of the lepton's line."""

    record: Record
    role: Marks  # per particle
    rows: Integers  # (5, events): where each landmark is in the record; negative if it is not
    by_direction: Mask  # per event: whether ancestry left open what one of its photons is

    def has(self, landmark: int) -> Mask:
        return np.asarray(self.rows[landmark] >= 0)

    def momentum(self, landmark: int) -> Floats:
        """Per event, and NaN where it has no such particle."""
        return at_rows(self.record.momentum, self.rows[landmark], np.nan)

    def pdg(self, landmark: int) -> Integers:
        """Per event, and 0 where it has no such particle."""
        return at_rows(self.record.pdg, self.rows[landmark], 0)

    def total(self, role: int) -> Floats:
        """The summed four-momentum per event."""
        rows = np.flatnonzero(self.role == role)  # radiation is rare
        events = events_of(self.record.offsets, rows)
        parts = self.record.momentum.take(rows, 1)
        return np.array([np.bincount(events, part, len(self.record)) for part in parts], dtype=np.float64)


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def sums(offsets: Integers, p: Floats, which: Mask) -> Floats:
    """The summed four-momentum of the marked particles of each event."""
    found = np.zeros((4, len(offsets) - 1))
    for event in range(len(offsets) - 1):
        px = py = pz = energy = 0.0
        for i in range(np.uint64(offsets[event]), np.uint64(offsets[event + 1])):  # unsigned needs no check
            if which[i]:
                px, py, pz, energy = px + p[0, i], py + p[1, i], pz + p[2, i], energy + p[3, i]
        found[0, event], found[1, event], found[2, event], found[3, event] = px, py, pz, energy
    return found


def find_beams(record: Record) -> History:
    """A history that knows only the beams."""
    rows = np.full((5, len(record)), -1)
    _find_beams(record.offsets, record.pdg, record.status, record.mother1, rows)
    return History(record, (record.status == FINAL) * np.int8(HADRON), rows, np.zeros(len(record), bool))


def trace(record: Record) -> History:
    history = find_beams(record)
    arrays = (record.offsets, record.momentum, record.pdg, record.status, record.mother1, record.mother2)
    _trace(*arrays, history.role, np.zeros_like(history.role), history.rows)
    _decide(*arrays[:4], history.role, history.rows, history.by_direction)
    return history


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _find_beams(offsets: Integers, pdg: Integers, status: Integers, mother: Integers, rows: Integers) -> None:
    for event in range(len(offsets) - 1):
        for i in range(offsets[event], offsets[event + 1]):
            # Fortran generators have no status for beams, but give them no mother and list them early.
            documented = status[i] == DOCUMENTATION[0] or status[i] == DOCUMENTATION[1]
            opens = mother[i] < 0 and (documented or (i < offsets[event] + 2 and status[i] > FINAL))
            if status[i] == BEAM or opens:
                is_lepton = abs(pdg[i]) == 11 or abs(pdg[i]) == 13
                beam = LEPTON_BEAM if is_lepton else HADRON_BEAM
                fits = is_lepton or pdg[i] == 2212 or pdg[i] == 2112 or pdg[i] > NUCLEI
                # The first beams count: backgrounds are merged in later.
                before = rows[beam, event]
                if fits and (before < 0 or (status[i] == BEAM and status[before] != BEAM)):
                    rows[beam, event] = i


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _trace(
    offsets: Integers,
    p: Floats,
    pdg: Integers,
    status: Integers,
    mother1: Integers,
    mother2: Integers,
    role: Marks,
    line: Marks,
    rows: Integers,
) -> None:
    for event in range(len(offsets) - 1):
        start, stop = offsets[event], offsets[event + 1]
        beam = rows[LEPTON_BEAM, event]
        if beam < 0:
            continue
        neutrino = pdg[beam] + (1 if pdg[beam] > 0 else -1)

        # The scattered lepton descends from the beam; failing that, it is the hardest of its kind.
        lepton, descends, hardest = -1, False, -1.0
        for i in range(start, stop):
            if status[i] == FINAL and (pdg[i] == pdg[beam] or pdg[i] == neutrino):
                at = i
                for _ in range(stop - start):  # records can have loops
                    if at < 0 or at == beam:
                        break
                    at = _lepton_mother(at, start, stop, pdg, mother1, mother2)
                pt2 = p[0, i] ** 2 + p[1, i] ** 2
                if pt2 > hardest if (at == beam) == descends else at == beam:
                    lepton, descends, hardest = i, at == beam, pt2
        if lepton < 0:
            continue
        rows[SCATTERED, event], role[lepton] = lepton, LEPTON

        # The hard vertex is the first place on the way down from the beam where two particles meet.
        at = first = lepton
        while at >= 0 and at != beam and not line[at]:
            line[at], first = OUTGOING, at
            mother = _lepton_mother(at, start, stop, pdg, mother1, mother2)
            if mother >= 0 and _has_two_mothers(at, mother1, mother2):
                rows[HARD_IN, event], rows[HARD_OUT, event] = mother, at
            at = mother
        line[beam] = OUTGOING
        # Failing that, the lepton scatters where the boson leaves it; and failing that, anywhere.
        meets = rows[HARD_IN, event] >= 0
        scatters = rows[HARD_IN, event] if meets else _emitter(start, stop, p, pdg, status, mother1, line)
        first = rows[HARD_OUT, event] if meets else first
        at = scatters
        while at >= 0 and line[at] == OUTGOING:
            line[at] = INCOMING
            at = _lepton_mother(at, start, stop, pdg, mother1, mother2)
        line[beam] = INCOMING

        # Radiation leads back to that line through real photons and the pairs that they make.
        crowded = meets or mother1[first] < 0  # the hadrons may start where the lepton does
        for i in range(start, stop):
            if role[i] != HADRON:
                continue
            if crowded and pdg[i] == PHOTON and mother1[i] == mother1[first] and mother2[i] == mother2[first]:
                role[i] = SUSPECT
                continue
            at = i
            for _ in range(stop - start):
                if not (pdg[at] == PHOTON or abs(pdg[at]) == 11 or abs(pdg[at]) == 13) or _exchanged(p, at):
                    break
                if not 0 <= mother1[at] < stop - start:
                    break
                mother = start + mother1[at]
                emitted = pdg[at] == PHOTON and not _has_two_mothers(at, mother1, mother2)
                if line[mother] and emitted and not meets and (scatters < 0 or mother == scatters):
                    role[i] = RADIATED
                elif line[mother] == OUTGOING:
                    role[i] = FSR
                elif line[mother] == INCOMING and emitted:
                    role[i] = ISR
                if line[mother]:
                    break
                at = mother


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _decide(
    offsets: Integers, p: Floats, pdg: Integers, status: Integers, role: Marks, rows: Integers, decided: Mask
) -> None:
    """Give each photon that is left open to the lepton nearer in angle, or to the hadrons."""
    for event in range(len(offsets) - 1):
        start, stop, lepton = offsets[event], offsets[event + 1], rows[SCATTERED, event]
        for i in range(start, stop):
            if role[i] < RADIATED:
                continue
            decided[event] = True
            if role[i] == SUSPECT:
                partner = decay_partner(p, pdg, status, i + 1, stop, i)  # mostly the very next one
                partner = decay_partner(p, pdg, status, start, i, i) if partner < 0 else partner
                if partner >= 0:
                    role[i] = HADRON
                    role[partner] = HADRON if role[partner] == SUSPECT else role[partner]
                    continue
            before = angle(p, i, rows[LEPTON_BEAM, event])
            after = angle(p, i, lepton) if pdg[lepton] % 2 else np.inf  # a neutrino does not radiate
            if role[i] == SUSPECT and is_near_a_hadron(p, pdg, status, start, stop, i, min(before, after)):
                role[i] = HADRON
            else:
                role[i] = FSR if after < before else ISR


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _exchanged(p: Floats, i: int) -> bool:
    return bool(p[0, i] ** 2 + p[1, i] ** 2 + p[2, i] ** 2 > 1.001 * p[3, i] ** 2)


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _emitter(
    start: int, stop: int, p: Floats, pdg: Integers, status: Integers, mother: Integers, line: Marks
) -> int:
    """The lepton on the line that gives off the exchanged boson, or −1."""
    for i in range(start, stop):
        boson = PHOTON <= abs(pdg[i]) <= 24 and status[i] != FINAL and _exchanged(p, i)
        if boson and 0 <= mother[i] < stop - start and line[start + mother[i]]:
            return int(start + mother[i])
    return -1


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _has_two_mothers(i: int, mother1: Integers, mother2: Integers) -> bool:
    return bool(mother1[i] >= 0 and mother2[i] >= 0 and mother1[i] != mother2[i])


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _lepton_mother(i: int, start: int, stop: int, pdg: Integers, mother1: Integers, mother2: Integers) -> int:
    for which in range(2):
        mother = start + (mother2[i] if which else mother1[i])
        if start <= mother < stop and 11 <= pdg[mother] * (1 if pdg[i] > 0 else -1) <= 14:
            return int(mother)
    return -1
