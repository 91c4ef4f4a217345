"""From the tables of an unbinned measurement to the problem that is unfolded, with its variations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...fill.output import lookup
from ...fill.slices import MAIN, NOMINAL, PSEUDO_DATA
from ...measure.unbinned.inputs import event_problem, other_simulation
from ...model.arrays import Floats
from ...model.errors import InputError
from ...model.event_limits import MAX_EVENTS
from ...model.event_problem import BackgroundEvents, EventProblem, ShiftedEvents
from ...plugin.systematic import Variation
from ...support.on_demand import OnDemand
from .weighting import Weighting

Table = Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class EventTables:
    weighting: Weighting
    name: str

    def _rows(self, sums: Mapping[str, Any], part: int) -> Any:
        return lookup(sums, "unbinned", NOMINAL, self.name, str(part))

    def table(self, samples: Sequence[str], part: int = MAIN) -> Table:
        """One process's events, stitched and weighted, in an order that no executor or chunk size changes."""
        slices = [
            (self._rows(r.sums, part), factors, r) for r, factors in self.weighting.factors(samples, part)
        ]
        for rows, _, record in slices:
            if rows.fraction < 1 and (part != MAIN or record.slice.role == "data"):
                raise InputError(f"sample {record.slice.name}: it takes at most {MAX_EVENTS:,} data events")
        tables = [rows.columns for rows, _, _ in slices]
        scale = np.concatenate(
            [factors[rows.columns["segment"]] / rows.fraction for rows, factors, _ in slices]
        )

        def joined(name: str) -> Any:
            column = np.concatenate([table[name] for table in tables])
            return column * scale if name.startswith("weight ") else column

        order = np.lexsort([joined(f"reco {NOMINAL}")[:, 0], joined("hash")])
        names = [name for name in tables[0] if all(name in table for table in tables)]
        # With many variations, a sorted copy of every column would double the memory.
        return OnDemand(names, lambda name: joined(name).take(order, axis=0))

    @property
    def thinned(self) -> dict[str, float]:
        """The share that was kept of each slice that has more than `max_events`."""
        records = (
            r for r in self.weighting.run.records.values() if r.slice.role not in ("born", "prediction")
        )
        shares = {record.slice.name: self._rows(record.sums, MAIN).fraction for record in records}
        return {name: share for name, share in shares.items() if share < 1}

    @cached_property
    def _simulation(self) -> Table:
        return self.table(self.weighting.analysis.named("simulation"))

    @cached_property
    def _backgrounds(self) -> dict[str, Table]:
        return {name: self.table([name]) for name in self.weighting.analysis.named("background")}

    @cached_property
    def observed(self) -> list[Table]:
        """The data; or the pseudo-data of the simulation, followed by those of the backgrounds."""
        if samples := self.weighting.analysis.named("data"):
            return [self.table(samples)]
        return [self.table(samples, PSEUDO_DATA) for samples in self.weighting.processes]

    def backgrounds(self, label: str, variation: Variation) -> dict[str, BackgroundEvents]:
        events = {}
        for name, table in self._backgrounds.items():
            reco, selected, weights = _measured(table, label)
            scale = self.weighting.background_scale(name, label, variation)
            events[name] = BackgroundEvents(reco[selected], scale * weights[selected])
        return events

    def _arrays(self, table: Table) -> tuple[Any, ...]:
        """Reco, truth, selected, fiducial and weights."""
        settings = self.weighting.analysis.unbinned[self.name]
        reco, selected, weights = _measured(table, NOMINAL)
        named = (
            dict(zip(settings.measured, reco.T, strict=True)),
            dict(zip(settings.truth, table["truth"].T, strict=True)),
        )
        return *named, selected, table["fiducial"], weights

    @cached_property
    def problem(self) -> EventProblem:
        parts = [_measured(table, NOMINAL) for table in self.observed]
        data = np.concatenate([reco[selected] for reco, selected, _ in parts])
        weights = np.concatenate([weights[selected] for _, selected, weights in parts])
        backgrounds, seed = self.backgrounds(NOMINAL, Variation()), self.weighting.analysis.seed
        reco, truth, selected, fiducial, own = self._arrays(self._simulation)
        return event_problem(data, reco, truth, selected, fiducial, own, weights, backgrounds, seed)

    def weights_alone(self, label: str) -> tuple[Floats, Floats] | None:
        """The simulation's own weights before and after a variation, if it changes nothing measured."""
        before, after = [], []
        for record in self.weighting.run.with_role("simulation"):
            table = self._rows(record.sums, MAIN).columns
            nominal, varied = _measured(table, NOMINAL), _measured(table, label)
            if not all(np.array_equal(nominal[n], varied[n], equal_nan=True) for n in (0, 1)):
                return None
            before.append(nominal[2])
            after.append(varied[2])
        return np.concatenate(before), np.concatenate(after)

    def shifted(self, label: str, variation: Variation) -> ShiftedEvents:
        reco, selected, weights = _measured(self._simulation, label)
        return ShiftedEvents(reco, selected, weights, self.backgrounds(label, variation))

    def alternative(self, samples: Sequence[str]) -> EventProblem:
        """The same data with another generator's simulation."""
        variation = Variation(response=samples)
        problem = replace(self.problem, backgrounds=self.backgrounds(NOMINAL, variation))
        return other_simulation(problem, *self._arrays(self.table(samples)))


def _measured(table: Table, label: str) -> tuple[Any, ...]:
    """Reco, selected and weights. A variation that does not act on a sample leaves it as it is."""
    label = label if f"reco {label}" in table else NOMINAL
    return tuple(table[f"{what} {label}"] for what in ("reco", "selected", "weight"))
