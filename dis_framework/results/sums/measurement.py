"""The sums of one measurement by one method, as a plain record."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ...config.corrections import modes_of
from ...config.measurement import Bins
from ...fill.output import lookup
from ...fill.slices import MODES, NOMINAL, TRUTH, Level, generators
from ...fill.sparse import SparseHist
from ...measure.binned.layout import Cells, Grouped
from ...measure.spectra.entry_covariance import EntryProducts
from ...model.arrays import Floats, quotient
from ...model.matrices import Matrix
from ...plugin.systematic import Variation, side_labels
from ...support.on_demand import OnDemand
from .agreement import Slopes, response_slopes
from .further import FurtherSums, further_sums
from .groups import grouped_sums, has_groups
from .modulations import ModulationSums
from .products import Products
from .signs import cells_at
from .weighting import Weighting


class Simulation(NamedTuple):
    """The simulated signal and backgrounds, nominal or under one variation."""

    signal: Cells
    positions: list[Floats]  # along each continuous axis, the mean true place of each cell of the signal
    backgrounds: Mapping[str, Cells]


class Groups(NamedTuple):
    """What the noise of each shift follows from."""

    nominal: Grouped
    varied: Mapping[str, Grouped]  # by label
    resampled: Collection[str] = ()  # the labels that have changed or other events, and not just a scale


@dataclass(frozen=True, eq=False)
class MethodSums:
    """All that the steps need to know of the events, weighted to the luminosity.

    Attributes:
        level: The measurement and the method.
        bins: At both levels.
        data: The data, the pseudo-data, or what a projection expects.
        simulation: The nominal one.
        products: For the covariances. Those of `data` and `expected` need only give their correlations.
        data_products: Σ w² n nᵀ of the data, within this level.
        expected_products: Σ w n nᵀ of the simulation and the backgrounds, within this level.
        varied: By label, the simulation under each variation that changes it.
        alternative: The other generator's, if there is one.
        true_data: The signal of simulated data, if their truth is the simulation's kind.
        is_absolute: Whether the simulation predicts the number of data events.
        has_slices: Whether the data come in slices of Q², and so with different weights.
        slopes: How the response follows the detector, if that is calibrated.
        further: For the reweighting in quantities that are not unfolded, if there is one.
        whole: If events are spread, the nominal signal with each in its own bin.
        groups: The simulation in random groups, if there are systematics.
        modulations: Those of a measurement with asymmetries.
    """

    level: Level
    bins: Bins
    data: Cells
    simulation: Simulation
    products: Products
    data_products: Matrix
    expected_products: Matrix
    varied: Mapping[str, Simulation]
    alternative: Simulation | None = None
    true_data: Cells | None = None
    is_absolute: bool = True
    has_slices: bool = False
    slopes: Slopes | None = None
    further: FurtherSums | None = None
    whole: Cells | None = None
    groups: Groups | None = None
    modulations: ModulationSums | None = None


def cells_of(sums: SparseHist | None, bins: Bins) -> Cells:
    """The filled cells of a histogram of migrations."""
    assert sums is not None  # every slice with events fills its migrations
    return cells_at(bins, sums.index("reco"), sums.index("truth"), sums.index("outside") == 0, sums.sums)


def simulation_of(
    weighting: Weighting, level: Level, bins: Bins, label: str = NOMINAL, variation: Variation | None = None
) -> Simulation:
    """The simulation under a variation, or the nominal one."""
    analysis, variation = weighting.analysis, variation or Variation()
    settings, samples = analysis.measurements[level[0]], variation.response or analysis.named("simulation")

    def summed(names: Sequence[str], *what: str) -> SparseHist:
        return weighting.filled(names, "migrations", *level, *what, variation=label)

    signal, positions = summed(samples, "counts"), []
    if label == NOMINAL or settings.refits_variations:
        axes = [bins.truth.names[axis] for axis in bins.truth.continuous]
        positions = [
            quotient(summed(samples, "position", axis).at(signal.cells), signal.sums[0]) for axis in axes
        ]
    backgrounds = {}
    for name in analysis.named("background"):
        cells = cells_of(summed([name], "counts"), bins)
        scale = weighting.background_scale(name, label, variation)
        backgrounds[name] = cells._replace(sums=cells.sums * [[scale], [scale**2]])
    return Simulation(cells_of(signal, bins), positions, backgrounds)


def method_sums(
    weighting: Weighting, level: Level, bins: Bins, products: Products, within: str
) -> MethodSums:
    """Read one level's sums. `within` is their own measurement, or a multiplicity that they divide."""
    run, analysis, key = weighting.run, weighting.analysis, ("migrations", *level, "counts")
    has_backgrounds = bool(analysis.named("background"))
    has_asymmetries = bool(analysis.measurements[level[0]].asymmetries)
    variations = {
        label: side
        for name, sides in run.variations.items()
        for label, side in side_labels(name, sides).items()
        if side.changes_events or side.scales or side.response or (has_backgrounds and side.luminosity != 1)
    }
    simulated = partial(simulation_of, weighting, level, bins)
    others = generators(analysis, run.variations)[1:]
    definition = run.with_role("simulation")[0].origin.truth_definition
    has_truth = all(r.has_truth and r.origin.truth_definition == definition for r in run.observed_records)
    whole = weighting.summed(analysis.named("simulation"), "migrations", *level, "whole")
    groups, grouped = None, partial(grouped_sums, weighting, level, bins)
    if variations and has_groups(weighting):
        varied = OnDemand(list(variations), lambda label: grouped(label, variations[label]))
        resampled = [label for label, side in variations.items() if side.changes_events or side.response]
        groups = Groups(grouped(NOMINAL, Variation()), varied, resampled)
    return MethodSums(
        level=level,
        bins=bins,
        data=cells_of(weighting.observed(*key), bins),
        simulation=simulated(),
        products=_usable(products, within, analysis.methods_of(within)),
        data_products=products.data.block(level, level),
        expected_products=products.expected.block(level, level),
        varied=OnDemand(list(variations), lambda label: simulated(label, variations[label])),
        alternative=simulated(NOMINAL, Variation(response=others[0])) if others else None,
        true_data=cells_of(weighting.observed(*key, signal_only=True), bins) if has_truth else None,
        is_absolute=weighting.is_absolute,
        slopes=response_slopes(weighting, level, bins) if modes_of(analysis.corrections) else None,
        has_slices=len({record.slice.q2_range for record in run.observed_records}) > 1,
        further=further_sums(weighting, level),
        whole=None if whole is None else cells_of(whole, bins),
        groups=groups,
        modulations=ModulationSums(weighting, level, bins) if has_asymmetries else None,
    )


