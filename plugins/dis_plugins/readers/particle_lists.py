"""A table's lists of particles, as the measured particles and as the generator's record."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import awkward as ak
import numpy as np

from dis_framework import Beams, Floats, InputError, Integers, Mask
from dis_framework.model.column_map import Computed, Pick, Picks
from dis_framework.model.coordinates import (
    cartesian,
    fields_of,
    in_standard_coordinates,
    is_absent,
    system_of,
)
from dis_framework.model.entries import COMPONENTS, Entries, events_of
from dis_framework.model.errors import about

from ..particles import Particles, Record
from ..particles.lists import FINAL, PHOTON, PION_MASS, charges, magnitude, marked, masses, with_mass
from .tables import Batch

USED = (*COMPONENTS, "mass", "pdg", "charge", "lepton", "status", "parent")
SAME_DIRECTION = 1e-4  # rad
NO_PARTICLE = 0  # the status of a row that only holds a place


def leading_column(picks: Picks, batch: Batch) -> Any:
    """A column of the momentum with a value for each particle, or None if a row holds only one."""
    for field in system_of(picks):
        pick = picks[field]
        for single in pick.picks.values() if isinstance(pick, Computed) else [pick]:
            if _is_list(single, batch):
                return batch[single.column]
    return None


def _is_list(pick: Pick, batch: Batch) -> bool:
    return bool(batch[pick.column].ndim > len(pick.indices) + 1)


def _fields(picks: Picks, batch: Batch) -> tuple[Integers, dict[str, Any], Mask]:
    """The offsets, each field as a flat array, and which particles count."""
    if (leading := leading_column(picks, batch)) is None:
        raise InputError("a row holds only one of them, so map the events' number too, as in event=NAME")
    offsets, _ = _flattened(leading)
    fields = {name: _per_particle(pick, batch, offsets) for name, pick in picks.items()}
    fields |= {name: _whole(fields[name]) for name in ("pdg", "status", "parent") if name in fields}
    if system_of(fields)[0] == "energy" and "mass" not in fields:
        fields["mass"] = _usual_masses(fields)
    fields["px"], fields["py"], fields["pz"] = cartesian(fields, fields.get("mass"))
    keep = ~is_absent(fields["px"], fields["py"], fields["pz"])
    if "status" in fields:  # a target at rest is no placeholder
        keep |= (fields["status"] != FINAL) & (fields["pz"] == 0)
    if "keep" in fields:
        keep &= fields["keep"] > 0
    return offsets, {name: column for name, column in fields.items() if name in USED}, keep


def _kept(picks: Picks, batch: Batch) -> tuple[Integers, dict[str, Any]]:
    """The offsets and the fields of the measured particles that count."""
    offsets, fields, keep = _fields(picks, batch)
    if not keep.all():
        offsets, rows = marked(offsets, keep)
        fields = {name: column.take(rows) for name, column in fields.items()}
    if "pdg" in fields and "charge" not in fields:
        fields["charge"] = charges(fields["pdg"])
    return offsets, fields


def _four_momenta(fields: Mapping[str, Any]) -> Floats:
    if "energy" in fields:
        return np.array([fields[name] for name in COMPONENTS], dtype=np.float64)
    mass = fields["mass"] if "mass" in fields else _usual_masses(fields)
    return with_mass(fields["px"], fields["py"], fields["pz"], mass)


def _finite(momentum: Floats) -> Floats:
    if not np.isfinite(momentum[3]).all():
        raise InputError("a particle's momentum is infinite, or its energy or mass is missing")
    return momentum


def _flattened(column: Any) -> tuple[Integers, Any]:
    """The offsets of a list per row, and all their values. A missing list is an empty one."""
    layout = column.layout if isinstance(column, ak.Array) else ak.to_layout(column)
    if layout.is_option:
        layout = ak.fill_none(layout, [], axis=0, highlevel=False)
    lists = layout if isinstance(layout, ak.contents.ListOffsetArray) else layout.to_ListOffsetArray64(True)
    offsets = np.asarray(lists.offsets, dtype=np.int64)
    content = lists.content.data if lists.content.is_numpy else ak.Array(lists.content)
    return offsets - offsets[0], content[offsets[0] : offsets[-1]]


def _per_particle(pick: Pick | Computed, batch: Batch, offsets: Integers) -> Any:
    """What has one value for an event, such as `vz[0]`, holds for each of its particles."""
    if isinstance(pick, Computed):
        return pick.formula(lambda name: _per_particle(pick.picks[name], batch, offsets), offsets[-1])
    if not _is_list(pick, batch):
        return np.repeat(pick.read(batch), np.diff(offsets))
    own, values = _flattened(batch[pick.column])
    if not np.array_equal(own, offsets):
        raise InputError(f"the lists in column {pick.column!r} differ in length from those of the momentum")
    return pick.values(values)


def _whole(codes: Any) -> Any:
    """0 stands for one that is missing."""
    return np.where(np.abs(codes) < 2**53, codes, 0).astype(np.int64) if codes.dtype.kind == "f" else codes


def _usual_masses(fields: Mapping[str, Any]) -> Floats:
    """Those of their kinds. A track of unknown kind is a pion, and a neutral one massless."""
    mass = masses(fields["pdg"]) if "pdg" in fields else np.full(len(next(iter(fields.values()))), np.nan)
    unknown = np.flatnonzero(np.isnan(mass))
    mass[unknown] = PION_MASS * (fields["charge"][unknown] != 0) if "charge" in fields else PION_MASS
    return mass


def read_hadrons(picks: Picks, batch: Batch, lepton: Floats) -> Entries:
    """Where the table has its lepton apart, the other particles are the hadronic final state."""
    offsets, fields = _kept(picks, batch)
    momentum = _finite(_four_momenta(fields))
    columns = dict(zip(COMPONENTS, momentum, strict=True))
    for name, dtype in (("pdg", np.int64), ("charge", np.float64)):
        columns |= {name: fields[name].astype(dtype)} if name in fields else {}
    again = _lepton_again(offsets, momentum, fields.get("pdg", 0), lepton)
    return Entries(offsets, columns).select(~again)


def lepton_of_columns(owner: str, columns: Mapping[str, Any], beams: Beams) -> Floats:
    """Of the "lepton" or the "true_lepton" among a table's columns, and NaN where there is none."""
    lepton, mass = fields_of(owner, in_standard_coordinates(columns, beams)), beams.lepton_type.mass
    given = {"energy": lepton["energy"], "theta": lepton["theta"]}
    given["phi"] = lepton.get("phi", np.zeros(len(lepton["theta"])))
    with about(owner):
        return with_mass(*cartesian(given, mass), mass)


