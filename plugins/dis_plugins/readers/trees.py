"""What the readers of particles in ROOT files share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise
from operator import getitem
from typing import Any, ClassVar, Self

import awkward as ak
import numpy as np
import uproot

from dis_framework import Beams, EventFile, Events, InputError, Integers, Mask, Origin

from ..particles import Record
from .assembly import AssembledSource, Assembler, Detection, are_labels
from .blocks import chunks
from .fortran_record import without_hadronless
from .inflating import quickly
from .pruning import open_tree
from .totals import generated_in_root
from .weights import weight_table

BATCH = (2_000, 20_000)  # events; between these, batches follow the file's baskets or clusters


@dataclass(frozen=True)
class Window:
    """A range of entries of a TTree or RNTuple, whose branches are read one by one as they are needed."""

    tree: Any
    paths: dict[str, str]
    start: int
    stop: int
    types: dict[str, Any]  # of the plain branches read so far; working them out takes long in a small file

    @classmethod
    def whole(cls, tree: Any, types: Mapping[str, Any] | None = None) -> "Window":
        # Of two branches with one name the first counts: HepMC3's event comes before its run information.
        paths = {path.rpartition("/")[2]: path for path in reversed(tree.keys())}
        return cls(tree, paths, 0, tree.num_entries, dict(types or {}))

    def between(self, start: int, stop: int) -> "Window":
        return replace(self, start=max(start, 0), stop=min(stop, self.tree.num_entries))

    @property
    def first(self) -> "Window":
        return self.between(self.start, self.start + 1)

    @property
    def last(self) -> "Window":
        return self.between(self.stop - 1, self.stop)

    def __contains__(self, name: str) -> bool:
        return name in self.paths

    def __len__(self) -> int:
        return self.stop - self.start

    def branch(self, name: str) -> Any:
        if name not in self:
            raise InputError(f"the tree {self.tree.name!r} lacks the branch {name}; write the file with it")
        return self.tree[self.paths[name]]

    @quickly()
    def array(self, name: str) -> ak.Array:
        branch, entries = self.branch(name), {"entry_start": self.start, "entry_stop": self.stop}
        if name in self.types:
            return branch.array(self.types[name], **entries)
        if isinstance(branch, uproot.TBranch):
            kind = branch.interpretation
            if type(kind.content if isinstance(kind, uproot.AsJagged) else kind) is uproot.AsDtype:
                self.types[name] = kind
        return branch.array(**entries)

    def lists(self, prefix: str, *names: str) -> tuple[Integers, list[Any]]:
        """The offsets of a collection, and its members as flat arrays."""
        layouts = [layout.to_ListOffsetArray64(True) for layout in self._members(prefix, names)]
        offsets = np.array(layouts[0].offsets)
        if not all(np.array_equal(layout.offsets, offsets) for layout in layouts[1:]):
            raise InputError(f"the branches {prefix}* differ in length")
        return offsets, [layout.content.to_backend_array()[: offsets[-1]] for layout in layouts]

    def _members(self, prefix: str, names: tuple[str, ...]) -> list[Any]:
        if isinstance(self.tree, uproot.TTree) or not prefix.endswith("."):
            return [self.array(prefix + name).layout for name in names]
        # An RNTuple stores the offsets once for a whole collection, so one call is much faster.
        paths = [self.branch(prefix + name).path for name in names]
        whole = self.tree[prefix[:-1]].arrays(list(names), entry_start=self.start, entry_stop=self.stop)
        return [reduce(getitem, path.split("."), whole.layout) for path in paths]

    def firsts(self, name: str, default: Any) -> Any:
        """Each event's first or only value in a branch, and the default where there is none."""
        found = np.full(len(self), default)
        if name in self and (array := self.array(name)).ndim == 1:
            found[:] = array.to_numpy()
        elif name in self:
            lists = array.layout.to_ListOffsetArray64(True)
            filled = np.diff(lists.offsets) > 0
            found[filled] = lists.content.to_backend_array()[lists.offsets.data[:-1][filled]]
        return found

    def numbered(self, name: str) -> tuple[str, ...]:
        """Names for the weights in a branch of lists that has none for them, if there are several."""
        count = len(self.first.array(name)[0]) if name in self else 0
        return tuple(map(str, range(count))) if count > 1 else ()

    def parameter(self, keys: str, values: str, name: str) -> Any:
        """The last entry's value for a name, from a branch of names and a branch of values."""
        if keys not in self or values not in self:
            return None
        names, stated = (self.last.array(branch)[0].tolist() for branch in (keys, values))
        return dict(zip(names, stated, strict=True)).get(name)

    def edges(self, name: str) -> list[int]:
        """Where to cut batches so that the named branch is unpacked once."""
        if isinstance(self.tree, uproot.TTree):
            stored = self.branch(name).entry_offsets
        else:
            stored = [cluster.num_first_entry for cluster in self.tree.cluster_summaries]
        edges = [0]
        for edge in [*stored, self.stop]:
            edges += range(edges[-1] + BATCH[1], edge, BATCH[1])
            if edge - edges[-1] >= BATCH[0] or edges[-1] < edge == self.stop:
                edges.append(int(edge))
        return edges


