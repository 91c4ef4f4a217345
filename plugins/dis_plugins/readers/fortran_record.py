"""The event record of the EIC's Fortran generators, as their text and the EICTree hold it."""

from dataclasses import replace
from typing import Any

import numpy as np

from dis_framework import Floats, InputError, Integers, Origin

from ..particles import Record
from ..particles.lists import FINAL, NUCLEI
from .claims import noted

NANOBARN = 1e3  # pb
UNDECAYED = 4  # unstable, but it left the volume in which particles decay; in HepMC, a beam
FRAGMENTS = (-1, 1001)  # final nuclear fragments in BeAGLE's older output
OFF_THE_QUARK = 9  # DJANGOH's channel for radiation off the quark; it writes the last event's particles again
DECAYING, POMERON = 2, 990  # a status and a particle of Sartre's


def lund_record(
    offsets: Integers, momentum: Floats, pdg: Any, status: Any, mother: Any, second_mother: Any
) -> Record:
    """The mothers count from 1."""
    first, second = (np.subtract(lines, 1, dtype=np.int64) for lines in (mother, second_mother))
    final = ((status == UNDECAYED) & (first >= 0)) | (status == FRAGMENTS[0]) | (status == FRAGMENTS[1])
    return Record(offsets, momentum, pdg, np.where(final, FINAL, status), first, second)


def with_undecayed_meson(record: Record) -> Record:
    """Sartre gives its vector meson the status of a decayed particle, even where it has no daughters."""
    starts = np.repeat(record.offsets[:-1], np.diff(record.offsets))
    is_mother = np.isin(np.arange(len(starts)), (starts + record.mother1)[record.mother1 >= 0])
    undecayed = (record.status == DECAYING) & (record.pdg != POMERON) & ~is_mother
    return replace(record, status=np.where(undecayed, FINAL, record.status))


def without_hadronless(origin: Origin, left_out: int, total: int) -> Origin:
    """For a DJANGOH file of which some events are left out. The rest keep the file's luminosity."""
    reason = "radiate off the quark or failed to hadronise, so that DJANGOH gave them no hadrons of their own"
    if not left_out:
        return origin
    if left_out == total:
        raise InputError(f"all its events {reason}; generate it again")
    note = f"Left out: {left_out:,} of {total:,} events, which {reason}."
    if origin.cross_section is None:
        return noted(origin, note)
    kept = origin.cross_section * (1 - left_out / total)
    return noted(origin, f"{note} The cross section is that of the rest.", cross_section=kept)


def nucleus_code(nucleons: Any, charge: Any) -> int | None:
    """The particle code of BeAGLE's target; None for a single nucleon."""
    return NUCLEI + 10_000 * int(charge) + 10 * int(nucleons) if 0 < charge < nucleons < 1000 else None