def _lepton_again(offsets: Integers, momentum: Floats, pdg: Any, lepton: Floats) -> Mask:
    """A list of all tracks holds the lepton too, perhaps with another measurement of its energy."""
    own = np.repeat(lepton[:3], np.diff(offsets), axis=1)
    size, own_size = magnitude(momentum), magnitude(own)
    along = np.einsum("ij,ij->j", momentum[:3], own) > np.cos(SAME_DIRECTION) * size * own_size
    return np.asarray(along & (size > own_size / 2) & (size < 2 * own_size) & (pdg != PHOTON))


def read_particles(picks: Picks, batch: Batch) -> tuple[Particles, Mask | None]:
    """Where the lepton is among them: the particles, and its candidates if the table ranks them."""
    offsets, fields = _kept(picks, batch)
    pdg = fields["pdg"] if "pdg" in fields else np.zeros(offsets[-1])
    particles = Particles(offsets, _finite(_four_momenta(fields)), fields["charge"], pdg)
    return particles, _highest(fields["lepton"], offsets) if "lepton" in fields else None


def _highest(rank: Any, offsets: Integers) -> Mask:
    """Those of each event's highest positive rank."""
    rows = np.flatnonzero(rank > 0)
    events = events_of(offsets, rows)
    best, marks = np.zeros(len(offsets) - 1), np.zeros(len(rank), dtype=bool)
    np.maximum.at(best, events, rank[rows].astype(np.float64))
    marks[rows] = rank[rows] == best[events]
    return marks


def read_record(picks: Picks, batch: Batch) -> Record:
    """Without a status all are final. Rows that do not count stay, so that the parents' numbers hold."""
    offsets, fields, keep = _fields(picks, batch)
    momentum, no_mother = _four_momenta(fields), np.full(offsets[-1], -1)
    momentum[:, np.flatnonzero(~keep)] = 0
    status = np.where(keep, fields.get("status", FINAL), NO_PARTICLE)
    mother = fields["parent"].astype(np.int64) - 1 if "parent" in fields else no_mother
    return Record(offsets, _finite(momentum), fields["pdg"], status, mother, no_mother)


def with_lepton(record: Record | None, lepton: Floats, beams: Beams) -> Record:
    """The record of the hadrons, if any, with each event's true lepton at its end."""
    present = ~np.isnan(lepton[3])
    if record is None:
        none = np.empty(0, dtype=np.int64)
        record = Record(np.zeros(len(present) + 1, dtype=np.int64), np.empty((4, 0)), none, none, none, none)
    again = _lepton_again(record.offsets, record.momentum, record.pdg, lepton)
    record = replace(record, status=np.where(again, NO_PARTICLE, record.status))
    # Its mother is the row after it, where a record without beams gets the lepton beam.
    mother = np.diff(record.offsets) + 1
    status = np.where(present, FINAL, NO_PARTICLE)
    momentum = np.where(present, lepton, 0)[:, :, None]
    return record.extended(momentum, beams.lepton_type.pdg, status[:, None], mother[:, None])
