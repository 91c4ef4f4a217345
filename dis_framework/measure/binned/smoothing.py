"""Taking the statistical noise out of a systematic shift, as far as that noise warrants.

The noise comes as samples: columns whose products with themselves add up to its covariance. They are the
deviations of random groups of the simulated events from their mean.
"""

from itertools import combinations_with_replacement

import numpy as np
from scipy.special import fdtrc, stdtrit

from ...model.arrays import Floats, Integers
from ...model.binning import Binning
from .reweighting import position

NEEDED = (0.01, 0.01, 0.01, 0.002, 0.002)  # by degree, the p-value below which its terms are more than noise
WINDING = 3  # a shift that needs this degree may well have more structure
BINS_PER_TERM = 2
MISFIT = 0.001  # the p-value below which no polynomial describes the shift
OUTLIER = 3.0  # times its noise, from which a bin keeps its own distance from the curve


def smoothed(binning: Binning, shift: Floats, noise: Floats, sizes: Floats, precisions: Floats) -> Floats:
    """The relative shift as the lowest polynomial that its noise allows, in each category on its own.

    Bins that stand out keep their values. So do all, if no polynomial describes the others.

    Args:
        binning: The bins.
        shift: One number for each.
        noise: Its samples, of shape (bins, groups).
        sizes: The bins' contents, to which the shift is relative.
        precisions: Their errors from the simulation's statistics, which say what noise is usual in each.
    """
    own = np.linalg.norm(noise, axis=1)
    # A bin in which few events happened to move is no better known for that.
    errors = np.maximum(own / 1.5, precisions * np.median(own / precisions))
    terms, degrees = _terms(binning)
    categories, result = binning.projected(sorted(binning.categories)).lower, shift.copy()
    for category in np.unique(categories, axis=0):
        bins = np.flatnonzero((categories == category).all(axis=1) & (errors > 0))
        fewest = len(bins) / 2
        while len(bins) > fewest:
            units = errors[bins, None]
            design = terms[bins] * sizes[bins, None] / units
            curve, rest, fits = _polynomial(design, degrees, shift[bins] / errors[bins], noise[bins] / units)
            if fits:
                result[bins] = curve * errors[bins]
                break
            is_worst = (abs(rest) > abs(rest).max() / 2) & (abs(rest) * errors[bins] > OUTLIER * own[bins])
            bins = bins[~is_worst & is_worst.any()]

    # The non-negative garrote of L. Breiman, Technometrics 37 (1995) 373.
    distance = shift - result
    is_far = abs(distance) > OUTLIER * own
    result[is_far] += distance[is_far] - (OUTLIER * own[is_far]) ** 2 / distance[is_far]
    return result


def _terms(binning: Binning) -> tuple[Floats, Integers]:
    """The products of the bins' places along the axes, as columns, and their rising degrees."""
    places = [  # from −1 to 1
        position(binning, axis, binning.lower[:, axis]) + position(binning, axis, binning.upper[:, axis]) - 3
        for axis in binning.continuous
    ]
    factors = [each for n in range(len(NEEDED)) for each in combinations_with_replacement(places, n)]
    terms = [np.ones(len(binning)) * np.prod(each, axis=0) for each in factors]
    return np.transpose(terms), np.array([len(each) for each in factors])


def _polynomial(
    design: Floats, degrees: Integers, pulls: Floats, noise: Floats
) -> tuple[Floats, Floats, bool]:
    """The fit up to the highest degree that is needed, what all degrees leave, and whether that is noise."""
    is_affordable = BINS_PER_TERM * np.searchsorted(degrees, degrees, side="right") <= max(len(pulls), 2)
    design, degrees = design[:, is_affordable], degrees[is_affordable]
    is_new = abs(np.linalg.qr(design).R.diagonal()) > 1e-8 * np.linalg.norm(design[:, 0])
    basis, degrees = np.linalg.qr(design[:, is_new]).Q, degrees[is_new]

    coefficients, their_noise, highest = basis.T @ pulls, basis.T @ noise, -1
    for degree in np.unique(degrees):
        if p_value_of(coefficients[degrees == degree], their_noise[degrees == degree]) < NEEDED[degree]:
            highest = degree
    rest = pulls - basis @ coefficients
    fits = len(pulls) == 1 or p_value_of(rest, noise - basis @ their_noise) >= MISFIT
    curve = basis @ (coefficients * (degrees <= highest))
    if highest >= WINDING:
        # The rest counts by the share of its power that is no noise, as in James and Stein.
        power = np.sum((pulls - curve) ** 2)
        of_noise = np.sum(noise**2) - np.sum(their_noise[degrees <= highest] ** 2)
        curve += (pulls - curve) * (1 - of_noise / max(power, of_noise, 1e-100))
    return curve, rest, fits


def smallest_common_shift(noise: Floats) -> float:
    """The size from which a shift that is the same in all bins survives more often than not.

    `noise` has the samples of its noise, in the same units.
    """
    variances = np.sum(noise**2, axis=1)
    if not variances.any():
        return 0.0
    weights = 1 / (variances + np.median(variances[variances > 0]))
    return float(
        stdtrit(noise.shape[1] - 1, 1 - NEEDED[0] / 2) * np.linalg.norm(weights @ noise) / weights.sum()
    )


def p_value_of(values: Floats, noise: Floats) -> float:
    """The chance that noise alone gives numbers as large, by an F test.

    Its degrees of freedom allow for correlated noise (H. Huynh and L. Feldt, J. Educ. Stat. 1 (1976) 69).
    """
    groups, products = noise.shape[1], noise.T @ noise
    if not (power := products.trace()):
        return float(not values.any())
    seen = power**2 / np.sum(products**2)
    freedom = np.clip((groups * seen - 2) / max(groups - 1 - seen, 1e-9), 1, len(values))
    return float(fdtrc(freedom, freedom * (groups - 1), values @ values / power))
