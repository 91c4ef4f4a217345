"""Sums of products of columns, by the names of those columns."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from ...fill.slices import product_name
from ...fill.sparse import SparseHist
from ...model.arrays import Floats, Integers


class ProductTable(NamedTuple):
    """What `fill.product_sums` has summed. A call gives the sums of some columns' product, by cell."""

    names: list[str]
    cells: Integers  # flat over the histogram's other axes
    sums: Floats  # of shape (products, cells)

    @classmethod
    def of(cls, histogram: SparseHist) -> Self:
        names = list(histogram.axes[0])
        cell, product = np.divmod(histogram.cells, len(names))
        is_first = np.diff(cell, prepend=-1) > 0
        sums = np.zeros((len(names), is_first.sum()))
        sums[product, np.cumsum(is_first) - 1] = histogram.sums[0]
        return cls(names, cell[is_first], sums)

    def dense(self, count: int) -> Self:
        """The table with all of so many cells, also the empty ones."""
        sums = np.zeros((len(self.names), count))
        sums[:, self.cells] = self.sums
        return self._replace(cells=np.arange(count), sums=sums)

    def mapped(self, matrix: Any) -> Self:
        """The table of other cells, each a sum of these by one row of a sparse matrix."""
        sums = (matrix @ self.dense(matrix.shape[1]).sums.T).T
        return self._replace(cells=np.arange(matrix.shape[0]), sums=sums)

    def times(self, factors: Floats | float) -> Self:
        return self._replace(sums=self.sums * factors)

    def __call__(self, *columns: str) -> Floats:
        return np.asarray(self.sums[self.names.index(product_name(columns))])

    def vectors(self, columns: Sequence[str], *further: str) -> Floats:
        """Of shape (cells, columns)."""
        return np.reshape([self(column, *further) for column in columns], (len(columns), len(self.cells))).T

    def squares(self, columns: Sequence[str], *further: str) -> Floats:
        """Each column times itself, of shape (cells, columns)."""
        return np.transpose([self(column, column, *further) for column in columns])

    def matrices(self, first: Sequence[str], second: Sequence[str], *further: str) -> Floats:
        """Of shape (cells, first, second)."""
        rows = [self.vectors(second, column, *further) for column in first]
        return np.stack(rows, axis=1) if rows else np.zeros((len(self.cells), 0, len(second)))
