"""The selected events in the kinematic plane and in the table of balances."""

import math

from ...config.sample import RESPONDING
from ...measure.agreement.cells import BALANCES, PLANE
from ..batch import Batch
from ..comparing import Table, balanced, compares, has_balances, plane_cells, selected_rows, true_moments
from ..slices import NOMINAL
from ..sums import BuiltInFiller, Sums


class Balances(BuiltInFiller):
    """Fills "counts", and for the nominal signal the weights times each of its `true_moments`."""

    varied = True

    def fill(self, batch: Batch, sums: Sums) -> None:
        if not (compares(batch) or batch.plan.analysis.calibrate):
            return
        rows, cells, moments = selected_rows(batch), {}, {}
        if has_balances(batch.events.measured):
            cells["balances"] = balanced(batch).cell, math.prod(BALANCES)
        if batch.variation == NOMINAL:
            cells["plane"] = plane_cells(batch), math.prod(PLANE)
            moments = true_moments(batch.events, rows) if batch.plan.slice.role in RESPONDING else {}
        table = Table.of(batch, sums, rows)
        for name, (cell, size) in cells.items():
            table.add((name, "counts"), cell, size)
            for moment, values in moments.items():
                table.times(values).add((name, moment), cell, size)


FILLER = Balances()
