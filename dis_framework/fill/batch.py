"""A batch of events with their kinematics, selections and bins, each computed once."""

import weakref
from collections.abc import Callable, Hashable, Iterable
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..methods.quantities import Quantities
from ..methods.reconstruction import reconstruct
from ..model.arrays import Floats, Integers, Mask
from ..model.cut import Cut
from ..model.errors import InputError, about, guarding
from ..model.events import Events
from ..model.kinematics import Kinematics
from ..plugin.systematic import Variation
from .column_use import Derived, RecordingSide, are_same
from .kernels import plausible
from .plan import Plan
from .slices import NOMINAL
from .spin_states import spin_states

T = TypeVar("T")


class TrueBins(NamedTuple):
    """Each event's particle-level bin in one measurement."""

    column: Integers  # the particle-level bin, or the nearest one; the last place stands for no truth
    inside: Mask  # whether it lies in that bin and in the phase space


class Cached:
    """An object that remembers values by key."""

    def __init__(self) -> None:
        self._cache: dict[Hashable, Any] = {}

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """The value under a key, which is computed the first time only."""
        if key not in self._cache:
            self._cache[key] = compute()
        return self._cache[key]  # type: ignore[no-any-return]


class Truth(Cached):
    """The particle level of a batch, which all its variations have in common."""

    def __init__(self, plan: Plan, events: Events) -> None:
        super().__init__()
        self.plan, self.events = plan, events

    @cached_property
    def quantities(self) -> Quantities | None:
        """The true quantities by name. None for data, and for a background, whose truth is not measured."""
        events = self.events
        if events.truth is None or self.plan.slice.role == "background":
            return None
        true, valid = events.true_kinematics, has_truth(events)
        if (valid != true.valid).any():
            true = Kinematics(true.x, true.y, true.q2, valid)
        return Quantities(true, events.truth, self.plan.observables, self.plan.formulas)

    @cached_property
    def generated_q2(self) -> Floats:
        """The Q² on which the generator cut."""
        if (truth := self.events.truth) is None:
            raise InputError("its Q² slices overlap, so they need their truth to be stitched")
        return truth["q2_generated" if "q2_generated" in truth else "q2"]

    @cached_property
    def group(self) -> Integers:
        """Each event's flat index on the axes `segment` and `part`, by which its sums are later weighted."""
        plan = self.plan
        group = plan.shares.is_pseudo_data(self.events) * np.int64(plan.segments)
        if plan.slice.boundaries:
            # Recoil moves some events across the generator's cut; they stay in their own slice.
            group += np.searchsorted(plan.slice.boundaries, np.nan_to_num(self.generated_q2), side="right")
        if plan.polarisation is not None:
            group += spin_states(plan, self.events) * (len(plan.slice.boundaries) + 1)
        return group

    @cached_property
    def is_main(self) -> Mask:
        """Which events are not split off as pseudo-data."""
        return self.group < self.plan.segments

    def bins(self, measurement: str) -> TrueBins:
        return self.once(("bins", measurement), lambda: self._bins(measurement))

    def _bins(self, measurement: str) -> TrueBins:
        plan, true, count = self.plan, self.quantities, len(self.events)
        _, exact, nearest = plan.locators[measurement]
        if true is None:
            return TrueBins(np.full(count, nearest.otherwise), np.zeros(count, dtype=bool))
        with about("at particle level"):
            inside = passing(plan, true, plan.analysis.true_cuts(measurement), true.kinematics.valid)
            values = [true[name] for name in exact.binning.names]
        column = nearest(values, true.kinematics.valid)
        inside = inside & (column != nearest.otherwise)
        if exact.binning.ndim > 1:
            inside &= exact(values, inside) > 0
        return TrueBins(column, inside)


def has_truth(events: Events) -> Mask:
    """Which events have a true x, y and Q² that are neither NaN nor a placeholder such as −1 or 999."""
    true, beams = events.true_kinematics, events.beams
    return np.asarray(plausible(true.x, true.y, true.q2, beams.s, 2.0 * beams.hadron_type.nucleons))


