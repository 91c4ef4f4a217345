"""The loop over variations and fillers."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..config.sample import GENERATED
from ..model.errors import InputError, guarding
from ..model.events import Events
from ..plugin.protocols import Remembering
from .batch import Batch, has_truth
from .fillers import (
    accounting,
    asymmetries,
    balances,
    control_regions,
    controls,
    cut_flow,
    further,
    groups,
    identities,
    inputs,
    migrations,
    overlaps,
    reach,
    resolution,
    sketches,
    slopes,
    unbinned,
)
from .output import Output, add_to, branch, leaves
from .plan import Plan
from .slices import NOMINAL
from .sparse import SparseHist, cell_count
from .sums import BuiltInFiller, Declared, Filler, Sums

MAX_DENSE_CELLS = 2**18  # of one `hist.Hist` in a Runner's output
MAX_DENSE_TOTAL = 2**25  # of all the nominal ones of a slice, and again of all its varied ones
EVENTS_PER_MEASUREMENT = 45  # in a batch; with fewer, the time goes into starting on each measurement


def built_in_fillers() -> dict[str, Filler]:
    """The built-in fillers, by the names under which their sums are stored. These must never change."""
    return {
        "accounting": accounting.FILLER,
        "asymmetries": asymmetries.FILLER,
        "balances": balances.FILLER,
        "control_regions": control_regions.FILLER,
        "controls": controls.FILLER,
        "cut_flow": cut_flow.FILLER,
        "further": further.FILLER,
        "groups": groups.FILLER,
        "identities": identities.FILLER,
        "influence": BuiltInFiller(),  # until a calibration gives its own
        "inputs": inputs.FILLER,
        "migrations": migrations.FILLER,
        "overlaps": overlaps.FILLER,
        "reach": reach.FILLER,
        "resolution": resolution.FILLER,
        "sketches": sketches.FILLER,
        "slopes": slopes.FILLER,
        "unbinned": unbinned.FILLER,
    }


def at_particle_level(fillers: Mapping[str, Filler], own: Iterable[str]) -> dict[str, Filler]:
    """Those of the fillers that events with no methods get, with some of the user's `own`."""
    predicting = [name for name, filler in fillers.items() if _takes_predictions(filler)]
    return {name: fillers[name] for name in ("accounting", "sketches", *predicting, *own)}


def _takes_predictions(filler: Filler) -> bool:
    return isinstance(filler, BuiltInFiller) and filler.takes_predictions


def _takes(filler: Filler, batch: Batch) -> bool:
    """Whether a filler is called for a batch. A user's always gets what is lost too."""
    if batch.is_predicting:
        return _takes_predictions(filler)
    if batch.is_lost and isinstance(filler, BuiltInFiller) and not filler.takes_lost:
        return False
    return filler.varied or batch.variation == NOMINAL


def _joined(batches: Iterable[Events], least: int) -> Iterator[Events]:
    """The same events in batches of at least so many, but for the last."""
    waiting: list[Events] = []
    for events in batches:
        waiting.append(events)
        if sum(map(len, waiting)) >= least:
            events, waiting = Events.concatenate(waiting), []
            yield events
    if waiting:
        yield Events.concatenate(waiting)


def _largest_dense(sizes: Iterable[int], copies: int) -> int:
    """The size up to which histograms may be dense, if there are so many copies of each."""
    total = 0
    for size in sorted(sizes):
        total += copies * size
        if total > MAX_DENSE_TOTAL:
            return min(size - 1, MAX_DENSE_CELLS)
    return MAX_DENSE_CELLS


@dataclass(frozen=True, eq=False)
class Filling:
    """Turns the events of one slice into `output[slice][filler][variation]`."""

    plan: Plan
    fillers: Mapping[str, Filler]

    @cached_property
    def declared(self) -> dict[str, Declared]:
        return {name: filler.declare(self.plan) for name, filler in self.fillers.items()}

    def sums(self, batches: Iterable[Events], source: str) -> Output:
        """The sums of some events, with every histogram sparse."""
        output = Output()
        for events in _joined(batches, EVENTS_PER_MEASUREMENT * len(self.plan.analysis.measurements)):
            for batch in self._batches(events, source):
                for part in batch.parts():
                    self._fill(part, output)
        return output

    def _fill(self, batch: Batch, output: Output) -> None:
        for name, filler in self.fillers.items():
            if _takes(filler, batch):
                own = branch(output, self.plan.slice.name, name, batch.variation)
                with self._guard(name):
                    filler.fill(batch, Sums(self.declared[name], batch, own))

    def with_hists(self, sums: Output) -> Output:
        """The sums with a `hist.Hist` for each histogram that is small enough. Every chunk chooses alike."""
        sizes = {
            name: [cell_count([*axes, *self.plan.group_axes]) for axes in declared.values()]
            for name, declared in self.declared.items()
        }
        nominal = [size for own in sizes.values() for size in own]
        varied = [size for name, own in sizes.items() if self.fillers[name].varied for size in own]
        nominal_limit = _largest_dense(nominal, copies=1)
        varied_limit = _largest_dense(varied, copies=len(self.plan.variations) + len(self.plan.weights))
        output = Output()
        for key, leaf in leaves(sums):
            limit = nominal_limit if key[2] == NOMINAL else varied_limit
            is_small = isinstance(leaf, SparseHist) and sizes[key[1]] and cell_count(leaf.axes) <= limit
            add_to(output, key, leaf.to_hist() if is_small else leaf)
        return output

    def _guard(self, filler: str) -> AbstractContextManager[None]:
        return guarding(f"filler {filler}") if filler in self.plan.analysis.fillers else nullcontext()

    def _batches(self, events: Events, source: str) -> Iterator[Batch]:
        """The nominal batch, and then one for every variation."""
        plan, used = self.plan, self._in_use(events)
        nominal = Batch(plan, used, source, events)
        yield nominal
        is_varied = plan.variations or plan.weights
        if is_varied and plan.shares.pseudo_data:  # these are data, and so never varied
            used = used[nominal.truth.is_main]
            nominal = Batch(plan, used, source, events)
            for method in plan.analysis.labels:  # for the variations that leave a method's inputs alone
                nominal.measured(method)
        yield from map(nominal.varied, plan.variations)
        yield from map(nominal.predicting, plan.weights)

    def _in_use(self, events: Events) -> Events:
        """The events without those that trained a method, or that the user drops for lack of truth."""
        plan = self.plan
        if events.truth is None:
            if plan.slice.role in (*GENERATED, "born"):
                raise InputError('a simulation needs true_x, true_y and true_q2; for data set role = "data"')
            return events
        if plan.without_truth == "drop":
            events = events[has_truth(events)]
        if plan.shares.training:
            events = events[np.flatnonzero(~plan.shares.is_set_aside(events))]
        for label, method in plan.methods.items():
            if isinstance(method, Remembering) and method.has_seen(events.key):
                raise InputError(
                    f"{label} was trained on these events; use another sample, or let the run train it"
                )
        return events
