"""From the laboratory to the head-on frame. Without a crossing angle, as on a fixed target, they are one."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from .arrays import Floats
from .beams import Beams
from .columns import HADRON_SUMS, HADRON_VECTOR, LEPTON, PHOTON, TRUE_LEPTON, checked, standard_measured
from .entries import COMPONENTS, Entries
from .errors import InputError
from .readonly import Deferred, settled


def to_head_on(momentum: Floats, beams: Beams) -> Floats:
    """Laboratory four-momenta in the head-on frame.

    The boost to the centre of mass, the rotation and the boost back leave the lepton beam as it was.
    Together they are therefore a null rotation about it, which keeps every E + p_z and p_y.

    Args:
        momentum: px, py, pz and E along the first axis.
        beams: With their crossing angle.

    Example:
        >>> from dis_framework.model.frame import to_head_on
        >>> along_beam = 100 * np.array([np.sin(-0.025), 0, np.cos(-0.025), 1])
        >>> abs(to_head_on(along_beam, disfw.Beams(18, 275, -0.025))).round(2).tolist()
        [0.0, 0.0, 99.98, 99.98]
    """
    if not beams.crossing_angle:
        return momentum
    beam = math.sqrt(beams.hadron**2 - beams.hadron_type.mass**2)
    slope = beam * math.sin(beams.crossing_angle) / (beams.hadron + beam * math.cos(beams.crossing_angle))
    px, py, pz, energy = momentum
    kick = slope * (energy + pz)
    shift = slope * (px - kick / 2)
    return np.stack([px - kick, py, pz + shift, energy - shift])


def to_laboratory(momentum: Floats, beams: Beams) -> Floats:
    """The reverse of `to_head_on`."""
    return to_head_on(momentum, replace(beams, crossing_angle=-beams.crossing_angle))


def head_on_particles(particles: Entries, beams: Beams) -> Entries:
    """Laboratory particles in the head-on frame, with their other fields."""
    if not beams.crossing_angle:
        return particles
    return particles.with_columns(**dict(zip(COMPONENTS, to_head_on(particles.momentum, beams), strict=True)))


def in_laboratory(beams: Beams, frame: str | None) -> bool:
    """Whether columns in the frame that a user states differ from those in the head-on frame."""
    if frame not in (None, "lab", "head-on"):
        raise InputError(f'the frame must be "lab" or "head-on", not {frame!r}')
    if beams.crossing_angle and frame is None:
        raise InputError('the beams cross at an angle, so state the table\'s frame: "lab" or "head-on"')
    return bool(beams.crossing_angle) and frame == "lab"


def head_on_columns(beams: Beams, laboratory: dict[str, Any]) -> dict[str, Any]:
    """The measured and the true lepton, the hadrons and the photon. Other columns stay as they are."""
    columns, _ = checked(laboratory)
    for names, also in ((LEPTON, ()), (TRUE_LEPTON, ()), (HADRON_VECTOR, HADRON_SUMS), (PHOTON, ())):
        if columns.keys() & {*names, *also}:
            if missing := [name for name in names if name not in columns]:
                raise InputError(f"going from the laboratory to the head-on frame needs {', '.join(missing)}")
            columns |= {name: settled(columns[name]) for name in names}
    if "lepton_energy" in columns:
        energy = columns["lepton_energy"]
        columns |= _moved_lepton(beams, columns, LEPTON)
        if "cone_energy" in columns:
            scale = np.nan_to_num(columns["lepton_energy"] / energy, nan=1.0)
            columns["cone_energy"] = settled(columns["cone_energy"]) * scale
    if "true_lepton_energy" in columns:
        columns |= _moved_lepton(beams, columns, TRUE_LEPTON)
    if "hfs_energy" in columns:
        moved = to_head_on(np.stack([columns[name] for name in HADRON_VECTOR]), beams)
        columns = {name: column for name, column in columns.items() if name not in HADRON_SUMS}
        columns |= zip(HADRON_VECTOR, moved, strict=True)
    if "photon_energy" in columns:
        energy, eta, phi = (np.where(columns["photon_energy"] > 0, columns[n], np.nan) for n in PHOTON)
        energy, theta, phi = _moved(beams, energy, 2 * np.arctan(np.exp(-eta)), phi, 0)
        columns |= zip(PHOTON, (np.nan_to_num(energy), -np.log(np.tan(theta / 2)), phi), strict=True)
    if "particles" in columns:
        columns["particles"] = Deferred(head_on_particles, columns["particles"], beams)
    return columns


def lepton_momentum(energy: Floats, theta: Floats, phi: Floats, mass: float) -> Floats:
    """px, py, pz and E along the first axis."""
    p = np.sqrt(np.maximum(energy**2 - mass**2, 0))
    pt = p * np.sin(theta)
    return np.stack([pt * np.cos(phi), pt * np.sin(phi), p * np.cos(theta), energy])


def _moved_lepton(beams: Beams, columns: dict[str, Any], names: tuple[str, ...]) -> dict[str, Floats]:
    """Placeholders for "no lepton" must turn to NaN before they are moved."""
    lepton = standard_measured({ours: columns[name] for ours, name in zip(LEPTON, names, strict=True)})
    energy, theta, phi = map(lepton.get, LEPTON)
    return dict(zip(names, _moved(beams, energy, theta, phi, beams.lepton_type.mass), strict=True))


def _moved(beams: Beams, energy: Any, theta: Any, phi: Any, mass: float) -> tuple[Floats, Floats, Floats]:
    px, py, pz, energy = to_head_on(lepton_momentum(energy, theta, phi, mass), beams)
    return energy, np.arctan2(np.hypot(px, py), pz), np.arctan2(py, px)
