"""A measurement's entries by detector-level and particle-level bin: its response, or its data."""

from typing import Any

import numpy as np

from ...config.measurement import Bins
from ...config.sample import RESPONDING
from ...measure.binned.reweighting import position
from ...model.arrays import Floats, Integers
from ...model.binning import Binning
from ..axes import counting_axis, flat_axis, no_place, place_count
from ..batch import Batch, Truth
from ..binned_entries import entries_at, migrations, values_at
from ..entries import true_entries
from ..event_sums import add_events
from ..features import feature_names, true_features
from ..kernels import Singles
from ..modulated import injected_weights
from ..output import Key
from ..plan import Plan
from ..slices import NOMINAL, TRUTH
from ..spreading import spread_axes
from ..sums import BuiltInFiller, Declared, Sums

BORN_MOMENTS = ("ln q2", "1/q2")  # by which the running of α is taken out of any bin


def migration_axes(bins: Bins, signs: int = 1) -> list[Any]:
    return [
        flat_axis(bins.reco, "reco", "not selected", signs),
        flat_axis(bins.truth, "truth", "no truth", signs),
        counting_axis(2, "outside", "1 outside the phase space or the bins"),
    ]


def _methods(plan: Plan, measurement: str) -> list[str]:
    return [TRUTH] if plan.slice.role == "born" else plan.analysis.methods_of(measurement) or [TRUTH]


def _continuous(binning: Binning) -> dict[str, int]:
    return {binning.names[axis]: axis for axis in binning.continuous}


def _moments(plan: Plan, measurement: str) -> tuple[str, ...]:
    if plan.slice.role == "born":
        return BORN_MOMENTS
    responds = plan.slice.role in RESPONDING and plan.analysis.methods
    return tuple(_continuous(plan.bins[measurement].truth)) if responds else ()


def _features(plan: Plan, measurement: str) -> tuple[str, ...]:
    return feature_names(plan, measurement) if plan.slice.role == "simulation" else ()


def _averaged(plan: Plan, measurement: str) -> list[str]:
    """The true quantities whose mean in each bin is wanted."""
    names = ["x", "q2", *_continuous(plan.bins[measurement].truth)]
    return list(dict.fromkeys(names)) if plan.slice.role == "simulation" else []


class MigrationSums(BuiltInFiller):
    """Fills the weights under "counts", and under "position" the weights times the true place on each axis.

    Under "mean" it fills each true bin's weights times x, Q² and the values along its axes. Under "feature"
    it fills the nominal weights times each true feature of the event, by its number. Where events are spread,
    "whole" has the nominal counts with each in its own bin.
    """

    varied = True
    takes_lost = True
    takes_predictions = True

    def declare(self, plan: Plan) -> Declared:
        declared: dict[tuple[str, ...], list[Any]] = {}
        for name, bins in plan.bins.items():
            axes = migration_axes(bins, plan.analysis.measurements[name].signs)
            for method in _methods(plan, name):
                declared[name, method, "counts"] = declared[name, method, "whole"] = axes
                declared |= {(name, method, "position", moment): axes for moment in _moments(plan, name)}
                declared |= {
                    (name, method, "feature", str(n)): axes for n in range(len(_features(plan, name)))
                }
            if plan.weights:
                declared[name, TRUTH, "counts"] = axes
            true_axis = flat_axis(bins.truth, "truth", "no truth")
            declared |= {(name, TRUTH, "mean", quantity): [true_axis] for quantity in _averaged(plan, name)}
        return declared

    def fill(self, batch: Batch, sums: Sums) -> None:
        for name, settings in batch.plan.analysis.measurements.items():
            with_positions = batch.variation == NOMINAL or settings.refits_variations
            fill = _fill_events if settings.counts_events else _fill_entries
            fill(name, batch, sums, with_positions and not batch.is_predicting)
            if batch.variation == NOMINAL and batch.plan.slice.role == "simulation":
                _fill_means(name, batch, sums)


