"""From the raw migration sums of a run to a response that can be unfolded."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ...model.arrays import Floats, Integers, Mask, effective_events, quotient
from ...model.binning import Binning
from ...model.errors import InputError
from ...model.matrices import SMALL, Matrix
from ...model.response import Counts, Response, SparseCounts

MIN_COLUMN_EVENTS = 10  # effective, simulated and selected, for a particle-level bin to be an unknown
MIN_ROW_EVENTS = 5  # effective and simulated, for a detector-level bin to stand alone
MIN_SIGNAL_SHARE = 0.2  # of a detector-level bin's events, relative to the best bin's


class Cells(NamedTuple):
    """The filled cells of a migration histogram, in the measurement's own bins.

    Rows and columns are flat indices. One more stands for "not selected" in a row, "no truth" in a column.
    """

    row: Integers
    column: Integers
    inside: Mask  # the phase space and the bins
    sums: Floats  # of weights and of their squares, of shape (2, cells)


class Grouped(NamedTuple):
    """The sums of weights in random groups of the simulated events, each of shape (places, groups)."""

    measured: Floats
    true: Floats
    backgrounds: Floats


class MergedBins(NamedTuple):
    """The bins that the simulation fills too thinly to stand alone, by their flat indices."""

    reco: Binning
    truth: Binning
    reco_into: dict[int, int]  # detector-level bins, and those that they were added to
    truth_into: dict[int, int]  # particle-level bins, and those whose fakes their events became
    reco_unused: list[int]  # detector-level bins that hold almost nothing but fakes


def _summed(index: Integers, sums: Floats, size: int, which: Mask | slice = slice(None)) -> Floats:
    """Each row of `sums` as a histogram of `index`, from the chosen cells."""
    index = index[which]
    return np.array([np.bincount(index, row[which], size) for row in sums], dtype=np.float64)


def _nearest(binning: Binning, kept: Mask) -> Integers:
    """For each flat index the closest kept one, counting distance in bins."""
    places = np.arange(len(binning) + 2.0)[:, None]
    if binning.ndim > 1:
        pairs = zip(binning.centres.T, binning.edges, strict=True)
        ranks = [np.interp(centres, edges, range(len(edges))) for centres, edges in pairs]
        for axis in set(range(binning.ndim)) - set(binning.continuous):
            ranks[axis] *= len(binning)  # so that a bin stays in its category wherever it can
        places = np.pad(np.transpose(ranks), ((1, 1), (0, 0)), mode="edge")
    from scipy.spatial import KDTree

    return np.where(kept, np.arange(len(kept)), np.flatnonzero(kept)[KDTree(places[kept]).query(places)[1]])


def _summing(places: Integers, size: int) -> Matrix:
    """The sparse matrix that adds each element of a vector to its place, or to none for −1."""
    from scipy.sparse import csr_array

    used = np.flatnonzero(places >= 0)
    return csr_array((np.ones(len(used)), (places[used], used)), (size, len(places)))


def _numbered(kept: Mask) -> Integers:
    """The number of each kept element among the kept ones, and −1 for the others."""
    return np.where(kept, np.cumsum(kept) - 1, -1)


@dataclass(frozen=True, eq=False)
class ResponseCells:
    """Cells in the rows and columns of a response. A miss has the row −1."""

    reco: Binning
    truth: Binning
    row: Integers
    column: Integers
    fake: Mask
    sums: Floats

    def spectrum(self, factors: Floats | float = 1.0) -> Counts:
        """The detector-level spectrum, with a factor on each cell."""
        weighted = self.sums * np.array([factors, np.square(factors)]).reshape(2, -1)
        return Counts(*_summed(self.row + 1, weighted, len(self.reco) + 3)[:, 1:])

    @cached_property
    def normalisation(self) -> Floats:
        """The generated events of each column, or its fakes if it has nothing else."""
        size = len(self.truth) + 2
        generated = _summed(self.column, self.sums[:1], size, ~self.fake)[0]
        fakes = _summed(self.column, self.sums[:1], size, self.fake & (self.row >= 0))[0]
        return np.asarray(np.where(generated != 0, generated, fakes))

    @cached_property
    def selected(self) -> Floats:
        """The sums of weights and of their squares of each column's own events that are measured."""
        return _summed(self.column, self.sums, len(self.truth) + 2, ~self.fake & (self.row >= 0))

    def fold(self, truth: Floats) -> Floats:
        """The detector-level spectrum for a true one, both over their flat index."""
        factors = quotient(truth, self.normalisation)
        return np.asarray(
            np.bincount(self.row + 1, self.sums[0] * factors[self.column], len(self.reco) + 3)[1:]
        )

    def times(self, factors: Floats) -> Self:
        """The cells with their events reweighted by a factor for each."""
        return replace(self, sums=self.sums * [factors, factors**2])

    def with_spectrum_of(self, other: Self) -> Self:
        """The same probabilities with the other's true spectrum, from which some unfolders start."""
        ratios = quotient(other.normalisation, self.normalisation)
        return self.times(ratios[self.column])

    def response(self) -> Response:
        """The migrations, misses and fakes that these cells add up to."""
        seen = self.row >= 0
        migrations = self._matrix(seen & ~self.fake)
        misses = Counts(*_summed(self.column, self.sums, len(self.truth) + 2, ~seen & ~self.fake))
        fakes = self._matrix(seen & self.fake) if (seen & self.fake).any() else None
        return Response(self.reco, self.truth, migrations, misses, fakes, measure_flow=True)

    def _matrix(self, which: Mask) -> Counts | SparseCounts:
        from scipy.sparse import csr_array

        shape = rows, columns = len(self.reco) + 2, len(self.truth) + 2
        if rows * columns < SMALL:
            flat = _summed(self.row * columns + self.column, self.sums, rows * columns, which)
            return Counts(*flat.reshape(2, *shape))
        places = self.row[which].astype(np.int32), self.column[which].astype(np.int32)
        return SparseCounts(Counts(*(csr_array((sums[which], places), shape) for sums in self.sums)))


