"""The hadrons or jets of a batch in a measurement's bins, and which true entry each measured one is."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..config.cuts import Cut
from ..methods.quantities import Quantities
from ..model.arrays import Floats, Integers, Mask
from ..model.entries import Entries, numbers
from ..model.errors import InputError, about, guarding, unknown
from ..model.readonly import read_only
from ..physics.matching import nearest
from ..plugin.collection import Matching
from .batch import Batch, Truth, passing
from .plan import Plan

MATCH_DISTANCE = 0.4  # ΔR, for a collection with no rule of its own


@dataclass(frozen=True, eq=False)
class Listed:
    """The entries on one side. A name is a field of theirs, a quantity of their event, or a formula."""

    plan: Plan
    collection: str
    entries: Entries
    of_events: Quantities
    _computed: dict[str, Floats] = field(default_factory=dict)  # the values of formulas

    @classmethod
    def of(cls, plan: Plan, collection: str, quantities: Quantities) -> "Listed":
        with guarding(f"collection {collection}"), np.errstate(all="ignore"):
            returned = plan.collections[collection](quantities.kinematics, quantities.side)
            try:
                entries = returned if isinstance(returned, Entries) else Entries.from_awkward(returned)
            except (TypeError, ValueError):
                raise InputError(f"it must give a list of records per event, not {returned!r:.80}") from None
            if len(entries.counts) != quantities.side.count:
                raise InputError(f"it gave {len(entries.counts)} lists for {quantities.side.count} events")
        for name in plan.formulas.keys() & entries.keys():
            raise InputError(
                f"quantities.{name}: each {collection} has this field; give the formula another name"
            )
        return cls(plan, collection, entries, quantities)

    def __getitem__(self, name: str) -> Floats:
        if name in self.entries or (formula := self.of_events.formula(name)) is None:
            return self._named(name)
        if name not in self._computed:
            self._computed[name] = read_only(formula(self._named, len(self.entries.owner)))
        return self._computed[name]

    def _named(self, name: str) -> Floats:
        if name in self.entries:
            with guarding(f"collection {self.collection}"), np.errstate(all="ignore"):
                return np.asarray(self.entries[name], dtype=np.float64)
        events = self.of_events
        if name not in events:
            known = {*events.names, *self.entries}
            raise unknown(f"quantity of a {self.collection} or its event:", name, known)
        return self[name] if name in events.formulas else self.entries.spread(events[name])

    def owns(self, name: str) -> bool:
        """Whether each entry has a value of its own: a field, or a formula that reads one."""
        if name in self.entries:
            return True
        inputs = self.of_events.inputs(name)
        fields = inputs & self.entries.keys()
        return bool(fields) and all(other in self.of_events for other in inputs - fields)

    def passing(self, cuts: Iterable[tuple[str, Cut]], events: Mask) -> Mask:
        passed = self.entries.spread(events)
        for name, cut in cuts:
            passed &= cut.passes(self[name], self.plan.quantity(f"{self.collection}.{name}"))
        return passed


class Counted(NamedTuple):
    """Things that a measurement counts: each one's event and flat bin, and whether it counts there."""

    event: Integers
    place: Integers
    counts: Mask


class Pairs(NamedTuple):
    """Every measured entry with its true one, if it has one, and then the true entries that were missed."""

    event: Integers
    row: Integers
    column: Integers
    inside: Mask
    true_values: list[Floats]  # along each particle-level axis


def _measured(batch: Batch, method: str, collection: str) -> Listed:
    return batch.once(
        ("listed", method, collection), lambda: Listed.of(batch.plan, collection, batch.measured(method))
    )


def _true(truth: Truth, collection: str) -> Listed | None:
    def compute() -> Listed | None:
        if truth.quantities is None:
            return None
        if truth.plan.slice.role == "data" and "particles" not in truth.quantities.side.fields:
            return None  # simulated data need no more truth than real ones
        with about("at particle level"):
            return Listed.of(truth.plan, collection, truth.quantities)

    return truth.once(("listed", collection), compute)


