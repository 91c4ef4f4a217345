"""The sums of modulations and of their products, from which asymmetries are unfolded.

The modulation k of an entry is "measured k" or "true k". No polarisation enters them: the sums are kept by
spin state, so that each state's weight, and its errors, can be applied later.
"""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np

from ...config.measurement import Measurement
from ...config.modulations import MEANS, split_by_polarisation
from ...config.polarisation import BEAMS
from ...config.sample import RESPONDING
from ...measure.binned.reweighting import position
from ...model.arrays import Floats, Integers
from ..axes import counting_axis, flat_axis, place_count
from ..batch import Batch
from ..binned_entries import entries_at, migrations
from ..comparing import selected_rows
from ..entries import true_entries
from ..modulated import counted_entries, injection, modulation_values
from ..output import Key
from ..plan import Plan
from ..product_sums import Product, product_axis, product_sums
from ..slices import NOMINAL, TRUTH
from ..sparse import cell_count
from ..spin_states import polarisations
from ..sums import BuiltInFiller, Declared, Sums
from .migrations import migration_axes

POLARISATION = ("polarisation",)  # the key of the mean polarisations in each spin state
BY_SIZE = ("polarisation by size",)  # and in narrow bins of their sizes, for the selected events
SIZES = 50  # for each beam


def _in_rows(settings: Measurement) -> list[Product]:
    unpolarised, polarised = split_by_polarisation(settings.modulations)
    products: list[Product] = [(), *((f"measured {k}",) for k in polarised + unpolarised)]
    products += [(f"measured {j}", f"measured {k}") for j, k in product(unpolarised, repeat=2)]
    products += [(f"error {k}",) * 2 for k in polarised]
    for j, k in product(polarised, repeat=2):
        pair = f"measured {j}", f"measured {k}"
        products += [pair, (f"square {j}", f"square {k}"), *((*pair, f"true {u}") for u in unpolarised)]
    return products


def _in_cells(settings: Measurement, places: list[str]) -> list[Product]:
    unpolarised, polarised = split_by_polarisation(settings.modulations)
    pairs = [*product(polarised, repeat=2), *product(unpolarised, repeat=2)]
    singles = [*places, *(f"{level} {k}" for level in ("measured", "true") for k in unpolarised)]
    return [(), *((name,) for name in singles), *((f"measured {j}", f"true {k}") for j, k in pairs)]


def _in_true_bins(settings: Measurement, places: list[str]) -> list[Product]:
    unpolarised, polarised = split_by_polarisation(settings.modulations)
    products: list[Product] = [(), ("injection",), *((name,) for name in places)]
    products += [(f"true {j}", f"true {k}") for j, k in product(unpolarised, repeat=2)]
    for k in unpolarised:
        products += [(f"true {k}",), (f"true {k}", "injection"), (f"factor {k}",) * 2]
    for k in polarised + unpolarised:
        squared = (f"true {k}",) * 2
        products += [squared, *((*squared, name) for name in (*MEANS, f"amplitude {k}"))]
    return products


def _places(plan: Plan, name: str) -> dict[str, int]:
    truth = plan.bins[name].truth
    return {f"place {axis}": axis for axis in truth.continuous}


class Asymmetries(BuiltInFiller):
    """Fills a measurement's measured "rows", the "cells" of its response, and its true "bins"."""

    varied = True
    takes_lost = True

    def declare(self, plan: Plan) -> Declared:
        declared: dict[Key, list[Any]] = {}
        polarisation, role = plan.polarisation, plan.slice.role
        means: list[Product] = [(), *((beam,) for beam in BEAMS), BEAMS]
        if polarisation is not None and polarisation.per_event:
            signs = [(f"sign {beam}",) * power for beam in BEAMS for power in (1, 2)]
            declared[POLARISATION] = [product_axis([*means, *signs])]
        stated = [each.polarisation for each in plan.analysis.samples.values() if each.polarisation]
        if polarisation is not None and any(each.per_event for each in stated):
            declared[BY_SIZE] = [product_axis(means), counting_axis(SIZES**2, "size")]
        for name, settings in plan.analysis.measurements.items() if role != "born" else ():
            if not settings.asymmetries:
                continue
            bins, places = plan.bins[name], list(_places(plan, name))
            for method in plan.analysis.methods_of(name):
                declared[name, method, "rows"] = [product_axis(_in_rows(settings)), migration_axes(bins)[0]]
                if role in RESPONDING:
                    products = _in_cells(settings, places)
                    declared[name, method, "cells"] = [product_axis(products), *migration_axes(bins)]
            if role in RESPONDING or (role == "data" and settings.inject):
                products = _in_true_bins(settings, places)
                declared[name, TRUTH, "bins"] = [product_axis(products), flat_axis(bins.truth, "truth", "")]
        return declared

    def fill(self, batch: Batch, sums: Sums) -> None:
        def add(
            key: Key, event: Integers, place: Integers, weight: Floats, columns: dict[str, Floats]
        ) -> None:
            axes = sums.axes(key)
            outer = batch.truth.group[event] * cell_count(axes[1:-2]) + place
            sums.keep(key, product_sums(axes, outer, weight, columns))

        for key in sums.declared:
            if key == POLARISATION:
                _fill_polarisation(batch, add)
            elif key == BY_SIZE:
                _fill_by_size(batch, add)
            elif key[2] == "rows":
                _fill_measured(batch, key[0], key[1], add)
            elif key[2] == "bins" and (batch.variation == NOMINAL or _follows_weights(batch, key[0])):
                _fill_true(batch, key[0], add)


