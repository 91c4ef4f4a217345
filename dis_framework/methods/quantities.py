"""Looking up a quantity by name, for cuts and bins."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..model.arrays import Floats
from ..model.beams import Beams
from ..model.entries import Entries, numbers
from ..model.errors import InputError, guarding, unknown
from ..model.events import as_events
from ..model.formula import Formula, inputs_of, is_formula
from ..model.kinematics import Kinematics
from ..model.readonly import read_only
from ..model.side import Side
from ..plugin.collection import Collection
from ..plugin.protocols import Observable
from ..plugin.registry import Kind, create, installed, name_of, options_of

KINEMATIC = ("x", "y", "q2")


class Quantities:
    """x, y and q2; then the method's extras, the side's columns, the observables and the formulas.

    `others` gives another method's quantities by its label, for a name such as "jb.y".
    A text that names none of these is read as a formula of them.
    """

    def __init__(
        self,
        kinematics: Kinematics,
        side: Side,
        observables: Mapping[str, Observable],
        formulas: Mapping[str, Formula],
        others: Callable[[str], "Quantities | None"] = lambda label: None,
    ) -> None:
        self.kinematics, self.side, self.observables, self._others = kinematics, side, observables, others
        self._known = dict(kinematics.extras) | {name: getattr(kinematics, name) for name in KINEMATIC}
        self.formulas = formulas
        for name in formulas:
            if name in side or name in self._known:
                what = "a column" if name in side else "a method's own result"
                raise InputError(f"quantities.{name}: this is {what} already; give the formula another name")
        self.names = {*self._known, *side, *observables, *formulas}

    def __contains__(self, name: str) -> bool:
        """Whether this is a quantity's name. A formula written in place is none."""
        if name in self.names:
            return True
        label, _, inner = name.rpartition(".")
        other = self._others(label) if label else None
        return other is not None and (inner in other.names or not is_formula(inner))

    def formula(self, name: str) -> Formula | None:
        """The formula that is declared under a name, or written in its place."""
        if is_formula(name) and name not in self:
            return Formula(name)
        return self.formulas.get(name)

    def inputs(self, name: str) -> set[str]:
        """All that a formula reads in the end. Any other quantity is its own input."""
        formula = self.formula(name)
        return {name} if formula is None else inputs_of(formula.names, self.formulas)

    def __getitem__(self, name: str) -> Floats:
        if name not in self._known:
            self._known[name] = self._find(name)
        return read_only(np.ascontiguousarray(self._known[name], dtype=np.float64))

    def _named(self, name: str) -> Floats:
        if name not in self:
            raise unknown("quantity", name, self.names)
        return self[name]

    def _find(self, name: str) -> Floats:
        if name in self.side:
            return self.side[name]
        if name in self.observables:
            return _observed(name, self.observables[name], self.kinematics, self.side)
        if (formula := self.formula(name)) is not None:
            return formula(self._named, self.side.count)
        label, _, inner = name.rpartition(".")
        if label and (other := self._others(label)) is not None:
            return other[inner]
        raise unknown("quantity", name, self.names)


def _observed(name: str, observable: Observable, kinematics: Kinematics, side: Side) -> Floats:
    with guarding(f"observable {name}"), np.errstate(all="ignore"):
        return _as_values(observable(kinematics, side), side)


def _as_values(returned: Any, side: Side) -> Floats:
    try:
        values = np.asarray(numbers(returned), dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"it must give one number per event, not {returned!r:.80}") from None
    if values.shape != (side.count,):
        raise InputError(f"it must give one value per event, not the shape {values.shape}")
    return values


def as_entries(returned: Any, side: Side) -> Entries:
    """What a collection has returned, checked."""
    try:
        entries = returned if isinstance(returned, Entries) else Entries.from_awkward(returned)
    except (TypeError, ValueError):
        raise InputError(f"it must give a list of records per event, not {returned!r:.80}") from None
    if len(entries.counts) != side.count:
        raise InputError(f"it gave {len(entries.counts)} lists for {side.count} events")
    return entries


def observe(
    observable: str | Observable | Collection,
    kinematics: Kinematics,
    side: Any,
    *,
    beams: Beams | str | None = None,
    columns: Mapping[str, str] | None = None,
    frame: str | None = None,
    **options: Any,
) -> Any:
    """An observable's value in every event, or a collection's entries as an awkward list of records in each.

    Args:
        observable: A name such as "w", "tau1b", "hadron" or "jet", or your own function of the kinematics
            and the side.
        kinematics: A method's result, or `events.true_kinematics`.
        side: What that was made from: `events.measured`, `events.truth`, or an awkward array or NanoEvents.
        beams: Of an awkward array, as `Beams` or as text.
        columns: Our names for its fields.
        frame: Its frame, "lab" or "head-on", if the beams cross at an angle. With a `Side` it is the
            option of jets.
        **options: Those of the observable or collection that is named.

    Example:
        >>> events = disfw.simulate(100, "27.6x920", q2_min=200)
        >>> disfw.observe("w", disfw.reconstruct(events, "da"), events.measured).shape
        (100,)
    """
    is_collection = isinstance(observable, str) and observable in installed().plugins["collection"]
    kind: Kind = "collection" if is_collection else "observable"
    if not isinstance(side, Side):
        side = as_events(side, beams, columns, frame).measured
    elif frame is not None and "frame" in options_of(kind, name_of(observable)):
        options["frame"] = frame
    function = create(kind, observable, options)
    with guarding(f"{kind} {name_of(observable)}"), np.errstate(all="ignore"):
        returned = function(kinematics, side)
        if isinstance(returned, Entries) or getattr(returned, "fields", None):
            return as_entries(returned, side).to_awkward()
        return _as_values(returned, side)
