"""The events of a table that lists particles, measured or true."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Self

import numpy as np

from dis_framework import Beams, EventFile, Events, InputError, Origin
from dis_framework.model.column_map import needed_by
from dis_framework.model.columns import FINAL_STATES, HADRON_SUMS, checked
from dis_framework.model.coordinates import fields_of, system_of
from dis_framework.model.errors import about
from dis_framework.model.frame import in_laboratory, to_laboratory

from ..particles import Record
from ..particles.lists import FINAL
from .assembly import LONG_SURVEY, AssembledSource, Assembler, Detection
from .claims import noted
from .grouping import GroupedTable
from .particle_lists import (
    leading_column,
    lepton_of_columns,
    read_hadrons,
    read_particles,
    read_record,
    with_lepton,
)
from .table_map import Narrowed, TableMap, as_stated, columns_by_batch, in_our_frame, require_whole_lepton
from .tables import Batch, Table, end_of, first_rows

BATCH_EVENTS = 10_000
FIRST_BATCHES = 10  # in which the truth must show
# What the record cannot tell: of a lepton that is given apart, of a table that has its own true x, y and Q²,
# and of one without true hadrons.
OF_RADIATION = ("true_e_gamma", "true_e_gamma_lab")
OF_THE_BOSON = ("true_boson_pt", "true_boson_phi", "true_plane_turn", "true_tau1b", "true_q2_generated")
OF_HADRONS = (
    "true_particles",
    "true_tau1b",
    *(f"true_{n}" for n in (*HADRON_SUMS, "hfs_energy", "hfs_count")),
)
ROW_PER_PARTICLE = (
    "The table has a row for each particle, so it holds only the events that have a row. To count all "
    "events, as a multiplicity does, each one without hadrons needs a row with an empty momentum."
)
NO_TRUTH = "Its first events have no true particles, so those columns are not read."


@dataclass(frozen=True, eq=False)
class ParticleSource(AssembledSource):
    """Its ranges are its table's."""

    table: Table
    table_map: TableMap
    assembler: Assembler
    frame: str | None
    assembles = True

    @classmethod
    def open(cls, file: EventFile, narrowed: Narrowed, table_map: TableMap, origin: Origin) -> Self:
        _require_complete(table_map, file)
        table = narrowed(table_map.needed)
        number = table_map.columns.get("event")
        if number is not None and _has_row_per_particle(table_map, first_rows(table, 1)):
            table = GroupedTable.of(narrowed, number, table_map.needed, needed_by(table_map.columns))
            origin = noted(origin, ROW_PER_PARTICLE)
        record = _first_record(table, table_map, file) if table_map.has_record else None
        if table_map.has_record and record is None:  # data, in a table that is laid out for simulation too
            if not table_map.has_measurement:
                raise InputError("its first events have no true particles, and nothing is measured")
            table_map, origin = table_map.without_record(), noted(origin, NO_TRUTH)
        assembler = _surveyed(file, table_map, record, origin)
        in_laboratory(assembler.own.beams, file.options.frame)  # refuses a frame that is not stated
        if record is not None:
            _require_lepton(record, assembler.own.beams)
        return cls(table, table_map, assembler, file.options.frame)

    def split(self, size: int) -> list[tuple[int, int]]:
        return self.table.split(size)

    def read(self, start: int, stop: int) -> Iterator[Events]:
        batches = self.table.read(start, stop, BATCH_EVENTS)
        for batch, columns in columns_by_batch(batches, self.table_map.columns, start):
            yield self._events(batch, columns)

    def _events(self, batch: Batch, given: dict[str, Any]) -> Events:
        table_map, beams, laboratory = self.table_map, self.beams, in_laboratory(self.beams, self.frame)
        record = _record(table_map, batch, beams, self.frame) if table_map.has_record else None
        columns, count = checked(given)
        event, weight = columns.pop("event"), columns.pop("weight", np.ones(count))
        if record is not None:
            for name in fields_of("true_lepton", columns):  # the record has them
                del columns[f"true_lepton_{name}"]
        detection = Detection(None)
        if table_map.particles and table_map.has_momentum("lepton"):
            lepton = lepton_of_columns("lepton", columns, beams)
            with about("particles"):
                columns["particles"] = read_hadrons(table_map.particles, batch, lepton)
        elif table_map.particles:
            with about("particles"):
                particles, candidates = read_particles(table_map.particles, batch)
            detection = Detection(_in_laboratory(particles, beams, self.frame), candidates=candidates)
        columns = in_our_frame(columns, beams, laboratory) if columns else {}
        columns = dict.fromkeys(_unknowable(table_map)) | columns  # None removes a column
        if self.origin.generator_level:
            return self.assembler.events(record, None, weight, event).with_columns(**columns)
        return self.assembler.events(record, replace(detection, columns=columns), weight, event)


