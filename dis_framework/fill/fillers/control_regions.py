"""The events in the control regions in which backgrounds are normalised."""

import numpy as np

from ...config.backgrounds import normalised
from ...model.arrays import Integers
from ...model.errors import about
from ..axes import counting_axis
from ..batch import Batch, passing
from ..plan import Plan
from ..sums import BuiltInFiller, Declared, Sums


class ControlRegions(BuiltInFiller):
    """Counts the events by the regions that they lie in, so that regions may overlap each other.

    Bit 0 of the axis "regions" is the selection, and each further bit a background's control region.
    """

    varied = True

    def declare(self, plan: Plan) -> Declared:
        count = len(normalised(plan.analysis))
        if not count or plan.slice.role == "born":
            return {}
        return {("events",): [counting_axis(2 ** (count + 1), "regions")]}

    def fill(self, batch: Batch, sums: Sums) -> None:
        if sums.declared:
            sums.add(("events",), batch.once("regions", lambda: _regions(batch)), batch.truth.group)


def _regions(batch: Batch) -> Integers:
    """Each event's bits, by the first method."""
    plan, analysis = batch.plan, batch.plan.analysis
    method = analysis.labels[0]
    measured = batch.measured(method)
    # What another method selects stays out too, or a factor would be correlated with that method's data.
    selected = np.any([batch.selected(label) for label in analysis.labels], axis=0)
    rejected = measured.kinematics.valid & ~selected
    bits = batch.selected(method).astype(np.int64)
    for bit, name in enumerate(normalised(analysis), start=1):
        region = analysis.samples[name].normalise
        others = [(quantity, cut) for quantity, cut in analysis.cuts(method) if quantity not in region]
        with about(f"the control region of {name}"):
            bits += 2**bit * passing(plan, measured, [*others, *region.items()], rejected)
    return bits


FILLER = ControlRegions()
