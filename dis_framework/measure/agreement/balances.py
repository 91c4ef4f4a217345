"""The p_T balance and E − p_z of data against simulation, in regions of the two angles.

Each region's number of events is left free, so only the shapes count. The residuals are whitened with the
covariance of the two distributions, which share their events. Every fit is then plain least squares.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from ...model.arrays import Floats, Integers, effective_events, quotient, summed
from ...model.matrices import Matrix
from .cells import BALANCES, Tally, consecutive_groups, weight_per_event

MOST_REGIONS = 8  # along each angle
REGION_EVENTS = 300  # the fewest effective events in a region
BINS, BIN_EVENTS = 7, 30  # the most bins of a balance, and the fewest events in one
# From a region's table of BINS × BINS cells to its two projections.
PROJECTIONS = np.vstack([np.kron(np.eye(BINS), np.ones(BINS)), np.kron(np.ones(BINS), np.eye(BINS))])


@dataclass(frozen=True, eq=False)
class Regions:
    """Joins the cells of the table of balances until each holds enough events."""

    of_angles: Integers  # the region of each pair of angles
    bins: tuple[Integers, Integers]  # for each balance, by region and place

    @classmethod
    def of(cls, expected: Tally, events: float) -> Self:
        """For so many effective events, spread as the simulation's are."""
        angles, *balances = np.unravel_index(expected.cell, (BALANCES[0] * BALANCES[1], *BALANCES[2:]))
        weights = expected.weights * (events / expected.weights.sum())
        plane = summed(angles, weights, BALANCES[0] * BALANCES[1]).reshape(BALANCES[:2])
        rows = int(np.clip(np.sqrt(events / REGION_EVENTS), 1, MOST_REGIONS))
        row_of = consecutive_groups(plane.sum(axis=1), REGION_EVENTS, rows)
        of_angles, count = np.zeros(BALANCES[:2], np.int64), 0
        for row in range(row_of[-1] + 1):
            columns = consecutive_groups(plane[row_of == row].sum(axis=0), REGION_EVENTS, rows)
            of_angles[row_of == row] = count + columns
            count += columns[-1] + 1

        def bins(place: Integers, size: int) -> Integers:
            counts = summed(of_angles.ravel()[angles] * size + place, weights, count * size)
            return np.array(
                [consecutive_groups(own, BIN_EVENTS, BINS) for own in counts.reshape(count, size)]
            )

        return cls(of_angles, (bins(balances[0], BALANCES[2]), bins(balances[1], BALANCES[3])))

    def __len__(self) -> int:
        return len(self.bins[0])

    @property
    def cell_count(self) -> int:
        return len(self) * BINS**2

    def places(self, cell: Integers) -> Integers:
        """The flat index over region, bin of the p_T balance and bin of E − p_z."""
        angles, first, second = np.unravel_index(cell, (self.of_angles.size, *BALANCES[2:]))
        region = self.of_angles.ravel()[angles]
        return np.asarray((region * BINS + self.bins[0][region, first]) * BINS + self.bins[1][region, second])

    def summed(self, tally: Tally) -> Floats:
        """The weights and their squares, of shape (2, regions, cells of one)."""
        return tally.dense(self.cell_count, self.places(tally.cell)).reshape(2, len(self), -1)


@dataclass(frozen=True, eq=False)
class Balances:
    """The data's balances against a simulation's.

    Attributes:
        regions: The bins.
        whitening: For each region, from its cells to independent numbers of unit variance.
        residuals: Data less simulation, in those numbers.
        totals: The data's signal in each region.
        simulated: The simulation in each region, before it got the data's physics.
    """

    regions: Regions
    whitening: Floats
    residuals: Floats
    totals: Floats
    simulated: Floats

    @classmethod
    def of(cls, regions: Regions, data: Tally, background: Tally, expected: Tally, simulated: Tally) -> Self:
        """`expected` is `simulated` with the data's physics."""
        observed, subtracted, signal = map(regions.summed, (data, background, expected))
        totals = np.maximum((observed[0] - subtracted[0]).sum(axis=1), 0)
        shapes = _shapes(signal[0])
        scales = quotient(totals, signal[0].sum(axis=1))
        predicted = totals[:, None] * shapes + subtracted[0]
        variances = weight_per_event(observed.sum(axis=2))[:, None] * abs(predicted)
        variances += subtracted[1] + scales[:, None] ** 2 * signal[1]

        # What a cell's content does to the projections, once the region's total is given.
        changes = PROJECTIONS - (shapes @ PROJECTIONS.T)[:, :, None]
        sizes, directions = np.linalg.eigh((changes * variances[:, None, :]) @ changes.transpose(0, 2, 1))
        is_measured = sizes > 1e-6 * sizes[:, -1:]
        precisions = is_measured / np.sqrt(np.where(is_measured, sizes, 1))
        whitening = precisions[:, :, None] * directions.transpose(0, 2, 1) @ changes
        residuals = np.einsum("rnc,rc->rn", whitening, observed[0] - predicted).ravel()
        return cls(regions, whitening, residuals, totals, regions.summed(simulated)[0].sum(axis=1))

    @property
    def ndf(self) -> int:
        return int(np.count_nonzero(self.whitening.any(axis=2)))

    @property
    def _scales(self) -> Floats:
        return quotient(self.totals, self.simulated.clip(0))

    def _whitened(self, changes: Floats) -> Floats:
        """From the shape (regions, cells, columns) to (numbers, columns)."""
        return np.asarray(self.whitening @ changes).reshape(len(self.residuals), -1)

    def _of_contents(self, contents: Floats) -> Floats:
        return self._whitened(contents[:, :, None])[:, 0]

    def of_shape(self, tally: Tally) -> Floats:
        """The numbers of a simulation in place of ours. Ours gives zero, if it has the data's physics."""
        return self._of_contents(self.totals[:, None] * _shapes(self.regions.summed(tally)[0]))

    def of_counts(self, tally: Tally) -> Floats:
        """The numbers of some events that are added to the prediction."""
        return self._of_contents(self.regions.summed(tally)[0])

    def of_signal(self, tally: Tally) -> Floats:
        """The numbers of simulated events, scaled as ours are. Only differences of these have a meaning."""
        return self._of_contents(self._scales[:, None] * self.regions.summed(tally)[0])

    def of_slopes(self, slopes: Matrix) -> Floats:
        """The numbers of each column of a sparse matrix, whose rows are changes of the simulation's cells."""
        slopes = slopes.tocoo()
        places = self.regions.places(slopes.row), slopes.col
        return self.of_changes(
            csr_array((slopes.data, places), (self.regions.cell_count, slopes.shape[1])).toarray()
        )

    def of_changes(self, changes: Floats) -> Floats:
        """How the residuals move for each column of changes to the simulation, by cell of the regions."""
        return self._whitened(self._scales[:, None, None] * changes.reshape(len(self.regions), BINS**2, -1))


def _shapes(contents: Floats) -> Floats:
    totals = contents.sum(axis=1, keepdims=True)
    return quotient(contents, totals.clip(0))


def joint_effective_events(*tallies: Tally) -> float:
    """The number of unweighted events that would be as precise as the difference of these."""
    events = [effective_events(np.array([each.weights.sum(), each.squares.sum()])) for each in tallies]
    return float(1 / sum(1 / each for each in events)) if min(events) > 0 else 0.0
