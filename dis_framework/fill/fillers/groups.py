"""Each level's spectrum in random groups of the simulated events, whose scatter gives a shift's noise."""

import numpy as np

from ...model.arrays import Integers
from ...model.randomness import mix
from ..axes import counting_axis, flat_axis
from ..batch import Batch, Truth
from ..binned_entries import entries_at
from ..event_sums import add_events
from ..plan import Plan
from ..slices import NOISE_GROUPS, TRUTH
from ..sums import BuiltInFiller, Declared, Sums

STREAM = 9025


class Groups(BuiltInFiller):
    """Fills the weights of a method's entries, or of the true ones, by place and random group."""

    varied = True
    takes_lost = True

    def declare(self, plan: Plan) -> Declared:
        analysis, declared = plan.analysis, {}
        if plan.slice.role in ("data", "born") or not (plan.has_systematics or analysis.corrections):
            return {}
        true_levels = [] if plan.slice.role == "background" else [TRUTH]
        for name, settings in analysis.measurements.items():
            for level in [*analysis.methods_of(name), *true_levels]:
                places = flat_axis(plan.binning(name, level), "place", "none", settings.signs)
                declared[name, level] = [places, counting_axis(NOISE_GROUPS, "group")]
        return declared

    def fill(self, batch: Batch, sums: Sums) -> None:
        for name, level in sums.declared:
            groups = batch.truth.once("random groups", lambda: _groups(batch.truth))
            if batch.plan.analysis.measurements[name].counts_events:
                add_events(batch, sums, (name, level), groups, batch.events.weight)
            else:
                _fill_entries(batch, sums, name, level, groups)


def _fill_entries(batch: Batch, sums: Sums, name: str, level: str, groups: Integers) -> None:
    """Fill a measurement of hadrons or jets, or one with a weight."""
    entries = entries_at(batch, name, level)
    places = np.where(entries.counted, entries.places(batch.plan.binning(name, level)), -1)
    weight = batch.events.weight[entries.event]
    if entries.weight is not None:
        weight *= abs(entries.weight)
    sums.add((name, level), places, groups[entries.event], weight)


def _groups(truth: Truth) -> Integers:
    """An event is in the same group under every variation, so that what it does not change cancels."""
    bits = (mix(truth.events.key, STREAM) >> np.uint64(40)).view(np.int64)
    return np.asarray(truth.group * NOISE_GROUPS + bits % NOISE_GROUPS)


FILLER = Groups()
