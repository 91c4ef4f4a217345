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
from .claims import noted
from .collider import LONG_SURVEY, Collider, Detection, FromCollider
from .grouping import GroupedTable
from .particle_lists import (
    leading_column,
    lepton_momentum,
    read_hadrons,
    read_particles,
    read_record,
    with_lepton,
)
from .table_map import Narrowed, TableMap, as_stated, require_whole_lepton, standard, with_columns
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
class ParticleSource(FromCollider):
    """Its ranges are its table's."""

    table: Table
    found: TableMap
    collider: Collider
    frame: str | None
    assembles = True

    @classmethod
    def open(cls, file: EventFile, narrowed: Narrowed, found: TableMap, origin: Origin) -> Self:
        _require_complete(found, file)
        table = narrowed(found.needed)
        if "event" in found.columns and _has_row_per_particle(found, first_rows(table, 1)):
            table = GroupedTable.of(narrowed, found.columns["event"], found.needed, needed_by(found.columns))
            origin = noted(origin, ROW_PER_PARTICLE)
        record = _first_record(table, found, file) if found.has_record else None
        if found.has_record and record is None:  # data, in a table that is laid out for simulation too
            if not _is_measured(found):
                raise InputError("its first events have no true particles, and nothing is measured")
            found, origin = found.without_record(), noted(origin, NO_TRUTH)
        collider = _surveyed(file, found, record, origin)
        in_laboratory(collider.own.beams, file.options.frame)  # refuses a frame that is not stated
        if record is not None:
            _require_lepton(record, collider.own.beams)
        return cls(table, found, collider, file.options.frame)

    def split(self, size: int) -> list[tuple[int, int]]:
        return self.table.split(size)

    def read(self, start: int, stop: int) -> Iterator[Events]:
        batches = self.table.read(start, stop, BATCH_EVENTS)
        for batch, columns in with_columns(batches, self.found.columns, start):
            yield self._events(batch, columns)

    def _events(self, batch: Batch, given: dict[str, Any]) -> Events:
        found, beams, laboratory = self.found, self.beams, in_laboratory(self.beams, self.frame)
        record = _record(found, batch, beams, self.frame) if found.has_record else None
        columns, count = checked(given)
        event, weight = columns.pop("event"), columns.pop("weight", np.ones(count))
        if record is not None:
            for name in fields_of("true_lepton", columns):  # the record has them
                del columns[f"true_lepton_{name}"]
        detection = Detection(None)
        if found.particles and found.has_momentum("lepton"):
            lepton = lepton_momentum("lepton", columns, beams)
            with about("particles"):
                columns["particles"] = read_hadrons(found.particles, batch, lepton)
        elif found.particles:
            with about("particles"):
                particles, candidates = read_particles(found.particles, batch)
            detection = Detection(_in_laboratory(particles, beams, self.frame), candidates=candidates)
        columns = dict.fromkeys(_unknown(found)) | (standard(columns, beams, laboratory) if columns else {})
        if self.origin.generator_level:
            return self.collider.events(record, None, weight, event).with_columns(**columns)
        return self.collider.events(record, replace(detection, columns=columns), weight, event)


def _record(found: TableMap, batch: Batch, beams: Beams | None, frame: str | None) -> Record:
    """In the laboratory. The beams are needed only for a lepton that is given apart, or for that frame."""
    record = None
    if found.true_particles:
        with about("true_particles"):
            record = read_record(found.true_particles, batch)
    if beams is not None and found.has_momentum("true_lepton"):
        lepton = {name: pick.read(batch) for name, pick in found.columns.items() if "true_lepton_" in name}
        record = with_lepton(record, lepton_momentum("true_lepton", lepton, beams), beams)
    assert record is not None
    return record if beams is None else _in_laboratory(record, beams, frame)


def _in_laboratory(particles: Any, beams: Beams, frame: str | None) -> Any:
    if frame != "head-on":
        return particles
    return replace(particles, momentum=to_laboratory(particles.momentum, beams))


def _unknown(found: TableMap) -> Iterator[str]:
    """The columns that the record gives, and that would be wrong."""
    if not found.has_record:
        return
    if found.has_momentum("true_lepton") or "true_x" in found.columns:
        yield from OF_RADIATION
    if "true_x" in found.columns:
        yield from OF_THE_BOSON
    if not found.true_particles:
        yield from OF_HADRONS
    if "status" not in found.true_particles:
        yield "true_decayed_particles"


def _is_measured(found: TableMap) -> bool:
    return bool(found.particles) or any(name.startswith(("lepton_", "hfs_")) for name in found.columns)


def _has_row_per_particle(found: TableMap, rows: Batch) -> bool:
    lists = {name: picks for name in FINAL_STATES if (picks := getattr(found, name))}
    flat = [name for name, picks in lists.items() if leading_column(picks, rows) is None]
    if flat and len(flat) < len(lists):
        raise InputError(f"{flat[0]} has one particle in a row, and the others a list; they must be alike")
    return bool(flat)


def _first_record(table: Table, found: TableMap, file: EventFile) -> Record | None:
    """Of the first events that have any final particles."""
    beams = file.beams() if found.has_momentum("true_lepton") else None
    for batch in islice(table.read(0, end_of(table), LONG_SURVEY), FIRST_BATCHES):
        record = _record(found, batch, beams, file.options.frame)
        if (record.status == FINAL).any():
            return record
    return None


def _surveyed(file: EventFile, found: TableMap, record: Record | None, origin: Origin) -> Collider:
    options = replace(file.options, weight=None)  # it is in the map
    if "true_x" in found.columns or record is None:
        origin = as_stated(origin, file, found)
        options = replace(options, generator_cut=options.generator_cut or "hadronic")
    elif found.has_momentum("true_lepton"):  # what it radiated is not known
        options = replace(options, truth_definition=options.truth_definition or "lepton")
    origin = replace(origin, generator_level=bool(found.true_particles) and not _is_measured(found))

    def first(count: int) -> Record | None:
        if record is None:
            return None
        start = np.argmax(np.diff(record.offsets) > 0)  # empty entries have no beams
        places = np.arange(len(record)) - start
        return record.of_events((places >= 0) & (places < count))

    return Collider.survey(replace(file, options=options), first, origin)


def _require_complete(found: TableMap, file: EventFile) -> None:
    require_whole_lepton(found)
    fields, finder = found.particles.keys(), file.options.lepton_finder
    if found.true_particles and "pdg" not in found.true_particles:
        raise InputError('true_particles needs their kinds; map true_particles_pdg, to a column or as "211"')
    for lepton, hadrons in (("lepton", found.particles), ("true_lepton", found.true_particles)):
        if hadrons and found.has_momentum(lepton) and not system_of(fields_of(lepton, found.columns)):
            raise InputError(f"the hadrons' variables need the lepton's azimuth; map {lepton}_phi")
    if not fields:
        return
    if found.has_momentum("lepton") + ("lepton" in fields) + (finder is not None) > 1:
        raise InputError("give only one of the lepton's own columns, particles_lepton and a lepton finder")
    if not found.has_momentum("lepton") and fields.isdisjoint(("charge", "pdg")):
        raise InputError("to find the lepton among the particles, map particles_charge or particles_pdg")


def _require_lepton(record: Record, beams: Beams) -> None:
    code = beams.lepton_type.pdg
    if not np.isin(record.pdg[record.status == FINAL], (code, code + np.sign(code))).any():
        raise InputError(
            f"its first events have no final {beams.lepton_species} among their true particles. Check the "
            "lepton's species in the beams; a table that has it apart needs true_lepton_px and so on"
        )
