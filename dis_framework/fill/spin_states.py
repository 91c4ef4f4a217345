"""Each event's polarisations and spin state."""

import numpy as np

from ..config.polarisation import BEAMS, Polarisation, state_name
from ..model.arrays import Floats, Integers
from ..model.errors import InputError, about, unknown
from ..model.events import Events
from ..model.formula import Formula
from ..model.randomness import uniform
from .plan import Plan

STREAM = 9027


def polarisations(plan: Plan, events: Events) -> Floats:
    """The lepton's and the hadron's, of shape (2, events)."""
    assert plan.polarisation is not None
    degrees = np.array([_degrees(plan.polarisation, beam, events) for beam in BEAMS])
    if not plan.shares.pseudo_data:
        return degrees
    signs = np.array([state[:2] for state in plan.polarisation.flipped_states]).T
    return np.asarray(abs(degrees) * signs[:, spin_states(plan, events)])


def spin_states(plan: Plan, events: Events) -> Integers:
    """Each event's place among the states of its sample. Pseudo-data are dealt theirs at random."""
    assert plan.polarisation is not None
    if plan.shares.pseudo_data:
        dealt = (uniform(events.key, STREAM) * plan.states).astype(np.int64)
        return np.asarray(dealt * plan.shares.is_pseudo_data(events))
    signs, states = np.sign(polarisations(plan, events)), plan.polarisation.states
    places = np.full(len(events), -1 if states else 0)
    for place, (lepton, hadron, _) in enumerate(states):
        places[(signs[0] == lepton) & (signs[1] == hadron)] = place
    if (places < 0).any():
        state = state_name(signs[BEAMS.index(beam), places.argmin()] for beam in plan.polarisation.per_event)
        raise InputError(f'polarisation: the spin state "{state}" has events, and luminosities lacks it')
    return places


def _degrees(polarisation: Polarisation, beam: str, events: Events) -> Floats:
    if not isinstance(given := getattr(polarisation, beam), str):
        return np.full(len(events), given)

    def column(name: str) -> Floats:
        if name not in events.measured:
            raise unknown("column", name, events.measured)
        return events.measured[name]

    with about(f"polarisation.{beam}"):
        degrees = Formula(given)(column, len(events))
        degrees = np.where(np.isnan(degrees), 0.0, degrees)  # an unknown helicity is the state "0"
        for beyond in degrees[abs(degrees) > 1][:1]:
            raise InputError(f"a polarisation lies between −1 and 1, and {given} is {beyond:g} in an event")
    return degrees
