"""The simulated events on which the calibration tries out its curves."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ...fill.batch import Batch, passing
from ...fill.comparing import Balanced, plane_cell
from ...fill.output import lookup
from ...fill.plan import Plan
from ...fill.probes import PARAMETERS, STEPS, probes
from ...fill.slices import NOMINAL
from ...measure.agreement.balances import Regions
from ...measure.agreement.cells import BALANCES, PLANE, Tally
from ...measure.agreement.comparison import SimulatedTables
from ...methods.corrections import Corrections
from ...model.arrays import Floats, Integers
from ...model.events import Events
from ...physics.balances import MEASUREMENTS
from ...results.sums.agreement import MOMENTS, simulated_of
from ...results.sums.weighting import Weighting
from .light_pass import Cuts

BLOCK = 100_000  # events at a time
SIZES = math.prod(PLANE), math.prod(BALANCES)


@dataclass(frozen=True, eq=False)
class Draw:
    """Their four measurements, their true moments and their weights for the luminosity, in random order."""

    plan: Plan
    cuts: Cuts
    columns: Mapping[str, Any]

    @classmethod
    def taken_from(cls, weighting: Weighting, plan: Plan, cuts: Cuts) -> Self:
        """The run's sums give up their events, so that those are in memory only once."""
        parts = []
        for record, factors in weighting.factors(weighting.analysis.named("simulation")):
            rows = lookup(record.sums, "events", NOMINAL, "events")
            weight = rows.columns["weight"] * factors[rows.columns["segment"]] / rows.fraction
            parts.append(dict(rows.columns) | {"weight": weight})
            del weighting.run.sums[record.slice.name]["events"]
        # A thinned slice has only low hashes, so their order alone would put it first.
        order = np.argsort(np.concatenate([part["hash"] * np.uint64(2**20 + 1) for part in parts]))
        columns = {n: np.concatenate([part.pop(n) for part in parts])[order] for n in list(parts[0])}
        return cls(replace(plan, corrections=Corrections()), cuts, columns)

    def __len__(self) -> int:
        return len(self.columns["hash"])

    def _blocks(self, count: int) -> Iterator[tuple[slice, Events]]:
        for start in range(0, count, BLOCK):
            rows = slice(start, start + BLOCK)
            columns = {name: self.columns[name][rows] for name in (*MEASUREMENTS, "weight")}
            numbers = self.columns["hash"][rows].view(np.int64)
            yield rows, Events.from_columns(self.plan.beams, event=numbers, **columns)

    def _cells(self, events: Events) -> tuple[Integers, Integers, Integers]:
        """The selected events, and their cells in the kinematic plane and in the table of balances."""
        measured = Batch(self.plan, events, "", events).measured(self.plan.analysis.labels[0])
        rows = np.flatnonzero(passing(self.plan, measured, self.cuts, measured.kinematics.valid))
        return (
            rows,
            plane_cell(events.measured, measured.kinematics, rows),
            Balanced.of(events.measured, rows).cell,
        )

    def tables(self, corrections: Corrections) -> SimulatedTables:
        """Those of the events under some corrections."""
        sums = [np.zeros((2 + len(MOMENTS), size + 1)) for size in SIZES]  # with a first cell for none
        for block, events in self._blocks(len(self)):
            rows, *cells = self._cells(corrections.detector(events, {}))
            weight = events.weight[rows]
            terms = [weight, weight**2, *(weight * self.columns[name][block][rows] for name in MOMENTS)]
            for table, cell in zip(sums, cells, strict=True):
                for row, term in zip(table, terms, strict=True):
                    np.add.at(row, cell + 1, term)
        return simulated_of(*(_tally_and_means(table[:, 1:]) for table in sums))

    def slopes(self, corrections: Corrections, regions: Regions, most: int) -> tuple[Floats, Floats]:
        """How the regions' cells follow the parameters of the probes, and a sample of the noise in that.

        They are taken from `most` events under the corrections. The noise is the same sum with a random sign
        for each event.
        """

        def cell_of(events: Events) -> Integers:
            rows, _, cell = self._cells(events)
            every = np.full(len(events), -1)
            every[rows] = cell
            return every

        total, noise = np.zeros((2, regions.cell_count * PARAMETERS))
        count = min(len(self), most)
        for _, drawn in self._blocks(count):
            events = corrections.detector(drawn, {})
            before = cell_of(events)
            for probe in probes(events, {}, len(STEPS)):
                after = cell_of(probe.events)
                for cells, sign in ((after, 1), (before, -1)):
                    rows = np.flatnonzero((after != before) & (cells >= 0))
                    event, cell, parameter, values = probe.slopes(
                        rows, cells[rows], sign * events.weight[rows]
                    )
                    place = regions.places(cell) * PARAMETERS + parameter
                    np.add.at(total, place, values)
                    np.add.at(noise, place, values * (1 - 2 * (event & 1)))
        scale = len(self) / count
        return scale * total.reshape(-1, PARAMETERS), scale * noise.reshape(-1, PARAMETERS)


def _tally_and_means(sums: Floats) -> tuple[Tally, Floats]:
    filled = np.flatnonzero(sums[0])
    weights, squares, *moments = sums[:, filled]
    return Tally(filled, weights, squares), np.array(moments) / weights
