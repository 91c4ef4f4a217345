"""Moments of the quantities that are not unfolded, by which the simulation is reweighted to the data."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...fill.slices import Level
from ...fill.sparse import SparseHist
from ...measure.binned.further import Moments, further_factors
from ...model.arrays import Floats, quotient
from ...plugin.systematic import Variation, side_labels
from .run import RunRecord
from .weighting import Weighting


class FurtherSums(NamedTuple):
    """What one measurement by one method knows of the further quantities."""

    label: str  # of the variation that takes the reweighting back
    simulation: Moments  # of the selected events' measured features, and then their true ones
    data: Moments  # of the measured features
    backgrounds: Sequence[Moments]
    cells: Floats  # the mean true features in each cell of the nominal response, as columns

    @property
    def factors(self) -> Floats:
        """The weight of each cell."""
        return further_factors(self.simulation, self.data, self.backgrounds, self.cells)


def systematic_of(run: RunRecord, measurement: str) -> str | None:
    """The name of a measurement's systematic from the reweighting, or None if it has none."""
    simulation = run.with_role("simulation")[0].sums.get("further", {})
    if not run.analysis.reweight or not any(measurement in filled for filled in simulation.values()):
        return None
    name = "reweighting"
    while name in run.variations:  # the user's own keeps its name
        name = f"further {name}"
    return name


def further_sums(weighting: Weighting, level: Level) -> FurtherSums | None:
    """Read one level's sums, if it is reweighted."""
    analysis = weighting.analysis
    if (systematic := systematic_of(weighting.run, level[0])) is None:
        return None

    def summed(samples: Sequence[str], filler: str, *what: str) -> SparseHist:
        return weighting.filled(samples, filler, *level, *what)

    def moments(samples: Sequence[str]) -> Moments:
        products = summed(samples, "further", "products").along("pair")[0]
        size = math.isqrt(len(products))
        return Moments(products.reshape(size, size), summed(samples, "further", "events").sums[1].sum())

    simulation, data = analysis.named("simulation"), moments(analysis.named("data"))
    backgrounds = [moments([name]) for name in analysis.named("background")]
    counts = summed(simulation, "migrations", "counts")
    features = [summed(simulation, "migrations", "feature", str(n)) for n in range(len(data.products) - 1)]
    cells = np.array([quotient(feature.at(counts.cells), counts.sums[0]) for feature in features])
    (label,) = side_labels(systematic, [Variation()])
    return FurtherSums(label, moments(simulation), data, backgrounds, cells)
