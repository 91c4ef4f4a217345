"""A histogram that keeps only its filled cells."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import hist
import numpy as np

from ..model.arrays import Floats, Integers


def memory_of(histogram: "hist.Hist[Any]") -> Floats:
    """A weighted histogram's own sums, of shape (cells, 2), with the first axis running fastest."""
    return np.asarray(histogram.view(flow=True)).T.reshape(-1).view(np.float64).reshape(-1, 2)


def cell_count(axes: Iterable[Any]) -> int:
    """The size of a histogram with these axes, flow bins included."""
    return math.prod(axis.extent for axis in axes)


def _stable_order(cells: Integers) -> Integers:
    """`np.argsort(cells, kind="stable")`, but quicker: each cell carries its place in its low bits."""
    bits = len(cells).bit_length()
    if int(cells.max(initial=0)).bit_length() + bits > 63:
        return np.argsort(cells, kind="stable")
    keys = cells.astype(np.int64) << bits
    keys |= np.arange(len(cells))
    keys.sort()
    keys &= (1 << bits) - 1
    return keys


@dataclass(frozen=True, eq=False)
class SparseHist:
    """The filled cells of a weighted histogram. A fine response is large and nearly empty."""

    axes: tuple[Any, ...]
    cells: Integers  # rising flat indices, flow bins included, with the first axis running fastest
    sums: Floats  # of weights and of their squares, of shape (2, cells)

    @classmethod
    def of(cls, histogram: "hist.Hist[Any]") -> Self:
        """The filled cells of a `hist.Hist`."""
        return cls.of_dense(tuple(histogram.axes), memory_of(histogram))

    @classmethod
    def of_dense(cls, axes: tuple[Any, ...], dense: Floats) -> Self:
        """The filled cells of sums of shape (cells, 2)."""
        is_filled = (dense != 0).view(np.uint16)  # one number for a cell's two flags
        cells = np.flatnonzero(is_filled != 0)
        return cls(axes, cells, np.ascontiguousarray(dense.take(cells, axis=0).T))

    @classmethod
    def gathered(cls, axes: tuple[Any, ...], cells: Integers, sums: Floats) -> Self:
        """The histogram of cells that come in any order, and may repeat."""
        order = _stable_order(cells)
        cells = cells[order]
        is_first = np.ones(len(cells), dtype=bool)
        is_first[1:] = cells[1:] != cells[:-1]
        places = np.cumsum(is_first) - 1
        totals = np.array([np.bincount(places, row[order]) for row in sums], dtype=np.float64)
        histogram = cls(axes, cells[np.flatnonzero(is_first)], totals)
        is_filled = (totals != 0).any(axis=0)
        return histogram if is_filled.all() else histogram.taken(np.flatnonzero(is_filled))

    def taken(self, places: Integers) -> Self:
        """The histogram of some of the filled cells, given by their places in `cells`."""
        return type(self)(self.axes, self.cells[places], self.sums.take(places, axis=1))

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(axis.extent for axis in self.axes)

    @cached_property
    def names(self) -> list[str]:
        return [axis.name for axis in self.axes]

    def index(self, name: str) -> Integers:
        """Each filled cell's place along an axis, counting the underflow if there is one."""
        place = self.names.index(name)
        return self.cells // math.prod(self.shape[:place]) % self.shape[place]

    def at(self, cells: Integers) -> Floats:
        """The sums of weights in some cells."""
        places = np.searchsorted(self.cells, cells)
        return np.where(np.append(self.cells, -1)[places] == cells, np.append(self.sums[0], 0)[places], 0)

    def along(self, name: str) -> Floats:
        """The sums by place along one axis, of shape (2, places)."""
        index, extent = self.index(name), self.shape[self.names.index(name)]
        return np.array([np.bincount(index, row, extent) for row in self.sums], dtype=np.float64)

    def by_label(self) -> dict[str, float]:
        """The sums of weights along a first axis of categories."""
        return dict(zip(self.axes[0], self.along(self.axes[0].name)[0].tolist(), strict=True))

    def to_hist(self) -> "hist.Hist[Any]":
        """The same histogram with all its cells."""
        histogram: hist.Hist[Any] = hist.Hist(*self.axes, storage=hist.storage.Weight())
        memory_of(histogram)[self.cells] = self.sums.T
        return histogram

    def __deepcopy__(self, memo: Any) -> Self:
        return self  # it never changes, and coffea copies whatever it merges

    def __add__(self, other: Self) -> Self:
        from .kernels import count_cells, merge_cells  # reading a stored result should not import numba

        if self.axes is not other.axes and self.shape != other.shape:
            raise ValueError(f"cannot add histograms of the shapes {self.shape} and {other.shape}")
        # For unit weights, which equal their squares, both rows are the same memory.
        rows = 1 if np.array_equal(*self.sums) and np.array_equal(*other.sums) else 2
        count = count_cells(self.cells, other.cells)
        cells, sums = np.empty(count, np.int64), np.empty((rows, count))
        mine, theirs = (np.require(each.sums[:rows], requirements=["C", "W"]) for each in (self, other))
        merge_cells(self.cells, mine, other.cells, theirs, cells, sums)
        return type(self)(self.axes, cells, np.broadcast_to(sums, (2, count)) if rows == 1 else sums)
