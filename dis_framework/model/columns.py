"""Checking a user's columns and bringing them to the standard names."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .arrays import Floats
from .entries import COMPONENTS, COORDINATES, Entries, as_vectors, numbers
from .errors import InputError, about
from .readonly import Deferred, blanked, read_only, settled

LEPTON = ("lepton_energy", "lepton_theta", "lepton_phi")
TRUE_LEPTON = tuple(f"true_{name}" for name in LEPTON)
HADRON_SUMS = ("hfs_sigma", "hfs_pt", "hfs_phi")
HADRON_VECTOR = ("hfs_px", "hfs_py", "hfs_pz", "hfs_energy")
PHOTON = ("photon_energy", "photon_eta", "photon_phi")
# What particle-level readers and detectors add, and the network uses.
DETAILS = ("hfs_count", "cone_energy", "cone_count", *PHOTON)
TRUTH = ("true_x", "true_y", "true_q2", "true_e_gamma", "true_tau1b", "true_q2_generated")
STANDARD = (*LEPTON, *HADRON_SUMS, *HADRON_VECTOR, *DETAILS, *TRUTH, "weight", "event")
FINAL_STATES = ("particles", "true_particles")
LISTS = (*FINAL_STATES, "true_decayed_particles")
MAX_COLUMNS = 1000


def checked(columns: Mapping[str, Any], length: int | None = None) -> tuple[dict[str, Any], int]:
    """The columns as read-only float64 (event numbers as int64, particles as Entries), and their length.

    With `length`, they must have it. A deferred column is checked when it is first used.
    """
    require_few(len(columns))
    arrays = {
        name: Deferred(_as_array, name, column) if isinstance(column, Deferred) else _as_array(name, column)
        for name, column in columns.items()
        if column is not None
    }
    lengths = {} if length is None else {"the events": length}
    for name, array in arrays.items():
        if not isinstance(array, Deferred):
            lengths[name] = len(array.counts if name in LISTS else array)
    if not lengths:
        raise InputError("events need at least one column")
    if len(set(lengths.values())) > 1:
        raise InputError(f"the columns differ in length: {lengths}")
    if "weight" in arrays and not (finite := np.isfinite(weight := settled(arrays["weight"]))).all():
        first = int(np.argmin(finite))
        event = settled(arrays["event"])[first] if "event" in arrays else first
        raise InputError(f"the weight of event {event} is {weight[first]}; weights must be finite")
    return arrays, next(iter(lengths.values()))


def require_few(count: int) -> None:
    if count > MAX_COLUMNS:
        raise InputError(f"events may have {MAX_COLUMNS:,} columns at most, not {count:,}")


def _as_array(name: str, column: Any) -> Any:
    if name in LISTS:
        with about(f"column {name!r}"):
            return _as_particles(column)
    try:
        array = numbers(column)
        if name == "event" and array.dtype.kind == "f" and (array != np.round(array)).any():
            raise ValueError("event numbers are whole")
        array = np.ascontiguousarray(array, dtype=np.int64 if name == "event" else np.float64)
    except (TypeError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"column {name!r} must hold one number per event ({reason})") from error
    if array.ndim != 1:
        raise InputError(f"column {name!r} must hold one number per event, not the shape {array.shape}")
    return read_only(array)


def _as_particles(lists: Any) -> Entries:
    """With px, py, pz and energy, from any of vector's coordinates."""
    try:
        particles = lists if isinstance(lists, Entries) else Entries.from_awkward(lists)
    except (TypeError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"it must hold a list of particles per event ({reason})") from error
    if all(name in particles for name in COMPONENTS):
        return particles
    given = {name: particles[name] for name in (*COMPONENTS, *COORDINATES) if name in particles}
    momentum = dict(zip(COMPONENTS, four_momentum(given), strict=True))
    return Entries(particles.offsets, momentum | {n: c for n, c in particles.items() if n not in given})


def four_momentum(coordinates: Mapping[str, Any]) -> list[Any]:
    """px, py, pz and energy, from flat columns with any of vector's names for coordinates."""
    import awkward as ak

    try:
        vectors = as_vectors(ak.zip({n: np.asarray(c, dtype=np.float64) for n, c in coordinates.items()}))
        with np.errstate(invalid="ignore"):
            return [numbers(getattr(vectors, name)) for name in COMPONENTS]
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(
            "particles need the fields px, py, pz and energy, or others that vector knows, "
            "such as pt, eta, phi and mass"
        ) from error


def hadron_columns(px: Floats, py: Floats, pz: Floats, energy: Floats) -> dict[str, Floats]:
    """The standard columns of the hadrons' summed four-momentum."""
    pt, phi = np.sqrt(px * px + py * py), np.arctan2(py, px)
    return {"hfs_sigma": energy - pz, "hfs_pt": pt, "hfs_phi": phi, "hfs_energy": energy}


def standard_measured(columns: dict[str, Any], kept: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """The measured columns with the hadronic four-vector as sums, and NaN for an absent lepton or hadrons.

    `kept` are standard already. Those of them that have to change with the new columns are returned too.
    """
    if any(name in columns for name in HADRON_VECTOR[:3]):
        columns = _with_companions(columns, kept, HADRON_VECTOR)
        if missing := [name for name in HADRON_VECTOR if name not in columns]:
            raise InputError(f"the hadronic four-vector lacks {', '.join(missing)}")
        px, py, pz = (columns.pop(name) for name in HADRON_VECTOR[:3])
        columns = hadron_columns(px, py, pz, columns["hfs_energy"]) | columns
    columns = _with_companions(columns, kept, hadrons := (*HADRON_SUMS, "hfs_energy"))
    if "hfs_sigma" in columns and "hfs_pt" in columns:
        sigma, pt = columns["hfs_sigma"], columns["hfs_pt"]
        # Smearing can take a sum a little below zero; −999, or the same −1 twice, stands for no hadrons.
        rows = np.flatnonzero((sigma < 0) | (pt < 0))
        rows = rows[(np.minimum(sigma[rows], pt[rows]) <= -9) | (sigma[rows] == pt[rows])]
        if "hfs_energy" in columns:
            rows = np.concatenate([rows, np.flatnonzero(columns["hfs_energy"] < 0)])
        columns |= {name: blanked(columns[name], rows) for name in hadrons if name in columns}
    columns = _with_companions(columns, kept, LEPTON)
    if "lepton_energy" in columns and "lepton_theta" in columns:
        energy, theta = columns["lepton_energy"], columns["lepton_theta"]
        # Ntuples write 0, −1 or 999 where they found no lepton.
        rows = np.flatnonzero(~((energy > 0) & (theta > 0) & (theta <= np.pi)))
        degrees = (theta[rows] > 3.2) & (theta[rows] <= 180) & (energy[rows] > 0)
        if np.count_nonzero(degrees) > len(theta) - len(rows):
            raise InputError("lepton_theta is mostly above π; it must be in radians, not degrees")
        columns |= {name: blanked(columns[name], rows) for name in LEPTON if name in columns}
    return columns


def _with_companions(
    columns: dict[str, Any], kept: Mapping[str, Any] | None, group: tuple[str, ...]
) -> dict[str, Any]:
    """A group is checked as a whole, if any of it is new."""
    if columns.keys().isdisjoint(group):
        return columns
    known = {**(kept or {}), **columns}
    return columns | {name: settled(known[name]) for name in group if name in known}
