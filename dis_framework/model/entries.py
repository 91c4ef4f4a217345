"""Things of which an event has any number, such as particles or jets."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .arrays import Floats, Integers, Mask
from .errors import InputError
from .readonly import Columns, Deferred, read_only

COMPONENTS = ("px", "py", "pz", "energy")
# The other names under which vector knows a coordinate.
COORDINATES = ("x", "y", "z", "t", "E", "e", "rho", "pt", "phi", "theta", "eta", "tau", "M", "m", "mass")
T = TypeVar("T")


class Entries(Columns):
    """The particles or jets of many events, as flat read-only NumPy columns by name.

    Args:
        offsets: Event i owns the rows `offsets[i]:offsets[i + 1]`.
        columns: One value per entry under each name.

    Example:
        >>> jets = disfw.Entries([0, 2, 2, 3], {"pt": [12.0, 5.0, 8.0]})
        >>> jets.counts, jets.sum(jets["pt"])
        (array([2, 0, 1]), array([17.,  0.,  8.]))
        >>> jets.select(jets["pt"] > 6).to_awkward().pt.tolist()
        [[12.0], [], [8.0]]
    """

    offsets: Integers
    _derived: dict[Hashable, Any]

    def __init__(self, offsets: ArrayLike, columns: Mapping[str, Any]) -> None:
        offsets = np.ascontiguousarray(offsets, dtype=np.int64)
        if offsets.ndim != 1 or not len(offsets) or offsets[0] != 0 or (offsets[1:] < offsets[:-1]).any():
            raise InputError("the offsets of entries must start at 0 and never fall")
        cells = {
            name: column if isinstance(column, Deferred) else _flat(name, column, offsets[-1])
            for name, column in columns.items()
        }
        self._set(offsets=offsets, _cells=cells, _what="field", _derived={})

    @classmethod
    def from_counts(cls, counts: ArrayLike, columns: Mapping[str, Any]) -> Self:
        """From the number of entries in each event."""
        return cls(offsets_of(counts), columns)

    @classmethod
    def from_awkward(cls, lists: Any) -> Self:
        """From a list of records per event. None stands for no list or no record, and NaN for no value."""
        import awkward as ak

        layout = ak.to_layout(lists)
        if layout.purelist_depth != 2 or not layout.fields:
            raise InputError(f"expected a list of records per event, not {ak.type(layout)}")
        if not (layout.is_list and layout.content.is_record):
            layout = ak.drop_none(ak.fill_none(layout, [], axis=0), axis=1, highlevel=False)
        layout = layout.to_ListOffsetArray64(True)
        offsets, records = np.asarray(layout.offsets), layout.content
        fields = records.contents if records.is_record else [records[name] for name in layout.fields]
        return cls(
            offsets, {n: numbers(c)[: offsets[-1]] for n, c in zip(layout.fields, fields, strict=True)}
        )

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """The events of all parts, in order."""
        for part in parts:
            if odd := part.keys() ^ parts[0].keys():
                raise InputError(f"cannot join particles of which only some have {', '.join(sorted(odd))}")
        columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return cls.from_counts(np.concatenate([part.counts for part in parts]), columns)

    @cached_property
    def counts(self) -> Integers:
        """The number of entries in each event."""
        return read_only(np.diff(self.offsets))

    @cached_property
    def owner(self) -> Integers:
        """For each entry, the row of its event."""
        return read_only(events_of(self.offsets))

    @property
    def momentum(self) -> Floats:
        """A new array with the rows px, py, pz and energy."""
        return np.array([self[name] for name in COMPONENTS], dtype=np.float64)

    def spread(self, per_event: ArrayLike) -> NDArray[Any]:
        """Each event's value, once for each of its entries."""
        return np.repeat(per_event, self.counts, axis=-1)

    def sum(self, per_entry: ArrayLike) -> Floats:
        """The sum in each event."""
        sums, filled = np.zeros(len(self.counts)), self.counts > 0
        sums[filled] = np.add.reduceat(np.asarray(per_entry, dtype=np.float64), self.offsets[:-1][filled])
        return sums

    def select(self, which: Mask) -> Self:
        """The entries of a mask. Every event stays."""
        rows = np.flatnonzero(_flat("the mask", which, self.offsets[-1]))
        return self.taken(np.searchsorted(rows, self.offsets), rows)

    def taken(self, offsets: Integers, rows: Integers) -> Self:
        """The entries in some rows, which may repeat, with the offsets that those have among themselves."""
        return type(self)(offsets, self._rows(rows))

    def of_events(self, which: slice | Integers) -> Self:
        """The entries of some events."""
        counts = self.counts[which]
        offsets = offsets_of(counts)
        shifts = self.offsets[:-1][which] - offsets[:-1]
        if isinstance(which, slice) and which.step in (None, 1) and len(counts):
            return type(self)(offsets, self._rows(slice(shifts[0], shifts[0] + offsets[-1])))
        rows = Deferred(lambda: np.repeat(shifts, counts) + np.arange(offsets[-1]))
        return type(self)(offsets, self._rows(rows))

    def later(self, name: str) -> Deferred[NDArray[Any]]:
        """A column, for `with_columns`, that is not worked out until it is read."""
        return Deferred(self.__getitem__, name)

    def with_columns(self, **columns: Any) -> Self:
        """A copy with columns added or replaced; None removes one."""
        return type(self)(self.offsets, {n: c for n, c in (self._cells | columns).items() if c is not None})

    def derived(self, function: Callable[..., T], *settings: Hashable) -> T:
        """`function(self, *settings)`, worked out once however many methods and variations ask for it."""
        if (key := (function, *settings)) not in self._derived:
            self._derived[key] = function(self, *settings)
        return self._derived[key]  # type: ignore[no-any-return]

    def to_awkward(self, vectors: bool = False) -> Any:
        """A list of records per event; with `vectors`, four-momenta that have vector's behaviours."""
        import awkward as ak

        contents = [ak.contents.NumpyArray(column) for column in self.values()]
        records = ak.contents.RecordArray(contents, list(self), length=int(self.offsets[-1]))
        layout = ak.contents.ListOffsetArray(ak.index.Index64(self.offsets), records)
        # vector would take a vertex's x for px.
        return as_vectors(layout) if vectors and self.keys().isdisjoint(COORDINATES) else ak.Array(layout)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.offsets, self._cells)

    def __repr__(self) -> str:
        return f"<{self.offsets[-1]:,} Entries in {len(self.counts):,} events: {', '.join(self)}>"


