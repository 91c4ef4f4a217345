"""The step from particles to Events that readers, generators and detectors share.

Particles come as flat arrays with `offsets` (event i owns `offsets[i]:offsets[i + 1]`) and a `momentum`
of shape (4, particles): px, py, pz and energy in GeV. They are in the laboratory frame of `Beams`, with
the lepton beam along −z and the hadron beam along (sin a, 0, cos a). On a fixed target the lepton beam
runs along +z.

A generator, or a reader of generator files::

    record = Record(offsets, momentum, pdg, status, mother1, mother2)
    events = generated_events(record, beams, origin, lepton_finder, weight=..., event=...)

These are the events as the `perfect` detector sees them. `events.truth.stable_particles` holds every stable
particle in the laboratory frame, with px, py, pz, energy, pdg, charge and `hadronic`, which marks the
hadronic final state. A detector acts on those::

    stable = Particles.from_awkward(events.truth.stable_particles)
    detected = Particles(stable.offsets, smeared, stable.charge, identity).select(seen)
    return events.with_columns(**measured_columns(detected, events.beams, lepton_finder, events.truth))
"""

from dis_framework.model.frame import to_head_on

from .finders import LeptonFinder, checked_finder
from .generated import generated_events
from .lists import Particles, Record
from .measured import measured_columns
from .truth import checked_definition, truth_columns

__all__ = [
    "LeptonFinder",
    "Particles",
    "Record",
    "checked_definition",
    "checked_finder",
    "generated_events",
    "measured_columns",
    "to_head_on",
    "truth_columns",
]
