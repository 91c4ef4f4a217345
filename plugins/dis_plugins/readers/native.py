"""The files that `disfw simulate` and `disfw.write` make."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import awkward as ak

from dis_framework import Beams, EventFile, Events, InputError, Origin
from dis_framework.inputs.native import BASKET_EVENTS_WITH_PARTICLES, FORMAT, HEADER, TREE

from .tables import BATCH_ROWS, RootTable


@dataclass(frozen=True)
class NativeSource:
    beams: Beams
    origin: Origin
    table: RootTable
    lists: Mapping[str, list[str]]  # the fields of each list of particles

    def split(self, size: int) -> list[tuple[int, int]]:
        return self.table.split(size)

    def read(self, start: int, stop: int) -> Iterator[Events]:
        size = BASKET_EVENTS_WITH_PARTICLES if self.lists else BATCH_ROWS
        for columns in self.table.read(start, stop, size):
            for name, fields in self.lists.items():
                columns[name] = ak.zip({field: columns.pop(f"{name}_{field}") for field in fields})
            yield Events.from_columns(self.beams, self.origin, **columns)


class NativeReader:
    """Our own ROOT files, which state their beams and cross section."""

    def __call__(self, file: EventFile) -> NativeSource | None:
        if file.root is None or HEADER not in file.root:
            return None
        header = json.loads(file.root[HEADER])
        if header["format"] > FORMAT:
            raise InputError(f"it has event format {header['format']}; upgrade dis-framework to read it")
        if len(file.root.keys(filter_name=HEADER, recursive=False)) > 1:
            raise InputError("it was merged from several files, as by hadd; list those files instead")
        if file.options.columns:
            raise InputError("its columns have the standard names already; leave out the column map")
        origin = Origin.from_dict(header["origin"])
        if file.options.truth_definition not in (None, origin.truth_definition):
            raise InputError(f"its truth was stored with the definition {origin.truth_definition!r}")
        if file.options.generator_cut not in (None, origin.generator_cut):
            raise InputError(f"it was stored with the generator cut {origin.generator_cut!r}")
        if file.options.weight is not None:
            raise InputError("its weight was chosen when it was written; leave out the weight")
        lists = header["lists"]
        can_be_detected = origin.generator_level and "true_particles" in lists
        if file.options.lepton_finder is not None and not can_be_detected:
            raise InputError("its leptons were found when it was written; leave out the lepton finder")
        branches = header["columns"] + [f"{name}_{field}" for name in lists for field in lists[name]]
        from .pruning import basket_edges  # which imports uproot

        edges = basket_edges(file.path, TREE)  # all our branches have the same
        table = RootTable(file.path, TREE, {name: (name, None) for name in branches}, edges)
        # Earlier releases wrote no count. Only our generators say `radiative`, and a selection took away
        # the cross section, so events with both are whole.
        if origin.generated is None and origin.radiative is not None and origin.cross_section is not None:
            origin = replace(origin, generated=edges[-1])
        return NativeSource(file.beams(Beams(**header["beams"])), origin, table, lists)
