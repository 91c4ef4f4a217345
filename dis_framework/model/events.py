"""Events: a measured side, an optional truth side, a weight and an event number."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .arrays import Floats, Integers, Keys, Mask
from .awkward_columns import columns_of
from .beams import Beams, as_beams
from .columns import HADRON_SUMS, HADRON_VECTOR, LISTS, checked, require_few
from .coordinates import in_standard_coordinates
from .entries import Entries, numbers
from .errors import InputError
from .frame import head_on_columns, in_laboratory
from .hadron_sums import SUMMED, hadron_sums
from .kinematics import Kinematics
from .origin import Origin, generated_share
from .randomness import mix
from .readonly import Deferred, read_only, settled
from .side import Side, awkward_record

TRUTH_PREFIX = "true_"


@dataclass(frozen=True, eq=False, repr=False)
class Events:
    """Events in GeV and radians, in the head-on frame with the hadron beam along +z.

    Those of a fixed target are in the laboratory, with the lepton beam along +z.

    Nothing in them can be changed in place; `with_columns` makes a changed copy, which shares the rest.
    `disfw.read` and `disfw.simulate` give events, and so do `from_columns` and `from_awkward`.

    Attributes:
        beams: The nominal beams.
        measured: What a detector saw.
        truth: The columns `x`, `y`, `q2` and others, without their prefix `true_`; None for data.
        weight: One per event.
        event: The event numbers.
        origin: What the file or generator says about the events.

    Example:
        >>> events = disfw.Events.from_columns("27.6x920", lepton_energy=[25, 30], lepton_theta=[2.5, 2.1])
        >>> events[events.measured["lepton_energy"] > 27].event
        array([1])
    """

    beams: Beams
    measured: Side
    truth: Side | None
    weight: Floats
    event: Integers
    origin: Origin = Origin()

    def __post_init__(self) -> None:
        vars(self).update(
            measured=self.measured.with_beams(self.beams),
            truth=None if self.truth is None else self.truth.with_beams(self.beams),
            weight=read_only(self.weight),
            event=read_only(self.event),
        )

    @classmethod
    def from_columns(cls, beams: Beams | str, origin: Origin = Origin(), **columns: Any) -> Self:
        """Events from arrays by name, which are not copied.

        Args:
            beams: As `Beams` or as text, such as "27.6x920".
            origin: What is known about the events, such as their cross section.
            **columns: Those that start with `true_` make the truth side. NaN or None marks a value that an
                event lacks. `particles` and `true_particles` are awkward lists of four-momenta, and
                at a collider `particles` give the hadronic sums if no column does.
        """
        beams = _required_beams(beams)
        arrays, count = checked(in_standard_coordinates(columns, beams))
        lacks_sums = arrays.keys().isdisjoint((*HADRON_SUMS, *HADRON_VECTOR[:3]))
        if "particles" in arrays and lacks_sums and not beams.is_fixed_target:
            sums = Deferred(hadron_sums, arrays["particles"])
            arrays |= {name: Deferred(dict.get, sums, name) for name in SUMMED if name not in arrays}
        weight = settled(arrays.pop("weight")) if "weight" in arrays else np.ones(count)
        event = settled(arrays.pop("event")) if "event" in arrays else np.arange(count)
        return cls(beams, Side(beams, count, {}), None, weight, event, origin)._with_sides(arrays)

    @classmethod
    def from_awkward(
        cls,
        array: Any,
        beams: Beams | str,
        columns: Mapping[str, str] | None = None,
        frame: str | None = None,
        origin: Origin = Origin(),
    ) -> Self:
        """Events from an awkward array, coffea's NanoEvents or a mapping of arrays. None is "absent".

        Fields with standard names are found by themselves, and a branch is read only when it is used.
        The field `lepton` may hold a four-momentum, and `particles` a list of them, in any of vector's
        coordinates.

        Args:
            array: One record per event.
            beams: As `Beams` or as text, such as "18x275,-25mrad".
            columns: Our name for each further field, as in `{"lepton_energy": "Electron.E[0]"}`.
            frame: "lab" or "head-on". It must be stated if the beams cross at an angle.
            origin: What is known about the events.

        Example:
            >>> import awkward as ak
            >>> array = ak.Array({"e": [25.0, None], "lepton_theta": [2.5, None]})
            >>> disfw.Events.from_awkward(array, "27.6x920", {"lepton_energy": "e"}).measured["lepton_energy"]
            array([25., nan])
        """
        beams, found = _required_beams(beams), columns_of(array, columns or {})
        found["event"] = settled(found["event"])  # one column that is at hand tells the length
        if in_laboratory(beams, frame):
            found = head_on_columns(beams, in_standard_coordinates(found, beams))
        return cls.from_columns(beams, origin, **found)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Batches of one sample as one, with the mean of their cross sections."""
        first = parts[0]
        if len(parts) == 1:
            return first
        columns = [part.flat_columns() for part in parts]
        for part, names in zip(parts, columns, strict=True):
            first.beams.require_joinable(part.beams)
            if odd := names.keys() ^ columns[0].keys():
                raise InputError(f"cannot join events of which only some have {', '.join(sorted(odd))}")
        joined = {
            name: (Entries if name in LISTS else np).concatenate([part[name] for part in columns])
            for name in columns[0]
        }
        origin = Origin.joined([(part.origin, len(part)) for part in parts])
        return cls.from_columns(first.beams, origin, **joined)

    def columns(self) -> dict[str, Any]:
        """Every column by its full name; the inverse of `from_columns`."""
        return {
            name: column.to_awkward(vectors=True) if name in LISTS else column
            for name, column in self.flat_columns().items()
        }

    def flat_columns(self) -> dict[str, Any]:
        """As `columns`, with the particles as `Entries`. What is unchanged is the same object each time."""
        columns: dict[str, Any] = {"event": self.event, "weight": self.weight}
        for prefix, side in (("", self.measured), (TRUTH_PREFIX, self.truth)):
            if side is not None:
                columns |= {prefix + name: column for name, column in side.items()}
                if side.stored is not None:
                    columns[prefix + "particles"] = side.stored
                if side.decayed is not None:
                    columns[prefix + "decayed_particles"] = side.decayed
        return columns

    def with_columns(self, **columns: Any) -> Self:
        """A copy with columns added or replaced; None removes one.

        New `particles` bring along the hadronic sums and the photon's columns, except those that are given
        too. Whatever a sum had beyond its particles, such as noise, stays in it.
        """
        arrays = dict.fromkeys(columns) | checked(columns, len(self))[0]
        labels = {}
        for name, default in (("weight", np.ones), ("event", np.arange)):
            if name in arrays:
                labels[name] = default(len(self)) if (new := arrays.pop(name)) is None else settled(new)
        events = self._with_sides(arrays, **labels)
        if events.truth is self.truth:  # spare the copy from working these out again
            shared = ("true_kinematics",) if "event" in labels else ("true_kinematics", "key")
            vars(events).update({name: vars(self)[name] for name in shared if name in vars(self)})
        return events

    def _with_sides(self, arrays: Mapping[str, Any], **labels: Any) -> Self:
        true = {n.removeprefix(TRUTH_PREFIX): a for n, a in arrays.items() if n.startswith(TRUTH_PREFIX)}
        measured = self.measured.changed({n: a for n, a in arrays.items() if not n.startswith(TRUTH_PREFIX)})
        truth = self.truth
        if true:
            truth = (Side(self.beams, len(self), {}, True) if truth is None else truth).changed(true)
            if not truth.fields:
                truth = None
            elif missing := [TRUTH_PREFIX + name for name in ("x", "y", "q2") if name not in truth]:
                raise InputError(f"the truth needs true_x, true_y and true_q2; it lacks {', '.join(missing)}")
        require_few(len(measured) + len(truth or ()))
        return replace(self, measured=measured, truth=truth, **labels)

    @property
    def array(self) -> Any:
        """An awkward record per event, with the fields `measured`, `truth`, `weight` and `event`."""
        sides = {"measured": self.measured.record} | ({"truth": self.truth.record} if self.truth else {})
        return awkward_record(sides | {"weight": self.weight, "event": self.event}, len(self))

    @cached_property
    def true_kinematics(self) -> Kinematics:
        """The true x, y and Q², in the form that a method returns."""
        if self.truth is None:
            raise InputError("these events have no truth (true_x, true_y and true_q2)")
        return Kinematics(self.truth["x"], self.truth["y"], self.truth["q2"])

    @cached_property
    def key(self) -> Keys:
        """A hash of the event number and true x: the same in any chunk, under any file name."""
        keys = self.event.view(np.uint64) if self.truth is None else self.truth["x"].view(np.uint64)
        return read_only(mix(keys, self.event))

    def __len__(self) -> int:
        return self.measured.count

    def __getitem__(self, which: slice | Mask | Integers) -> Self:
        """A slice, which is a smaller sample, or the events that a mask or an index array selects.

        A selection has no cross section of its own, and keeps the number of events that were generated.
        """
        origin, generated = self.origin, self.origin.generated
        if not isinstance(which, slice):
            which = _rows(which, len(self))
            if generated is None and len(which) < len(self):
                generated = len(self)
            origin = replace(origin, cross_section=None, generated=generated)
        elif generated is not None:
            rows = range(len(self))[which]
            share = generated_share(generated, len(self), rows.start, rows.start + len(rows))
            origin = replace(origin, generated=share)
        weight, event = np.ascontiguousarray(self.weight[which]), np.ascontiguousarray(self.event[which])
        truth = None if self.truth is None else self.truth.of_events(which, len(event))
        return type(self)(
            self.beams, self.measured.of_events(which, len(event)), truth, weight, event, origin
        )

    @property
    def generated(self) -> int | None:
        """How many events were generated for these. Before any detector, none can have been lost to one."""
        if self.origin.generated is None and self.origin.generator_level:
            return len(self)
        return self.origin.generated

    def with_origin(self, **facts: Any) -> Self:
        """A copy with some facts of its `origin` changed, as in `with_origin(generated=100_000)`."""
        return replace(self, origin=replace(self.origin, **facts))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.beams, self.measured, self.truth, self.weight, self.event, self.origin)

    def __repr__(self) -> str:
        true = [TRUTH_PREFIX + name for name in self.truth.fields] if self.truth else []
        names = ", ".join(["event", "weight", *self.measured.fields, *true])
        return f"<{len(self):,} Events at {self.beams}: {names}>"


