"""Each method's x, y and Q² against the true ones."""

import numpy as np

from ...model.arrays import Integers
from ..axes import EvenAxis
from ..batch import Batch, Truth
from ..kernels import Singles
from ..plan import Plan
from ..sums import BuiltInFiller, Declared, Sums

KINEMATIC_AXES = {
    "x": EvenAxis(148, -7, 0.4, True),
    "y": EvenAxis(108, -5, 0.4, True),
    "q2": EvenAxis(160, -1, 7, True),
}
RATIO_AXIS = EvenAxis(400, 0, 2)


class Resolutions(BuiltInFiller):
    """Fills measured against true values, and their ratio. Events with no truth are in the true underflow."""

    def declare(self, plan: Plan) -> Declared:
        declared = {}
        for name, axis in KINEMATIC_AXES.items():
            true, measured = axis.to_hist("true"), axis.to_hist("measured")
            ratio = RATIO_AXIS.to_hist("ratio")
            for method in plan.analysis.labels if plan.slice.role not in ("born", "alternative") else ():
                declared[method, name, "migration"] = [measured, true]
                if plan.slice.role == "simulation":
                    declared[method, name, "ratio"] = [ratio, true]
        return declared

    def fill(self, batch: Batch, sums: Sums) -> None:
        for name, axis in KINEMATIC_AXES.items() if sums.declared else ():
            true, outer = _true_side(batch.truth, name)
            for method in batch.plan.analysis.labels:
                selected = batch.selected(method)
                with np.errstate(all="ignore"):
                    measured = batch.measured(method)[name].astype(np.float32)
                    sums.add((method, name, "migration"), axis.index(measured, selected), outer)
                    if (key := (method, name, "ratio")) in sums.declared:
                        sums.add(key, RATIO_AXIS.index(measured / true, selected), outer)


def _true_side(truth: Truth, name: str) -> tuple[Singles, Integers]:
    axis, count = KINEMATIC_AXES[name], len(truth.events)
    values = np.full(count, np.nan) if truth.quantities is None else truth.quantities[name]
    single = values.astype(np.float32)
    outer = axis.index(single, np.ones(count, dtype=bool))
    if truth.plan.parts * truth.plan.segments > 1:
        outer += truth.group * (axis.bins + 2)
    return single, outer


FILLER = Resolutions()
