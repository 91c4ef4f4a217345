"""Tables with one row per particle, read as tables with one row per event."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import awkward as ak
import numpy as np

from dis_framework import InputError, Integers
from dis_framework.model.column_map import Computed, Pick
from dis_framework.model.randomness import mix

from .tables import BATCH_ROWS, Batch, Table, as_lists, end_of, rows_in

ROWS_PER_EVENT = 4  # roughly, for the size of a batch
MOST_ROWS = 10_000  # of one event
SHARED = 'where runs share event numbers, tell them apart, as in event = "run * 1e9 + event"'


@dataclass(frozen=True)
class GroupedTable:
    """Neighbouring rows of one number are an event. It belongs to the range that holds its first row."""

    table: Table
    numbers: Table  # with only the columns of `number`
    number: Pick | Computed
    per_event: frozenset[str]  # the columns that an event repeats in each of its rows

    @classmethod
    def of(
        cls,
        narrowed: Callable[[tuple[str, ...]], Table],
        number: Pick | Computed,
        columns: tuple[str, ...],
        per_event: tuple[str, ...],
    ) -> Self:
        """An event whose rows lie apart is refused, since it would count twice."""
        numbers = narrowed(tuple(dict.fromkeys(number.columns)))
        if not _rises(numbers, number) and (event := _repeated(narrowed(per_event), number)) is not None:
            raise InputError(
                f"the rows of event {event} lie apart, so it would count twice. "
                f"Sort the table by event; {SHARED}"
            )
        return cls(narrowed(columns), numbers, number, frozenset(per_event))

    def split(self, size: int) -> list[tuple[int, int]]:
        return self.table.split(size)

    def read(self, start: int, stop: int, size: int = BATCH_ROWS) -> Iterator[Batch]:
        start, stop = self._next_event(start), self._next_event(stop)
        if start == stop:
            return
        unfinished: Batch = {}
        for batch in self.table.read(start, stop, size * ROWS_PER_EVENT):
            rows = {name: _joined(unfinished.get(name), column) for name, column in batch.items()}
            starts = _starts(self.number.read(rows))
            if len(starts) > 1:
                yield self._events(rows, starts)
            if len(starts):
                unfinished = {name: column[starts[-1] :] for name, column in rows.items()}
                _require_few(np.array([rows_in(unfinished)]))
        if unfinished:
            yield self._events(unfinished, np.array([0, rows_in(unfinished)]))

    def _next_event(self, row: int) -> int:
        """The first row from this one on that starts an event, or the table's end."""
        end = end_of(self.table)
        if row in (0, end):
            return row
        batches = self.numbers.read(row - 1, min(row + MOST_ROWS, end))
        numbers = np.concatenate([self.number.read(batch) for batch in batches])
        _, length, *_ = *_starts(numbers), len(numbers)
        _require_few(np.array([length]))
        return row - 1 + int(length)

    def _events(self, rows: Batch, offsets: Integers) -> Batch:
        counts, events = np.diff(offsets), {}
        _require_few(counts)
        for name, column in rows.items():
            column = column[: offsets[-1]]
            if name not in self.per_event:
                events[name] = as_lists(offsets, column)
                continue
            events[name] = column[offsets[:-1]]
            if column.ndim == 1 and len(odd := _changes_within(Pick(name).values(column), offsets)):
                event = self.number.read(rows)[odd[0]]
                raise InputError(
                    f"column {name!r} differs between the rows of event {event:.0f}. "
                    f"Only particles_* may describe a row's own particle; {SHARED}"
                )
        return events


def _joined(before: Any, column: Any) -> Any:
    if before is None:
        return column
    plain = isinstance(before, np.ndarray) and isinstance(column, np.ndarray)
    return (np if plain else ak).concatenate([before, column])


def _starts(numbers: Any) -> Integers:
    if numbers.dtype.kind == "f" and np.isnan(numbers).any():
        raise InputError("a row lacks its event number; with one row per particle, every row needs it")
    return np.flatnonzero(np.append(len(numbers) > 0, numbers[1:] != numbers[:-1]))


def _changes_within(values: Any, offsets: Integers) -> Integers:
    """The rows that differ from the one before them in the same event."""
    changes = np.append(False, values[1:] != values[:-1])
    changes[offsets[:-1]] = False
    rows = np.flatnonzero(changes)
    return np.asarray(rows[~(np.isnan(values[rows]) & np.isnan(values[rows - 1]))])


def _require_few(counts: Integers) -> None:
    if counts.max() > MOST_ROWS:
        raise InputError(f"over {MOST_ROWS:,} rows have the same event number; map the right column as event")


def _rises(table: Table, number: Pick | Computed) -> bool:
    """Whether the numbers never fall. Then no event can come again, and none needs to be remembered."""
    last = -np.inf
    for numbers in filter(len, map(number.read, table.read(0, end_of(table)))):
        if numbers[0] < last or (numbers[1:] < numbers[:-1]).any():
            return False
        last = numbers[-1]
    return True


def _repeated(table: Table, number: Pick | Computed) -> int | None:
    """The number of an event that comes again. Joined files repeat numbers, so all columns must agree."""
    last, numbers, keys = None, [np.empty(0, dtype=np.int64)], [np.empty(0, dtype=np.uint64)]
    for batch in table.read(0, end_of(table)):
        if not len(own := number.read(batch)):
            continue
        starts = _starts(own)[int(own[0] == last) :]
        last = own[-1]
        numbers.append(own[starts].astype(np.int64))
        key = numbers[-1].view(np.uint64)
        for name in (name for name, column in batch.items() if column.ndim == 1):
            key = mix(key, Pick(name).read(batch)[starts].astype(np.float64).view(np.uint64))
        keys.append(key)
    ordered = np.concatenate(keys)
    ordered.sort()
    twice = ordered[1:][ordered[1:] == ordered[:-1]]
    return int(np.concatenate(numbers)[np.concatenate(keys) == twice[0]][0]) if len(twice) else None
