"""The protocol of a filler, and the histograms that it writes to."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from ..model.arrays import Floats, Integers, Mask
from ..model.errors import InputError, unknown
from ..model.readonly import read_only
from .batch import Batch
from .kernels import add_cells
from .output import Key, Output, add_to
from .plan import Plan
from .sparse import SparseHist, cell_count

CELLS_PER_ENTRY = 8  # up to here, filling an array of all cells is quicker than sorting the entries
Declared = Mapping[Any, Sequence[Any]]  # axes, by a tuple of names


class Filler(Protocol):
    """Declares some histograms and fills them. `Result.histogram` gives them back, weighted and stitched.

    Attributes:
        varied: Whether it is also called for each systematic's changed events.

    Example:
        >>> import hist
        >>> class Azimuth:
        ...     varied = False
        ...     def declare(self, plan):
        ...         return {("phi",): [hist.axis.Regular(8, -np.pi, np.pi, name="phi")]}
        ...     def fill(self, batch, sums):
        ...         sums.fill(("phi",), phi=batch.events.measured["lepton_phi"], where=batch.selected("da"))
        >>> samples = {"mc": {"simulate": {"events": 1000, "q2_min": 200}}}
        >>> settings = {"beams": "27.6x920", "methods": ["da"], "samples": samples}
        >>> result = disfw.run(disfw.Analysis(**settings, fillers={"azimuth": Azimuth()}))
        >>> result.histogram("azimuth", "phi").axes.name
        ('phi',)
    """

    @property
    def varied(self) -> bool: ...

    def declare(self, plan: Plan) -> Declared:
        """The named hist axes of each histogram, by a tuple of names."""

    def fill(self, batch: Batch, sums: "Sums") -> None:
        """Add a batch of events."""


class BuiltInFiller:
    """The defaults of our own fillers: they get the nominal batches alone, and declare and fill nothing."""

    varied = False
    takes_lost = False  # whether it also gets the weights that an efficiency takes away
    takes_predictions = False  # whether it also gets the other weights of predictions, for their truth

    def declare(self, plan: Plan) -> Declared:
        return {}

    def fill(self, batch: Batch, sums: "Sums") -> None:
        pass


class Sums:
    """One filler's histograms, while a batch is added to them.

    Each has the declared axes and then `segment` and `part`, by which the sums are later weighted.

    Example:
        >>> def fill(batch, sums):
        ...     sums.fill(("y",), y=batch.measured("da")["y"], where=batch.selected("da"))
    """

    def __init__(self, declared: Declared, batch: Batch, output: Output) -> None:
        self.declared, self._batch, self._output = declared, batch, output

    def axes(self, key: Key) -> tuple[Any, ...]:
        """All those of a declared histogram."""
        if key not in self.declared:
            raise unknown("histogram", key, map(str, self.declared))
        return *self.declared[key], *self._batch.plan.group_axes

    def fill(
        self, key: Key, *, where: Mask | None = None, weight: Floats | None = None, **values: ArrayLike
    ) -> None:
        """Add a value per event for each axis, by its name. An event with a NaN adds nothing.

        Args:
            key: A declared histogram.
            where: The events to add; by default all.
            weight: By default the events' own.
            **values: By the name of the axis.
        """
        axes, count = self.axes(key)[:-2], len(self._batch.events)
        if set(values) != {axis.name for axis in axes}:
            raise InputError(f"the histogram {key} takes {', '.join(axis.name for axis in axes)}")
        cell, keep = self._batch.truth.group, np.ones(count, dtype=bool) if where is None else where
        for axis in reversed(axes):
            column = np.broadcast_to(values[axis.name], count)
            index = np.asarray(axis.index(column)) + axis.traits.underflow
            keep = keep & (column == column) & (index >= 0) & (index < axis.extent)
            cell = cell * axis.extent + index
        outer, inner = np.divmod(cell, axes[0].extent)
        self.add(key, np.where(keep, inner, -1), outer, weight)

    def add(self, key: Key, inner: Integers, outer: Integers, weight: Floats | None = None) -> None:
        """Add entries by their indices, which is quicker. These count the flow bins and are not checked.

        Args:
            key: A declared histogram.
            inner: The place on the first axis; a negative one adds nothing.
            outer: The flat index over the other axes, with `batch.truth.group` as the slowest.
            weight: By default the events' own.
        """
        weight = self._batch.events.weight if weight is None else weight
        self.keep(key, filled(self.axes(key), inner, outer, weight))

    def count(self, key: Key, totals: Any) -> None:
        """Add a total for each place of a histogram's one axis. These are never weighted."""
        axes = self.axes(key)
        dense = np.zeros((cell_count(axes), 2))
        dense[: np.size(totals), 0] = totals
        self.keep(key, SparseHist.of_dense(axes, dense))

    def keep(self, key: Key, value: Any) -> None:
        """Add a number or some `Rows`, which need no declaration."""
        add_to(self._output, key, value)


def filled(axes: tuple[Any, ...], inner: Integers, outer: Integers, weight: Floats) -> SparseHist:
    """The histogram of some entries, by their places as `Sums.add` takes them."""
    size, extent = cell_count(axes), axes[0].extent
    if size <= CELLS_PER_ENTRY * len(weight):
        dense = np.zeros((size, 2))
        add_cells(dense, outer, extent, inner, read_only(weight))
        return SparseHist.of_dense(axes, dense)
    cells = outer * extent + inner
    if (inner < 0).any():
        cells, weight = cells[inner >= 0], weight[inner >= 0]
    return SparseHist.gathered(axes, cells, np.array([weight, weight**2]))
