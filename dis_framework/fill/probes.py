"""Small changes of the simulated detector, which show how any table follows each kind of correction.

In one probe every event has one of its four measurements stepped up or down, so a single further
reconstruction gives the slopes for all kinds and all angles. The part of the change that follows the step's
sign is the slope for a scale. The rest, of second order, is that for a smearing.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..measure.agreement.cells import ANGLE_EDGES, CURVE_EDGES, CURVE_PLACES, ENERGIES
from ..measure.agreement.freedoms import FREEDOMS
from ..methods.corrections import with_amounts
from ..model.arrays import Floats, Integers
from ..model.events import Events
from ..model.randomness import mix
from ..physics.detector_changes import Known
from .axes import FineAxis
from .comparing import angle_places

STREAM = 9022
PARAMETERS = len(FREEDOMS) * CURVE_PLACES  # by curve, and place along it
ENERGY_AXES = {name: FineAxis(np.exp(CURVE_EDGES[name])) for name in ENERGIES}


class Step(NamedTuple):
    kind: str
    size: float  # enough to move many events, and within a resolution. The angle's is in units of sin θ.
    further: tuple[str, ...] = ()  # the curves that it has a part in, beside that of its kind


STEPS = (
    Step("lepton_energy", 0.02, ("lepton_resolution", "lepton_linearity")),
    Step("lepton_theta", 0.02),
    Step("hadron_sigma", 0.07, ("sigma_resolution", "hadron_linearity")),
    Step("hadron_pt", 0.07, ("pt_resolution", "hadron_linearity")),
)


class Probe(NamedTuple):
    """Some events, each with one step."""

    events: Events
    which: Integers  # of the STEPS
    size: Floats  # with its sign
    places: Mapping[str, Integers]  # before the step, by what a curve runs along
    share: float  # how often an event gets each of the STEPS, in all probes together

    def slopes(self, event: Integers, place: Integers, weight: Floats) -> list[Any]:
        """The events, places, parameters and slopes of entries that come, or go with a negative weight."""
        which, parts = self.which[event], []
        for number, step in enumerate(STEPS):
            own = np.flatnonzero((which == number) & (place >= 0))
            own_event, own_place = event[own], place[own]
            size = self.size[own_event]
            slope = weight[own] / (self.share * size)
            for name in (step.kind, *step.further):
                parameter = (
                    list(FREEDOMS).index(name) * CURVE_PLACES + self.places[FREEDOMS[name].along][own_event]
                )
                parts.append(
                    (own_event, own_place, parameter, slope / size if name.endswith("resolution") else slope)
                )
        return [np.concatenate(column) for column in zip(*parts, strict=True)]


def probes(events: Events, known: Known, count: int) -> Iterator[Probe]:
    """So many probes. With one for each of the STEPS, every event gets them all."""
    side, bits = events.measured, (mix(events.key, STREAM) >> np.uint64(40)).view(np.int64)
    places = dict(zip(ANGLE_EDGES, angle_places(side), strict=True))
    places |= {name: axis.places(side[name]) for name, axis in ENERGY_AXES.items()}
    sine = np.fmax(np.sin(side["lepton_theta"].astype(np.float32)), 1e-3)
    for number in range(count):
        which, sign = (bits + number) % len(STEPS), (bits >> (8 + number) & 1) * 2.0 - 1
        amounts, size = {}, np.zeros(len(events))
        for own, step in enumerate(STEPS):
            is_angle = step.kind == "lepton_theta"
            values = (which == own) * sign * (step.size * sine if is_angle else step.size)
            amounts[step.kind] = step.kind, values if is_angle else 1 + values
            size += values
        yield Probe(with_amounts(events, known, amounts), which, size, places, count / len(STEPS))
