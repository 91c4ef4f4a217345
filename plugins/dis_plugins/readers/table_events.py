"""From the rows of any table to events, by a map of its columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dis_framework import Beams, EventFile, Events, InputError, Origin
from dis_framework.model.column_map import Picks
from dis_framework.model.frame import in_laboratory
from dis_framework.plugin.protocols import Source

from .table_map import Narrowed, TableMap, as_stated, require_whole_lepton, standard, with_columns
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
        for _, columns in with_columns(self.table.read(start, stop), self.picks, start):
            columns = standard(columns, self.beams, self.laboratory)
            yield Events.from_columns(self.beams, self.origin, **columns)


def open_table(
    file: EventFile, offered: Sequence[str], narrowed: Narrowed, origin: Origin, known: TableMap = UNKNOWN
) -> Source:
    """A table's events. A format whose columns have a meaning gives the map that is `known`."""
    found = TableMap.of(file, offered, known)
    if found.particles or found.has_record:
        from .table_particles import ParticleSource  # imports numba

        return ParticleSource.open(file, narrowed, found, origin)
    beams = file.beams()
    laboratory = in_laboratory(beams, file.options.frame)
    _try_out(found, beams, laboratory, offered)
    origin = as_stated(origin, file, found)
    return FlatSource(beams, narrowed(found.needed), found.columns, laboratory, origin)


def _try_out(found: TableMap, beams: Beams, laboratory: bool, offered: Sequence[str]) -> None:
    """On no events, so that a mistake in the map shows when the file is opened."""
    try:
        columns = standard(dict.fromkeys(["event", *found.columns], np.empty(0)), beams, laboratory)
        events = Events.from_columns(beams, **columns)
        if not (events.measured or events.truth):
            raise InputError("no column has the name of a measured quantity")
        require_whole_lepton(found)
    except InputError as error:
        listing = ", ".join(offered[:LISTED_COLUMNS]) + (", ..." if len(offered) > LISTED_COLUMNS else "")
        raise InputError(
            f"{error}. Map the file's columns to ours, as in lepton_energy=NAME or lepton_px=NAME, "
            f"or lists of particles as in particles_px=NAME. It has: {listing}"
        ) from error
