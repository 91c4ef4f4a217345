"""A batch's hadrons, jets or weighted events as entries, with their quantities and their true partners."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..config.measurement import EVENT
from ..methods.quantities import Quantities, as_entries
from ..model.arrays import Floats, Integers, Mask
from ..model.cut import Cut
from ..model.entries import Entries, numbers
from ..model.errors import InputError, about, guarding, unknown
from ..model.readonly import read_only
from ..physics.matching import nearest
from ..plugin.collection import Matching
from .batch import Batch, Truth
from .column_use import FieldsRead
from .plan import Plan

MATCH_DISTANCE = 0.4  # ΔR, for a collection with no rule of its own


@dataclass(frozen=True, eq=False)
class EntryQuantities:
    """The entries on one side. A name is a field of theirs, a quantity of their event, or a formula."""

    plan: Plan
    collection: str
    entries: Entries
    of_events: Quantities
    _computed: dict[str, Floats] = field(default_factory=dict)  # the values of formulas

    @classmethod
    def of(cls, plan: Plan, collection: str, quantities: Quantities) -> "EntryQuantities":
        if collection == EVENT:
            return cls(plan, collection, Entries(np.arange(quantities.side.count + 1), {}), quantities)
        with guarding(f"collection {collection}"), np.errstate(all="ignore"):
            returned = plan.collections[collection](quantities.kinematics, quantities.side)
            entries = as_entries(returned, quantities.side)
        if "phi" in entries and "phi_h" not in entries:  # the angle of modulations, unless that is another
            entries = entries.with_columns(phi_h=entries.later("phi"))
        return cls(plan, collection, entries, quantities)

    @cached_property
    def fields(self) -> set[str]:
        """Those of the entries, unless the analysis gives the name to a formula."""
        return self.entries.keys() - self.plan.formulas.keys()

    def __getitem__(self, name: str) -> Floats:
        if name in self.fields or (formula := self.of_events.formula(name)) is None:
            return self._named(name)
        if name not in self._computed:
            self._computed[name] = read_only(formula(self._named, len(self.entries.owner)))
        return self._computed[name]

    def _named(self, name: str) -> Floats:
        if name in self.fields:
            with guarding(f"collection {self.collection}"), np.errstate(all="ignore"):
                return np.asarray(self.entries[name], dtype=np.float64)
        events = self.of_events
        if name not in events:
            known = {*events.names, *self.entries}
            raise unknown(f"quantity of a {self.collection} or its event:", name, known)
        return self[name] if name in events.formulas else self.entries.spread(events[name])

    def owns(self, name: str) -> bool:
        """Whether each entry has a value of its own: a field, or a formula that reads one."""
        if name in self.fields:
            return True
        inputs = self.of_events.inputs(name)
        fields = inputs & self.fields
        return bool(fields) and all(other in self.of_events for other in inputs - fields)

    def passing(self, cuts: Iterable[tuple[str, Cut]], events: Mask) -> Mask:
        """Which entries of some events pass all the cuts."""
        passed = self.entries.spread(events)
        for name, cut in cuts:
            passed &= cut.passes(self[name], self.plan.quantity(f"{self.collection}.{name}"))
        return passed


def measured_entries(batch: Batch, method: str, collection: str) -> EntryQuantities:
    """A collection as a method measures it."""
    return batch.once(
        ("entry quantities", method, collection),
        lambda: EntryQuantities.of(batch.plan, collection, batch.measured(method)),
    )


def true_entries(truth: Truth, collection: str) -> EntryQuantities | None:
    """A collection at the particle level; None for events without that truth."""

    def compute() -> EntryQuantities | None:
        if truth.quantities is None:
            return None
        has_particles = collection == EVENT or "particles" in truth.quantities.side.fields
        if truth.plan.slice.role == "data" and not has_particles:
            return None  # simulated data need no more truth than real ones
        with about("at particle level"):
            return EntryQuantities.of(truth.plan, collection, truth.quantities)

    return truth.once(("entry quantities", collection), compute)


def partners(batch: Batch, method: str, collection: str) -> Integers:
    """For each measured entry the row of the true one that it comes from, or −1."""
    measured, true = measured_entries(batch, method, collection), true_entries(batch.truth, collection)
    if true is None:
        return np.full(len(measured.entries.owner), -1)
    if collection == EVENT:
        return measured.entries.owner
    return batch.once(("partners", method, collection), lambda: _partners(batch.truth, measured, true))


def _partners(truth: Truth, measured: EntryQuantities, true: EntryQuantities) -> Integers:
    """The partners, from an earlier match if that read the same values, as most variations do."""
    earlier: list[tuple[FieldsRead, Integers]] = truth.once(("matches", measured.collection), list)
    for fields, partner in earlier:
        if fields.are_same_in(measured.entries):
            return partner
    fields, collection = FieldsRead(measured.entries.offsets), measured.plan.collections[measured.collection]
    with guarding(f"collection {measured.collection}"), np.errstate(all="ignore"):
        partner = _matched(collection, fields.recording(measured.entries), true.entries)
    earlier[1:] = [(fields, partner)]  # the first and the latest stay
    return partner


def _matched(collection: object, measured: Entries, true: Entries) -> Integers:
    if not isinstance(collection, Matching):
        if not all(name in entries for name in ("eta", "phi") for entries in (measured, true)):
            raise InputError("to be matched to the truth it needs the fields eta and phi, or a method match")
        return nearest(measured, true, MATCH_DISTANCE)
    partner = numbers(collection.match(measured, true))
    if not _is_one_to_one(partner, measured, true):
        raise InputError(
            "match must give, for each measured entry, −1 or a true row of its event that no other has"
        )
    return partner


def _is_one_to_one(partner: Integers, measured: Entries, true: Entries) -> bool:
    if partner.shape != measured.owner.shape or partner.dtype.kind != "i":
        return False
    rows = partner[partner >= 0]
    if (rows >= len(true.owner)).any():
        return False
    in_own_event = true.owner[rows] == measured.owner[partner >= 0]
    return bool(in_own_event.all() and (np.bincount(rows) < 2).all())
