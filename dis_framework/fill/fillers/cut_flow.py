"""How many events, and how much weight, each cut leaves."""

import hist
import numpy as np

from ..axes import counting_axis
from ..batch import Batch, passes
from ..plan import Plan
from ..slices import COMMON_CUTS
from ..sums import BuiltInFiller, Declared, Sums

AMONG_SELECTED = ("with lepton", "range known", "outside training")


def flows(plan: Plan) -> list[tuple[str, str | None]]:
    """The method and measurement of each cut flow. Only a measurement with cuts of its own has one."""
    analysis = plan.analysis
    own = [name for name, measurement in analysis.all_measurements.items() if measurement.selection]
    pairs = [(method, name) for name in own for method in analysis.methods_of(name)]
    return [] if plan.slice.role == "born" else [*((label, None) for label in analysis.labels), *pairs]


class CutFlow(BuiltInFiller):
    """Counts the events and weights after each cut. Corrections act from the reconstruction on."""

    def declare(self, plan: Plan) -> Declared:
        declared = {}
        for method, measurement in flows(plan):
            steps = 2 + len(plan.analysis.cuts(method, measurement))
            step = counting_axis(steps, "step", "in use, reconstructed, and then after each cut")
            key = (method, measurement or COMMON_CUTS)
            declared[*key, "events"] = declared[*key, "weights"] = [step]
            declared[*key, "selected"] = [hist.axis.StrCategory(AMONG_SELECTED, name="kind", overflow=False)]
        return declared

    def fill(self, batch: Batch, sums: Sums) -> None:
        plan, weight = batch.plan, batch.events.weight
        for method, measurement in flows(plan):
            measured, selected = batch.measured(method), batch.selected(method, measurement)
            left = [measured.kinematics.valid]
            for name, cut in plan.analysis.cuts(method, measurement):
                left.append(left[-1] & passes(plan, measured, name, cut))
            key = (method, measurement or COMMON_CUTS)
            sums.count((*key, "events"), [len(weight), *map(np.count_nonzero, left)])
            sums.count((*key, "weights"), [batch.uncorrected.weight.sum(), *(weight @ mask for mask in left)])
            outside = measured.kinematics.extras.get("outside_training")
            among = [
                np.count_nonzero((measured.side.get("lepton_energy", np.nan) > 0) & selected),
                0 if outside is None else np.count_nonzero(selected),
                0 if outside is None else np.count_nonzero(outside & selected),
            ]
            sums.count((*key, "selected"), among)


FILLER = CutFlow()
