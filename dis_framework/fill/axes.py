"""Axes and binnings with quick look-ups of each value's bin."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import hist
import numpy as np

from ..model.arrays import Floats, Integers, Mask
from ..model.binning import Binning
from ..model.readonly import read_only
from .kernels import Singles, count_edges, even_bins, look_up, places_from

FEW_EDGES = 100  # up to here, comparing with all of them beats a binary search and its mispredicted branches


@dataclass(frozen=True)
class EvenAxis:
    """Bins of equal width in a quantity or in its logarithm."""

    bins: int
    low: float
    high: float
    log: bool = False  # then `low` and `high` are powers of ten

    @property
    def edges(self) -> Floats:
        even = np.linspace(self.low, self.high, self.bins + 1)
        return np.asarray(10**even if self.log else even, dtype=np.float64)

    def index(self, values: Floats | Singles, keep: Mask) -> Integers:
        """Each value's bin, counting the underflow as 0, and −1 where not kept."""
        with np.errstate(all="ignore"):
            coarse = values.astype(np.float32, copy=False)  # plenty here, and its logarithm is vectorised
            coarse = np.log(coarse) if self.log else coarse
        scale = float(np.log(10)) if self.log else 1.0
        return np.asarray(even_bins(coarse, keep, scale * self.low, scale * self.high, self.bins))

    def to_hist(self, name: str) -> Any:
        if self.log:
            return hist.axis.Variable(self.edges, name=name)
        return hist.axis.Regular(self.bins, self.low, self.high, name=name)


@dataclass(frozen=True, eq=False)
class FineAxis:
    """Many bins of any widths. Its places are the underflow, the bins, the overflow and one for NaN."""

    edges: Floats

    @property
    def size(self) -> int:
        return len(self.edges) + 2

    @cached_property
    def _starts(self) -> Any:
        """For the first 16 bits of a number in single precision, the lowest place that it can have."""
        first = np.arange(2**16, dtype=np.uint32) << 16
        with np.errstate(all="ignore"):
            lowest = np.fmin(first.view(np.float32), (first | 0xFFFF).view(np.float32))
            lowest = np.nextafter(lowest, -np.inf)  # a value may have been rounded up
        return np.where(np.isnan(lowest), 0, np.searchsorted(self.edges, lowest)).astype(np.int16)

    def places(self, values: Floats) -> Integers:
        values = np.asarray(values, dtype=np.float64)
        return np.asarray(places_from(self._starts, np.append(self.edges, np.nan), values))


def counting_axis(size: int, name: str, label: str = "") -> Any:
    """A hist axis of the whole numbers from 0, with no flow bins."""
    return hist.axis.Integer(0, size, name=name, label=label, underflow=False, overflow=False)


def place_count(binning: Binning) -> int:
    """The size of a binning's flat index, with both flow bins and a last place for entries with no bin."""
    return len(binning) + 3


def no_place(binning: Binning) -> int:
    """The place of the entries with no bin."""
    return len(binning) + 2


def flat_axis(binning: Binning, name: str, last: str, signs: int = 1) -> Any:
    """A hist axis of a binning's flat index and a place for entries with no bin, once for each sign."""
    label = f"bin in {', '.join(binning.names)}: 0 underflow, {len(binning) + 1} overflow, then {last}"
    return counting_axis(signs * place_count(binning), name, label)


def append_axis(cell: Integers, edges: Floats, values: Floats) -> None:
    """Extend a flat index by the number of edges at or below each value, or one more than all for NaN."""
    extent = len(edges) + 2
    if len(edges) > FEW_EDGES:
        cell *= extent
        cell += np.searchsorted(edges, values, side="right") + np.isnan(values)
    else:
        padded = np.append(edges, [np.nan] * (-len(edges) % 8))
        count_edges(cell, extent, padded.reshape(-1, 8), read_only(values))


@dataclass(frozen=True, eq=False)
class Locator:
    """A quick `Binning.index`, which gives `otherwise` for NaN and for the events that are not kept."""

    binning: Binning
    otherwise: int
    nearest: bool = False

    @cached_property
    def table(self) -> Integers:
        """The flat index of each cell of `append_axis`."""
        places = np.meshgrid(*(np.r_[-np.inf, edges, np.nan] for edges in self.binning.edges), indexing="ij")
        index = self.binning.index(*(axis.ravel() for axis in places), nearest=self.nearest)
        return np.where(index < 0, self.otherwise, index)

    def __call__(self, values: list[Floats], keep: Mask) -> Integers:
        cell = np.zeros(len(keep), np.int64)
        for edges, column in zip(self.binning.edges, values, strict=True):
            append_axis(cell, edges, column)
        look_up(cell, self.table, read_only(keep), self.otherwise)
        return cell
