"""Small changes of the simulated detector, which show how any table follows each kind of correction.

In one probe every event gets one kind, so a single further reconstruction gives the slopes for all kinds and
all angles. Seven probes give every event every kind.
"""

from typing import NamedTuple

import numpy as np

from ..measure.agreement.cells import ANGLE_PLACES
from ..measure.agreement.curves import FREEDOMS
from ..methods.corrections import with_amounts
from ..model.arrays import Floats, Integers
from ..model.events import Events
from ..model.randomness import mix
from ..physics.detector_changes import Known
from .comparing import Balanced

STREAM = 9022
PARAMETERS = len(FREEDOMS) * ANGLE_PLACES  # by kind, and place along its angle
# Large enough to move many events, and within a resolution. The angle's is in units of sin θ.
STEPS = {
    "lepton_energy": 0.015,
    "lepton_theta": 0.02,
    "hadron_sigma": 0.04,
    "hadron_pt": 0.04,
    "lepton_resolution": 0.025,
    "sigma_resolution": 0.1,
    "pt_resolution": 0.1,
}


class Probe(NamedTuple):
    """Changed events. A table's slope is Σ w `factor` (n′ − n) over the events of one `parameter`."""

    events: Events
    parameter: Integers
    factor: Floats


def probe(events: Events, known: Known, places: Balanced, number: int, count: int) -> Probe:
    """One of `count` probes. The steps have random signs, so that their second order cancels."""
    bits = mix(events.key, STREAM)
    kind = ((bits >> np.uint64(40)).view(np.int64) + number) % len(FREEDOMS)
    sign = (bits & np.uint64(2)).view(np.int64) - 1.0
    amounts, size, place = {}, np.ones(len(events)), np.zeros(len(events), np.int64)
    for own, (name, freedom) in enumerate(FREEDOMS.items()):
        rows, is_smearing = np.flatnonzero(kind == own), name.endswith("resolution")
        step = STEPS[name] * (1.0 if is_smearing else sign[rows])
        if name == "lepton_theta":
            step = step * np.fmax(np.sin(events.measured[name][rows]), 1e-3)
        values = np.zeros(len(events))
        values[rows] = step
        amounts[f"probe {name}"] = name, values if is_smearing or name == "lepton_theta" else 1 + values
        size[rows] = step**2 if is_smearing else step
        place[rows] = getattr(places, freedom.angle)[rows]
    return Probe(
        with_amounts(events, known, amounts), kind * ANGLE_PLACES + place, len(FREEDOMS) / count / size
    )
