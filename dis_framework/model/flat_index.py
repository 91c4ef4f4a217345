"""The flat index of the cells of hist axes."""

import math
from collections.abc import Sequence
from typing import Any

import hist
import numpy as np

from .arrays import Floats, Integers


def flat_index(axes: Sequence[Any]) -> Integers:
    """The flat index of each cell of these axes, with whatever flow cells they have, in C order."""
    cells = np.meshgrid(*(np.arange(axis.extent) - axis.traits.underflow for axis in axes), indexing="ij")
    if len(axes) == 1:
        return np.asarray(cells[0] + 1)
    inside = np.all([(c >= 0) & (c < axis.size) for c, axis in zip(cells, axes, strict=True)], axis=0)
    index = np.ravel_multi_index(cells, [axis.size for axis in axes], mode="clip", order="F")
    return np.where(inside, index + 1, 0).ravel()


def flat_size(axes: Sequence[Any]) -> int:
    return math.prod([axis.size for axis in axes]) + 2


def unflatten(groups: Sequence[Sequence[Any]], values: Floats, variances: Floats) -> "hist.Hist[Any]":
    """A histogram from arrays with one flat index per group of axes.

    In several dimensions the flow goes to the lowest and highest corner. A lone axis of categories has one
    flow cell, which takes both.
    """
    histogram: hist.Hist[Any] = hist.Hist(*(axis for group in groups for axis in group), storage="weight")
    places = []
    for group in groups:
        index = flat_index(group)
        index[-1] = flat_size(group) - 1
        place = np.full(flat_size(group), len(index) - 1)
        indices, firsts = np.unique(index, return_index=True)
        place[indices] = firsts
        places.append(place)
    view: Any = histogram.view(flow=True)
    for field, contents in (("value", values), ("variance", variances)):
        cells = np.zeros([int(np.prod([axis.extent for axis in group])) for group in groups])
        np.add.at(cells, np.ix_(*places), contents)
        view[field] = cells.reshape(view.shape)
    return histogram
