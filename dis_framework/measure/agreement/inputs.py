"""One measured quantity of the data against the simulation's, once that has the data's physics."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtr

from ...model.arrays import Floats, Integers, Mask, quotient, summed
from .cells import consecutive_groups, weight_per_event

BIN_EVENTS = 30  # the fewest that are expected in a bin
NOTABLE = 2.5  # errors, from which a bin's difference counts towards the effect


class Difference(NamedTuple):
    """How the data differ."""

    p_value: float
    chi2: float
    excess: Floats  # data/simulation − 1 at each place, and zero where that is not notable
    worst: Integers  # the places of the stretch that differs most
    worst_excess: float  # infinite if the simulation has nothing there


def difference(data: Floats, background: Floats, expected: Floats, tolerance: Floats | float) -> Difference:
    """Compare the shapes. Each argument has the sums of weights and of their squares in its two rows.

    The simulation is scaled to the typical bin, so that a hole or a bump does not move the others.
    `tolerance` is the relative difference that physics alone may leave, at all places or at each.
    """
    event_weight = weight_per_event(data.sum(axis=1, keepdims=True))[0]
    worth = event_weight + expected[1].sum() / expected[0].sum()
    contents = np.maximum(expected[0] + background[0], data[0] / 3)  # so that no excess hides in a wide bin
    groups = consecutive_groups(contents / worth, BIN_EVENTS, 1_000_000)
    observed, subtracted, signal = (
        np.array([summed(groups, row) for row in sums]) for sums in (data, background, expected)
    )
    is_simulated = signal[0] > 0
    ratios = quotient(observed[0] - subtracted[0], signal[0].clip(0))
    scale = float(np.quantile(ratios, 0.5, weights=signal[0].clip(0), method="inverted_cdf"))
    scale = scale if scale > 0 else 1.0
    residuals = observed[0] - subtracted[0] - scale * signal[0]

    # Halfway between the two, the variance makes a count's tails nearly Gaussian.
    middle = abs(observed[0] - residuals * 2 / 3)
    variances = weight_per_event(observed) * middle + subtracted[1] + scale**2 * signal[1]
    variances += (scale * summed(groups, tolerance * expected[0])) ** 2
    pulls = residuals / np.sqrt(variances)
    slopes = signal[0] / np.sqrt(variances)
    free = pulls - slopes * (slopes @ pulls) / (slopes @ slopes)  # the scale is not under test
    of_all = chdtrc(max(len(free) - 1, 1), free @ free)
    of_worst = 2 * ndtr(-abs(free).max()) * len(free)
    is_notable = abs(pulls) > NOTABLE
    excess = np.where(is_notable & is_simulated, ratios / scale - 1, 0)
    # Where the simulation has no events, it cannot say in which bins the data's lie. So all get their share.
    excess += residuals[is_notable & ~is_simulated].sum() / (scale * signal[0].sum())
    worst = _worst_stretch(pulls)
    worst_excess = quotient(residuals[worst].sum(), scale * signal[0, worst].sum().clip(0), np.inf)
    p_value = float(min(2 * of_all, 2 * of_worst, 1))
    return Difference(
        p_value, float(free @ free), excess[groups], np.flatnonzero(worst[groups]), float(worst_excess)
    )


def _worst_stretch(pulls: Floats) -> Mask:
    """The neighbouring bins that differ notably in one direction, and together most significantly."""
    signs = np.sign(pulls) * (abs(pulls) >= min(NOTABLE, abs(pulls).max()))
    stretches = np.cumsum(np.diff(signs, prepend=signs[0]) != 0)
    return np.asarray(stretches == summed(stretches, signs**2 * pulls**2).argmax())
