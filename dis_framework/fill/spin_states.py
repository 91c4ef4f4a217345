"""Each event's polarisations and spin state."""

import numpy as np

from ..config.polarisation import BEAMS, Polarisation
from ..config.spin import polarisation_of, states_of
from ..model.arrays import Floats, Integers
from ..model.errors import InputError, about, unknown
from ..model.events import Events
from ..model.formula import Formula
from ..model.randomness import uniform
from .plan import Plan

STREAM = 9027


def polarisations(plan: Plan, events: Events) -> Floats:
    """The lepton's and the hadron's, of shape (2, events). Pseudo-data are dealt their signs at random."""
    polarisation = polarisation_of(plan.analysis, plan.slice.sample)
    assert polarisation is not None
    degrees = np.array([_degrees(polarisation, beam, events) for beam in BEAMS])
    if plan.slice.role == "data":
        return degrees
    signs = np.array([state[:2] for state in polarisation.flipped_states]).T
    return np.asarray(abs(degrees) * signs[:, spin_states(plan, events)])


def spin_states(plan: Plan, events: Events) -> Integers:
    """Each event's place among the states of its sample."""
    if plan.slice.role != "data":
        dealt = (uniform(events.key, STREAM) * plan.states).astype(np.int64)
        return np.asarray(dealt * plan.shares.is_pseudo_data(events))
    signs, states = np.sign(polarisations(plan, events)), states_of(plan.analysis, plan.slice.sample)
    places = np.full(len(events), -1 if states else 0)
    for place, (lepton, hadron, _) in enumerate(states):
        places[(signs[0] == lepton) & (signs[1] == hadron)] = place
    for stray in np.flatnonzero(places < 0)[:1]:
        polarisation, symbols = plan.analysis.samples[plan.slice.sample].polarisation, "0+-"
        assert polarisation is not None
        state = "".join(symbols[int(signs[BEAMS.index(beam), stray])] for beam in polarisation.per_event)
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
        for beyond in degrees[~(abs(degrees) <= 1)][:1]:
            raise InputError(f"a polarisation lies between −1 and 1, and {given} is {beyond:g} in an event")
    return degrees
