"""Each measurement of a run as the plain record that `evaluate` takes."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..config.measurement import Bins, Measurement
from ..measure.spectra.cross_section import bin_centres
from ..model.arrays import Floats
from ..model.quantity import Quantity, standard_quantity
from ..support.on_demand import OnDemand
from .evaluation import Task
from .steps.cross_sections import conversion_of
from .steps.unfolding import Options
from .sums.born_level import born_level_of
from .sums.conditions import Conditions, conditions_of
from .sums.measurement import generated_bins, method_sums, true_means
from .sums.products import Products
from .sums.run import RunRecord
from .sums.weighting import Weighting


def bin_points(run: RunRecord, name: str, conditions: Conditions) -> Floats:
    """Where each of a measurement's values is quoted."""
    analysis = run.analysis
    centres = bin_centres(analysis.measurements[name].true_bins, conditions.phase_space, run.beams)
    chosen = analysis.cross_section.points_of(analysis.measurements).get(name, centres)
    return np.where(np.isnan(chosen), centres, chosen)


def weight_of(quantities: Mapping[str, Quantity], settings: Measurement) -> tuple[str, str]:
    """The label and the unit of an entry's weight."""
    if (weight := settings.weight) is None:
        return "", ""
    quantity = (
        quantities.get(f"{settings.per}.{weight}") or quantities.get(weight) or standard_quantity(weight)
    )
    return quantity.label, f"[{quantity.label}]" if quantity.unit is None else quantity.unit


def task_of(
    weighting: Weighting, name: str, bins: Mapping[str, Bins], products: Products, within: str | None = None
) -> Task:
    """A measurement's task. `within` names the multiplicity, if it is wanted only to divide that."""
    run, analysis = weighting.run, weighting.analysis
    settings, conditions = analysis.measurements[name], conditions_of(weighting, name)
    if within is not None:  # a factor on the result acts on the ratio, and so on its numerator alone
        systematics = {
            n: [replace(side, factor=1.0) for side in sides] for n, sides in conditions.systematics.items()
        }
        conditions = replace(conditions, systematics=systematics)

    truth = settings.labelled_bins(run.quantities)
    born_level = None if within else born_level_of(weighting, name, conditions)
    label, unit = weight_of(run.quantities, settings)
    unfolding = settings.unfolding or analysis.unfolding
    return Task(
        name=name,
        settings=settings,
        options=Options(
            unfolding,
            analysis.reweight,
            settings.refits_variations,
            conditions.is_projection,
            analysis.smooth_shifts,
        ),
        conditions=conditions,
        conversion=conversion_of(truth, bin_points(run, name, conditions), conditions, born_level),
        sums=OnDemand(
            analysis.methods_of(name),
            lambda method: method_sums(weighting, (name, method), bins[name], products, within or name),
        ),
        has_events=generated_bins(weighting, name)[1] > 0,
        means=true_means(weighting, name),
        failing=frozenset(method for test in run.verdict for own, method in test.blames if own == name),
        spin_theory=analysis.cross_section.theory("neutral") if settings.measures_a1 else None,
        weight=label,
        unit=unit,
        events=task_of(weighting, settings.per_event, bins, products, name) if settings.per_event else None,
    )
