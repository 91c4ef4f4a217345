"""A batch's entries in a measurement's bins, at each level and as migrations between the levels.

A place is a flat bin index. Entries of negative weight have places of their own, after all those of positive
weight, so that every sum is of positive numbers and can be unfolded like a count.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..config.measurement import EVENT
from ..model.arrays import Floats, Integers, Mask
from ..model.binning import Binning
from ..model.errors import InputError, about
from .axes import place_count
from .batch import Batch, Truth, passing
from .entries import EntryQuantities, measured_entries, partners, true_entries
from .slices import TRUTH
from .spreading import shares_of


class BinnedEntries(NamedTuple):
    """The entries of one level."""

    event: Integers
    bin: Integers
    counted: Mask  # selected, or inside the bins and the phase space
    weight: Floats | None = None  # signed, and None if all are one
    rows: Integers | None = None  # in their collection, if they are not all of it

    def places(self, binning: Binning) -> Integers:
        """Each entry's place: its bin, among those for the sign of its weight."""
        return self.bin if self.weight is None else self.bin + place_count(binning) * (self.weight < 0)


class Migrations(NamedTuple):
    """The entries of a response: the selected ones with their true bins, followed by the misses."""

    event: Integers
    row: Integers  # the detector-level place
    column: Integers  # the particle-level place
    inside: Mask  # false for a fake
    true_values: list[Floats]  # along each particle-level axis
    weight: Floats | None = None
    true: Callable[[str], Floats] | None = None  # gives the true values of any quantity


def entries_at(batch: Batch, name: str, level: str) -> BinnedEntries:
    """A measurement's entries by a method, or at the level TRUTH."""
    if not batch.plan.analysis.measurements[name].counts_events:
        if level == TRUTH:
            return batch.truth.once(("entries", name), lambda: _true(batch.truth, name))
        return batch.once(("entries", level, name), lambda: _measured(batch, level, name))
    events = batch.truth.once("every event", lambda: np.arange(len(batch.events)))
    if level == TRUTH:
        return BinnedEntries(events, *batch.truth.bins(name))
    event, rows, share = shares_of(batch, name, level) or (events, batch.rows(level, name), None)
    return BinnedEntries(event, rows, rows != batch.plan.locators[name].reco.otherwise, share)


def values_at(entries: EntryQuantities, name: str, rows: Integers | None) -> Floats:
    """A quantity of some entries, or of all. That of their events is not first spread over the others."""
    is_of_events = name in entries.of_events and not entries.owns(name)
    if rows is None:
        return entries.of_events[name] if is_of_events and entries.collection == EVENT else entries[name]
    return entries.of_events[name][entries.entries.owner[rows]] if is_of_events else entries[name][rows]


def _weights(
    entries: EntryQuantities, weight: str | None, counted: Mask, rows: Integers | None = None
) -> Floats | None:
    if weight is None:
        return None
    if not np.isfinite((values := values_at(entries, weight, rows))[counted]).all():
        raise InputError(f"the weight {weight} is NaN or infinite for some entries; cut those away")
    return values


def _measured(batch: Batch, method: str, name: str) -> BinnedEntries:
    settings, locator = batch.plan.analysis.measurements[name], batch.plan.locators[name].reco
    with about(f"method {method}"):
        entries = measured_entries(batch, method, settings.per)
        cuts = [*settings.entry_cuts.items(), *settings.entry_selection.items()]
        selected = entries.passing(cuts, batch.selected(method, name))
        rows = locator([entries[axis] for axis in locator.binning.names], selected)
        counted = rows != locator.otherwise
        weights = _weights(entries, settings.weight, counted)
    return BinnedEntries(entries.entries.owner, rows, counted, weights)


