"""Generator-level events."""

from dataclasses import replace
from typing import Any

from dis_framework import Beams, Events, Origin
from dis_framework.model.readonly import Deferred

from . import history as h
from .lists import Particles, Record
from .measured import measured_columns
from .truth import decayed_hadrons, down_the_beam_pipe, final_state, truth_of


def generated_events(
    record: Record, beams: Beams, origin: Origin, lepton_finder: Any = None, **columns: Any
) -> Events:
    """A record as the `perfect` detector sees it, with the truth that `origin.truth_definition` names.

    Args:
        record: The particles, in the laboratory.
        beams: The nominal beams.
        origin: What the events are. Its `generator_cut` says which Q² `true_q2_generated` holds.
        lepton_finder: A name, a `LeptonFinder` or None.
        **columns: Such as `weight` or `event`. They are added, or replace those found here.

    Example:
        >>> from dis_plugins.particles import Record, generated_events
        >>> px, pz = [0, 0, 6, -6], [-10, 100, -8, 98]  # the beams, the lepton and a hadron
        >>> momentum = [px, [0] * 4, pz, [10, 100, 10, 100]]
        >>> record = Record([0, 4], momentum, [11, 2212, 11, 2212], [4, 4, 1, 1], [-1, -1, 0, 1], [-1] * 4)
        >>> generated_events(record, disfw.Beams(10, 100), disfw.Origin()).truth["q2"]
        array([40.])
    """
    history = h.trace(record)
    truth: dict[str, Any] = truth_of(history, beams, origin.truth_definition, origin.generator_cut)
    truth |= final_state(history, beams) | {"decayed_particles": Deferred(decayed_hadrons, record)}
    stable = Particles.from_entries(truth["particles"])
    is_final = history.role != h.INTERNAL
    scattered_neutrino = (history.role[is_final] == h.LEPTON) & (stable.charge == 0)
    seen = stable.select(~down_the_beam_pipe(history, beams)[is_final] & ~scattered_neutrino)
    found = measured_columns(seen, beams, lepton_finder, truth)
    found |= {f"true_{name}": column for name, column in truth.items()}
    return Events.from_columns(beams, replace(origin, generator_level=True), **(found | columns))
