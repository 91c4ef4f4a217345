"""Recording which columns a plugin reads, so that it is not run again while those stay the same."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..model.entries import Entries
from ..model.readonly import Deferred
from ..model.side import Side

EVERYTHING = "*"


class RecordingSide(Side):
    """A side that behaves as the original, and records which of its columns are read."""

    @classmethod
    def of(cls, side: Side) -> "RecordingSide":
        recording = object.__new__(cls)
        vars(recording).update(vars(side), columns_read=set())
        return recording

    def _record(self, name: str) -> None:
        if "columns_read" in vars(self):  # not in a side made from this one, which has recorded EVERYTHING
            vars(self)["columns_read"].add(name)

    def __getitem__(self, name: str) -> NDArray[Any]:
        self._record(name)
        return super().__getitem__(name)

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
        return all(
            name in other and np.array_equal(values, other[name], equal_nan=True)
            for name, values in self._values.items()
        )
