"""Sums over the events of a measurement that counts them, by their places at one level."""

from typing import Any

import numpy as np

from ..model.arrays import Floats, Integers
from ..model.readonly import read_only
from .batch import Batch
from .column_use import are_same
from .kernels import add_shares
from .output import Key
from .slices import TRUTH
from .sparse import SparseHist, cell_count
from .spreading import Shares, shares_of
from .sums import CELLS_PER_ENTRY, Sums, filled


def add_events(batch: Batch, sums: Sums, key: Key, outer: Integers, weight: Floats) -> None:
    """As `Sums.add`, with each event whole or spread at the level that the key starts with.

    The variations that move no event share one histogram. So `outer` and `weight` must follow from the truth
    and the events' weights alone.
    """
    (name, level), nominal = key[:2], batch.nominal
    places = _places(batch, name, level)

    def histogram() -> SparseHist:
        if isinstance(places, Shares):
            return _filled_with_shares(sums.axes(key), places, outer, weight)
        return filled(sums.axes(key), places, outer, weight)

    is_as_nominal = (
        nominal is not None
        and are_same(batch.events.weight, nominal.events.weight)
        and places is _places(nominal, name, level)
    )
    own_key = ("sums", id(sums.declared), key)  # another filler may have the same keys
    sums.keep(key, batch.truth.once(own_key, histogram) if is_as_nominal else histogram())


def _places(batch: Batch, name: str, level: str) -> Integers | Shares:
    if level != TRUTH:
        return shares_of(batch, name, level) or batch.rows(level, name)
    column, inside = batch.truth.bins(name)
    return batch.truth.once(("true places", name), lambda: np.where(inside, column, -1))


def _filled_with_shares(axes: tuple[Any, ...], shares: Shares, outer: Integers, weight: Floats) -> SparseHist:
    """A share counts as that probability of a whole event."""
    (event, row, share), size, extent = shares, cell_count(axes), axes[0].extent
    if size <= CELLS_PER_ENTRY * len(share):
        dense = np.zeros((size, 2))
        add_shares(dense, outer, extent, row, read_only(weight), event, share)
        return SparseHist.of_dense(axes, dense)
    sums = np.array([weight[event], weight[event] ** 2]) * share
    return SparseHist.gathered(axes, outer[event] * extent + row, sums)
