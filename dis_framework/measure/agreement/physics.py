"""Giving the simulation the data's physics: a smooth weight in the true y and Q².

Its logarithm is a polynomial plus a grid of Gaussians, fitted to the measured y and Q² by iteratively
reweighted least squares (J. A. Nelder and R. W. M. Wedderburn, J. R. Stat. Soc. A 135 (1972) 370).
"""

import math

import numpy as np
from scipy.ndimage import map_coordinates

from ...model.arrays import Floats
from .cells import PLANE, PLANE_STEP, SimulatedTally, Tally, weight_per_event

SPACING = 0.8  # of the Gaussians, in ln y and ln Q². The cross section has no narrower structure.
MOST_PER_AXIS = 9
PRIOR_WIDTHS = 30.0, 3.0, 1.0, 0.3  # of the constant, the slopes, the curvatures and the Gaussians
MISFIT = 0.02  # no cell is described better than this, however many events it has
STEPS, LONGEST_STEP = 20, 1.5


def _terms(position: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """Each term at some points, of shape (points, terms), and the widths of their priors."""
    inside = np.clip(position.T, low - 1, high + 1).T
    u, v = (inside - (low + high)[:, None] / 2) * PLANE_STEP / 2
    along = []
    for values, start, stop in zip(inside, low, high, strict=True):
        count = min(math.ceil((stop - start) * PLANE_STEP / SPACING) + 1, MOST_PER_AXIS)
        width = max((stop - start) / max(count - 1, 1), SPACING / PLANE_STEP)
        along.append(np.exp(-(((values[:, None] - np.linspace(start, stop, count)) / width) ** 2)))
    gaussians = (along[0][:, :, None] * along[1][:, None, :]).reshape(len(u), -1)
    terms = np.column_stack([np.ones(len(u)), u, v, u * u, u * v, v * v, gaussians])
    return terms, np.repeat(PRIOR_WIDTHS, [1, 2, 3, gaussians.shape[1]])


def physics_weights(data: Tally, background: Tally, simulated: SimulatedTally) -> Floats:
    """The weight at each node of the plane. All three are tallied by their measured place in it."""
    size = math.prod(PLANE)
    is_filled = simulated.tally.weights > 0
    cell, (expected, squares) = simulated.tally.cell[is_filled], np.array(simulated.tally[1:])[:, is_filled]
    observed, subtracted = data.dense(size)[:, cell], background.dense(size)[:, cell]
    signal, event_weight = observed[0] - subtracted[0], weight_per_event(observed)
    if not len(cell) or signal.sum() <= 0:
        return np.ones(PLANE)

    position = simulated.position[:, is_filled]
    low, high = np.quantile(position, [1e-3, 1 - 1e-3], axis=1, weights=expected**0.5, method="inverted_cdf")
    terms, widths = _terms(position, low, high)
    scale, coefficients = signal.sum() / expected.sum(), np.zeros(len(widths))
    for _ in range(STEPS):
        ratio = scale * np.exp(terms @ coefficients)
        fitted = ratio * expected
        variances = event_weight * (fitted + abs(subtracted[0])) + subtracted[1]
        variances += ratio**2 * squares + (MISFIT * fitted) ** 2
        curvature = (terms.T * (fitted**2 / variances)) @ terms + np.diag(widths**-2)
        slope = terms.T @ (fitted * (signal - fitted) / variances) - coefficients / widths**2
        step = np.linalg.solve(curvature, slope)
        longest = abs(terms @ step).max()
        coefficients += step / max(1, longest / LONGEST_STEP)
        if longest < 1e-2:
            break
    nodes = np.indices(PLANE, dtype=np.float64).reshape(2, -1)
    return np.asarray(scale * np.exp(_terms(nodes, low, high)[0] @ coefficients).reshape(PLANE))


def with_physics(simulated: SimulatedTally, weights: Floats) -> Tally:
    """Each cell times the weight at its mean true place."""
    logarithms = map_coordinates(np.log(weights), simulated.position, order=1, mode="nearest")
    return simulated.tally.times(np.exp(logarithms))
