"""The products of each event's entries with its pull on the calibration, which correlate the two."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from ...measure.agreement.balances import Regions
from ...model.arrays import Floats, Integers
from ..axes import counting_axis, place_count
from ..batch import Batch
from ..binned_entries import entries_at
from ..comparing import balanced, selected_rows
from ..plan import Plan
from ..slices import MODES
from ..sparse import SparseHist
from ..sums import BuiltInFiller, Sums


@dataclass(frozen=True, eq=False)
class Influence(BuiltInFiller):
    """Fills Σ w g nᵀ and Σ w² g nᵀ, where g is how far an event moves each mode of the calibration.

    Attributes:
        method: Whose selection the calibration had.
        regions: Its cells.
        pulls: g for an event in each of those.
    """

    method: str
    regions: Regions
    pulls: Floats

    def fill(self, batch: Batch, sums: Sums) -> None:
        plan, analysis = batch.plan, batch.plan.analysis
        if plan.slice.role not in ("data", "simulation", "background"):
            return
        place = self._places(batch)

        for name, settings in analysis.measurements.items():
            binning = plan.bins[name].reco
            for method in analysis.methods_of(name):
                entries = entries_at(batch, name, method)
                own = np.flatnonzero(entries.counted & (place[entries.event] >= 0))
                event, rows = entries.event[own], settings.signs * place_count(binning)
                cells = batch.truth.group[event] * rows + entries.places(binning)[own], place[event]
                shape = plan.segments * plan.parts * rows, len(self.pulls)
                size = 1.0 if entries.weight is None else abs(entries.weight[own])
                weight = batch.events.weight[event]
                products = [csr_array((size * weight**power, cells), shape) @ self.pulls for power in (1, 2)]
                sums.keep((name, method), self._histogram(plan, rows, products))

        event = np.flatnonzero(place >= 0)
        cells, shape = (batch.truth.group[event], place[event]), (plan.segments * plan.parts, len(self.pulls))
        counts = (
            csr_array((batch.events.weight[event] ** power, cells), shape).toarray() for power in (1, 2)
        )
        products = [(own[:, None, :] * self.pulls.T) @ self.pulls for own in counts]
        sums.keep(MODES, self._histogram(plan, self.pulls.shape[1], products))

    def _places(self, batch: Batch) -> Integers:
        """Each event's cell in the calibration, or −1."""
        labels, rows, cell = batch.plan.analysis.labels, selected_rows(batch), balanced(batch).cell
        is_used = (cell >= 0) & batch.selected(self.method if self.method in labels else labels[0])[rows]
        place = np.full(len(batch.events), -1)
        place[rows[is_used]] = self.regions.places(cell[is_used])
        return place

    def _histogram(self, plan: Plan, rows: int, products: list[Floats]) -> SparseHist:
        axes = counting_axis(self.pulls.shape[1], "mode"), counting_axis(rows, "row"), *plan.group_axes
        return SparseHist.of_dense(axes, np.column_stack([each.ravel() for each in products]))
