"""Reweighting the simulation to the data in quantities that are not unfolded.

An event's weight is linear in its true features, and is fitted so that the simulation's measured features
have the data's means. A cell of the response then needs only its mean true features, and no second pass
over the events.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...model.arrays import Floats
from .reweighting import MAX_FACTOR

PRIOR_WIDTH = 0.2  # of the weight's change for one standard deviation of a feature
MISFIT = 0.02  # no detector is simulated so well that a mean agrees better, in standard deviations
MAX_SPREAD = 0.5  # the standard deviation of the weights
REACH = 5  # standard deviations from the selected events, beyond which the data say nothing
ROUNDING = 1e-10  # of a variance, relative to the mean square


class Moments(NamedTuple):
    """Sums over selected events, each with a vector v of 1 and its features."""

    products: Floats  # Σ w v vᵀ
    variance: float  # Σ w²


def _standardising(covariance: Floats, means: Floats) -> Floats:
    """The matrix to uncorrelated features of unit variance. Constant and repeated ones drop out."""
    sizes = np.sqrt(abs(covariance.diagonal()) + means**2)
    sizes[sizes == 0] = np.inf
    variances, axes = np.linalg.eigh(covariance / np.outer(sizes, sizes))
    kept = variances > ROUNDING
    return np.asarray((axes[:, kept] / np.sqrt(variances[kept])).T / sizes)


def further_factors(
    simulation: Moments, data: Moments, backgrounds: Sequence[Moments], true: Floats
) -> Floats:
    """The weight for each column of true features.

    The simulation's v has its true features after the measured ones.
    """
    signal = data.products[0] - sum(background.products[0] for background in backgrounds)
    simulated = simulation.products[0, 0]
    if signal[0] <= 0 or simulated <= 0:
        return np.ones(true.shape[1])
    means = simulation.products[0] / simulated
    covariance = simulation.products / simulated - np.outer(means, means)

    # A feature that is always zero in some sample, as for lack of particles, cannot be compared.
    samples = [sample for sample in (data, *backgrounds) if sample.variance > 0]
    seen = np.flatnonzero(np.all([sample.products.diagonal() != 0 for sample in samples], axis=0))
    truth = np.arange(len(signal), len(means))
    of_seen = _standardising(covariance[np.ix_(seen, seen)], means[seen])
    of_truth = _standardising(covariance[np.ix_(truth, truth)], means[truth])

    # Least squares, with a prior that holds what the detector hardly sees.
    response = of_seen @ covariance[np.ix_(seen, truth)] @ of_truth.T
    differences = of_seen @ (signal[seen] / signal[0] - means[seen])
    variance = sum(sample.variance for sample in samples) / signal[0] ** 2
    variance += simulation.variance / simulated**2 + MISFIT**2
    prior = variance / PRIOR_WIDTH**2 * np.eye(len(of_truth))
    slopes = np.linalg.solve(response.T @ response + prior, response.T @ differences)
    slopes /= max(1, np.linalg.norm(slopes) / MAX_SPREAD)

    places = of_truth @ (true - means[truth, None])
    places /= np.maximum(1, np.linalg.norm(places, axis=0) / REACH)
    return np.asarray(np.clip(1 + slopes @ places, 1 / MAX_FACTOR, MAX_FACTOR))
