"""Parsing the text of the EIC's Fortran generators in one compiled pass.

An event is a line that starts with 0, a line for each particle that starts with its number, and
"Event finished". Lines of = and blank ones mean nothing, and nor do titles between events.
"""

import re
from typing import Any, NamedTuple, Self

import numba
import numpy as np

from dis_framework import Floats, InputError, Integers

from ..particles import Record
from ..particles.lists import NUCLEI, with_mass
from .fortran_record import OFF_THE_QUARK, lund_record
from .text import (
    NEWLINE,
    NINE,
    NO_ALLOCATION,
    POWERS,
    RETURN,
    SKIP,
    SPACE,
    ZERO,
    Bytes,
    read_words,
    starts_with,
)

END = b"finished"
EVENT_LINE = re.compile(rb"[\r\n][ \t]*(0[ \t][^\r\n]*)")
END_LETTERS, EQUALS = np.frombuffer(END, np.uint8), ord("=")
ION = 80000  # BeAGLE's code for any nuclear fragment
# The rows that the scan fills, per particle and per event.
LINE, STATUS, PDG, MOTHER, SECOND_MOTHER, PX, PY, PZ, MASS, NUCLEONS, CHARGE = range(11)
NUMBER, WEIGHT, TRACKS, UNLISTED_PHOTON, CHANNEL, FAILURE, STOP = range(7)
# The row of each word of a particle's line, by how many there are: Pythia's K, P and V, or BeAGLE's.
PYTHIA, BEAGLE = 14, 18
FROM_DAUGHTERS = (SKIP, SKIP, PX, PY, PZ, SKIP, MASS, SKIP, SKIP, SKIP)
PARTICLE_ROWS = {
    PYTHIA: (LINE, STATUS, PDG, MOTHER, *FROM_DAUGHTERS),
    BEAGLE: (LINE, STATUS, PDG, SECOND_MOTHER, MOTHER, *FROM_DAUGHTERS, NUCLEONS, CHARGE, SKIP),
}
FAULTS = (
    "",
    "is not finished: the file is cut off or damaged there",
    "has a line that is damaged or cut off",
    "lacks a particle's line, or has one too many",
    "is followed by a particle that belongs to no event",
)
SOUND, UNFINISHED, DAMAGED, MISCOUNTED, STRAY = range(5)


class Columns(NamedTuple):
    """The row that each word of a line goes to."""

    event: Integers
    particle: Integers

    @classmethod
    def of(cls, names: list[str], words: list[bytes], width: int) -> tuple[dict[str, float], Self]:
        """From the heading's names and the first event, whose values by name are returned too."""
        if width not in PARTICLE_ROWS:
            raise InputError(f"its particles have {width} columns, and not the 14 of Pythia or 18 of BeAGLE")
        if len(words) < 2:
            raise InputError("its first event has no number")
        if len(names) != len(words):  # as from programs that imitate another's heading
            if "weight" in names:
                raise InputError(f"its heading names {len(names)} columns, but its events have {len(words)}")
            names = (names[:3] + [""] * len(words))[: len(words)]  # DJANGOH's channel is the third
        known = {"weight": WEIGHT, "nrtracks": TRACKS}
        if width == BEAGLE:  # it counts a radiated photon among its tracks, but writes no line for it
            known["ebrems"] = UNLISTED_PHOTON
        if "ichannel" in names:  # DJANGOH
            known |= {"ichannel": CHANNEL, "status": FAILURE}
        rows = [known.get(name, SKIP) for name in names]
        rows[1] = NUMBER
        values = {name: _value(word) for name, word in zip(names, words, strict=True)}
        return values, cls(np.array(rows), np.array(PARTICLE_ROWS[width]))


def _value(word: bytes) -> float:
    try:
        return float(word.replace(b"D", b"E"))
    except ValueError:  # Fortran writes stars for what does not fit
        return np.nan


def _hadronless(channel: Any, failure: Any) -> Any:
    return (channel == OFF_THE_QUARK) | (failure != 0)


