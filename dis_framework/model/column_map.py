"""Which of a table's columns gives each of ours, or which formula of them."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .columns import HADRON_SUMS, HADRON_VECTOR, STANDARD
from .entries import numbers
from .errors import InputError, about, unknown
from .formula import Formula, is_formula

RESERVED = ("particles", "true_particles", "beams", "origin")


class Pick(NamedTuple):
    """A column of the file, and the indices that lead to one number per event."""

    column: str
    indices: tuple[int, ...] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        """Those of the file that it needs."""
        return (self.column,)

    def read(self, table: Mapping[str, Any]) -> Any:
        """Its values, from a table that has its `columns`."""
        return self.values(table[self.column])

    def values(self, array: Any) -> Any:
        """NaN where a list is too short or a value is missing."""
        if array.ndim != len(self.indices) + 1:
            example = self.column + "[0]" * (array.ndim - 1)
            held = "a list" if array.ndim > 1 else "one value"
            raise InputError(f"column {self.column!r} holds {held} per event; write it as {example}")
        for index in self.indices:
            if not isinstance(array, np.ndarray):
                import awkward as ak

                array = ak.firsts(array[:, index : index + 1])
            elif index < array.shape[1]:
                array = array[:, index]
            else:
                raise InputError(f"column {self.column!r} has {array.shape[1]} entries, so no [{index}]")
        if getattr(array, "fields", None) or (array := numbers(array)).dtype.kind not in "biuf":
            raise InputError(f"column {self.column!r} does not hold numbers")
        return array


class Computed(NamedTuple):
    """A formula of the file's columns, and the pick for each name in it."""

    formula: Formula
    picks: Mapping[str, Pick]

    @property
    def columns(self) -> tuple[str, ...]:
        """Those of the file that it needs."""
        return tuple(pick.column for pick in self.picks.values())

    def read(self, table: Mapping[str, Any]) -> Any:
        """Its values, from a table that has its `columns`."""
        count = len(table[self.columns[0]])
        return self.formula(lambda name: self.picks[name].read(table), count)


def resolve(mapped: Mapping[str, str], offered: Sequence[str]) -> dict[str, Pick | Computed]:
    """The user's map, and the file's columns that have a standard name in any case."""
    picks = {}
    for name, text in mapped.items():
        if name in RESERVED:
            raise InputError(f"a column cannot be called {name!r}; choose another name")
        picks[name.lower() if name.lower() in STANDARD else name] = parse(text.strip(), offered)
    automatic = {}
    for name in (name for name in STANDARD if name not in picks):
        alike = [name] if name in offered else [column for column in offered if column.lower() == name]
        if len(alike) > 1:
            raise InputError(f"{' and '.join(alike)} could both be {name}; map one of them")
        if alike:
            automatic[name] = Pick(alike[0])
    # The hadrons come as sums or as a four-vector. The form that the user maps is the one that counts.
    sums, momentum = set(HADRON_SUMS), set(HADRON_VECTOR[:3])
    if picks.keys() & momentum or ("hfs_energy" in picks and momentum <= automatic.keys()):
        overruled = sums
    elif not set(HADRON_VECTOR) <= (picks | automatic).keys() and (picks | automatic).keys() >= sums - {
        "hfs_phi"
    }:
        overruled = momentum
    else:
        overruled = set()
    picks |= {name: pick for name, pick in automatic.items() if name not in overruled}
    for column in (column for pick in picks.values() for column in pick.columns):
        if offered.count(column) > 1:
            raise InputError(f"it has several columns called {column!r}")
    return picks


def parse(text: str, offered: Sequence[str]) -> Pick | Computed:
    """A column, one of its elements, or a formula. A real name wins, even if it looks like a formula."""
    try:
        return _pick(text, offered)
    except InputError:
        if not is_formula(text):
            raise
    formula = Formula(text)
    with about(f"formula {text!r:.80}"):
        if not formula.names:
            raise InputError("it must read a column of the file")
        return Computed(formula, {name: _pick(name, offered) for name in formula.names})


def _pick(text: str, offered: Sequence[str]) -> Pick:
    if text in offered:
        return Pick(text)
    match = re.fullmatch(r"([^[]*)((?:\[\s*\d+\s*\])+)", text)
    column, indices = (match[1].strip(), match[2]) if match else (text, "")
    if column not in offered:
        raise unknown("column", column, offered)
    return Pick(column, tuple(map(int, re.findall(r"\d+", indices))))
