"""From one work item's events to their sums."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import starmap

from ..config.sample import GENERATED
from ..fill.filling import Filling
from ..fill.output import Output, leaves, packed
from ..fill.sparse import SparseHist
from ..inputs.plausibility import check_truth
from ..model.errors import InputError, about
from ..model.events import Events
from ..support.memory import release_memory
from ..support.workers import one_thread
from . import chunks
from .samples import Item, Opener


class _Unreadable(Exception):
    """Carries a reading error past the fillers, whose own errors are never skipped."""


@dataclass(frozen=True, eq=False)
class ItemSums:
    """What a worker does with an item."""

    fillings: Mapping[str, Filling]  # by slice
    openers: Mapping[str, Opener]  # by sample

    def __call__(self, item: Item) -> Output:
        output = {"chunks": chunks.noted(item.slice, item.name, item.start, item.stop)}
        try:
            sums = sums_of(self.fillings[item.slice], item.name, item.start, self._read(item))
        except _Unreadable as error:
            return output | {"skipped": {item.name: {str(error): 1}}}
        sums = packed(sums)
        release_memory(sum(len(leaf.cells) for _, leaf in leaves(sums) if isinstance(leaf, SparseHist)))
        return output | {"sums": sums}

    def _read(self, item: Item) -> Iterator[Events]:
        try:
            yield from item.source.read(item.start, item.stop)
        except InputError as error:
            if item.is_file and self.openers[self.fillings[item.slice].plan.slice.sample].may_skip:
                raise _Unreadable(error) from error
            raise


def sums_of(filling: Filling, source: str, start: int, batches: Iterable[Events]) -> Output:
    """The sums of a source's events from `start` on. Its very first batch is checked against the beams."""

    def checked(number: int, events: Events) -> Events:
        if not start and not number and filling.plan.slice.role in GENERATED:
            with about(source):
                check_truth(events)
        return events

    with about(f"sample {filling.plan.slice.sample}"), one_thread():
        return filling.sums(starmap(checked, enumerate(filter(len, batches))), source)
