"""Fitting the detector's curves to the data, before any method is trained.

One light pass fills the data's balances and draws events from the simulation. The curves are then tried on
those events, selection included, until the Gauss-Newton steps come to rest.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ..config.analysis import Analysis
from ..config.plugged import Method
from ..fill.batch import Batch, passing
from ..fill.comparing import Balanced, has_balances, plane_cell
from ..fill.fillers.calibration_events import MOST_EVENTS, CalibrationEvents
from ..fill.filling import Filling
from ..fill.output import Output, lookup, packed
from ..fill.plan import Plan
from ..fill.probes import PARAMETERS, probe
from ..fill.slices import NOMINAL
from ..measure.agreement.balances import Regions
from ..measure.agreement.cells import BALANCES, PLANE, Tally
from ..measure.agreement.comparison import FEWEST_EVENTS, BalanceComparison, Observed, Simulated
from ..measure.agreement.curves import FREEDOMS, Curves, Fit, least_squares
from ..measure.agreement.physics import physics_weights
from ..methods.corrections import Corrections, with_amounts
from ..model.arrays import Floats, summed
from ..model.beams import Beams
from ..model.cut import Cut
from ..model.errors import InputError
from ..model.events import Events
from ..model.kinematics import Kinematics
from ..model.matrices import Matrix
from ..model.side import Side
from ..physics import balances
from ..plugin.protocols import Learner, Remembering
from ..results import calibration as outcome
from ..results.sums.agreement import observed_tables, simulated_of
from ..results.sums.run import RunRecord
from ..results.sums.weighting import Weighting
from .preparation import Plugins
from .samples import Catalogue, first_events

ROLES = ("simulation", "data", "background")
FILLERS = ("accounting", "balances", "control_regions")
LOOSER = 1.5  # a cut on Q² is this much wider for the draw, as the curves move events across it
BLOCK = 100_000  # events at a time
PROBED = 400_000  # the most events that the slopes are taken from
MOST_STEPS, AT_REST = 8, 2.0  # a step that would gain less χ² is the last
PINNED = 1e5  # per radian, the weight that holds the mean of the lepton's angle
Cuts = Sequence[tuple[str, Cut]]


def calibrate(
    plugins: Plugins, catalogue: Catalogue, beams: Beams, fill: Callable[[Mapping[str, Filling]], Output]
) -> tuple[Analysis, outcome.Calibration]:
    """The analysis with the fitted corrections. `fill` makes a pass over the slices that it is given."""
    analysis, floors = plugins.analysis, plugins.analysis.calibrate
    assert floors is not None
    fillings, moving = _light_fillings(plugins, catalogue, beams)
    plan = next(filling.plan for filling in fillings.values() if filling.plan.slice.role == "simulation")
    light = plan.analysis.model_copy(
        update={"samples": {n: analysis.samples[n] for n in plan.analysis.samples}}
    )
    light = light.model_copy(update={"projection": analysis.projection})
    slices = [filling.plan.slice for filling in fillings.values()]
    weighting = Weighting(RunRecord(light, beams, packed(fill(fillings))["sums"], slices, {}, {}, {}))

    drawn = _Drawn.of(weighting, plan, moving, exact=analysis.projection is not None)
    del weighting.run.sums[plan.slice.name]["events"]
    curves, fit, first, last = _fitted(
        drawn, *observed_tables(weighting), is_real=bool(analysis.named("data"))
    )

    angle_error = outcome.declared_angle_error(analysis)
    chi2, ndf = float(last.residuals @ last.residuals), last.balances.ndf
    covariance = fit.covariance * (max(chi2 / ndf, 1.0) if analysis.named("data") else 1.0)
    covariance += curves.floor(floors.lepton_floor, floors.hadron_floor)
    covariance += angle_error**2 * np.outer(curves.common_scale, curves.common_scale)
    data, background = (tables.balances for tables in observed_tables(weighting))
    tallies = {
        "data": Tally.joined([data, background], [1, -1]),
        "before": first.expected,
        "after": last.expected,
    }
    before, replaced = float(first.residuals @ first.residuals), outcome.replaced_errors(analysis)
    record = outcome.Calibration(before, chi2, ndf, replaced, angle_error, outcome.profiles_of(tallies))
    return outcome.calibrated(analysis, outcome.as_corrections(curves, fit.parameters, covariance)), record


def by_sigma(side: Side) -> Kinematics:
    """The Σ method, which stands in for the methods that have yet to be trained."""
    y = side["hfs_sigma"] / balances.delta(side)
    q2 = (side["lepton_energy"] * np.sin(side["lepton_theta"])) ** 2 / (1 - y)
    return Kinematics(q2 / (y * side.beams.s), y, q2)


def _light_fillings(plugins: Plugins, catalogue: Catalogue, beams: Beams) -> tuple[dict[str, Filling], Cuts]:
    """The fillings of the pass, and those of its cuts that follow the curves."""
    analysis = plugins.analysis
    slices = [one for one in catalogue.slices.values() if one.role in ROLES]
    trials = {}
    for one in slices:
        sources = catalogue.sources[one.name]
        if not sources or (events := first_events(sources[0].source)) is None:
            raise InputError(f"sample {one.sample}: it has no events to calibrate with; list its files")
        if not has_balances(events.measured):
            raise InputError(f"sample {one.sample}: it needs the columns {', '.join(balances.MEASUREMENTS)}")
        trials[one.role] = events
    trial = trials["simulation"]
    bare = Events.from_columns(
        beams, trial.origin, **{name: trial.measured[name] for name in balances.MEASUREMENTS}
    )

    ready = {n: m for n, m in plugins.methods.items() if not isinstance(m, Learner | Remembering)}
    method = next((each for each in analysis.methods if each.name in ready), Method(method=by_sigma))
    full = plugins.fillings(list(catalogue.slices.values()), beams)

    def light(plan: Plan, selection: Mapping[str, Cut]) -> Plan:
        own = {name: cut for name, cut in method.selection.items() if selection}
        changes: dict[str, Any] = {"measurements": {}, "unbinned": {}, "selection": selection}
        changes["methods"] = [method.model_copy(update={"selection": own})]
        changes["samples"] = {n: each for n, each in plan.analysis.samples.items() if each.role in ROLES}
        methods = {method.name: by_sigma} | ready
        return replace(
            plan, analysis=plan.analysis.model_copy(update=changes), methods=methods, variations={}
        )

    plain = replace(light(full[slices[0].name].plan, {}), corrections=Corrections())
    selection = {name: cut for name, cut in analysis.selection.items() if _is_known(plain, trial, name)}
    cuts = [*selection.items(), *method.selection.items()]
    moving = [(name, cut) for name, cut in cuts if _is_known(plain, bare, name)]
    drawing = [(name, cut) for name, cut in cuts if (name, cut) not in moving]
    drawing += [(name, Cut((low / LOOSER, high * LOOSER))) for name, (low, high) in moving if name == "q2"]
    draw = CalibrationEvents(drawing, MOST_EVENTS // sum(one.role == "simulation" for one in slices))
    fillers = {name: plugins.fillers[name] for name in FILLERS} | {"events": draw}
    fillings = {}
    for one in slices:
        plan = light(full[one.name].plan, selection)
        fillings[one.name] = Filling(replace(plan, shares=replace(plan.shares, training=0.0)), fillers)
    return fillings, moving


def _is_known(plan: Plan, events: Events, quantity: str) -> bool:
    try:
        Batch(plan, events, "", events).measured(plan.analysis.labels[0])[quantity]
    except InputError:
        return False
    return True


@dataclass(frozen=True, eq=False)
class _Drawn:
    """The simulated events of the draw, weighted to the luminosity."""

    plan: Plan
    cuts: Cuts
    columns: Mapping[str, Any]
    exact: bool  # whether their statistics are left out, as in a projection

    @classmethod
    def of(cls, weighting: Weighting, plan: Plan, cuts: Cuts, exact: bool) -> "_Drawn":
        parts = []
        for record, factors in weighting.factors(weighting.analysis.named("simulation")):
            rows = lookup(record.sums, "events", NOMINAL, "events")
            weight = rows.columns["weight"] * factors[rows.columns["segment"]] / rows.fraction
            parts.append(dict(rows.columns) | {"weight": weight})
        order = np.argsort(np.concatenate([part["hash"] * np.uint64(2**20 + 1) for part in parts]))
        columns = {name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]}
        return cls(replace(plan, corrections=Corrections()), cuts, columns, exact)

    def _blocks(
        self, curves: Curves | None, parameters: Floats, most: float = math.inf
    ) -> Iterator[tuple[slice, Events]]:
        """The events with the curves applied."""
        for start in range(0, int(min(len(self.columns["hash"]), most)), BLOCK):
            rows = slice(start, start + BLOCK)
            columns = {name: self.columns[name][rows] for name in (*balances.MEASUREMENTS, "weight")}
            events = Events.from_columns(
                self.plan.beams, event=self.columns["hash"][rows].view(np.int64), **columns
            )
            amounts = {}
            if curves is not None and parameters.any():
                angles = {name: angle(events.measured) for name, angle in balances.ANGLES.items()}
                for kind, freedom in FREEDOMS.items():
                    values = outcome.values_of(kind, parameters[curves.own(kind)])
                    amounts[kind] = (
                        kind,
                        np.interp(angles[freedom.angle], curves.knots[freedom.angle], values),
                    )
            yield rows, with_amounts(events, {}, amounts)

    def _selected(self, events: Events) -> tuple[Kinematics, Any]:
        batch = Batch(self.plan, events, "", events)
        measured = batch.measured(self.plan.analysis.labels[0])
        return measured.kinematics, passing(self.plan, measured, self.cuts, measured.kinematics.valid)

    def tables(self, curves: Curves | None, parameters: Floats) -> Simulated:
        sizes = math.prod(PLANE), math.prod(BALANCES)
        cells: list[list[Any]] = [[], []]
        for _, events in self._blocks(curves, parameters):
            kinematics, is_selected = self._selected(events)
            both = plane_cell(kinematics, np.arange(len(events))), Balanced.of(events.measured).cell
            for own, cell in zip(cells, both, strict=True):
                own.append(np.where(is_selected, cell + 1, 0))

        def tallied(cell: Any, size: int) -> tuple[Tally, Floats]:
            weight = self.columns["weight"]
            weights, squares = (summed(cell, each, size + 1)[1:] for each in (weight, weight**2))
            filled = np.flatnonzero(weights)
            moments = [
                summed(cell, weight * self.columns[n], size + 1)[1 + filled] for n in ("u", "v", "radiative")
            ]
            return Tally(filled, weights[filled], squares[filled]), moments / weights[filled]

        return simulated_of(
            *(tallied(np.concatenate(own), size) for own, size in zip(cells, sizes, strict=True))
        )

    def slopes(self, curves: Curves, parameters: Floats) -> Matrix:
        """How the table of balances follows the parameters of the probes."""
        total, count = csr_array((math.prod(BALANCES), PARAMETERS)), 0
        for _, events in self._blocks(curves, parameters, PROBED):
            places, count = Balanced.of(events.measured), count + len(events)
            before, changes = np.where(self._selected(events)[1], places.cell, -1), []
            for number in range(len(FREEDOMS)):
                probed, parameter, factor = probe(events, {}, places, number, len(FREEDOMS))
                after = np.where(self._selected(probed)[1], Balanced.of(probed.measured).cell, -1)
                for cell, sign in ((after, 1), (before, -1)):
                    rows = np.flatnonzero((after != before) & (cell >= 0))
                    changes.append((sign * events.weight[rows] * factor[rows], cell[rows], parameter[rows]))
            values, cell, parameter = map(np.concatenate, zip(*changes, strict=True))
            total += csr_array((values, (cell, parameter)), total.shape)
        return total * (len(self.columns["hash"]) / count)


def _fitted(
    drawn: _Drawn, data: Observed, background: Observed, is_real: bool
) -> tuple[Curves, Fit, BalanceComparison, BalanceComparison]:
    """The curves and their fit, with the comparison before and after. Only real data move them."""

    def compared(simulated: Simulated, regions: Regions | None = None) -> BalanceComparison:
        physics = physics_weights(data.plane, background.plane, simulated.plane)
        comparison = BalanceComparison.of(data, background, simulated, physics, regions, drawn.exact)
        if comparison is None:
            raise InputError(
                f"it needs {FEWEST_EVENTS} selected events or more with both a lepton and hadrons"
            )
        return comparison

    first = last = compared(drawn.tables(None, np.zeros(0)))
    curves = Curves.of(first.expected)
    parameters, low = np.zeros(len(curves.prior)), np.where(curves.is_smearing, 0, -np.inf)
    slopes, pinned = drawn.slopes(curves, parameters), PINNED * curves.mean_angle

    def cost(comparison: BalanceComparison, at: Floats) -> float:
        return float(comparison.residuals @ comparison.residuals + at @ np.linalg.solve(curves.prior, at))

    stride = 1.0
    for _ in range(MOST_STEPS):
        design = last.beside_radiation(last.balances.of_slopes(slopes)) @ curves.basis
        fit = least_squares(
            np.append(last.residuals + design @ parameters, 0), np.vstack([design, pinned]), curves.prior, low
        )
        gain = cost(last, parameters) - fit.chi2
        if not is_real or (stride * gain < AT_REST):
            break
        trial = parameters + stride * (fit.parameters - parameters)
        comparison = compared(drawn.tables(curves, trial), first.balances.regions)
        if cost(comparison, trial) < cost(last, parameters) + 10 * AT_REST:
            parameters, last = trial, comparison
        else:
            stride /= 2
    return curves, fit._replace(parameters=parameters), first, last