def _fill_entries(name: str, batch: Batch, sums: Sums, with_positions: bool) -> None:
    binning = batch.plan.bins[name].truth
    columns = batch.plan.analysis.measurements[name].signs * place_count(binning)
    for method in [TRUTH] if batch.is_predicting else _methods(batch.plan, name):
        entries = migrations(batch, name, method)
        weight = batch.events.weight[entries.event]
        if entries.weight is not None:
            weight *= entries.weight
        if (injected := injected_weights(batch, name, entries)) is not None:
            weight *= injected
        outer = (2 * batch.truth.group[entries.event] + ~entries.inside) * columns + entries.column
        sums.add((name, method, "counts"), entries.row, outer, weight)
        for moment in _moments(batch.plan, name) if with_positions else ():
            if method == TRUTH:
                along = _positions(batch.truth, name)[moment][entries.event]
            else:
                axis = binning.names.index(moment)
                along = position(binning, axis, entries.true_values[axis])
            sums.add((name, method, "position", moment), entries.row, outer, weight * along)
        for number, feature in enumerate(_true_features(batch, name)):
            sums.add(
                (name, method, "feature", str(number)), entries.row, outer, weight * feature[entries.event]
            )


def _fill_events(name: str, batch: Batch, sums: Sums, with_positions: bool) -> None:
    """Fill a measurement of plain events. This is quicker, since all variations have the same true bins."""
    truth, weight = batch.truth, batch.events.weight
    outer = truth.once(("migration", name), lambda: _true_cells(truth, name))

    def weighted_positions() -> dict[str, Floats]:
        return {moment: weight * along for moment, along in _positions(truth, name).items()}

    if not with_positions:
        moments = {}
    elif weight is truth.events.weight:
        moments = truth.once(("moments", name), weighted_positions)
    else:
        moments = weighted_positions()
    weights: dict[Key, Floats] = {("counts",): weight}
    weights |= {("position", moment): weighted for moment, weighted in moments.items()}
    weights |= {("feature", str(n)): weight * each for n, each in enumerate(_true_features(batch, name))}
    for method in [TRUTH] if batch.is_predicting else _methods(batch.plan, name):
        for key, weighted in weights.items():
            if method == TRUTH:
                unselected = np.full(len(weight), no_place(batch.plan.bins[name].reco))
                sums.add((name, method, *key), unselected, outer, weighted)
            else:
                add_events(batch, sums, (name, method, *key), outer, weighted)
        if method != TRUTH and batch.variation == NOMINAL and spread_axes(batch, name, method):
            sums.add((name, method, "whole"), batch.rows(method, name), outer)


def _true_features(batch: Batch, name: str) -> list[Singles]:
    names = _features(batch.plan, name)
    return list(true_features(batch.truth, names)) if names and batch.variation == NOMINAL else []


def _fill_means(name: str, batch: Batch, sums: Sums) -> None:
    settings, truth = batch.plan.analysis.measurements[name], batch.truth
    entries = entries_at(batch, name, TRUTH)
    weight, group = batch.events.weight, truth.group
    quantities = true_entries(truth, settings.per)
    assert quantities is not None  # as in any simulation
    if not settings.counts_events:
        weight = weight[entries.event] * (1 if entries.weight is None else abs(entries.weight))
        group = group[entries.event]
    column = np.where(entries.counted, entries.bin, -1)
    for quantity in _averaged(batch.plan, name):
        sums.add(
            (name, TRUTH, "mean", quantity),
            column,
            group,
            weight * values_at(quantities, quantity, entries.rows),
        )


def _true_cells(truth: Truth, name: str) -> Integers:
    column, inside = truth.bins(name)
    cells = 2 * truth.group
    cells += ~inside
    cells *= place_count(truth.plan.bins[name].truth)
    cells += column
    return cells


def _positions(truth: Truth, name: str) -> dict[str, Floats]:
    """Each event's true place along each axis, or for a Born sample its `BORN_MOMENTS`."""

    def compute() -> dict[str, Floats]:
        binning, true = truth.plan.bins[name].truth, truth.quantities
        if true is None:
            return {}
        if truth.plan.slice.role == "born":
            return dict(zip(BORN_MOMENTS, np.nan_to_num([np.log(true["q2"]), 1 / true["q2"]]), strict=True))
        axes = {moment: binning.names.index(moment) for moment in _moments(truth.plan, name)}
        return {moment: position(binning, axis, true[moment]) for moment, axis in axes.items()}

    return truth.once(("positions", name), compute)


FILLER = MigrationSums()
