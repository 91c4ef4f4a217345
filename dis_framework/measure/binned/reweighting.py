"""Giving the simulation the data's slope inside each bin and beyond the edges.

Unfolding frees each bin's content, but takes the shape inside the bin, and the rate of fakes from just
outside, from the simulation. Each cell of the response knows its events' mean true position, so a smooth
function of that position can be fitted to the data and applied with no second pass over the events.
"""

from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from ...model.arrays import Floats
from ...model.binning import Binning
from ...model.response import Counts
from .layout import ResponseCells

REACH = 0.25  # how far positions go beyond the bins, as a share of their range
MAX_FACTOR = 4  # about the mean
MISFIT = 0.03  # a polynomial describes no bin better than this, however many events it has
BINS_PER_TERM = 3


def position(binning: Binning, axis: int, values: Floats) -> Floats:
    """Places along an axis, from 1 at its lowest edge to 2 at its highest, where its bins are even."""
    ends = binning.edges[axis][[0, -1]]
    if binning.is_logarithmic(axis):
        with np.errstate(divide="ignore", invalid="ignore"):
            values, ends = np.log(values), np.log(ends)
    places = values - ends[0]
    places *= 1 / (ends[1] - ends[0])
    places += 1
    places[np.isnan(places)] = 1 - REACH
    return np.asarray(np.clip(places, 1 - REACH, 2 + REACH, out=places))


class Reweighted(NamedTuple):
    """A simulation with the data's slopes, and how those depend on the data."""

    cells: ResponseCells
    # The fit follows the data's fluctuations. By detector-level flat index, a change d of the data moves
    # what the response makes of a given true spectrum by feedback[0] @ feedback[1] @ d.
    feedback: tuple[Floats, Floats] | None


def _category_terms(cells: ResponseCells) -> list[Floats]:
    """A constant for each category but the first, so that no slope has to stand in for their difference."""
    truth = cells.truth
    if not truth.categories:
        return []
    corners = truth.projected(sorted(truth.categories)).lower
    category = np.pad(np.unique(corners, axis=0, return_inverse=True)[1], 1)[cells.column]
    return [1.0 * (category == number) for number in range(1, category.max() + 1)]


def reweighted(cells: ResponseCells, places: list[Floats], signal: Counts) -> Reweighted:
    """The cells times a polynomial in their places, fitted by least squares so that they match `signal`."""
    spectrum = cells.spectrum
    terms = [np.ones(len(cells.row))]
    places = [np.clip(along, 1 - REACH, 2 + REACH) - 1.5 for along in places]
    expected = spectrum(terms[0])
    used = expected.values > 0
    scale = signal.values[used].sum() / expected.values[used].sum()
    levels = _category_terms(cells)
    if BINS_PER_TERM * len(terms + levels) <= used.sum():
        terms += levels
    constants = len(terms)
    for degree in (1, 2):
        more = [np.prod(factors, axis=0) for factors in combinations_with_replacement(places, degree)]
        if BINS_PER_TERM * len(terms + more) <= used.sum():
            terms += more
    if len(terms) == constants or scale <= 0:
        return Reweighted(cells, None)
    variances = signal.variances + scale**2 * (expected.variances + (MISFIT * expected.values) ** 2)
    errors = np.sqrt(variances[used])
    design = np.array([scale * spectrum(term).values[used] / errors for term in terms]).T
    # A wide prior about "no change" holds the terms that the data say nothing about.
    prior = np.eye(len(terms))
    by_data = np.zeros((len(terms), len(used)))
    by_data[:, used] = np.linalg.solve(design.T @ design + prior / MAX_FACTOR**2, design.T / errors)
    coefficients = by_data @ (signal.values - scale * expected.values)
    free = 1 + coefficients @ np.array(terms)
    factors = np.clip(free, 1 / MAX_FACTOR, MAX_FACTOR)
    tilted = cells.times(factors)
    contents = np.where(tilted.normalisation != 0, tilted.normalisation, np.inf)
    by_term = []
    for term in np.array(terms) * (free == factors):  # a clipped factor no longer follows the data
        column_means = cells.times(term).normalisation / contents
        by_term.append(scale * spectrum(term - factors * column_means[cells.column]).values)
    return Reweighted(tilted.with_spectrum_of(cells), (np.transpose(by_term), by_data))
