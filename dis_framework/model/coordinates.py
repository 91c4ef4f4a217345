"""Momenta in any usual coordinates."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from .arrays import Floats
from .beams import Beams
from .columns import HADRON_VECTOR, checked
from .errors import InputError, about
from .readonly import settled

# The first of these that a table has gives the three-momentum. `p` is its size.
SYSTEMS = (
    ("px", "py", "pz"),
    ("pt", "eta", "phi"),
    ("p", "theta", "phi"),
    ("p", "eta", "phi"),
    ("pt", "theta", "phi"),
    ("pt", "pz", "phi"),
    ("energy", "theta", "phi"),
    ("energy", "eta", "phi"),
)
FIELDS = ("px", "py", "pz", "pt", "p", "eta", "theta", "phi", "energy", "mass")
FORMS = "px, py and pz; pt, eta and phi; or p (or energy), theta and phi"
PLACEHOLDER = 999  # and above, in all three components


def system_of(names: Collection[str], including: Collection[str] = ()) -> tuple[str, ...]:
    """Those of the names that make a three-momentum, or none. It must use all that it is `including`."""
    return next((system for system in SYSTEMS if set(including) <= set(system) <= set(names)), ())


def fields_of(owner: str, columns: Mapping[str, Any]) -> dict[str, Any]:
    """The coordinates among columns such as `lepton_px`, without the owner's name."""
    return {field: columns[f"{owner}_{field}"] for field in FIELDS if f"{owner}_{field}" in columns}


@np.errstate(all="ignore")
def cartesian(given: Mapping[str, Any], mass: Any) -> tuple[Floats, Floats, Floats]:
    """px, py and pz from one of the `SYSTEMS`. The mass counts only where an energy stands for the size."""
    system = system_of(given)
    if system == SYSTEMS[0]:
        return given["px"], given["py"], given["pz"]
    import vector

    coordinates = {name: np.asarray(given[name], dtype=np.float64) for name in system}
    size, along, phi = coordinates.values()
    for name in coordinates.keys() & {"theta", "phi"}:
        _require_radians(name, coordinates[name])
    size = np.where(size > 0, size, np.nan)  # ntuples write 0, −1 or −999 for none
    if system[1] == "theta":
        along = np.where((along >= 0) & (along <= np.pi), along, np.nan)
    if system[0] == "energy":
        size = np.sqrt(np.maximum(size**2 - mass**2, 0))
    if system[0] == "pt":
        momenta = vector.array({"pt": size, "phi": phi, system[1]: along})
    else:  # vector has no coordinate for the size
        theta = along if system[1] == "theta" else 2 * np.arctan(np.exp(-along))
        momenta = vector.array({"pt": size * np.sin(theta), "phi": phi, "pz": size * np.cos(theta)})
    return np.asarray(momenta.px), np.asarray(momenta.py), np.asarray(momenta.pz)


def _require_radians(name: str, angles: Floats) -> None:
    size, limit = np.abs(angles), 3.2 if name == "theta" else 6.3
    degrees = np.count_nonzero((size > limit) & (size <= 360))
    if degrees > np.count_nonzero((angles != -1) & (size > 0) & (size <= limit)):
        raise InputError(f'{name} must be in radians, not degrees; map it as "NAME * pi / 180"')


def is_absent(px: Floats, py: Floats, pz: Floats) -> Any:
    """Where a momentum is NaN, or a placeholder: 0, −1 or ±999 in every component."""
    absent = np.isnan(px + py + pz)
    rows = np.flatnonzero(px == py)
    absent[rows] |= (pz[rows] == px[rows]) & ((px[rows] <= 0) | (px[rows] >= PLACEHOLDER))
    return absent


def in_standard_coordinates(columns: Mapping[str, Any], beams: Beams) -> dict[str, Any]:
    """The columns with each lepton as energy, theta and phi, and the hadrons' sum as a four-vector.

    Other coordinates are used up, since they would not follow a later change of the energy or the angle.
    Beside a lepton or a sum that is standard already they are further columns, and stay.
    """
    columns = dict(columns)
    for owner in ("lepton", "true_lepton"):
        given = fields_of(owner, columns)
        if not given.keys() >= {"energy", "theta"} and system_of([*given, "phi"]):
            with about(f"the {owner.replace('_', ' ')}"):
                columns |= _lepton(owner, _taken(owner, columns), beams.lepton_type.mass)
    given = fields_of("hfs", columns)
    is_standard = "hfs_sigma" in columns or columns.keys() >= set(HADRON_VECTOR)
    if not is_standard and system_of(given.keys() - {"energy"}) and given.keys() & {"energy", "mass"}:
        with about("the hadrons' sum"):
            columns |= _hadrons(_taken("hfs", columns))
    return columns


def _taken(owner: str, columns: dict[str, Any]) -> dict[str, Floats]:
    """The owner's coordinates, which leave the columns."""
    names = [f"{owner}_{field}" for field in fields_of(owner, columns)]
    return fields_of(owner, checked({name: settled(columns.pop(name)) for name in names})[0])


@np.errstate(all="ignore")
def _lepton(owner: str, given: Mapping[str, Floats], mass: float) -> dict[str, Floats]:
    """An inclusive table may lack the azimuth."""
    px, py, pz = cartesian({"phi": np.zeros_like(next(iter(given.values()))), **given}, mass)
    px = np.where(is_absent(px, py, pz), np.nan, px)
    pt2 = px**2 + py**2
    lepton = {
        "energy": np.where(np.isnan(px), np.nan, given.get("energy", np.sqrt(pt2 + pz**2 + mass**2))),
        "theta": np.arctan2(np.sqrt(pt2), pz),
    }
    if system_of(given):
        lepton["phi"] = np.arctan2(py, px)
    return {f"{owner}_{field}": column for field, column in lepton.items()}


def _hadrons(given: Mapping[str, Floats]) -> dict[str, Floats]:
    px, py, pz = cartesian(given, 0.0)
    px = np.where(is_absent(px, py, pz), np.nan, px)
    energy = given["energy"] if "energy" in given else np.sqrt(px**2 + py**2 + pz**2 + given["mass"] ** 2)
    return dict(zip(HADRON_VECTOR, (px, py, pz, np.where(np.isnan(px), np.nan, energy)), strict=True))
