"""The linear equations between the amplitudes of some modulations in true bins and weighted sums of entries.

Each measured entry counts for the true bins in proportion to the chance that it comes from them, times its
modulations. Those sums are the likelihood's derivatives at zero amplitude, so they lose almost no precision
(J. Pretz, Nucl. Instrum. Meth. A 659 (2011) 456). Bins and rows are flat indices, flow included.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components

from ...model.arrays import Floats, Integers, Mask, quotient, summed
from ...model.binning import Binning
from ...model.matrices import Matrix
from ..spectra.covariances import diagonal, picking

LEAST_INFORMATION = 0.01  # of a row on a bin, relative to its best row's; the others only cost time
# Inverse variances that keep a bin with no data from upsetting its neighbours:
AMPLITUDE_PRIOR = 1e-4  # of an amplitude
STEP_PRIOR = 10.0  # of its step from one bin to the next
LARGEST_VARIANCE = 0.05 / AMPLITUDE_PRIOR


class ModulatedCells(NamedTuple):
    """The selected cells of a response, with as many entries as the data have."""

    row: Integers
    column: Integers
    is_own: Mask  # false for fakes
    places: Floats  # the mean true position, of shape (cells, axes)
    blocks: Floats  # what each true amplitude adds to each weighted sum, of shape (cells, sums, amplitudes)


def sums_by(places: Integers, values: Floats, count: int) -> Floats:
    """The sums of an array along its first axis, by place."""
    columns = [summed(places, column, count) for column in values.reshape(len(places), -1).T]
    return np.reshape(np.transpose(columns), (count, *values.shape[1:]))


def ratio(above: Floats, below: Floats) -> Floats:
    """The quotient along the first axes, and zero where the divisor is."""
    return quotient(above, below.reshape(below.shape + (1,) * (above.ndim - below.ndim)))


def sharing_of(row: Integers, column: Integers, counts: Floats, totals: Floats, bins: int) -> Matrix:
    """The chance that an entry of each row comes from each bin, of shape (bins, rows)."""
    entries = sparse.coo_array((counts, (column, row)), (bins, len(totals)))
    entries.sum_duplicates()
    chances = np.clip(ratio(entries.data, totals[entries.col]), 0, 1)
    information, best = entries.data * chances, np.zeros(bins)
    np.maximum.at(best, entries.row, information)
    kept = information >= LEAST_INFORMATION * best[entries.row]
    return sparse.csr_array((chances[kept], (entries.row[kept], entries.col[kept])), entries.shape)


def by_bin(blocks: Floats) -> Matrix:
    """The matrix that applies one block in each bin, to vectors in which the bin runs fastest."""
    count, first, second = blocks.shape
    place, row, column = np.indices(blocks.shape).reshape(3, -1)
    places = row * count + place, column * count + place
    return sparse.csr_array((blocks.ravel(), places), (first * count, second * count))


@dataclass(frozen=True, eq=False)
class AmplitudeFit:
    """The nominal equations. Amplitudes and sums have the shape (bins, modulations).

    Attributes:
        binning: The bins that are unfolded.
        cells: The nominal response.
        sharing: From `sharing_of`.
        selection_offsets: The mean position of each bin's generated entries, less that of its selected ones.
        priors: Each amplitude's inverse variance about zero, before any data.
    """

    binning: Binning
    cells: ModulatedCells
    sharing: Matrix
    selection_offsets: Floats
    priors: Floats

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.binning) + 2, self.cells.blocks.shape[2]

    @cached_property
    def _slopes(self) -> list[tuple[Floats, list[Matrix]]]:
        """For each modulation: where each bin's amplitude applies, and its slope along each axis."""
        cells, (count, modulations), slopes = self.cells, self.shape, []
        for k in range(modulations):
            weights = np.maximum(cells.blocks[:, k, k], 0) * cells.is_own
            information = summed(cells.column, weights, count)
            places = ratio(sums_by(cells.column, weights[:, None] * cells.places, count), information)
            places += self.selection_offsets
            axes = zip(self.binning.continuous, places.T, strict=True)
            slopes.append((places, [_slope(self.binning, axis, along, information) for axis, along in axes]))
        return slopes

    @cached_property
    def _at_cells(self) -> list[Matrix]:
        """`in_cells` of the nominal cells, as a matrix for each modulation."""
        own, matrices = picking(self.cells.column, self.shape[0]), []
        for places, slopes in self._slopes:
            offsets = zip((self.cells.places - places[self.cells.column]).T, slopes, strict=True)
            matrices.append(sum((diagonal(offset) @ own @ slope for offset, slope in offsets), own))
        return matrices

    def in_cells(self, cells: ModulatedCells, amplitudes: Floats) -> Floats:
        """The amplitudes in each cell. Entries that migrate come from near an edge, and so differ."""
        values = amplitudes[cells.column]
        for k, (places, slopes) in enumerate(self._slopes):
            for offset, slope in zip((cells.places - places[cells.column]).T, slopes, strict=True):
                values[:, k] += offset * (slope @ amplitudes[:, k])[cells.column]
        return np.asarray(values)

    def to_rows(self, weights: Floats, k: int) -> Matrix:
        """What each bin's amplitude k adds to the rows, if each nominal cell has such a weight."""
        cells = self.cells.row, np.arange(len(weights))
        return sparse.csr_array((weights, cells), (self.sharing.shape[1], len(weights))) @ self._at_cells[k]

    @cached_property
    def jacobian(self) -> Floats:
        """∂ amplitudes / ∂ sums. In both, the bin runs faster than the modulation."""
        count, modulations = self.shape
        matrix = np.zeros((modulations, count, modulations, count))
        for j, k in np.ndindex(modulations, modulations):
            matrix[j, :, k] = (self.sharing @ self.to_rows(self.cells.blocks[:, j, k], k)).toarray()
        square = matrix.reshape(2 * [modulations * count])
        square[np.diag_indices_from(square)] += self.priors.repeat(count)
        # Bins that no migration joins, as those of opposite charges, are far quicker to invert apart.
        _, groups = connected_components(sparse.csr_array(matrix.any(axis=(0, 2))), directed=False)
        for group in np.unique(groups):
            own = np.ix_(*2 * [np.flatnonzero(np.tile(groups == group, modulations))])
            square[own] = linalg.inv(square[own].T, overwrite_a=True, check_finite=False).T
        return square

    @property
    def is_determined(self) -> Mask:
        """The bins in which the data decide every amplitude, and not the prior."""
        return np.asarray(
            abs(self.jacobian.diagonal()).reshape(self.shape[::-1]).max(axis=0) < LARGEST_VARIANCE
        )

    def refined(self, amplitudes: Floats, cells: ModulatedCells, sums: Floats) -> Floats:
        """The amplitudes that give these sums: exactly for the nominal cells, and else to first order."""
        folded = np.einsum("cjk,ck->cj", cells.blocks, self.in_cells(cells, amplitudes))
        expected = self.sharing @ sums_by(cells.row, folded, self.sharing.shape[1])
        residuals = sums - expected - self.priors * amplitudes
        return np.asarray(amplitudes + (self.jacobian @ residuals.T.ravel()).reshape(self.shape[::-1]).T)


def _slope(binning: Binning, axis: int, places: Floats, information: Floats) -> Matrix:
    """The map from amplitudes to their slopes: the weighted mean of the differences to both neighbours."""
    count = len(binning) + 2
    own, others = np.arange(1, count - 1), np.array(binning.neighbours(axis))
    is_bin = (others > 0) & (others < count - 1)
    weights = ratio(information[own] * information[others], information[own] + information[others]) * is_bin
    steps = ratio(weights / (weights.sum(axis=0) + STEP_PRIOR), places[others] - places[own])
    rows, columns = np.tile(own, 3), np.concatenate([*others, own])
    return sparse.csr_array((np.concatenate([*steps, -steps.sum(axis=0)]), (rows, columns)), (count, count))
