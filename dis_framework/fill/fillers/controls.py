"""Control distributions: some for every run with data, and those that the analysis names."""

from dataclasses import replace

import hist
import numpy as np

from ...model.arrays import Floats, Integers
from ...model.beams import Beams
from ...model.binning import Binning
from ...model.errors import about
from ...model.side import Side
from ...physics.balances import e_minus_pz
from ..axes import EvenAxis, Locator, counting_axis
from ..batch import Batch, passes
from ..plan import Plan
from ..slices import NOMINAL
from ..sums import Declared, Sums
from .resolution import KINEMATIC_AXES

DECADES = np.geomspace(1e-4, 1e6, 151)
ANY_VALUE = np.r_[-DECADES[::-1], 0, DECADES]  # edges for a quantity whose range nobody has given


def standard_axes(beams: Beams) -> dict[str, EvenAxis]:
    return {
        "lepton_energy": EvenAxis(100, -1, 4, True),
        "lepton_theta": EvenAxis(60, 0, np.pi),
        "hfs_sigma": EvenAxis(50, 0, 2.5 * round(beams.e0)),
        "hfs_pt": EvenAxis(75, -1.5, 3.5, True),
        "delta": EvenAxis(60, 0, 3.0 * round(beams.e0)),
    }


def _standard_values(side: Side, name: str) -> Floats | None:
    needs = ("lepton_energy", "lepton_theta", "hfs_sigma") if name == "delta" else (name,)
    if not all(column in side for column in needs):
        return None
    return e_minus_pz(*(side[column] for column in needs)) if name == "delta" else side[name]


def _binning(plan: Plan, name: str) -> Binning:
    bins = plan.analysis.controls[name]
    if not isinstance(bins, Binning):
        label, _, bare = name.rpartition(".")
        quantity = plan.quantity(name)
        axis = (KINEMATIC_AXES | standard_axes(plan.beams)).get(bare if label in plan.methods else name)
        if axis is None and quantity.unit == "rad":
            axis = EvenAxis(60, -np.pi, np.pi)
        if axis is None and quantity.maximum is not None:
            axis = EvenAxis(50, 0, quantity.maximum)
        bins = Binning.grid(**{name: ANY_VALUE if axis is None else axis.edges})
    return replace(bins, declared=plan.quantities)


class Controls:
    """Fills the control distributions.

    The named ones have the axis "failed": 0 after all cuts, else the one cut that an event fails.
    """

    varied = True

    def declare(self, plan: Plan) -> Declared:
        analysis, declared = plan.analysis, {}
        standard = standard_axes(plan.beams) if analysis.named("data") else {}
        for method in analysis.labels if plan.slice.role != "born" else ():
            failed = counting_axis(1 + len(analysis.cut_names(method)), "failed")
            for name in analysis.controls:
                edges = _binning(plan, name).edges[0]
                declared[method, "named", name] = [hist.axis.Variable(edges, name="value"), failed]
            for name in standard.keys() - analysis.controls.keys():
                declared[method, "standard", name] = [standard[name].to_hist("value")]
        return declared

    def fill(self, batch: Batch, sums: Sums) -> None:
        plan, group = batch.plan, batch.truth.group
        for key, axes in sums.declared.items():
            method, kind, name = key
            if kind == "named":
                failed = batch.once(("failed", method), lambda: _failed_cut(batch, method))  # noqa: B023
                locator = batch.truth.once(("control", name), lambda: Locator(_binning(plan, name), -1))  # noqa: B023
                with about("controls"):
                    inner = locator([batch.measured(method)[name]], failed >= 0)
                sums.add(key, inner, group * axes[1].extent + failed)
            elif batch.variation == NOMINAL:
                values = batch.once(("control", name), lambda: _standard_values(batch.events.measured, name))  # noqa: B023
                if values is not None:
                    axis = standard_axes(plan.beams)[name]
                    sums.add(key, axis.index(values, batch.selected(method)), group)


def _failed_cut(batch: Batch, method: str) -> Integers:
    """The number of the one quantity whose cuts each event fails; 0 if it passes all, −1 if it fails more."""
    measured, cuts = batch.measured(method), batch.plan.analysis.cuts(method)
    names = batch.plan.analysis.cut_names(method)
    failed = np.where(measured.kinematics.valid, 0, -1)
    for name, cut in cuts:
        number = 1 + names.index(name)
        fails = ~passes(batch.plan, measured, name, cut)
        failed[fails] = np.where((failed[fails] == 0) | (failed[fails] == number), number, -1)
    return failed


FILLER = Controls()