def _usable(products: Products, name: str, methods: Sequence[str]) -> Products:
    """The products, with a stand-in for those that cannot serve as correlations."""
    expected = products.expected
    counted = (
        block for pair, block in expected.blocks.items() if MODES not in pair and max(map(len, pair)) == 2
    )
    if any((block.data < 0).any() for block in counted):  # from negative event weights
        expected = EntryProducts((*products.simulation.key, "as data"), products.simulation.blocks)  # type: ignore[misc]
    is_projection = products.data is products.expected
    # Format 2 recorded the overlaps of methods for the simulation alone.
    has_pairs = all(products.data.has((name, a), (name, b)) for a, b in combinations(methods, 2))
    data = products.data if has_pairs and not is_projection else expected
    return products._replace(data=data, expected=expected)


def generated_bins(weighting: Weighting, name: str, role: str = "simulation", *what: str) -> Floats:
    """The sums of weights and of their squares in each true bin. An entry's weight counts by its size.

    `what` is the end of the key of other sums than the counts.
    """
    analysis = weighting.analysis
    level = TRUTH if role == "born" or not analysis.methods else analysis.methods_of(name)[0]
    sums = weighting.filled(analysis.named(role), "migrations", name, level, *(what or ["counts"]))
    places = len(analysis.measurements[name].true_bins) + 3
    columns, inside = sums.index("truth") % places, sums.index("outside") == 0
    return np.array([np.bincount(columns, row * inside, places)[1:-2] for row in sums.sums])


def true_means(weighting: Weighting, name: str) -> dict[str, Floats]:
    """The simulation's mean x, Q² and value along each axis, in each of a measurement's bins."""
    samples, key = weighting.analysis.named("simulation"), (name, TRUTH, "mean")
    recorded = lookup(weighting.run.records_of(samples)[0].sums, "migrations", NOMINAL, *key) or {}
    totals, means = generated_bins(weighting, name)[0], {}
    for quantity in dict.fromkeys(["x", "q2", *weighting.analysis.measurements[name].truth.names]):
        sums = weighting.summed(samples, "migrations", *key, quantity) if quantity in recorded else None
        if sums is not None:
            means[quantity] = quotient(sums.along("truth")[0, 1:-2], totals, np.nan)
    return means