@dataclass(frozen=True, eq=False)
class Layout:
    """Which bins the simulation can support. The nominal response decides, and the variations follow."""

    reco: Binning
    truth: Binning
    row_targets: Integers  # sparse rows join their nearest neighbour, in data and simulation alike
    measured_rows: Mask
    column_targets: Integers  # the events of a sparse column become fakes of its nearest neighbour

    @classmethod
    def of(cls, reco: Binning, truth: Binning, raw: Cells) -> Self:
        """The layout that the nominal simulation supports."""
        rows, columns = len(reco) + 2, len(truth) + 2
        per_row = _summed(raw.row, raw.sums, rows + 1)[:, :-1]
        populated = effective_events(per_row) >= MIN_ROW_EVENTS
        if reco.ndim > 1:
            populated[[0, -1]] = False
        if not populated[1:-1].any():
            raise InputError("hardly any simulated event passes the selection and falls in the bins")
        row_targets = _nearest(reco, populated)
        if reco.ndim > 1:  # "outside all bins" is too mixed a place to measure
            row_targets[[0, -1]] = 0, rows - 1

        # A bin of almost nothing but fakes would impose the simulation's shape on its neighbours.
        is_signal = raw.inside | (raw.column == 0) | (raw.column == columns - 1)
        signal = _summed(raw.row, raw.sums[:1], rows + 1, is_signal)[0, :-1]
        share = quotient(signal, per_row[0] * populated)
        measured = populated & (share >= MIN_SIGNAL_SHARE * share[1:-1].max())

        seen = np.append(measured[row_targets], False)[raw.row]
        inside = _summed(raw.column, raw.sums, columns + 1, seen & raw.inside)[:, :-1]
        every = _summed(raw.column, raw.sums, columns + 1, seen)[:, :-1]
        return cls(reco, truth, row_targets, measured, _column_targets(truth, inside, every))

    @cached_property
    def unknowns(self) -> Mask:
        """The regular particle-level bins that are unfolded."""
        return np.asarray(self.column_targets == np.arange(len(self.column_targets)))[1:-1]

    @cached_property
    def kept_columns(self) -> Mask:
        """The columns of the response: the unknowns, with the flow bins around them."""
        return np.pad(self.unknowns, 1, constant_values=True)

    @cached_property
    def _kept_rows(self) -> Mask:
        """The rows of the response. One dimension keeps its empty bins, so that it stays an axis."""
        return np.pad(self.measured_rows[1:-1] | (self.reco.ndim == 1), 1, constant_values=True)

    @cached_property
    def row_places(self) -> Integers:
        """For each raw row its row in the response, and −1 where it is not measured."""
        places = np.where(self.measured_rows, _numbered(self._kept_rows), -1)
        return np.append(places[self.row_targets], -1)

    @cached_property
    def binnings(self) -> tuple[Binning, Binning]:
        """The detector-level and particle-level bins of the response."""
        return self.reco.select(self._kept_rows[1:-1]), self.truth.select(self.unknowns)

    def spectrum(self, raw: Cells) -> Counts:
        """The detector-level spectrum of data or of a background."""
        rows = self.row_places[raw.row] + 1  # so that those which are not measured come first
        return Counts(*_summed(rows, raw.sums, self._kept_rows.sum() + 1)[:, 1:])

    @cached_property
    def row_map(self) -> Matrix:
        """The sparse matrix that sums raw rows into the rows of the response."""
        return _summing(self.row_places, self._kept_rows.sum())

    @cached_property
    def column_map(self) -> Matrix:
        """The sparse matrix that sums true bins into the unknowns. One that is too sparse joins none."""
        targets, overflow = self.column_targets, len(self.truth) + 1
        is_part = (targets == np.arange(len(targets))) | (targets == 0) | (targets == overflow)
        places = np.where(is_part, _numbered(self.kept_columns)[targets], -1)
        return _summing(np.append(places, -1), self.kept_columns.sum())

    def merged(self, raw: Cells) -> MergedBins:
        """Which bins that hold simulated events have joined another, or are not measured."""
        filled_rows = np.bincount(raw.row, raw.sums[1], len(self.reco) + 3)[:-1] > 0
        rows = np.flatnonzero(filled_rows & (self.row_targets != np.arange(len(self.row_targets))))
        unused = np.flatnonzero((filled_rows & (self.row_places[:-1] < 0))[1:-1]) + 1
        columns = self.left_out(raw)
        return MergedBins(
            self.reco,
            self.truth,
            dict(zip(rows.tolist(), self.row_targets[rows].tolist(), strict=True)),
            dict(zip(columns.tolist(), self.column_targets[columns].tolist(), strict=True)),
            unused.tolist(),
        )

    def generated(self, raw: Cells) -> Counts:
        """The true content of the unfolded bins."""
        regular = _summed(raw.column, raw.sums, len(self.truth) + 3, raw.inside)[:, 1:-2]
        return Counts(*regular[:, self.unknowns])

    def left_out(self, raw: Cells) -> Integers:
        """The flat indices of bins that hold generated events and yet are not unfolded."""
        filled = _summed(raw.column, raw.sums, len(self.truth) + 3, raw.inside)[1, 1:-2] > 0
        return np.flatnonzero(filled & ~self.unknowns) + 1

    def response_cells(self, raw: Cells) -> ResponseCells:
        """A simulation's cells as the migrations, misses and fakes of the response."""
        reco, truth = self.binnings
        row = self.row_places[raw.row]
        target = np.append(self.column_targets, -1)[raw.column]
        column = _numbered(self.kept_columns)[target]
        # Nothing is reported for a flow bin, so its fakes are simply part of it.
        in_flow = (target == 0) | (target == len(self.truth) + 1)
        fake = np.where(in_flow, ~raw.inside & (row < 0), ~raw.inside | (target != raw.column))
        if (no_truth := target < 0).any():  # these scale with the bin that fills their row most
            own = np.flatnonzero(~fake)
            own = own[np.argsort(raw.sums[0, own], kind="stable")]
            main_column = np.full(len(reco) + 3, column[own[-1]] if len(own) else 1)
            main_column[row[own]] = column[own]
            column[no_truth] = main_column[row[no_truth]]
        return ResponseCells(reco, truth, row, column, fake, raw.sums)


def _column_targets(truth: Binning, inside: Floats, every: Floats) -> Integers:
    """The bin that each true bin joins, from its selected events `inside` the phase space and in all."""
    kept = effective_events(inside) >= MIN_COLUMN_EVENTS
    kept[[0, -1]] = False
    if not kept.any():
        raise InputError(
            f"no particle-level bin has {MIN_COLUMN_EVENTS} effective events that are simulated and selected"
        )
    targets = _nearest(truth, kept)
    if truth.ndim == 1:  # sparse bins at either end join the flow bin, if that then has enough events
        first, last = np.flatnonzero(kept)[[0, -1]]
        for beyond, flow in ((slice(0, first), 0), (slice(last + 1, None), len(truth) + 1)):
            if effective_events(every[:, beyond].sum(axis=1)) >= MIN_COLUMN_EVENTS:
                targets[beyond] = flow
    return targets
