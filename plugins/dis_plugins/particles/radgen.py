"""RADGEN's photons, which Pythia 6 lists outside the balance of momentum.

The record shows a collision at the hadronic vertex's x and Q², without radiation. The lepton that was
generated, and cut on, is not in it, but follows from the photon.
"""

import numpy as np

from dis_framework import Beams, Floats, Integers
from dis_framework.model.entries import events_of
from dis_framework.model.frame import to_head_on

from . import history as h
from .lists import PHOTON

STATUS = 55


def photons(history: h.History) -> tuple[Integers, Integers]:
    """Their rows, and their events."""
    record = history.record
    rows = np.flatnonzero(record.status == STATUS)
    events = events_of(record.offsets, rows)
    of_beam = record.offsets[events] + record.mother1[rows] == history.rows[h.LEPTON_BEAM, events]
    real = of_beam & (record.pdg[rows] == PHOTON)
    return rows[real], events[real]


def lepton_q2(history: h.History, beams: Beams, recorded: Floats) -> Floats:
    """The Q² of the generated lepton k′, given that of the recorded one, which is −(k − k′ − γ)²."""
    rows, events = photons(history)
    beam, lepton = (to_head_on(history.momentum(at)[:, events], beams) for at in (h.LEPTON_BEAM, h.SCATTERED))
    photon = to_head_on(history.record.momentum[:, rows], beams)
    minus = beam[3] - beam[2]
    z = (photon[3] - photon[2]) / minus
    kept = (lepton[3] - lepton[2]) / minus - z  # 1 − y of k′
    # The writer turns the photon's p_z round but not its p_y, so it is mirrored against the lepton.
    along = (photon[0] * lepton[0] - photon[1] * lepton[1]) / np.hypot(lepton[0], lepton[1])
    linear, constant = np.sqrt(kept) * along, recorded[events] - (1 - kept) * minus * (photon[3] + photon[2])
    found = recorded.copy()
    found[events] = ((np.sqrt(np.maximum(linear**2 + (1 - z) * constant, 0)) - linear) / (1 - z)) ** 2
    return found