Add = Callable[[Key, Integers, Integers, Floats, dict[str, Floats]], None]


def _follows_weights(batch: Batch, name: str) -> bool:
    """Whether a variation may change the true means of unpolarised modulations."""
    has_other_weights = batch.events.weight is not batch.truth.events.weight
    unpolarised, _ = split_by_polarisation(batch.plan.analysis.measurements[name].modulations)
    return has_other_weights and bool(unpolarised)


def _fill_polarisation(batch: Batch, add: Add) -> None:
    count, columns = len(batch.events), dict(zip(BEAMS, polarisations(batch.plan, batch.events), strict=True))
    columns |= {f"sign {beam}": np.sign(columns[beam]) for beam in BEAMS}
    add(POLARISATION, np.arange(count), np.zeros(count, np.int64), np.ones(count), columns)


def _fill_by_size(batch: Batch, add: Add) -> None:
    rows = selected_rows(batch)
    degrees = polarisations(batch.plan, batch.events)[:, rows]
    lepton, hadron = np.minimum(abs(degrees) * SIZES, SIZES - 1).astype(np.int64)
    columns = dict(zip(BEAMS, degrees, strict=True))
    add(BY_SIZE, rows, lepton * SIZES + hadron, batch.events.weight[rows], columns)


def _fill_measured(batch: Batch, name: str, method: str, add: Add) -> None:
    plan, settings = batch.plan, batch.plan.analysis.measurements[name]
    event, row, count = counted_entries(batch, name, method)
    weight, seen = batch.events.weight[event] * count, slice(len(event))
    columns: dict[str, Floats] = {}
    entries = migrations(batch, name, method) if plan.slice.role in RESPONDING else None
    for k, measured in enumerate(modulation_values(batch, name, method)):
        true = measured  # for data and backgrounds, whose truth is never read
        if entries is not None and entries.true is not None:
            true = np.nan_to_num(entries.true(settings.modulations[k].formula)[seen])
        own = {"measured": measured, "true": true, "error": measured - true, "square": measured**2}
        columns |= {f"{what} {k}": values for what, values in own.items()}
    add((name, method, "rows"), event, row, weight, columns)
    if entries is None:
        return

    reco, truth = plan.bins[name]
    for place, axis in _places(plan, name).items():
        columns[place] = position(truth, axis, entries.true_values[axis][seen])
    cell = (~entries.inside[seen] * place_count(truth) + entries.column[seen]) * place_count(reco) + row
    main = np.flatnonzero(batch.truth.is_main[event]) if plan.parts > 1 else seen
    columns = {key: values[main] for key, values in columns.items()}
    add((name, method, "cells"), event[main], cell[main], weight[main], columns)


def _fill_true(batch: Batch, name: str, add: Add) -> None:
    settings, binning = batch.plan.analysis.measurements[name], batch.plan.bins[name].truth
    entries, quantities = entries_at(batch, name, TRUTH), true_entries(batch.truth, settings.per)
    assert quantities is not None
    inside = np.flatnonzero(entries.counted)

    def true(formula: str) -> Floats:
        return np.nan_to_num(quantities[formula][inside])

    columns = {quantity: true(formula) for quantity, formula in MEANS.items()}
    for place, axis in _places(batch.plan, name).items():
        columns[place] = position(binning, axis, true(binning.names[axis]))
    for k, modulation in enumerate(settings.modulations):
        amplitude = next((a for each, a in settings.injected.items() if each.is_same_as(modulation)), "0")
        formulas = {"true": modulation.formula, "factor": modulation.factor, "amplitude": amplitude}
        columns |= {f"{what} {k}": true(formula) for what, formula in formulas.items()}
    columns["injection"] = injection(settings, true, lambda term: 1.0 * (term == "UU"))
    event = entries.event[inside]
    add((name, TRUTH, "bins"), event, entries.bin[inside], batch.events.weight[event], columns)


FILLER = Asymmetries()
