"""Small changes of the simulated detector, which show how any table follows each kind of correction.

In one probe every event has one of its four measurements stepped up or down, so a single further
reconstruction gives the slopes for all kinds and all angles. The part of the change that follows the step's
sign is the slope for a scale. The rest, of second order, is that for a smearing.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..measure.agreement.cells import ANGLE_PLACES
from ..measure.agreement.curves import FREEDOMS
from ..methods.corrections import with_amounts
from ..model.arrays import Floats, Integers
from ..model.events import Events
from ..model.randomness import mix
from ..physics.detector_changes import Known
from .comparing import angle_places

STREAM = 9022
PARAMETERS = len(FREEDOMS) * ANGLE_PLACES  # by kind, and place along its angle


class Step(NamedTuple):
    kind: str
    size: float  # enough to move many events, and within a resolution. The angle's is in units of sin θ.
    smearing: str | None = None


STEPS = (
    Step("lepton_energy", 0.02, "lepton_resolution"),
    Step("lepton_theta", 0.02),
    Step("hadron_sigma", 0.07, "sigma_resolution"),
    Step("hadron_pt", 0.07, "pt_resolution"),
)
_FIRST_PARAMETER = {kind: number * ANGLE_PLACES for number, kind in enumerate(FREEDOMS)}
_OF_SCALE = np.array([_FIRST_PARAMETER[step.kind] for step in STEPS])
_OF_SMEARING = np.array([_FIRST_PARAMETER.get(step.smearing or "", -1) for step in STEPS])
_IS_OF_LEPTON = np.array([FREEDOMS[step.kind].angle == "lepton_eta" for step in STEPS])


class Probe(NamedTuple):
    """Some events, each with one step."""

    events: Events
    which: Integers  # of the STEPS
    size: Floats  # with its sign
    place: Integers  # along the angle of its kind
    share: float  # how often an event gets each of the STEPS, in all probes together

    def slopes(self, event: Integers, place: Integers, weight: Floats) -> tuple[Any, ...]:
        """The events, places, parameters and slopes of entries that come, or go with a negative weight."""
        which, size, along = self.which[event], self.size[event], self.place[event]
        of_scale = event, place, _OF_SCALE[which] + along, weight / (self.share * size)
        of_smearing = event, place, _OF_SMEARING[which] + along, weight / (self.share * size**2)
        rows = np.flatnonzero(_OF_SMEARING[which] >= 0)
        return tuple(np.concatenate([a, b[rows]]) for a, b in zip(of_scale, of_smearing, strict=True))


def probes(events: Events, known: Known, count: int) -> Iterator[Probe]:
    """So many probes. With one for each of the STEPS, every event gets them all."""
    bits = (mix(events.key, STREAM) >> np.uint64(40)).view(np.int64)
    lepton_place, hadron_place = angle_places(events.measured)
    sine = np.fmax(np.sin(events.measured["lepton_theta"].astype(np.float32)), 1e-3)
    for number in range(count):
        which, sign = (bits + number) % len(STEPS), (bits >> (8 + number) & 1) * 2.0 - 1
        amounts, size = {}, np.zeros(len(events))
        for own, step in enumerate(STEPS):
            is_angle = step.kind == "lepton_theta"
            values = (which == own) * sign * (step.size * sine if is_angle else step.size)
            amounts[step.kind] = step.kind, values if is_angle else 1 + values
            size += values
        place = np.where(_IS_OF_LEPTON[which], lepton_place, hadron_place)
        yield Probe(with_amounts(events, known, amounts), which, size, place, count / len(STEPS))