def offsets_of(counts: ArrayLike) -> Integers:
    """Where each event's rows start, and where the last one's end, from their numbers."""
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


def events_of(offsets: Integers, rows: Integers | None = None) -> Integers:
    """The event that owns each of these rows, or each row there is."""
    if rows is None:
        return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    return np.searchsorted(offsets, rows, side="right") - 1


def as_vectors(records: Any) -> Any:
    """Records as vector's four-momenta, with nothing registered globally."""
    import awkward as ak
    from vector.backends.awkward import behavior

    return ak.with_name(records, "Momentum4D", behavior=behavior)


def numbers(column: Any) -> NDArray[Any]:
    """Any kind of array as NumPy's, with NaN for None."""
    if type(column).__module__.startswith("awkward"):  # without importing it
        import awkward as ak

        is_plain = isinstance(column, ak.contents.NumpyArray) and isinstance(column.data, np.ndarray)
        column = column.data if is_plain else ak.to_numpy(column)
    if isinstance(column, np.ma.MaskedArray):
        return np.where(column.mask, np.nan, column.data) if column.mask.any() else np.asarray(column.data)
    return np.asarray(column)


def _flat(name: str, column: Any, size: int) -> NDArray[Any]:
    column = np.ascontiguousarray(column)
    if column.shape != (size,) or column.dtype.kind not in "biuf":
        raise InputError(
            f"{name} must hold one number for each of {size} entries, not {column.dtype} {column.shape}"
        )
    return read_only(column)  # type: ignore[no-any-return]
