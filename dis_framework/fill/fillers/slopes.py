"""How the simulation's tables follow each kind of correction at each angle."""

import math
from collections.abc import Iterator

import numpy as np

from ...config.corrections import modes_of
from ...measure.agreement.cells import BALANCES
from ...measure.agreement.curves import FREEDOMS
from ...model.arrays import Floats, Integers
from ...plugin.systematic import Variation
from ..batch import Batch
from ..binned_entries import migrations
from ..comparing import (
    Balanced,
    Table,
    balanced,
    compares,
    has_balances,
    input_edges,
    input_places,
    selected_rows,
)
from ..output import Key
from ..plan import Plan
from ..probes import PARAMETERS, probe
from ..sums import Declared, Sums

Placed = tuple[Integers, Integers, Floats | None]  # each entry's event, its place or −1, and its own weight


class SlopesFiller:
    """Fills the change of each table's places against the parameters of the probes.

    A measurement's place runs over its detector-level places, the true ones and "outside", as its migrations do.
    """

    varied = False

    def declare(self, plan: Plan) -> Declared:
        return {}

    def fill(self, batch: Batch, sums: Sums) -> None:
        plan, is_calibrated = batch.plan, bool(modes_of(batch.plan.analysis.corrections))
        is_wanted = plan.slice.role == "simulation" and (compares(batch) or is_calibrated)
        if not is_wanted or not has_balances(batch.events.measured):
            return
        count = len(FREEDOMS) if is_calibrated else 1  # an error needs quieter slopes than a verdict
        angles, nominal = Balanced.of(batch.events.measured), dict(_tables(batch))
        for number in range(count):
            events, parameter, factor = probe(batch.detected, plan.corrections.known, angles, number, count)
            probed = batch.varied("probe", Variation(lambda _: events))  # noqa: B023
            for key, (size, placed) in _tables(probed):
                event, place, weight = _change(batch, nominal[key][1], probed, placed)
                table = Table(batch, sums, event, weight * factor[event])
                table.add(key, place, size, parameter[event], PARAMETERS)


def _tables(batch: Batch) -> Iterator[tuple[Key, tuple[int, Placed]]]:
    """The size of each table, and the batch's entries in it."""
    every = np.arange(len(batch.events))

    def of_selected(place: Integers) -> Placed:
        spread = np.full(len(every), -1)
        spread[selected_rows(batch)] = place
        return every, spread, None

    if compares(batch):
        yield ("balances",), (math.prod(BALANCES), of_selected(balanced(batch).cell))
        for name, place in input_places(batch).items():
            yield ("inputs", name), (len(input_edges(name)) + 2, of_selected(place))
    for name, settings in batch.plan.analysis.measurements.items():
        reco, truth = batch.plan.bins[name]
        rows, columns = settings.signs * (len(reco) + 3), settings.signs * (len(truth) + 3)
        for method in batch.plan.analysis.methods_of(name):
            if settings.counts_events:
                event, row, weight = every, batch.rows(method, name), None
                column, inside = batch.truth.bins(name)
            else:
                event, row, column, inside, _, weight = migrations(batch, name, method)
            place = np.where(row == len(reco) + 2, -1, (~inside * columns + column) * rows + row)
            yield ("measurements", name, method), (2 * columns * rows, (event, place, weight))


def _change(
    nominal: Batch, before: Placed, probed: Batch, after: Placed
) -> tuple[Integers, Integers, Floats]:
    """The entries that come and, with negative weights, those that go. Most stay, and are left out."""
    sides = [
        (event, place, batch.events.weight[event] * (1.0 if own is None else own))
        for batch, (event, place, own) in ((nominal, before), (probed, after))
    ]
    if np.array_equal(before[0], after[0]):
        moved = np.flatnonzero((sides[0][1] != sides[1][1]) | (sides[0][2] != sides[1][2]))
        sides = [(event[moved], place[moved], weight[moved]) for event, place, weight in sides]
    (old_event, old_place, old_weight), (event, place, weight) = sides
    return np.r_[old_event, event], np.r_[old_place, place], np.r_[-old_weight, weight]


FILLER = SlopesFiller()
