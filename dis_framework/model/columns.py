"""Checking a user's columns and bringing them to the standard names."""

from collections.abc import Mapping
from typing import Any

import awkward as ak
import numpy as np

from .errors import InputError

LEPTON = ("lepton_energy", "lepton_theta", "lepton_phi")
HADRON_SUMS = ("hfs_sigma", "hfs_pt", "hfs_phi")
HADRON_VECTOR = ("hfs_px", "hfs_py", "hfs_pz", "hfs_energy")
# What particle-level readers and detectors add, and the network uses.
DETAILS = ("hfs_count", "cone_energy", "cone_count", "photon_energy", "photon_eta", "photon_phi")
TRUTH = ("true_x", "true_y", "true_q2", "true_e_gamma", "true_tau1b", "true_q2_generated")
STANDARD = (*LEPTON, *HADRON_SUMS, *HADRON_VECTOR, *DETAILS, *TRUTH, "weight", "event")
MAX_COLUMNS = 1000


def checked(columns: Mapping[str, Any]) -> tuple[dict[str, Any], int]:
    """The columns as contiguous float64 (the event number as int64), and their common length."""
    if len(columns) > MAX_COLUMNS:
        raise InputError(f"events may have {MAX_COLUMNS:,} columns at most, not {len(columns):,}")
    arrays = {name: _as_array(name, column) for name, column in columns.items() if column is not None}
    lengths = {name: len(array) for name, array in arrays.items()}
    if not lengths:
        raise InputError("events need at least one column")
    if len(set(lengths.values())) > 1:
        raise InputError(f"the columns differ in length: {lengths}")
    if "weight" in arrays and not (finite := np.isfinite(arrays["weight"])).all():
        first = int(np.argmin(finite))
        event = arrays["event"][first] if "event" in arrays else first
        raise InputError(f"the weight of event {event} is {arrays['weight'][first]}; weights must be finite")
    return arrays, next(iter(lengths.values()))


def _as_array(name: str, column: Any) -> Any:
    if name in ("particles", "true_particles"):
        return column
    try:
        array = np.asarray(column)
        if name == "event" and array.dtype.kind == "f" and (array != np.round(array)).any():
            raise ValueError("event numbers are whole")
        array = np.ascontiguousarray(array, dtype=np.int64 if name == "event" else np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"column {name!r} must hold one number per event ({error})") from error
    if array.ndim != 1:
        raise InputError(f"column {name!r} must hold one number per event, not the shape {array.shape}")
    return array


def standard_measured(columns: dict[str, Any]) -> dict[str, Any]:
    """The measured columns with the hadronic four-vector as sums, and NaN for an absent lepton or hadrons."""
    if any(name in columns for name in HADRON_VECTOR[:3]):
        if missing := [name for name in HADRON_VECTOR if name not in columns]:
            raise InputError(f"the hadronic four-vector lacks {', '.join(missing)}")
        px, py, pz = (columns.pop(name) for name in HADRON_VECTOR[:3])
        sums = (columns["hfs_energy"] - pz, np.sqrt(px * px + py * py), np.arctan2(py, px))
        columns = dict(zip(HADRON_SUMS, sums, strict=True)) | columns
    if "hfs_sigma" in columns and "hfs_pt" in columns:
        sigma, pt = columns["hfs_sigma"], columns["hfs_pt"]
        # Smearing can take a sum a little below zero; −999, or the same −1 twice, stands for no hadrons.
        absent = (
            (np.minimum(sigma, pt) <= -9) | ((sigma == pt) & (pt < 0)) | (columns.get("hfs_energy", 0) < 0)
        )
        if absent.any():
            columns |= {
                n: np.where(absent, np.nan, columns[n]) for n in (*HADRON_SUMS, "hfs_energy") if n in columns
            }
    if "lepton_energy" in columns and "lepton_theta" in columns:
        energy, theta = columns["lepton_energy"], columns["lepton_theta"]
        # Ntuples write 0, −1 or 999 where they found no lepton.
        found = (energy > 0) & (theta > 0) & (theta <= np.pi)
        if not found.all():
            if np.count_nonzero((theta > 3.2) & (theta <= 180) & (energy > 0)) > np.count_nonzero(found):
                raise InputError("lepton_theta is mostly above π; it must be in radians, not degrees")
            columns |= {name: np.where(found, columns[name], np.nan) for name in LEPTON if name in columns}
    if isinstance(particles := columns.get("particles"), ak.Array) and "energy" not in particles.fields:
        raise InputError("particles need the fields px, py, pz and energy")
    return columns
