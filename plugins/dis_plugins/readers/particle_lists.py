"""A table's lists of particles, as the measured particles and as the generator's record."""

from collections.abc import Mapping
from typing import Any

import awkward as ak
import numpy as np

from dis_framework import Beams, Floats, InputError, Integers, Mask
from dis_framework.model.column_map import Computed, Pick, Picks
from dis_framework.model.coordinates import cartesian, is_absent, system_of
from dis_framework.model.entries import COMPONENTS, Entries
from dis_framework.model.errors import about

from ..particles import Particles, Record
from ..particles.lists import FINAL, PION_MASS, charges, masses, with_mass
from .tables import Batch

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


def read_list(picks: Picks, batch: Batch) -> Entries:
    """The particles with px, py, pz and energy and their other fields. `keep` marks those that count."""
    offsets, _ = _flattened(leading_column(picks, batch))
    fields = {name: _per_particle(pick, batch, offsets) for name, pick in picks.items()}
    if "pdg" in fields:
        fields["pdg"] = _whole(fields["pdg"])
    mass = fields["mass"] if "mass" in fields else _usual_masses(fields, offsets[-1])
    px, py, pz = cartesian(fields, mass)
    momentum = with_mass(px, py, pz, mass)
    if "energy" in fields:
        momentum[3] = fields["energy"]
    keep = ~is_absent(*momentum[:3])
    if "status" in fields:  # a target at rest is no placeholder
        keep |= (fields["status"] != FINAL) & ~np.isnan(momentum[3])
    if "keep" in fields:
        keep &= fields["keep"] > 0
    if not np.isfinite(momentum[3].sum(where=keep)):
        raise InputError("a particle's momentum is infinite, or its energy or mass is missing")
    details = {
        name: fields[name] for name in ("pdg", "charge", "lepton", "status", "parent") if name in fields
    }
    return Entries(offsets, dict(zip(COMPONENTS, momentum, strict=True)) | details | {"keep": keep})


def _flattened(column: Any) -> tuple[Integers, Any]:
    """The offsets of a list per row, and all their values. A missing list is an empty one."""
    layout = ak.to_layout(column)
    if layout.is_option:
        layout = ak.fill_none(layout, [], axis=0, highlevel=False)
    lists = layout.to_ListOffsetArray64(True)
    offsets = np.asarray(lists.offsets)
    content = lists.content[: offsets[-1]]
    return offsets, content.data if content.is_numpy else ak.Array(content)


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


def _whole(codes: Any) -> Integers:
    """0 stands for one that is missing."""
    return np.asarray(np.nan_to_num(codes) if codes.dtype.kind == "f" else codes, dtype=np.int64)


def _usual_masses(fields: Mapping[str, Any], count: int) -> Floats:
    """Those of their kinds. A track of unknown kind is a pion, and a neutral one massless."""
    mass = masses(fields["pdg"]) if "pdg" in fields else np.full(count, np.nan)
    unknown = np.flatnonzero(np.isnan(mass))
    mass[unknown] = PION_MASS * (fields["charge"][unknown] != 0) if "charge" in fields else PION_MASS
    return mass


def hadrons_of(listed: Entries) -> Entries:
    """Where the table has its lepton apart, the particles are the hadronic final state."""
    hadrons = listed.with_columns(keep=None).select(listed["keep"])
    if "charge" in hadrons or "pdg" not in hadrons:
        return hadrons
    return hadrons.with_columns(charge=charges(hadrons["pdg"]))


def particles_of(listed: Entries) -> tuple[Particles, Mask | None]:
    """Where the lepton is among them: the particles, and its candidates if the table ranks them."""
    rows = np.flatnonzero(listed["keep"])
    offsets, momentum = np.searchsorted(rows, listed.offsets), np.empty((4, len(rows)))
    for component, values in zip(COMPONENTS, momentum, strict=True):
        listed[component].take(rows, out=values, mode="clip")
    pdg = listed["pdg"][rows] if "pdg" in listed else np.zeros(len(rows), dtype=np.int64)
    particles = Particles(
        offsets, momentum, listed["charge"][rows] if "charge" in listed else charges(pdg), pdg
    )
    return particles, _highest(listed["lepton"][rows], offsets) if "lepton" in listed else None


def _highest(rank: Any, offsets: Integers) -> Mask:
    """Those of each event's highest positive rank."""
    rows = np.flatnonzero(rank > 0)
    events = np.searchsorted(offsets, rows, side="right") - 1
    best, marks = np.zeros(len(offsets) - 1), np.zeros(len(rank), dtype=bool)
    np.maximum.at(best, events, rank[rows].astype(np.float64))
    marks[rows] = rank[rows] == best[events]
    return marks


def record_of(listed: Entries) -> Record:
    """Without a status all are final. Rows that do not count stay, so that the parents' numbers hold."""
    count, momentum = listed.offsets[-1], listed.momentum
    status = _whole(listed["status"]) if "status" in listed else np.full(count, FINAL)
    mother = _whole(listed["parent"]) - 1 if "parent" in listed else np.full(count, -1)
    if not listed["keep"].all():
        status = np.where(listed["keep"], status, NO_PARTICLE)
        momentum[:, ~listed["keep"]] = 0
    return Record(listed.offsets, momentum, listed["pdg"], status, mother, np.full(count, -1))


def with_lepton(record: Record | None, lepton: Mapping[str, Floats], beams: Beams) -> Record:
    """The record of the hadrons, if any, with each event's true lepton at its end."""
    given = {"phi": np.zeros_like(lepton["theta"]), **lepton}
    with about("the true lepton"):
        momentum = with_mass(*cartesian(given, beams.lepton_type.mass), beams.lepton_type.mass)
    present = ~np.isnan(momentum[3])
    if record is None:
        none = np.empty(0, dtype=np.int64)
        record = Record(np.zeros(len(present) + 1, dtype=np.int64), np.empty((4, 0)), none, none, none, none)
    # Its mother is the row after it, where a record without beams gets the lepton beam.
    mother = np.diff(record.offsets) + 1
    status = np.where(present, FINAL, NO_PARTICLE)
    momentum = np.where(present, momentum, 0)[:, :, None]
    return record.extended(momentum, beams.lepton_type.pdg, status[:, None], mother[:, None])
