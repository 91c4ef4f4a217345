"""Event weights in training, negative ones included."""

import numpy as np

from dis_framework import Floats

LEVELS = 20


def levelled(weights: Floats, measured_q2: Floats) -> Floats:
    """The weights over their typical size at each event's measured Q².

    A factor that depends on the inputs alone leaves the best estimate for every event as it is. Without it
    the heavily weighted slice at the lowest Q² would be all that the network learns.
    """
    groups = np.array_split(np.argsort(measured_q2), LEVELS)
    centres = [np.log(np.median(measured_q2[group])) for group in groups]
    sizes = [np.log(np.abs(weights[group]).mean()) for group in groups]
    return np.asarray(weights / np.exp(np.interp(np.log(measured_q2), centres, sizes)))


def effective_count(weights: Floats) -> float:
    """The number of unweighted events with the same statistical power."""
    return float(max(weights.sum(), 0) ** 2 / (weights @ weights)) if weights.any() else 0.0


def quantile(values: Floats, weights: Floats, level: float) -> float:
    """The first value at which the summed weights reach the level."""
    order = np.argsort(values)
    summed = np.cumsum(weights[order])
    return float(values[order[np.argmax(summed >= level * summed[-1])]])
