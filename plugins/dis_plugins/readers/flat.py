"""Tables with one row per event: ROOT TTree and RNTuple, Parquet and CSV."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dis_framework import Beams, EventFile, Events, InputError, Origin
from dis_framework.model.column_map import Computed, Pick, resolve
from dis_framework.model.frame import head_on_columns, in_laboratory

from .packing import TextFile
from .tables import CSV_NAME, PARQUET_MARK, CsvTable, ParquetTable, RootTable, Table, tree_name
from .totals import generated_in_root

LISTED_COLUMNS = 60
Picks = Mapping[str, Pick | Computed]


@dataclass(frozen=True)
class FlatSource:
    beams: Beams
    table: Table
    picks: Picks
    laboratory: bool
    origin: Origin

    def split(self, size: int) -> list[tuple[int, int]]:
        return self.table.split(size)

    def read(self, start: int, stop: int) -> Iterator[Events]:
        for batch in self.table.read(start, stop):
            columns = {name: pick.read(batch) for name, pick in self.picks.items()}
            count = len(next(iter(columns.values())))
            if "event" not in columns:
                columns["event"] = np.arange(start, start + count)
            start += count
            yield _events(self.beams, self.origin, columns, self.laboratory)


class FlatReader:
    """Any table of numbers. The user states the beams, and maps the columns that have other names."""

    catch_all = True

    def __call__(self, file: EventFile) -> FlatSource | None:
        table: Table
        generated = None
        if file.root is not None:
            tree = file.root[name := tree_name(file)]
            offered = RootTable.offered(tree)
            picks, needed = _choose(file, list(offered))
            table = RootTable.of(file.path, name, tree, {column: offered[column] for column in needed})
            generated = generated_in_root(file.root)
        elif file.head.startswith(PARQUET_MARK):
            names, edges, generated = ParquetTable.survey(file.path)
            picks, needed = _choose(file, names)
            table = ParquetTable(file.path, needed, edges)
        elif CSV_NAME.search(file.path):
            text = CsvTable.of(TextFile.of(file))
            picks, needed = _choose(file, text.header)
            # A row of bare commas can be an event with nothing measured, but not one that lacks its number.
            table = replace(
                text, columns=needed, empty_rows_are_events=not picks.keys() & {"event", "weight"}
            )
        else:
            return None
        laboratory = in_laboratory(file.beams(), file.options.frame)
        return FlatSource(file.beams(), table, picks, laboratory, _origin(file, picks, generated))


def _origin(file: EventFile, picks: Picks, generated: int | None) -> Origin:
    """A table says nothing of its truth, so the user's word stands."""
    definition, cut = file.options.truth_definition or "hadronic", file.options.generator_cut or "hadronic"
    if file.options.truth_definition is not None:
        from ..particles import checked_definition  # imports numba

        checked_definition(definition)
    if cut == "lepton" and definition != "lepton" and "true_q2_generated" not in picks:
        raise InputError("the generator cut on the lepton's Q², so map that column as true_q2_generated")
    return Origin("flat table", truth_definition=definition, generator_cut=cut, generated=generated)


def _choose(file: EventFile, offered: Sequence[str]) -> tuple[Picks, tuple[str, ...]]:
    """Our columns, and those of the file that they need, tried out on no events."""
    options, beams = file.options, file.beams()
    picks = resolve({**options.columns, **({"weight": options.weight} if options.weight else {})}, offered)
    laboratory = in_laboratory(beams, options.frame)
    try:
        events = _events(beams, Origin(), dict.fromkeys(picks, np.empty(0)), laboratory) if picks else None
        if events is None or not (events.measured or events.truth):
            raise InputError("no column has the name of a measured quantity")
    except InputError as error:
        listing = ", ".join(offered[:LISTED_COLUMNS]) + (", ..." if len(offered) > LISTED_COLUMNS else "")
        raise InputError(
            f"{error}. Map the file's columns to ours, as in lepton_energy=NAME. It has: {listing}"
        ) from error
    return picks, tuple(dict.fromkeys(column for pick in picks.values() for column in pick.columns))


def _events(beams: Beams, origin: Origin, columns: dict[str, Any], laboratory: bool) -> Events:
    return Events.from_columns(beams, origin, **(head_on_columns(beams, columns) if laboratory else columns))
