"""CLAS12's HIPO files, whose banks are a table of lists."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from itertools import groupby
from typing import Any

import awkward as ak
import numpy as np

from dis_framework import EventFile, Floats, InputError, Origin
from dis_framework.model.column_map import Computed, Pick, Picks
from dis_framework.plugin.protocols import Source
from dis_framework.support.files import local

from ..particles.lists import ELECTRON
from .blocks import chunks, spans
from .lund import Lookup, header_weight, in_the_laboratory, lund_particles
from .table_events import open_table
from .table_map import TableMap
from .tables import BATCH_ROWS, Batch, Table, as_lists, end_of

MEASURED, LUND, GENERATED = "REC::Particle.", "MC::Lund.", "MC::Particle."
GEANT_NUCLEI = {45: 1000010020, 46: 1000010030, 47: 1000020040, 49: 1000020030}
TAGGER, FORWARD = 1, 2  # the thousands of a particle's status. It is negative for the one that triggered.
FIRST_EVENTS = 2000
READ_AHEAD = 50_000  # events; each call of the library costs as much as 3,000 of them


@dataclass(frozen=True)
class HipoTable:
    """Its columns have names such as REC::Particle.px. An event without a bank has an empty list."""

    path: str
    edges: tuple[int, ...]  # of the file's records, which are unpacked whole
    columns: tuple[str, ...]

    def split(self, size: int) -> list[tuple[int, int]]:
        return chunks(self.edges, size)

    def read(self, start: int, stop: int, size: int = BATCH_ROWS) -> Iterator[Batch]:
        names = sorted(name.rpartition(".") for name in self.columns)
        wanted = [(bank, [name for *_, name in own]) for bank, own in groupby(names, lambda parts: parts[0])]
        edges = [start, *(edge for edge in self.edges if start < edge < stop), stop]
        with _opened(self.path) as file:
            # A look at the first events needs only the first record.
            for first, last in [(start, edges[1]), *spans(edges[1:], READ_AHEAD)]:
                columns = {
                    f"{bank}.{name}": as_lists(offsets, values if width == 1 else values.reshape(-1, width))
                    for bank, offsets, own in file.read_columns(wanted, first, last, threads=1)
                    for name, values, width in own
                }
                for row in range(0, last - first, size):
                    yield {name: column[row : row + size] for name, column in columns.items()}


@contextmanager
def _opened(path: str) -> Iterator[Any]:
    import oxihipo

    try:
        # In a list the path is no glob. Its own `with` fails on any exception in oxihipo 0.9.0.
        with closing(oxihipo.open([path])) as chain:
            yield chain
    except oxihipo.OxihipoError as error:
        raise InputError("the file is cut off or damaged; copy it again") from error


def open_hipo(file: EventFile) -> Source:
    if not find_spec("oxihipo"):
        raise InputError("a HIPO file needs the extra hipo: pip install 'dis-framework[hipo]'")
    if "://" in (path := local(file.path)):
        raise InputError("a HIPO file cannot be read from a URL; copy it here")
    with _opened(path) as chain:
        offered = [key.replace("/", ".") for key in chain.keys(recursive=True)]
        edges = (*sorted({first for _, _, first, _ in chain.record_spans()}), chain.num_entries)
    if not edges[-1]:
        raise InputError("the file holds no events, or is cut off")
    narrowed = partial(HipoTable, path, edges)
    columns = {name: pick for name, pick in _per_event().items() if set(pick.columns) <= set(offered)}
    counted = tuple(name for bank in (MEASURED, LUND, GENERATED) if (name := f"{bank}pid") in offered)
    if not counted:
        raise InputError("it has neither the bank REC::Particle nor MC::Particle; reconstruct it first")
    true = _true_particles(_first_filled(narrowed(counted)))
    if true and "MC::Event.weight" in offered:
        columns |= header_weight(
            file, narrowed, Pick("MC::Event.ebeam", (0,)), Pick("MC::Event.weight", (0,))
        )
    record_only = true and file.options.detector_follows
    measured = _measured_particles(file) if f"{MEASURED}pid" in offered and not record_only else {}
    origin = Origin(f"CLAS12 {'simulation' if true else 'data'}")
    return open_table(in_the_laboratory(file), offered, narrowed, origin, TableMap(columns, measured, true))


def _per_event() -> Picks:
    helicity = Computed(_helicity, {"helicity": Pick("REC::Event.helicity", (0,))})
    return {"helicity": helicity, "run": Pick("RUN::config.run", (0,))}


def _helicity(lookup: Lookup, count: int) -> Floats:
    """Any value but ±1 means that it is not known."""
    helicity = lookup("helicity")
    return np.where(np.abs(helicity) == 1, helicity, np.nan)


def _first_filled(table: Table) -> Mapping[str, Any]:
    """The banks that the first events with any particles fill. Every file describes all that it may have."""
    for batch in table.read(0, end_of(table), FIRST_EVENTS):
        if filled := {name: lists for name, lists in batch.items() if ak.count(lists)}:
            return filled
    raise InputError("no event has any particles in REC::Particle or MC::Particle")


def _true_particles(filled: Mapping[str, Any]) -> Picks:
    """MC::Lund has the generator's whole record, and MC::Particle only the final state."""
    if f"{LUND}pid" in filled:
        return lund_particles(LUND)
    return _momenta(GENERATED) if f"{GENERATED}pid" in filled else {}


def _momenta(bank: str) -> dict[str, Pick | Computed]:
    pdg = Computed(_pdg, {"pid": Pick(f"{bank}pid")})
    return {"pdg": pdg, **{name: Pick(bank + name) for name in ("px", "py", "pz")}}


def _pdg(lookup: Lookup, count: int) -> Any:
    """CLAS12 has Geant3's codes for light nuclei."""
    pdg = lookup("pid").astype(np.int64)
    rows = np.flatnonzero((pdg >= min(GEANT_NUCLEI)) & (pdg <= max(GEANT_NUCLEI)))
    for geant, code in GEANT_NUCLEI.items():
        pdg[rows[pdg[rows] == geant]] = code
    return pdg


def _measured_particles(file: EventFile) -> Picks:
    picks = _momenta(MEASURED) | {"charge": Pick(f"{MEASURED}charge")}
    if file.options.lepton_finder is None:
        code = file.options.beams.lepton_type.pdg if file.options.beams else ELECTRON
        reads = {name: Pick(MEASURED + name) for name in ("pid", "status")}
        picks["lepton"] = Computed(partial(_lepton_rank, code), reads)
    return picks


def _lepton_rank(code: int, lookup: Lookup, count: int) -> Any:
    """The electron that triggered in the forward detector comes before one in the tagger."""
    rank, rows = np.zeros(count, dtype=np.int8), np.flatnonzero(lookup("pid") == code)
    status = lookup("status")[rows]
    detector = np.abs(status) // 1000
    rank[rows] = np.select([(detector == FORWARD) & (status < 0), detector == TAGGER], [2, 1])
    return rank