def count_hadronless(block: Any, columns: Columns) -> tuple[int, int]:
    """How many events of a block `parse` leaves out, and how many it has, from their first lines alone."""
    lines = [match[1] for event in bytes(block).split(END) if (match := EVENT_LINE.search(event))]
    rows, hadronless = columns.event.tolist(), 0
    for line in lines:
        words = dict(zip(rows, line.split(), strict=False))  # a damaged line is reported when it is parsed
        hadronless += _hadronless(_value(words.get(CHANNEL, b"0")), _value(words.get(FAILURE, b"0")))
    return hadronless, len(lines)


def parse(block: Any, columns: Columns, most: int = 2**62) -> tuple[Record, Floats, Integers]:
    """The record, the weight and the number of each event, or of the first `most`, in a block.

    DJANGOH's events without hadrons of their own are left out.
    """
    text = np.empty(len(block) + 1, np.uint8)
    text[:-1], text[-1] = np.frombuffer(block, np.uint8), NEWLINE
    # Room for the shortest lines possible. What is not filled takes no memory.
    events = np.empty((len(text) // (2 * len(columns.event) + len(END)) + 2, STOP + 1))
    particles = np.empty((len(text) // (2 * len(columns.particle)) + 1, CHARGE + 1))
    count, fault = _scan(text, *columns, POWERS, most, events, particles)
    if fault:
        last = events[count - 1 if fault == STRAY else count, NUMBER] if count or fault != STRAY else np.nan
        name = f"event {last:.0f}" if np.isfinite(last) else "an event"
        raise InputError(f"{name} {FAULTS[fault]}; copy or generate the file again")
    offsets = np.append(0, events[:count, STOP]).astype(np.int64)
    rows = particles[: offsets[-1]].T
    status, pdg, mother = (rows[row].astype(np.int64) for row in (STATUS, PDG, MOTHER))
    second = np.zeros_like(mother)
    if SECOND_MOTHER in columns.particle:
        second, ions = rows[SECOND_MOTHER].astype(np.int64), pdg == ION
        pdg[ions] = NUCLEI + 10_000 * rows[CHARGE, ions] + 10 * rows[NUCLEONS, ions]
    record = lund_record(offsets, with_mass(*rows[PX : MASS + 1]), pdg, status, mother, second)
    events = events[:count]
    kept = ~_hadronless(events[:, CHANNEL], events[:, FAILURE])
    record = record if kept.all() else record.of_events(kept)
    return record, events[kept, WEIGHT], events[kept, NUMBER].astype(np.int64)


@numba.njit(cache=True, **NO_ALLOCATION)  # type: ignore[untyped-decorator]
def _scan(
    text: Bytes,
    event_rows: Integers,
    particle_rows: Integers,
    powers: Floats,
    most: int,
    events: Floats,
    particles: Floats,
) -> tuple[int, int]:
    """Fill the last two arrays. Returns how many events are whole, and what is wrong with the next."""
    at = count = found = lines = 0
    inside = False
    while at < len(text) and count < most:
        c = text[np.uint64(at)]
        if c <= SPACE or c == EQUALS:
            at += 1
        elif c == ZERO and text[at + 1] <= SPACE:
            if inside:
                return count, UNFINISHED
            events[count, NUMBER], events[count, WEIGHT], events[count, TRACKS] = np.nan, 1.0, -1.0
            events[count, UNLISTED_PHOTON] = events[count, CHANNEL] = events[count, FAILURE] = 0.0
            at = read_words(text, at, event_rows, powers, events, count, False)
            if at < 0:
                return count, DAMAGED
            inside, lines = True, 0
        elif ZERO <= c <= NINE:
            if not inside:
                return count, STRAY
            at = read_words(text, at, particle_rows, powers, particles, found, True)
            if at < 0:
                return count, DAMAGED
            found, lines = found + 1, lines + 1
            if particles[found - 1, LINE] != lines:
                return count, MISCOUNTED
        else:
            finishes = False
            while text[at] != NEWLINE and text[at] != RETURN:
                finishes, at = finishes or starts_with(text, at, END_LETTERS), at + 1
            if finishes != inside:
                return count, DAMAGED if inside else STRAY
            if inside:
                tracks = lines + (events[count, UNLISTED_PHOTON] > 0)
                if events[count, TRACKS] >= 0 and events[count, TRACKS] != tracks:
                    return count, MISCOUNTED
                events[count, STOP] = found
                count, inside = count + 1, False
    return count, UNFINISHED if inside else SOUND
