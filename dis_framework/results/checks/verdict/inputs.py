"""Each input of the methods, in the data against the simulation."""

from collections.abc import Container, Iterator

import numpy as np

from ....fill.comparing import input_axis
from ....measure.agreement import SIGNIFICANT
from ....measure.agreement.comparison import FEWEST_EVENTS, RADIATION
from ....measure.agreement.inputs import Difference, difference
from ....model.arrays import Floats, Integers, effective_events, quotient
from ....model.quantity import standard_quantity
from ...sums import agreement as sums
from ...sums.run import Test
from .effects import Effect, moved_too_far
from .tables import Tables

TOLERANCE = 0.03  # what physics may leave in a bin of an input, unless that is an azimuth
BALANCE_LABELS = {"pt_balance": "the pT balance", "delta": "E − pz"}


def of_inputs(tables: Tables, left_out: Container[str]) -> Iterator[Test]:
    """Does any distribution differ, beyond physics and beyond the curves that the balances ask for?"""
    weighting = tables.result.weighting
    names = [name for name in sums.compared_inputs(weighting) if name not in left_out]
    for name in names:
        if (differs := _difference(tables, name)) is None:
            continue
        label = BALANCE_LABELS.get(name) or standard_quantity(name).label
        p_value = min(1.0, len(names) * differs.p_value)
        if p_value >= SIGNIFICANT:
            yield Test("inputs", label, p_value)
            continue
        effects = {s.level: s.largest(s.of_input(name, differs.excess)) for s in tables.sensitivities}
        effect = max(effects.values(), default=Effect())
        where = _range(name, differs.worst, weighting.run.beams.e0)
        size = (
            f"by {differs.worst_excess:+.0%}" if differs.worst_excess < np.inf else "with no simulated events"
        )
        detail = f"the data differ from the simulation in {label}, {size} {where}"
        stops = effect.errors > 1 or tables.is_unjudged
        yield Test("inputs", label, p_value, *effect, stops, detail, moved_too_far(effects))


def _difference(tables: Tables, name: str) -> Difference | None:
    """One input of the data against the simulation's; None if the events are too few."""
    weighting, size, key = tables.result.weighting, input_axis(name).size, ("inputs", name, "counts")
    data = sums.tally_of(weighting.observed(*key)).dense(size)
    by_node = sums.tally_of(sums.of_signal(weighting, *key))
    node, place = np.divmod(by_node.cell, size)
    plain, with_curves = (
        by_node.times(physics.ravel()[node]).dense(size, place)
        for physics in (tables.physics, tables.physics_beside_curves)
    )
    if min(effective_events(each.sum(axis=1)) for each in (data, plain)) < FEWEST_EVENTS:
        return None
    with_curves[0] *= tables.by_curves(by_node.dense(size, place)[0], "inputs", name)

    # The curves are of first order and noisy. They may explain a difference, but must not cause one.
    background, tolerance = sums.of_backgrounds(weighting, *key).dense(size), _tolerance(tables, name)
    both = (difference(data, background, expected, tolerance) for expected in (with_curves, plain))
    return min(both, key=lambda each: each.chi2)


def _tolerance(tables: Tables, name: str) -> Floats | float:
    """The relative difference that physics alone may leave in an input's bins."""
    if name != "delta":
        return 0.0 if name.endswith("_phi") else TOLERANCE
    # The low tail of E − p_z is radiation, whose rate follows the structure functions at higher x.
    tally, size = tables.simulated.balances.tally, input_axis(name).size
    places = tally.cell % size  # E − p_z is the last axis of the balances
    every = tally.dense(size, places)[0]
    radiative = tally.times(tables.simulated.radiative).dense(size, places)[0]
    return np.asarray(np.hypot(TOLERANCE, RADIATION * quotient(radiative, every.clip(0))))


def _range(name: str, places: Integers, e0: float) -> str:
    edges = np.r_[-np.inf, input_axis(name).edges, np.inf] * (2 * e0 if name == "delta" else 1)
    if places[0] == len(edges) - 1:
        return "in the events that lack it"
    low, high = edges[places[0]], edges[min(places[-1] + 1, len(edges) - 1)]
    if np.isinf(low):
        return f"below {high:.3g}"
    return f"above {low:.3g}" if np.isinf(high) else f"from {low:.3g} to {high:.3g}"