def passes(plan: Plan, quantities: Quantities, name: str, cut: Cut) -> Mask:
    """Which events pass one cut."""
    return cut.passes(quantities[name], plan.quantity(name))


def passing(plan: Plan, quantities: Quantities, cuts: Iterable[tuple[str, Cut]], start: Mask) -> Mask:
    """Which of the events in `start` pass all the cuts."""
    for name, cut in cuts:
        start = start & passes(plan, quantities, name, cut)
    return start


class Batch(Cached):
    """Events of one slice, nominal or varied, as a filler gets them.

    What `once` remembers may depend on the measured side, but not on the weights.

    Attributes:
        plan: What the run does with them.
        events: Those that are in use, corrected, and changed by the variation.
        variation: "nominal", or a label such as "energy:up".
        source: The file, or a name for events that have none.
        as_read: The events before any were varied, dropped or set aside for training.
        uncorrected: Those that are in use, as they were read.
        nominal: The batch that this one is a variation of, or None.
        is_lost: Whether the weights are the share that an efficiency takes away. No such event is selected.
        truth: Their true `quantities` by name (None for data), and `bins(measurement)`.

    Example:
        >>> def selected_weight(batch):
        ...     return batch.events.weight[batch.selected("da") & (batch.measured("da")["y"] > 0.5)].sum()
    """

    def __init__(self, plan: Plan, uncorrected: Events, source: str, as_read: Events) -> None:
        super().__init__()
        self.plan, self.uncorrected, self.source, self.as_read = plan, uncorrected, source, as_read
        self.variation, self.is_lost = NOMINAL, False
        self.detected = plan.corrections.detector(uncorrected, {})  # with the weights that were read
        self.events, self._lost_weight = plan.corrections.weighted(self.detected, {})
        self.truth = Truth(plan, self.events)
        self.nominal: Batch | None = None
        self._kept: Batch | None = None
        self._derived: Derived = {}
        self._reconstructions: dict[str, tuple[RecordingSide, Kinematics]] = {}  # shared with varied batches

    def varied(self, label: str, variation: Variation | None = None) -> "Batch":
        """The same events under a variation, by default the plan's with this label."""
        variation, corrections = variation or self.plan.variations[label], self.plan.corrections
        events = self.detected
        if corrections.move_the_detector(variation.steps):
            events = corrections.detector(self.uncorrected, variation.steps)
        if variation.change is not None:
            with guarding(f"systematic {label.rpartition(':')[0]}"):
                events = _checked(variation.change(events), events)
        varied = copy(self)
        varied.variation, varied.is_lost, varied.nominal = label, False, self
        varied._derived = dict(self._derived)
        varied.events, varied._lost_weight = corrections.weighted(events, variation.steps)
        if self.is_lost or events.measured is not self.events.measured:
            varied._cache = {}
        return varied.parts()[-1] if self.is_lost else varied

    def predicting(self, label: str) -> "Batch":
        """The same events with one of the plan's `weights`, of which no efficiency takes a share."""
        batch = self.varied(label, self.plan.weights[label])
        if batch._lost_weight is not None:
            batch.events = batch.events.with_columns(weight=batch.events.weight + batch._lost_weight)
            batch._lost_weight = None
        return batch

    @property
    def is_predicting(self) -> bool:
        """Whether only the truth is wanted of these weights."""
        return self.variation in self.plan.weights

    def parts(self) -> list["Batch"]:
        """This batch, and if the events have an efficiency, another with the weights that it takes away."""
        if self._lost_weight is None:
            return [self]
        lost = copy(self)
        lost.events, lost.is_lost = self.events.with_columns(weight=self._lost_weight), True
        lost.nominal = None
        lost._cache = self.once("lost", dict)
        lost._kept = self  # which its quantities refer to, but only weakly
        lost._cache.update(
            {("measured", method): self.measured(method) for method in self.plan.analysis.labels}
        )
        return [self, lost]

    def measured(self, method: str) -> Quantities:
        """A method's x, y, q2 and extras, the measured columns and the observables, by name."""
        return self.once(("measured", method), lambda: self._reconstructed(method))

    def _reconstructed(self, method: str) -> Quantities:
        plan, side = self.plan, self.events.measured
        recording, kinematics = self._reconstructions.get(method, (None, None))
        if recording is None or kinematics is None or not recording.is_same_in(side):
            recording = RecordingSide.of(side, self._derived)
            kinematics = reconstruct(replace(self.events, measured=recording), plan.methods[method])
            if self.variation == NOMINAL:
                self._reconstructions[method] = recording, kinematics
        for name in plan.analysis.observables:
            if name in side or name in kinematics.extras:
                raise InputError(f"observables: {name} is a measured column already; choose another name")
        # Through a closure, the batch would refer to itself and its arrays would wait for the collector.
        return Quantities(kinematics, side, plan.observables, plan.formulas, _OtherMethods(self))

    def inputs(self, method: str) -> set[str]:
        """The measured columns that a method reads."""
        self.measured(method)
        return self._reconstructions[method][0].read

    def selected(self, method: str, measurement: str | None = None) -> Mask:
        """The events that a method reconstructs and that pass its cuts, and perhaps a measurement's too."""
        if self.is_lost:
            return np.zeros(len(self.events), dtype=bool)
        if measurement is not None and not self.plan.analysis.all_measurements[measurement].selection:
            measurement = None

        def compute() -> Mask:
            measured, cuts = self.measured(method), self.plan.analysis.cuts(method, measurement)
            with about(f"method {method}"):
                return passing(self.plan, measured, cuts, measured.kinematics.valid)

        return self.once(("selected", method, measurement), compute)

    def rows(self, method: str, measurement: str) -> Integers:
        """The flat detector-level bin of each event. The last place stands for "not selected"."""

        return self.once(("rows", method, measurement), lambda: self._rows(method, measurement))

    def _rows(self, method: str, measurement: str) -> Integers:
        """If no event has moved, these are the very array of the nominal batch."""
        if self.nominal is not None and self.measures_as_nominal(method, measurement):
            return self.nominal.rows(method, measurement)
        locator = self.plan.locators[measurement].reco
        rows = locator(self._along_axes(method, measurement), self.selected(method, measurement))
        if self.nominal is not None and are_same(nominal := self.nominal.rows(method, measurement), rows):
            return nominal
        return rows

    def _along_axes(self, method: str, measurement: str) -> list[Floats]:
        measured = self.measured(method)
        with about(f"method {method}"):
            return [measured[name] for name in self.plan.bins[measurement].reco.names]

    def measures_as_nominal(self, method: str, measurement: str) -> bool:
        """Whether this variation leaves a method's results alone, and all that a measurement reads."""
        nominal, level = self.nominal, (method, measurement)
        return (
            nominal is not None
            and self.measured(method).kinematics is nominal.measured(method).kinematics
            and are_same(self.selected(*level), nominal.selected(*level))
            and all(map(are_same, self._along_axes(*level), nominal._along_axes(*level)))
        )


def _checked(changed: Any, events: Events) -> Events:
    if not isinstance(changed, Events) or len(changed) != len(events):
        raise InputError("it must return the same events, changed but not cut")
    if changed.event is not events.event and (changed.event != events.event).any():
        raise InputError("it must return the events in their order, with their numbers")
    return changed


class _OtherMethods:
    """Looks up another method's quantities, for names such as `da.y`."""

    def __init__(self, batch: Batch) -> None:
        self.batch = weakref.proxy(batch)

    def __call__(self, label: str) -> Quantities | None:
        return self.batch.measured(label) if label in self.batch.plan.methods else None
