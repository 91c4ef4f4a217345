"""From Pythia's batches of records to Events."""

from collections.abc import Iterator
from dataclasses import replace

import awkward as ak
import numpy as np

from dis_framework import Beams, Events, Floats, InputError, Integers
from dis_framework.model.entries import offsets_of

from ...particles import Record
from ...particles.lists import BEAM, DECAYED, FINAL, PHOTON
from .engine import Engine, nominal_momenta

AT_A_TIME = 2_500  # Pythia's full records are large
# Pythia's codes, which turn negative once a particle is gone. In DIS the remnant's partons may make a hadron.
REMNANT, FROM_HADRONISATION = 63, 81
MAX_FRUITLESS_CALLS = 1_000


def batches(engine: Engine, shifts: Floats) -> Iterator[tuple[Integers, ak.Array]]:
    """One event for each row of shifts, with the rows that each batch has served."""
    pending, fruitless = np.arange(len(shifts)), 0
    while len(pending):
        # An event that fails is tried again with the same photon, or the photon spectrum would be biased.
        tried, pending = pending[:AT_A_TIME], pending[AT_A_TIME:]
        batch = engine.generate(shifts[tried])
        failed = ak.to_numpy(ak.is_none(batch))
        pending = np.concatenate([pending, tried[failed]])
        if not failed.all():
            yield tried[~failed], ak.drop_none(batch, axis=0)
        elif (fruitless := fruitless + 1) > MAX_FRUITLESS_CALLS:
            raise InputError(
                "Pythia fails to make these events; widen the range in Q², or check the settings"
            )


def in_order(parts: list[Events]) -> Events:
    events = Events.concatenate(parts)
    return replace(events[np.argsort(events.event)], origin=parts[0].origin)


def record_of(particles: ak.Array, beams: Beams, photons: Floats) -> Record:
    """Pythia's record as if it had started from the nominal beams and radiated the photon itself."""
    offsets, flat = offsets_of(ak.to_numpy(ak.num(particles))), ak.flatten(particles)
    momentum = np.stack([ak.to_numpy(flat["p"][name]) for name in ("px", "py", "pz", "e")])
    pdg, code, mother1, mother2 = (
        ak.to_numpy(flat[name]).astype(np.int64) for name in ("id", "status", "mother1", "mother2")
    )
    has_decayed = (code == -REMNANT) | (code <= -FROM_HADRONISATION)
    status = np.select([code > 0, has_decayed], [FINAL, DECAYED], 0)
    mother1[mother1 == 0] = mother2[mother2 == 0] = -1
    # Row 0 stands for the event as a whole, and is free for the photon. The beams follow it.
    first = offsets[:-1]
    momentum[:, first], pdg[first], mother1[first] = photons, PHOTON, 2
    status[first] = np.where(photons[3] > 0, FINAL, 0)
    for row, beam in enumerate(nominal_momenta(beams), start=1):
        momentum[:, first + row], status[first + row] = beam[:, None], BEAM
    return Record(offsets, momentum, pdg, status, mother1, mother2)
