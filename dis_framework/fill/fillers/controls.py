"""Control distributions: some for every run with data, and those that the analysis names."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from operator import itemgetter
from types import MappingProxyType

import hist
import numpy as np

from ...model.arrays import Floats, Integers
from ...model.beams import Beams
from ...model.binning import Binning
from ...model.errors import about
from ...model.side import Side
from ...physics import balances
from ..axes import EvenAxis, Locator, counting_axis
from ..batch import Batch, passes
from ..comparing import compares, in_single_precision, selected_rows
from ..plan import Plan
from ..slices import NOMINAL
from ..sums import BuiltInFiller, Declared, Sums
from .resolution import KINEMATIC_AXES

DECADES = np.geomspace(1e-4, 1e6, 151)
ANY_VALUE = np.r_[-DECADES[::-1], 0, DECADES]  # edges for a quantity whose range nobody has given
# The standard distributions that are no column: what each needs, and its formula.
DERIVED: Mapping[str, tuple[tuple[str, ...], Callable[[Side], Floats]]] = MappingProxyType(
    {
        "delta": (("lepton_energy", "lepton_theta", "hfs_sigma"), balances.delta),
        "pt_balance": (("lepton_energy", "lepton_theta", "hfs_pt"), balances.pt_balance),
        "energy_balance": (balances.MEASUREMENTS, balances.energy_balance),
        "kinematic_peak": (("lepton_energy",), itemgetter("lepton_energy")),
    }
)


def standard_axes(beams: Beams) -> dict[str, EvenAxis]:
    if beams.is_fixed_target:
        return {
            "lepton_energy": EvenAxis(55, 0, 1.1 * beams.e0),
            "lepton_theta": EvenAxis(105, -3, 0.5, True),
        }
    return {
        "lepton_energy": EvenAxis(100, -1, 4, True),
        "lepton_theta": EvenAxis(60, 0, np.pi),
        "hfs_sigma": EvenAxis(50, 0, 2.5 * round(beams.e0)),
        "hfs_pt": EvenAxis(75, -1.5, 3.5, True),
        "delta": EvenAxis(60, 0, 3.0 * round(beams.e0)),
    }


def _balance_axes(beams: Beams) -> dict[str, EvenAxis]:
    """Over much of the plane the lepton keeps the beam's energy: a peak as narrow as the resolution."""
    if beams.is_fixed_target:
        return {}
    return {
        "pt_balance": EvenAxis(50, 0, 2),
        "energy_balance": EvenAxis(60, 0.7, 1.3),
        "kinematic_peak": EvenAxis(60, 0.7 * round(beams.e0), 1.3 * round(beams.e0)),
    }


def _standard_values(side: Side, name: str) -> Floats | None:
    """None if the events lack a column that it needs."""
    needs, formula = DERIVED.get(name) or ((name,), itemgetter(name))
    if not all(column in side for column in needs):
        return None
    with np.errstate(all="ignore"):
        return formula(side)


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


class Controls(BuiltInFiller):
    """Fills the control distributions.

    The named ones have the axis "failed": 0 after all cuts, else the one cut that an event fails.
    """

    varied = True

    def declare(self, plan: Plan) -> Declared:
        analysis, declared = plan.analysis, {}
        standard = standard_axes(plan.beams) | _balance_axes(plan.beams) if analysis.named("data") else {}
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
        if batch.variation == NOMINAL and compares(batch):
            _fill_standard(batch, sums)


def _fill_standard(batch: Batch, sums: Sums) -> None:
    """The bins are looked up once for all methods, and only for the events that one of them selects."""
    rows, beams = selected_rows(batch), batch.plan.beams
    side, every = in_single_precision(batch.events.measured, rows), np.ones(len(rows), dtype=bool)
    places = {}
    for name, axis in (standard_axes(beams) | _balance_axes(beams)).items():
        values = _standard_values(side, name)
        if values is not None and name not in batch.plan.analysis.controls:
            places[name] = axis.index(values, every)
    group, weight = batch.truth.group[rows], batch.events.weight[rows]
    for method in batch.plan.analysis.labels:
        own_weight = weight * batch.selected(method)[rows]
        for name, place in places.items():
            sums.add((method, "standard", name), place, group, own_weight)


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