@dataclass(frozen=True)
class TreeFormat(ABC):
    """Where a format keeps its particles."""

    tree: ClassVar[str]
    prefixes: ClassVar[tuple[str, ...]]  # of the branches that it reads
    number: ClassVar[str]  # the branch of event numbers
    bulk: ClassVar[tuple[str, ...]]  # large branches, of which the file has at least one
    only_weight: ClassVar[str]  # the branch of an event's one weight
    all_weights: ClassVar[str]  # and that of its list of them, which counts if there are `weight_names`

    weight_names: tuple[str, ...]

    @classmethod
    @abstractmethod
    def of(cls, whole: Window, file: EventFile) -> Self: ...

    @abstractmethod
    def origin(self, whole: Window) -> Origin: ...

    @abstractmethod
    def record(self, window: Window) -> Record | None: ...

    def detected(self, window: Window, beams: Beams) -> Detection | None:
        """None for a generator's events."""
        return None

    def weight(self, window: Window) -> Any:
        """A value per event, or a row with one for each of `weight_names`."""
        if not self.weight_names:
            return window.firsts(self.only_weight, 1.0)
        offsets, (values,) = window.lists("", self.all_weights)
        return weight_table(values, offsets[:-1], np.diff(offsets), len(self.weight_names))

    def nucleus(self, whole: Window) -> int | None:
        """The code of the ion, where the record has only its struck nucleon."""
        return None

    def hadronless(self, window: Window) -> Mask | None:
        """The events to leave out, if the generator writes some without hadrons of their own."""
        return None

    @classmethod
    def open(cls, file: EventFile) -> "TreeSource":
        with open_tree(file.path, cls.tree, cls.prefixes) as tree:
            return cls.survey(file, tree)

    @classmethod
    def survey(cls, file: EventFile, tree: Any) -> "TreeSource":
        whole = Window.whole(tree)
        if not len(whole):
            raise InputError("the file holds no events")
        layout = cls.of(whole, file)
        edges = whole.edges(next((name for name in cls.bulk if name in whole), cls.bulk[-1]))
        origin = layout.origin(whole)
        if not origin.generator_level:
            origin = replace(origin, generated=origin.generated or generated_in_root(file.root))
        marks = (layout.hadronless(whole.between(*batch)) for batch in pairwise(edges))
        origin = without_hadronless(origin, sum(int(m.sum()) for m in marks if m is not None), len(whole))

        def first_events(count: int) -> Record | None:
            window = whole.between(0, count)
            record, hadronless = layout.record(window), layout.hadronless(window)
            return record if record is None or hadronless is None else record.of_events(~hadronless)

        assembler = Assembler.survey(file, first_events, origin, layout.weight_names, layout.nucleus(whole))
        own_numbers = cls.number in whole and are_labels(whole.firsts(cls.number, 0))
        return TreeSource(file.path, layout, assembler, edges, own_numbers, whole.types)


@dataclass(frozen=True, eq=False)
class TreeSource(AssembledSource):
    """Its ranges count entries."""

    path: str
    layout: TreeFormat
    assembler: Assembler
    edges: list[int]
    own_numbers: bool
    types: Mapping[str, Any]

    def split(self, size: int) -> list[tuple[int, int]]:
        return chunks(self.edges, size)

    def read(self, start: int, stop: int) -> Iterator[Events]:
        layout = self.layout
        with open_tree(self.path, layout.tree, layout.prefixes) as tree:
            whole = Window.whole(tree, self.types)
            for low, high in pairwise([start, *(edge for edge in self.edges if start < edge < stop), stop]):
                window = whole.between(low, high)
                event = window.firsts(layout.number, 0) if self.own_numbers else np.arange(low, high)
                record, weight = layout.record(window), layout.weight(window)
                if record is not None and (hadronless := layout.hadronless(window)) is not None:
                    kept = ~hadronless
                    record, weight, event = record.of_events(kept), weight[kept], event[kept]
                yield self.assembler.events(record, layout.detected(window, self.beams), weight, event)
