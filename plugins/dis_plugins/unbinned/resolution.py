"""How finely the detector resolves each observable, which sets how many cosines it needs."""

import numpy as np
from scipy.special import ndtri

from dis_framework import EventProblem, Floats, Integers
from dis_framework.model.event_basis import EventBasis

SAMPLE = 5000  # events
FINEST = 200  # frequency
QUARTILE = 2**0.5 * ndtri(0.625)  # the lower one of |a − b|, for standard normal a and b


def resolutions(problem: EventProblem) -> tuple[Floats, Floats]:
    """Of the true observables and of the measured ones, as standard deviations of their ranks."""
    events = np.flatnonzero(problem.selected & problem.fiducial & (problem.weights != 0))
    events = events[:: 1 + len(events) // SAMPLE]
    true, measured = (
        EventBasis.of(values, problem.weights[events], 0).ranks(values)
        for values in (problem.truth[events], problem.reco[events])
    )
    return _scatter(true, measured), _scatter(measured, true)


def _scatter(ranks: Floats, others: Floats) -> Floats:
    """Of each observable, between events that are neighbours in whichever of the others tells most about it.

    The lower quartile stands for the events that are measured best.
    """
    quartiles = [np.quantile(abs(np.diff(ranks[:, np.argsort(other)])), 0.25, axis=1) for other in others]
    return np.asarray(np.maximum(np.min(quartiles, axis=0) / QUARTILE, 1 / SAMPLE))


def affordable(frequencies: Floats, total: int) -> Integers:
    """The frequencies, with the highest cut back until they sum to no more than `total`."""
    capped = np.minimum(frequencies.astype(np.int64), np.arange(FINEST + 1)[:, None])
    return np.asarray(capped[capped.sum(axis=1) <= total][-1])