def _true(truth: Truth, name: str) -> BinnedEntries:
    """The particle-level entries. Those outside the bins get the nearest one."""
    plan = truth.plan
    _, exact, nearest = plan.locators[name]
    settings = plan.analysis.measurements[name]
    if (entries := true_entries(truth, settings.per)) is None:
        return BinnedEntries(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, bool))
    with about("at particle level"):
        valid = entries.of_events.kinematics.valid
        events = passing(plan, entries.of_events, plan.analysis.true_cuts(name), valid)
        inside = entries.passing(settings.entry_cuts.items(), events)
        owner, rows = entries.entries.owner, None
        if not plan.analysis.methods:  # with no response, nothing migrates in from outside
            rows = np.flatnonzero(inside)
            owner, inside = owner[rows], inside[rows]
        values = [values_at(entries, axis, rows) for axis in exact.binning.names]
        column = nearest(values, valid[owner])
        inside &= column != nearest.otherwise
        if exact.binning.ndim > 1:
            inside &= exact(values, inside) > 0
        weights = _weights(entries, settings.weight, inside, rows)
    return BinnedEntries(owner, column, inside, weights, rows)


def migrations(batch: Batch, name: str, method: str) -> Migrations:
    """A measurement's migrations by a method. With TRUTH in place of a method, nothing is selected."""
    if batch.plan.analysis.measurements[name].asymmetries:  # several fillers ask for these
        return batch.once(("migrations", name, method), lambda: _migrations(batch, name, method))
    return _migrations(batch, name, method)


def _migrations(batch: Batch, name: str, method: str) -> Migrations:
    settings = batch.plan.analysis.measurements[name]
    reco, _, nearest = batch.plan.locators[name]
    true = entries_at(batch, name, TRUTH)
    if method != TRUTH and (shares := shares_of(batch, name, method)) is not None:
        event, row, share = shares
        return Migrations(event, row, true.bin[event], true.counted[event], [], share)
    true_quantities = true_entries(batch.truth, settings.per)
    if method == TRUTH:
        rows, weight = np.full(len(true.event), reco.otherwise), true.weight
        size = None if weight is None else np.where(true.counted, abs(weight), 0)
        return Migrations(true.event, rows, true.places(nearest.binning), true.counted, [], size)

    measured = entries_at(batch, name, method)
    seen = np.flatnonzero(measured.counted)
    event = measured.event[seen]
    row = measured.places(reco.binning)[seen]
    if true_quantities is None:
        size = None if measured.weight is None else abs(measured.weight[seen])
        no_truth = np.full(len(row), nearest.otherwise)
        return Migrations(event, row, no_truth, np.zeros(len(row), bool), [], size)

    partner = partners(batch, method, settings.per)[seen]
    is_missed = np.append(true.counted, False)  # a partner of −1 picks what is appended, here and below
    if settings.weight is None:  # with weights, a selected entry may still miss a part of its true one
        is_missed[partner] = False
    missed = np.flatnonzero(is_missed)
    source = np.concatenate([partner, missed])
    event = np.concatenate([event, true.event[missed]])
    row = np.concatenate([row, np.full(len(missed), reco.otherwise)])
    inside = np.append(true.counted, False)[source]
    measured_quantities = measured_entries(batch, method, settings.per)

    def true_values(quantity: str) -> Floats:
        """Each migration's true value. An entry with no true partner is a fake of its measured bin."""
        if not true_quantities.owns(quantity):
            return true_quantities.of_events[quantity][event]
        values: Floats = np.append(true_quantities[quantity], np.nan)[source]
        if measured_quantities.owns(quantity):
            unknown = np.flatnonzero(np.isnan(values[: len(seen)]))
            values[unknown] = measured_quantities[quantity][seen[unknown]]
        return values

    values = [true_values(axis) for axis in nearest.binning.names]
    column = nearest(values, true_quantities.of_events.kinematics.valid[event])
    if settings.weight is None:
        return Migrations(event, row, column, inside, values, true=true_values)

    assert measured.weight is not None
    true_weight = true_values(settings.weight)
    seen_size = abs(measured.weight[seen])
    matched_size = np.bincount(partner + 1, seen_size, len(true.event) + 1)[1:]
    missed_size = abs(true_weight[len(seen) :]) - matched_size[missed]
    column += place_count(nearest.binning) * (true_weight < 0)
    return Migrations(event, row, column, inside, values, np.concatenate([seen_size, missed_size]))
