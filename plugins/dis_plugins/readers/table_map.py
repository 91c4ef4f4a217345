"""Where a table has what events need, and reading their columns by that map."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from dis_framework import Beams, EventFile, InputError, Origin
from dis_framework.model.column_map import Picks, list_names, list_picks, momentum_under, needed_by, resolve
from dis_framework.model.columns import FINAL_STATES
from dis_framework.model.coordinates import FORMS, fields_of, in_standard_coordinates, system_of
from dis_framework.model.errors import unknown
from dis_framework.model.frame import head_on_columns

from .tables import Batch, Table, rows_in

UNWEIGHTED = "1"  # as the option `weight`
Narrowed = Callable[[tuple[str, ...]], Table]  # a file's table of only these columns


@dataclass(frozen=True)
class TableMap:
    """Where a table has the events' columns, and the fields of its measured and true particles."""

    columns: Picks = field(default_factory=dict)
    particles: Picks = field(default_factory=dict)
    true_particles: Picks = field(default_factory=dict)

    @classmethod
    def of(cls, file: EventFile, offered: Sequence[str], known: "TableMap") -> Self:
        """What the user maps, over what the format has `known`."""
        mapped = dict(file.options.columns) | ({"weight": file.options.weight} if file.options.weight else {})
        of_lists = {*FINAL_STATES, *(name for owner in FINAL_STATES for name in list_names(owner))}
        own = {name: text for name, text in mapped.items() if name not in of_lists}
        if unweighted := own.get("weight") == UNWEIGHTED:
            del own["weight"]
        further = {
            name: name for name in file.options.further if name in offered and name not in known.columns
        }
        columns = {**known.columns, **resolve(further | own, offered)}
        if unweighted:
            columns.pop("weight", None)
        particles, true = (
            _over(getattr(known, name), list_picks(name, mapped, offered)) for name in FINAL_STATES
        )
        if true or "true_x" not in columns:
            columns |= momentum_under(None, "true_lepton", columns, offered)
        for name, picks in zip(FINAL_STATES, (particles, true), strict=True):
            if picks and not system_of(picks):
                raise InputError(f"{name} needs {FORMS}, each mapped as in {name}_px=NAME")
            if picks and (odd := [column for column in columns if column.startswith(f"{name}_")]):
                raise unknown("field of the particles", odd[0], list_names(name))
        return cls(columns, particles, true)

    @property
    def needed(self) -> tuple[str, ...]:
        return needed_by(self.columns, self.particles, self.true_particles)

    def has_momentum(self, lepton: str) -> bool:
        """Whether the columns give the "lepton" or the "true_lepton"."""
        return bool(system_of([*fields_of(lepton, self.columns), "phi"]))

    @property
    def has_record(self) -> bool:
        """Whether some of the truth has to be worked out from particles."""
        from_lepton = self.has_momentum("true_lepton") and "true_x" not in self.columns
        return from_lepton or bool(self.true_particles)

    @property
    def has_measurement(self) -> bool:
        return bool(self.particles) or any(name.startswith(("lepton_", "hfs_")) for name in self.columns)

    def without_record(self) -> Self:
        columns = {name: pick for name, pick in self.columns.items() if not name.startswith("true_lepton_")}
        return replace(self, columns=columns, true_particles={})


def _over(known: Picks, mapped: Picks) -> Picks:
    """A whole momentum of the user's replaces the format's, in whichever coordinates."""
    replaced = system_of(known) if system_of(mapped) else ()
    return {**{name: pick for name, pick in known.items() if name not in replaced}, **mapped}


def columns_by_batch(
    batches: Iterator[Batch], picks: Picks, start: int
) -> Iterator[tuple[Batch, dict[str, Any]]]:
    """Each batch, and the events' columns in it. Events without a number are numbered from `start`."""
    for batch in batches:
        numbers = np.arange(start, start + rows_in(batch))
        start += len(numbers)
        yield batch, {"event": numbers} | {name: pick.read(batch) for name, pick in picks.items()}


def in_our_frame(columns: Mapping[str, Any], beams: Beams, laboratory: bool) -> dict[str, Any]:
    """In our coordinates and in the head-on frame."""
    converted = in_standard_coordinates(columns, beams)
    return head_on_columns(beams, converted) if laboratory else converted


def require_whole_lepton(table_map: TableMap) -> None:
    given = fields_of("lepton", table_map.columns)
    if given.keys() & {"px", "py", "pz"} and not table_map.has_momentum("lepton"):
        raise InputError(f"the lepton has only {' and '.join(given)}, and needs {FORMS}")


def as_stated(origin: Origin, file: EventFile, table_map: TableMap) -> Origin:
    """A table says nothing of its truth columns, so the user's word stands."""
    definition, cut = file.options.truth_definition or "hadronic", file.options.generator_cut or "hadronic"
    if file.options.truth_definition is not None:
        from ..particles import checked_definition  # imports numba

        checked_definition(definition)
    if cut == "lepton" and definition != "lepton" and "true_q2_generated" not in table_map.columns:
        raise InputError("the generator cut on the lepton's Q², so map that column as true_q2_generated")
    return replace(origin, truth_definition=definition, generator_cut=cut)