def measured_entries(batch: Batch, method: str, name: str) -> Counted:
    """In their detector-level bins. The last place stands for "not selected"."""

    def compute() -> Counted:
        settings, locator = batch.plan.analysis.measurements[name], batch.plan.locators[name][0]
        with about(f"method {method}"):
            listed = _measured(batch, method, settings.per)
            cuts = [*settings.entry_cuts.items(), *settings.entry_selection.items()]
            selected = listed.passing(cuts, batch.selected(method, name))
            rows = locator([listed[axis] for axis in locator.binning.names], selected)
        return Counted(listed.entries.owner, rows, rows != locator.otherwise)

    return batch.once(("entries", method, name), compute)


def true_entries(truth: Truth, name: str) -> Counted:
    """In their particle-level bins, or the nearest ones. Those inside the bins and the phase space count."""

    def compute() -> Counted:
        plan, (_, exact, closest) = truth.plan, truth.plan.locators[name]
        settings = plan.analysis.measurements[name]
        if (listed := _true(truth, settings.per)) is None:
            return Counted(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, bool))
        with about("at particle level"):
            valid = listed.of_events.kinematics.valid
            events = passing(plan, listed.of_events, plan.analysis.true_cuts(name), valid)
            inside = listed.passing(settings.entry_cuts.items(), events)
            values = [listed[axis] for axis in exact.binning.names]
        column = closest(values, listed.entries.spread(valid))
        inside &= column != closest.otherwise
        if exact.binning.ndim > 1:
            inside &= exact(values, inside) > 0
        return Counted(listed.entries.owner, column, inside)

    return truth.once(("entries", name), compute)


def _partners(measured: Listed, true: Listed) -> Integers:
    collection, ours, theirs = measured.plan.collections[measured.collection], measured.entries, true.entries
    with guarding(f"collection {measured.collection}"), np.errstate(all="ignore"):
        if not isinstance(collection, Matching):
            if not all(name in entries for name in ("eta", "phi") for entries in (ours, theirs)):
                raise InputError(
                    "to be matched to the truth it needs the fields eta and phi, or a method match"
                )
            return nearest(ours, theirs, MATCH_DISTANCE)
        partner = numbers(collection.match(ours, theirs))
        if partner.shape == ours.owner.shape and partner.dtype.kind == "i":
            rows = partner[partner >= 0]
            exist = (rows < len(theirs.owner)).all()
            if (
                exist
                and (theirs.owner[rows] == ours.owner[partner >= 0]).all()
                and (np.bincount(rows) < 2).all()
            ):
                return partner
        raise InputError(
            "match must give, for each measured entry, −1 or a true row of its event that no other has"
        )


def pairs(batch: Batch, method: str | None, name: str) -> Pairs:
    """With no method, nothing is measured."""
    plan, settings = batch.plan, batch.plan.analysis.measurements[name]
    (reco, _, closest), listed = plan.locators[name], _true(batch.truth, settings.per)
    true, axes = true_entries(batch.truth, name), closest.binning.names
    if method is None:
        return Pairs(true.event, np.full(len(true.event), reco.otherwise), true.place, true.counts, [])
    found = measured_entries(batch, method, name)
    seen = np.flatnonzero(found.counts)
    event, row = found.event[seen], found.place[seen]
    if listed is None:
        return Pairs(event, row, np.full(len(row), closest.otherwise), np.zeros(len(row), bool), [])

    measured = _measured(batch, method, settings.per)
    partner = batch.once(("partners", method, settings.per), lambda: _partners(measured, listed))[seen]
    missed = np.append(true.counts, False)
    missed[partner] = False
    missed = np.flatnonzero(missed)
    source = np.concatenate([partner, missed])  # −1 picks what is appended below
    event = np.concatenate([event, true.event[missed]])
    values = []
    for axis in axes:
        if not listed.owns(axis):
            values.append(listed.of_events[axis][event])
            continue
        # An entry that comes from nothing true is a fake of the bin that it seems to lie in.
        along = np.append(listed[axis], np.nan)[source]
        unknown_rows = np.flatnonzero(np.isnan(along[: len(seen)]))
        along[unknown_rows] = measured[axis][seen[unknown_rows]] if measured.owns(axis) else np.nan
        values.append(along)
    column = closest(values, listed.of_events.kinematics.valid[event])
    row = np.concatenate([row, np.full(len(missed), reco.otherwise)])
    return Pairs(event, row, column, np.append(true.counts, False)[source], values)
