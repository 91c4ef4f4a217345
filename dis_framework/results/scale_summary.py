"""In words, how a run's periods and backgrounds are scaled."""

from collections.abc import Iterator

import numpy as np

from ..config.backgrounds import normalised
from ..config.periods import by_period
from ..model.cut import Cut
from .sums.control_regions import covariance
from .sums.distributions import data_over_simulation
from .sums.weighting import Weighting


def scale_statements(weighting: Weighting) -> list[str]:
    """A line for each period, each background from data, and each control region."""
    return [*_periods(weighting), *_from_data(weighting), *_control_regions(weighting)]


def _periods(weighting: Weighting) -> Iterator[str]:
    samples = by_period(weighting.analysis, list(weighting.analysis.samples))
    for period, luminosity in weighting.luminosities.items() if len(weighting.luminosities) > 1 else ():
        ratio = data_over_simulation(weighting, period)
        agreement = "" if ratio is None else f" Its data are {ratio:.3f} times the prediction."
        yield f"Period {period}: {luminosity:.5g} pb⁻¹, with {', '.join(samples[period])}.{agreement}"


def _from_data(weighting: Weighting) -> Iterator[str]:
    for name in weighting.analysis.named("background"):
        if (sample := weighting.analysis.samples[name]).is_recorded:
            _, factors = weighting.unfitted.factors([name])[0]
            cuts = f" with {_described(sample.selection)}" if sample.selection else ""
            yield f"Background {name}: from data{cuts}, scaled by {factors[0]:.4g}."


def _control_regions(weighting: Weighting) -> Iterator[str]:
    for number, name in enumerate(normalised(weighting.analysis)):
        fitted, region = weighting.normalisation, weighting.analysis.samples[name].normalise
        error = np.sqrt(covariance(weighting)[number, number])
        yield (
            f"Background {name}: normalised by {fitted.factors[name]:.4g} ± {error:.2g} in the control "
            f"region {_described(region)}, where {fitted.signal_shares[number]:.0%} of the data are signal."
        )


def _described(cuts: dict[str, Cut]) -> str:
    return " and ".join(cut.describe(name) for name, cut in cuts.items())
