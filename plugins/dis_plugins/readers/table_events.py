"""From the rows of any table to events, by a map of its columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dis_framework import Beams, EventFile, Events, InputError, Origin
from dis_framework.model.column_map import Picks
from dis_framework.model.frame import in_laboratory
from dis_framework.plugin.protocols import Source

from .table_map import Narrowed, TableMap, as_stated, columns_by_batch, in_our_frame, require_whole_lepton
from .tables import Table

LISTED_COLUMNS = 60
UNKNOWN = TableMap()  # a table of the user's own


@dataclass(frozen=True)
class FlatSource:
    """A table that has each of the events' columns."""

    beams: Beams
    table: Table
    picks: Picks
    laboratory: bool
    origin: Origin

    def split(self, size: int) -> list[tuple[int, int]]:
        return self.table.split(size)

    def read(self, start: int, stop: int) -> Iterator[Events]:
        for _, columns in columns_by_batch(self.table.read(start, stop), self.picks, start):
            columns = in_our_frame(columns, self.beams, self.laboratory)
            yield Events.from_columns(self.beams, self.origin, **columns)


def open_table(
    file: EventFile, offered: Sequence[str], narrowed: Narrowed, origin: Origin, known: TableMap = UNKNOWN
) -> Source:
    """A table's events. A format whose columns have a meaning gives the map that is `known`."""
    table_map = TableMap.of(file, offered, known)
    if table_map.particles or table_map.has_record:
        from .table_particles import ParticleSource  # imports numba

        return ParticleSource.open(file, narrowed, table_map, origin)
    beams = file.beams()
    laboratory = in_laboratory(beams, file.options.frame)
    _try_out(table_map, beams, laboratory, offered)
    origin = as_stated(origin, file, table_map)
    return FlatSource(beams, narrowed(table_map.needed), table_map.columns, laboratory, origin)


def _try_out(table_map: TableMap, beams: Beams, laboratory: bool, offered: Sequence[str]) -> None:
    """On no events, so that a mistake in the map shows when the file is opened."""
    try:
        columns = in_our_frame(dict.fromkeys(["event", *table_map.columns], np.empty(0)), beams, laboratory)
        events = Events.from_columns(beams, **columns)
        if not (events.measured or events.truth):
            raise InputError("no column has the name of a measured quantity")
        require_whole_lepton(table_map)
    except InputError as error:
        listing = ", ".join(offered[:LISTED_COLUMNS]) + (", ..." if len(offered) > LISTED_COLUMNS else "")
        raise InputError(
            f"{error}. Map the file's columns to ours, as in lepton_energy=NAME or lepton_px=NAME, "
            f"or lists of particles as in particles_px=NAME. It has: {listing}"
        ) from error
