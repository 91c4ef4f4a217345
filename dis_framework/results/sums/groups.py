"""How each variation changes random groups of the simulated events, as samples of a shift's noise."""

from collections.abc import Sequence

import numpy as np

from ...config.measurement import Bins
from ...fill.output import lookup
from ...fill.slices import NOISE_GROUPS, NOMINAL, TRUTH, Level
from ...measure.binned.layout import Grouped
from ...model.arrays import Floats, summed
from ...plugin.systematic import Variation
from .signs import flat_indices
from .weighting import Weighting


def has_groups(weighting: Weighting) -> bool:
    """Whether the run has filled the random groups. Results of the formats before 3 lack them."""
    return bool(lookup(weighting.run.with_role("simulation")[0].sums, "groups", NOMINAL))


def grouped_sums(weighting: Weighting, level: Level, bins: Bins, label: str, variation: Variation) -> Grouped:
    """One level's sums under a variation, or the nominal ones."""
    analysis = weighting.analysis

    def by_group(samples: Sequence[str], method: str) -> Floats:
        binning = bins.truth if method == TRUTH else bins.reco
        sums = weighting.filled(samples, "groups", level[0], method, variation=label)
        cells = flat_indices(binning, sums.index("place")) * NOISE_GROUPS + sums.index("group")
        return summed(cells, sums.sums[0], (len(binning) + 3) * NOISE_GROUPS).reshape(-1, NOISE_GROUPS)

    signal = variation.response or analysis.named("simulation")
    backgrounds = np.zeros((len(bins.reco) + 3, NOISE_GROUPS))
    for name in analysis.named("background"):
        backgrounds += weighting.background_scale(name, label, variation) * by_group([name], level[1])
    return Grouped(by_group(signal, level[1]), by_group(signal, TRUTH), backgrounds)
