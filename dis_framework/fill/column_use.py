"""Recording which columns a plugin reads, so that it is not run again while those stay the same."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..model.arrays import Floats
from ..model.entries import Entries
from ..model.readonly import Deferred, read_only
from ..model.side import Side

EVERYTHING = "*"
T = TypeVar("T")
Derived = dict[tuple[Any, str], tuple[Floats, Any]]  # by function and name: a column, and the function of it


def are_same(one: NDArray[Any], other: NDArray[Any]) -> bool:
    """Whether two columns have equal values. The first few nearly always settle it if they differ."""
    return one is other or all(np.array_equal(one[:n], other[:n], equal_nan=True) for n in (256, None))


class RecordingSide(Side):
    """A side that behaves as the original, and records which of its columns are read."""

    @classmethod
    def of(cls, side: Side, derived: Derived) -> "RecordingSide":
        recording = object.__new__(cls)
        vars(recording).update(vars(side), columns_read=set(), derived_columns=derived)
        return recording

    def _record(self, name: str) -> None:
        if "columns_read" in vars(self):  # not in a side made from this one, which has recorded EVERYTHING
            vars(self)["columns_read"].add(name)

    def __getitem__(self, name: str) -> NDArray[Any]:
        self._record(name)
        return super().__getitem__(name)

    def derived(self, function: Callable[[Floats], T], name: str) -> T:
        column, known = self[name], vars(self).get("derived_columns", {})
        if (function, name) not in known or known[function, name][0] is not column:
            known[function, name] = column, read_only(function(column))
        return known[function, name][1]  # type: ignore[no-any-return]

    @property
    def hadrons(self) -> Entries | None:
        self._record(EVERYTHING)
        return super().hadrons

    @property
    def stored(self) -> Entries | None:
        self._record(EVERYTHING)
        return super().stored

    def _all(self) -> dict[str, Any]:
        self._record(EVERYTHING)
        return super()._all()

    def _rows(self, rows: Any) -> dict[str, Any]:
        self._record(EVERYTHING)
        return super()._rows(rows)

    @property
    def read(self) -> set[str]:
        """The columns that were read by name."""
        return set(vars(self)["columns_read"]) & self.keys()

    def is_same_in(self, other: Side) -> bool:
        """Whether the other side has the very same arrays in all the columns that were read."""
        names = set(vars(self)["columns_read"])
        if EVERYTHING in names or other.keys() != self.keys() or other.beams != self.beams:
            return False
        return all(other.get(name) is self.get(name) for name in sorted(names))


class FieldsRead:
    """The fields that have been read of some entries, with their values."""

    def __init__(self, offsets: NDArray[Any]) -> None:
        self._offsets, self._values = offsets, dict[str, NDArray[Any]]()

    def recording(self, entries: Entries) -> Entries:
        """Entries that behave as the given ones, and record here which of their fields are read."""

        def read(name: str) -> NDArray[Any]:
            self._values[name] = entries[name]
            return entries[name]

        return entries.with_columns(**{name: Deferred(read, name) for name in entries})

    def are_same_in(self, other: Entries) -> bool:
        """Whether other entries have the same values in all those fields."""
        if not np.array_equal(self._offsets, other.offsets):
            return False
        return all(name in other and are_same(values, other[name]) for name, values in self._values.items())
