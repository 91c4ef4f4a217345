"""LUND events, the input of GEMC: as text, and as a HIPO file repeats them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from dis_framework import EventFile, Floats, InputError, Origin
from dis_framework.model.column_map import Computed, Pick, Picks
from dis_framework.plugin.protocols import Source

from ..particles.lists import masses
from .lund_text import LundTable
from .packing import TextFile
from .table_events import open_table
from .table_map import UNWEIGHTED, Narrowed, TableMap
from .tables import first_rows

Lookup = Callable[[str], Any]
FIRST_EVENTS = 200


def open_text(file: EventFile) -> Source:
    text = LundTable.of(TextFile.of(file))

    def narrowed(columns: tuple[str, ...]) -> LundTable:
        return replace(text, columns=columns)

    weight = header_weight(file, narrowed, Pick("header_7"), Pick("header_10"))
    known = TableMap({"beam_polarisation": Pick("header_5"), **weight}, true_particles=lund_particles())
    origin = Origin("LUND generator events")
    return open_table(in_the_laboratory(file), (*text.header, *text.particle), narrowed, origin, known)


def in_the_laboratory(file: EventFile) -> EventFile:
    return replace(file, options=replace(file.options, frame="lab"))


def lund_particles(prefix: str = "") -> Picks:
    pid, written = Pick(f"{prefix}pid"), Pick(f"{prefix}mass")
    picks = {name: Pick(prefix + name) for name in ("px", "py", "pz", "parent")}
    mass = Computed(_exact_mass, {"pid": pid, "mass": written})
    return {**picks, "pdg": pid, "status": Pick(f"{prefix}type"), "mass": mass}


def _exact_mass(lookup: Lookup, count: int) -> Floats:
    """Generators print four decimals, or leave the column at 0. A virtual photon's negative mass stays."""
    written, exact = lookup("mass"), masses(lookup("pid").astype(np.int64))
    return np.where((written < 0) | np.isnan(exact), written, exact)


def header_weight(file: EventFile, narrowed: Narrowed, seventh: Pick, tenth: Pick) -> Picks:
    """A weight of 1, as long as the header's tenth column cannot be one.

    Generators put a weight there, or the cross section of events that have no weight. Older ones put ν,
    with y in the place of the beam's energy.
    """
    if file.options.weight or "weight" in file.options.columns:
        return {}
    rows = first_rows(narrowed((seventh.column, tenth.column)), FIRST_EVENTS)
    y, values = (pick.read(rows) for pick in (seventh, tenth))
    y, values = y[~np.isnan(y)], values[~np.isnan(values)]
    if len(np.unique(y)) > 1 and y.min() >= 0 and y.max() <= 1:
        return {}
    name = tenth.column + "[0]" * len(tenth.indices)
    unit = Computed(partial(_unit_weight, name, values[0] if len(values) else 1.0), {name: tenth})
    unit.read(rows)  # so that the question comes when the file is opened
    return {"weight": unit}


def _unit_weight(name: str, first: float, lookup: Lookup, count: int) -> Floats:
    if (np.abs(lookup(name) - first) > 0).any():
        raise InputError(
            "the header's tenth column varies, and only you know whether it is the events' weight. "
            f'If it is, give weight = "{name}" (--weight); if not, give weight = "{UNWEIGHTED}"'
        )
    return np.ones(count)