def _record(table_map: TableMap, batch: Batch, beams: Beams | None, frame: str | None) -> Record:
    """In the laboratory. The beams are needed only for a lepton that is given apart, or for that frame."""
    record = None
    if table_map.true_particles:
        with about("true_particles"):
            record = read_record(table_map.true_particles, batch)
    if beams is not None and table_map.has_momentum("true_lepton"):
        lepton = {n: pick.read(batch) for n, pick in table_map.columns.items() if "true_lepton_" in n}
        record = with_lepton(record, lepton_of_columns("true_lepton", lepton, beams), beams)
    assert record is not None
    return record if beams is None else _in_laboratory(record, beams, frame)


def _in_laboratory(particles: Any, beams: Beams, frame: str | None) -> Any:
    if frame != "head-on":
        return particles
    return replace(particles, momentum=to_laboratory(particles.momentum, beams))


def _unknowable(table_map: TableMap) -> Iterator[str]:
    """The columns that the record gives, and that would be wrong."""
    if not table_map.has_record:
        return
    if table_map.has_momentum("true_lepton") or "true_x" in table_map.columns:
        yield from OF_RADIATION
    if "true_x" in table_map.columns:
        yield from OF_THE_BOSON
    if not table_map.true_particles:
        yield from OF_HADRONS
    if "status" not in table_map.true_particles:
        yield "true_decayed_particles"


def _has_row_per_particle(table_map: TableMap, rows: Batch) -> bool:
    lists = {name: picks for name in FINAL_STATES if (picks := getattr(table_map, name))}
    flat = [name for name, picks in lists.items() if leading_column(picks, rows) is None]
    if flat and len(flat) < len(lists):
        raise InputError(f"{flat[0]} has one particle in a row, and the others a list; they must be alike")
    return bool(flat)


def _first_record(table: Table, table_map: TableMap, file: EventFile) -> Record | None:
    """Of the first events that have any final particles."""
    beams = file.beams() if table_map.has_momentum("true_lepton") else None
    for batch in islice(table.read(0, end_of(table), LONG_SURVEY), FIRST_BATCHES):
        record = _record(table_map, batch, beams, file.options.frame)
        if (record.status == FINAL).any():
            return record
    return None


def _surveyed(file: EventFile, table_map: TableMap, record: Record | None, origin: Origin) -> Assembler:
    options = replace(file.options, weight=None)  # it is in the map
    if "true_x" in table_map.columns or record is None:
        origin = as_stated(origin, file, table_map)
        options = replace(options, generator_cut=options.generator_cut or "hadronic")
    elif table_map.has_momentum("true_lepton"):  # what it radiated is not known
        options = replace(options, truth_definition=options.truth_definition or "lepton")
    origin = replace(origin, generator_level=bool(table_map.true_particles) and not table_map.has_measurement)

    def first(count: int) -> Record | None:
        if record is None:
            return None
        start = np.argmax(np.diff(record.offsets) > 0)  # empty entries have no beams
        places = np.arange(len(record)) - start
        return record.of_events((places >= 0) & (places < count))

    return Assembler.survey(replace(file, options=options), first, origin)


def _require_complete(table_map: TableMap, file: EventFile) -> None:
    require_whole_lepton(table_map)
    fields, finder = table_map.particles.keys(), file.options.lepton_finder
    if table_map.true_particles and "pdg" not in table_map.true_particles:
        raise InputError('true_particles needs their kinds; map true_particles_pdg, to a column or as "211"')
    for lepton, hadrons in (("lepton", table_map.particles), ("true_lepton", table_map.true_particles)):
        if hadrons and table_map.has_momentum(lepton) and not system_of(fields_of(lepton, table_map.columns)):
            raise InputError(f"the hadrons' variables need the lepton's azimuth; map {lepton}_phi")
    if not fields:
        return
    if table_map.has_momentum("lepton") + ("lepton" in fields) + (finder is not None) > 1:
        raise InputError("give only one of the lepton's own columns, particles_lepton and a lepton finder")
    if not table_map.has_momentum("lepton") and fields.isdisjoint(("charge", "pdg")):
        raise InputError("to find the lepton among the particles, map particles_charge or particles_pdg")


def _require_lepton(record: Record, beams: Beams) -> None:
    code = beams.lepton_type.pdg
    if not np.isin(record.pdg[record.status == FINAL], (code, code + np.sign(code))).any():
        raise InputError(
            f"its first events have no final {beams.lepton_species} among their true particles. Check the "
            "lepton's species in the beams; a table that has it apart needs true_lepton_px and so on"
        )