def as_events(
    thing: Any,
    beams: Beams | str | None = None,
    columns: Mapping[str, str] | None = None,
    frame: str | None = None,
    origin: Origin = Origin(),
) -> Events:
    """Events as they are, or those of anything that `Events.from_awkward` takes."""
    if not isinstance(thing, Events):
        return Events.from_awkward(thing, beams, columns, frame, origin)  # type: ignore[arg-type]
    if columns or frame == "lab":
        raise InputError("Events have the standard names and the head-on frame; leave out columns and frame")
    if beams is not None:
        stated, own = _required_beams(beams), thing.beams
        if not (stated.agrees_with(own) or stated.agrees_with(Beams(own.lepton, own.hadron))):
            raise InputError(f"the stated beams ({stated}) differ from the events' ({own})")
    return thing


def _required_beams(beams: Any) -> Beams:
    if not isinstance(beams, Beams | str):
        raise InputError(f'events need their beams, as beams="27.6x920" or as Beams, not {beams!r:.80}')
    return as_beams(beams)


def _rows(which: Any, count: int) -> Integers:
    """A mask, in which None is false, or indices, as an array that is ours alone."""
    if "bool" in getattr(which, "typestr", ""):
        which = numbers(which) > 0
    rows = numbers(which)
    if rows.dtype == bool and rows.shape == (count,):
        return np.flatnonzero(rows)
    if rows.ndim != 1 or (len(rows) and rows.dtype.kind not in "iu"):
        raise InputError(f"choose events by a slice, indices or a mask of {count} values, not {which!r:.80}")
    return rows.astype(np.int64)
