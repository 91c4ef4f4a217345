"""Our columns from a user's awkward array or NanoEvents. A branch is read only when its column is used."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from .column_map import Pick, resolve
from .columns import LEPTON, LISTS, four_momentum
from .entries import COMPONENTS, COORDINATES, numbers
from .errors import InputError, unknown
from .readonly import Deferred

RECORDS = ("lepton", *LISTS)
# The fields of particles that are taken from a record. NanoAOD calls the code pdgId.
KNOWN_FIELDS = {"charge": "charge", "pdg": "pdg", "pdgId": "pdg", "hadronic": "hadronic"}
# The first name in each group that a record has gives its azimuthal, longitudinal and temporal coordinates.
SYSTEMS = (
    (("px", "py"), ("pt", "phi"), ("rho", "phi"), ("x", "y")),
    (("pz",), ("eta",), ("theta",), ("z",)),
    (("energy",), ("mass",), ("E",), ("e",), ("M",), ("m",), ("t",), ("tau",)),
)
Path = tuple[str, ...]


def columns_of(array: Any, mapped: Mapping[str, str]) -> dict[str, Any]:
    """The mapped columns, and those with standard names. `array` may also be a mapping of arrays."""
    import awkward as ak

    if isinstance(array, Mapping):
        if len(lengths := {len(column) for column in array.values()}) > 1:
            raise InputError(f"the columns differ in length: {sorted(lengths)}")
        array = ak.Array(dict(array))
    if not isinstance(array, ak.Array) or array.ndim != 1 or not array.fields:
        found = array.typestr[:200] if isinstance(array, ak.Array) else type(array).__name__
        raise InputError(
            f"events must be Events, or an awkward array with one record per event, not {found}; "
            "to put lists into a record, use ak.zip with depth_limit=1"
        )
    paths = dict(_paths(array.layout.form))
    if "measured" in array.fields:  # as `Events.array` has them
        paths = {n.replace("measured.", "", 1).replace("truth.", "true_", 1): p for n, p in paths.items()}
        mapped = {name: name for name in paths if "." not in name} | dict(mapped)
    picks = resolve({name: text for name, text in mapped.items() if name not in RECORDS}, list(paths))
    records = {name: _record(array, paths, mapped, name) for name in RECORDS}
    if "true_x" in picks:
        flat = (name for name in paths if name.startswith("true_") and not name.startswith(LISTS))
        picks |= {name: Pick(name) for name in flat if name not in picks and array[paths[name]].ndim == 1}

    columns: dict[str, Any] = {"event": np.arange(len(array))}
    for name, pick in picks.items():
        columns[name] = Deferred(pick.read, {column: array[paths[column]] for column in pick.columns})
    if lepton := records.pop("lepton"):
        columns = _lepton(lepton) | columns
    for name, fields in records.items():
        if fields:
            columns[name] = Deferred(_zipped, name, fields)
    if len(columns) == 1:
        listing = ", ".join(array.fields[:60])
        raise InputError(
            f"no field has the name of one of our columns; map them with columns=. Fields: {listing}"
        )
    return columns


def _paths(form: Any, above: Path = ()) -> Iterator[tuple[str, Path]]:
    """Every field that is no record, by a name such as "Electron.pt"."""
    while not (form.is_record or form.is_union or form.is_numpy or form.is_unknown):
        form = form.content
    if form.is_union:  # as ak.concatenate makes of unlike records
        yield from ((".".join((*above, field)), (*above, field)) for field in form.fields)
    elif form.is_record:
        for field in form.fields:
            yield from _paths(form.content(field), (*above, field))
    else:
        yield ".".join(above), above


def _record(array: Any, paths: Mapping[str, Path], mapped: Mapping[str, str], name: str) -> dict[str, Any]:
    """The fields of the lepton or of particles, from a record or from branches such as particles_px."""
    source = mapped.get(name, name)
    prefixes = (f"{source}.",) if name == "lepton" and name not in mapped else (f"{source}.", f"{source}_")
    offered = {n[len(source) + 1 :]: path for n, path in paths.items() if n.startswith(prefixes)}
    if not offered and name in mapped:
        raise unknown("record", source, array.fields)
    chosen = [next((names for names in system if offered.keys() >= set(names)), ()) for system in SYSTEMS]
    others = offered.keys() - {*COMPONENTS, *COORDINATES}
    if tuple(offered)[:4] != COMPONENTS:  # a collection of someone else's may have hundreds of branches
        others &= KNOWN_FIELDS.keys()
    taken = [*(field for names in chosen for field in names), *(f for f in offered if f in others)]
    if offered and not all(chosen):
        raise InputError(
            f"{source} needs a four-momentum, as px, py, pz and energy or as pt, eta, phi and mass; "
            f"it has {', '.join(list(offered)[:60])}"
        )
    return {KNOWN_FIELDS.get(field, field): array[offered[field]] for field in taken}


def _lepton(fields: Mapping[str, Any]) -> dict[str, Any]:
    if any(column.ndim != 1 for column in fields.values()):
        raise InputError("the lepton must be one record per event; choose it, for example with ak.firsts")
    coordinates = {n: numbers(c) for n, c in fields.items() if n in (*COMPONENTS, *COORDINATES)}
    px, py, pz, energy = four_momentum(coordinates)
    return dict(zip(LEPTON, (energy, np.arctan2(np.hypot(px, py), pz), np.arctan2(py, px)), strict=True))


def _zipped(name: str, fields: Mapping[str, Any]) -> Any:
    import awkward as ak

    if any(column.ndim != 2 for column in fields.values()):
        raise InputError(f"{name} must be a list of particles per event")
    # A particle that is None has no momentum; so has a list that is None.
    fields = {field: ak.fill_none(column, [], axis=0) for field, column in fields.items()}
    first = next(iter(fields.values()))
    present = ~ak.is_none(first, axis=1)
    return ak.zip(fields if ak.all(present) else {field: column[present] for field, column in fields.items()})
