"""A flat table's laboratory-frame columns in the head-on frame."""

from typing import Any

import numpy as np

from dis_framework import Beams, Floats, InputError
from dis_framework.model.columns import HADRON_SUMS, HADRON_VECTOR, LEPTON, checked, standard_measured

from ..particles import to_head_on

PHOTON = ("photon_energy", "photon_eta", "photon_phi")


def head_on_columns(beams: Beams, laboratory: dict[str, Any]) -> dict[str, Any]:
    """The lepton, the hadrons and the photon. The truth and any further columns stay as they are."""
    columns, _ = checked(laboratory)
    for names, also in ((LEPTON, ()), (HADRON_VECTOR, HADRON_SUMS), (PHOTON, ())):
        if columns.keys() & {*names, *also} and (missing := [n for n in names if n not in columns]):
            raise InputError(f"going from the laboratory to the head-on frame needs {', '.join(missing)}")
    if "lepton_energy" in columns:
        # Placeholders for "no lepton" must turn to NaN before they are moved.
        energy, theta, phi = map(standard_measured({name: columns[name] for name in LEPTON}).get, LEPTON)
        columns |= zip(LEPTON, _moved(beams, energy, theta, phi, beams.lepton_type.mass), strict=True)
        if "cone_energy" in columns:
            scale = np.nan_to_num(columns["lepton_energy"] / energy, nan=1.0)
            columns["cone_energy"] = columns["cone_energy"] * scale
    if "hfs_energy" in columns:
        moved = to_head_on(np.stack([columns[name] for name in HADRON_VECTOR]), beams)
        columns = {name: column for name, column in columns.items() if name not in HADRON_SUMS}
        columns |= zip(HADRON_VECTOR, moved, strict=True)
    if "photon_energy" in columns:
        energy, eta, phi = (np.where(columns["photon_energy"] > 0, columns[n], np.nan) for n in PHOTON)
        energy, theta, phi = _moved(beams, energy, 2 * np.arctan(np.exp(-eta)), phi, 0)
        columns |= zip(PHOTON, (np.nan_to_num(energy), -np.log(np.tan(theta / 2)), phi), strict=True)
    return columns


def _moved(beams: Beams, energy: Any, theta: Any, phi: Any, mass: float) -> tuple[Floats, Floats, Floats]:
    p = np.sqrt(np.maximum(energy**2 - mass**2, 0))
    pt = p * np.sin(theta)
    momentum = np.stack([pt * np.cos(phi), pt * np.sin(phi), p * np.cos(theta), energy])
    px, py, pz, energy = to_head_on(momentum, beams)
    return energy, np.arctan2(np.hypot(px, py), pz), np.arctan2(py, px)
