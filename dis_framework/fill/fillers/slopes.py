"""How the simulation's tables follow each kind of correction at each angle."""

import math
from typing import Any

import numpy as np

from ...config.corrections import modes_of
from ...measure.agreement.cells import BALANCES, PLANE
from ...model.arrays import Floats, Integers
from ...plugin.systematic import Variation
from ..axes import no_place, place_count
from ..batch import Batch
from ..binned_entries import migrations
from ..comparing import (
    PROBED_EVENTS,
    Table,
    balanced,
    compares,
    has_balances,
    input_axis,
    input_places,
    place_among_selected,
    plane_cells,
    selected_rows,
    thinned,
)
from ..output import Key
from ..probes import PARAMETERS, STEPS, probes
from ..spreading import spread_axes
from ..sums import BuiltInFiller, Sums

Entries = tuple[Integers, Integers, Floats]  # each one's event, its place or −1, and its weight


class Slopes(BuiltInFiller):
    """Fills the change of each table's places against the parameters of the probes.

    A measurement's place runs over its detector-level places, the true ones and "outside", as migrations do.
    """

    def fill(self, batch: Batch, sums: Sums) -> None:
        plan, is_calibrated = batch.plan, bool(modes_of(batch.plan.analysis.corrections))
        is_wanted = plan.slice.role == "simulation" and (compares(batch) or is_calibrated)
        if not is_wanted or not has_balances(batch.events.measured):
            return
        if is_calibrated:  # an error needs quieter slopes than a verdict
            count = math.ceil(len(STEPS) * PROBED_EVENTS / max(plan.size, PROBED_EVENTS))
        else:
            batch, count = thinned(batch), 1
        for number, probe in enumerate(probes(batch.detected, plan.corrections.known, count)):
            probed = batch.varied("probe", Variation(lambda _: probe.events))  # noqa: B023
            pair = _Pair(batch, probed)
            tables = [(pair.of_measurements(is_calibrated), probe)]
            if number == 0 and compares(batch):
                tables.append((pair.of_verdict(), probe._replace(share=1 / len(STEPS))))
            for changes, own in tables:
                for key, (size, entries) in changes.items():
                    event, place, parameter, slope = own.slopes(*entries)
                    Table(batch, sums, event, slope).add(key, place, size, parameter, PARAMETERS)


class _Pair:
    """A batch before and after a probe. For each table it gives the size, and the entries that change."""

    def __init__(self, before: Batch, after: Batch) -> None:
        self.sides = before, after
        is_selected = np.zeros(len(before.events), dtype=bool)
        for side in self.sides:
            is_selected[selected_rows(side)] = True
        self.rows = np.flatnonzero(is_selected)  # no other event is in any table
        self.weights = [side.events.weight[self.rows] for side in self.sides]
        self.is_reweighted = self.weights[0] != self.weights[1]

    def _change(self, old: Integers, new: Integers) -> Entries:
        """For one entry to each of the `rows`. Most stay where they are, and are left out."""
        moved = np.flatnonzero((old != new) | self.is_reweighted)
        weight = np.concatenate([-self.weights[0][moved], self.weights[1][moved]])
        return np.tile(self.rows[moved], 2), np.concatenate([old[moved], new[moved]]), weight

    def of_verdict(self) -> dict[Key, tuple[int, Entries]]:
        among_selected = [place_among_selected(side)[self.rows] for side in self.sides]

        def change(*places: Integers) -> Entries:
            return self._change(*(np.append(p, -1)[n] for p, n in zip(places, among_selected, strict=True)))

        before, after = self.sides
        tables: dict[Key, tuple[int, Entries]] = {
            ("balances",): (math.prod(BALANCES), change(balanced(before).cell, balanced(after).cell))
        }
        tables["plane",] = math.prod(PLANE), change(*map(plane_cells, self.sides))
        for name, place in input_places(before).items():
            tables["inputs", name] = input_axis(name).size, change(place, input_places(after)[name])
        return tables

    def of_measurements(self, is_exact: bool) -> dict[Key, tuple[int, Entries]]:
        """Unless `is_exact`, events that are spread count whole, which is quicker."""
        plan, tables = self.sides[0].plan, dict[Key, tuple[int, Entries]]()
        for name, settings in plan.analysis.measurements.items():
            reco, truth = plan.bins[name]
            rows, columns = settings.signs * place_count(reco), settings.signs * place_count(truth)
            for method in plan.analysis.methods_of(name):
                if settings.counts_events and not (is_exact and spread_axes(self.sides[0], name, method)):
                    event, row, weight = self._change(
                        *(side.rows(method, name)[self.rows] for side in self.sides)
                    )
                    column, inside = (values[event] for values in self.sides[0].truth.bins(name))
                else:
                    event, row, column, inside, weight = self._migrations(name, method)
                place = np.where(row == no_place(reco), -1, (~inside * columns + column) * rows + row)
                tables["measurements", name, method] = 2 * columns * rows, (event, place, weight)
        return tables

    def _migrations(self, name: str, method: str) -> list[Any]:
        """All those before, with negative weights, and all those after."""
        parts = []
        for sign, side in zip((-1, 1), self.sides, strict=True):
            entries = migrations(side, name, method)
            size = 1.0 if entries.weight is None else entries.weight
            weight = sign * side.events.weight[entries.event] * size
            parts.append((entries.event, entries.row, entries.column, entries.inside, weight))
        return [np.concatenate(both) for both in zip(*parts, strict=True)]


FILLER = Slopes()
