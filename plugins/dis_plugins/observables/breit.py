"""The Breit frame of any method's kinematics, and 1-jettiness in it."""

import math

import awkward as ak
import numba
import numpy as np

from dis_framework import Floats, InputError, Integers, Kinematics, Side

from ..particles.lists import COMPONENTS, jagged, unpacked


def breit_particles(kinematics: Kinematics, side: Side) -> ak.Array:
    """The measured hadrons in the Breit frame: q = (0, 0, −Q, 0), and the lepton has p_y = 0 and p_x > 0."""
    return jagged(*_to_breit(kinematics, side))


def current_hemisphere(kinematics: Kinematics, side: Side) -> dict[str, Floats]:
    """Sums over the measured hadrons with p_z < 0 in the Breit frame, in GeV and radians.

    `count`, `energy`, `px`, `py`, `pz`, `pt`, `mass`, `e_plus_pz` and `e_minus_pz`; the direction as
    `theta` (from the exchanged boson) and `phi` (from the lepton); `scalar_pt`, the sum of |p_T|; and
    `spread`, the energy-weighted RMS of the particles' directions about their mean.
    All are 0 for an empty hemisphere, and NaN where the kinematics are not valid.
    """
    offsets, momentum = _to_breit(kinematics, side)
    sums = np.zeros((9, len(kinematics)))
    _sum_current(offsets, momentum, sums)
    sums[:, ~kinematics.valid] = np.nan
    px, py, pz, energy, count, scalar_pt = sums[:6]
    pt = np.hypot(px, py)
    alignment = np.divide((sums[6:] ** 2).sum(axis=0), energy**2, out=np.ones_like(pt), where=energy != 0)
    return {
        "count": count,
        "energy": energy,
        "px": px,
        "py": py,
        "pz": pz,
        "pt": pt,
        "mass": np.sqrt(np.maximum(energy**2 - pt**2 - pz**2, 0)),
        "e_plus_pz": energy + pz,
        "e_minus_pz": energy - pz,
        "theta": np.arctan2(pt, np.abs(pz)),
        "phi": np.arctan2(py, px),
        "scalar_pt": scalar_pt,
        "spread": np.sqrt(np.maximum(1 - alignment, 0)),
    }


class OneJettiness:
    """τ₁ᵇ = (2/Q²) Σ min(xP·p, (q + xP)·p) over the hadrons; NaN for an event without any."""

    def __call__(self, kinematics: Kinematics, side: Side) -> Floats:
        if "tau1b" in side:  # the truth side, whose particles are in the laboratory frame
            return side["tau1b"]
        offsets, (px, _, pz, energy) = _to_breit(kinematics, side)
        event = np.repeat(np.arange(len(kinematics)), np.diff(offsets))
        nearer, plus, along = (
            np.bincount(event, term, len(kinematics)) for term in (energy - np.abs(pz), energy + pz, px)
        )
        minus = np.bincount(event, energy - pz, len(kinematics))
        x, q2, transverse = kinematics.x, kinematics.q2, np.sqrt(np.maximum(1 - kinematics.y, 0))
        # The axes are light-like but P is not: its mass adds a little of the lepton beam's direction to both.
        along_lepton_beam = (plus + transverse * (transverse * minus - 2 * along)) / np.sqrt(q2)
        tau = nearer / np.sqrt(q2) + (x * side.beams.hadron_type.mass) ** 2 / q2 * along_lepton_beam
        return np.where(np.diff(offsets) > 0, tau, np.nan)


def _to_breit(kinematics: Kinematics, side: Side) -> tuple[Integers, Floats]:
    if side.particles is None or "hfs_phi" not in side:
        raise InputError(
            "the Breit frame needs the measured particles, and these events have none; "
            "use HepMC, Delphes or EDM4eic files, or the generator pythia"
        )
    offsets, components = unpacked(side.particles, COMPONENTS)
    # Without a lepton, as in charged current, the hadrons say where it went.
    azimuth = side.get("lepton_phi", np.nan)
    azimuth = np.where(np.isnan(azimuth), side["hfs_phi"] + np.pi, azimuth)
    q = np.sqrt(kinematics.q2)
    boost = 2 * kinematics.x * side.beams.ep / q
    frame = np.array([np.cos(azimuth), np.sin(azimuth), boost, np.sqrt(np.maximum(1 - kinematics.y, 0))])
    momentum = np.array(components, dtype=np.float64)
    _transform(offsets, frame, momentum)
    return offsets, momentum


@numba.njit(cache=True, error_model="numpy")  # type: ignore[untyped-decorator]
def _transform(offsets: Integers, frame: Floats, p: Floats) -> None:
    """Turn the lepton onto +x, boost along z, and remove q's transverse part by a null rotation about P."""
    for event in range(len(offsets) - 1):
        cos, sin, boost, slope = frame[0, event], frame[1, event], frame[2, event], frame[3, event]
        for i in range(offsets[event], offsets[event + 1]):
            px, py = cos * p[0, i] + sin * p[1, i], cos * p[1, i] - sin * p[0, i]
            minus = (p[3, i] - p[2, i]) * boost
            plus = (p[3, i] + p[2, i]) / boost + slope * (2 * px + slope * minus)
            p[0, i], p[1, i], p[2, i], p[3, i] = (
                px + slope * minus,
                py,
                (plus - minus) / 2,
                (plus + minus) / 2,
            )


@numba.njit(cache=True, error_model="numpy")  # type: ignore[untyped-decorator]
def _sum_current(offsets: Integers, p: Floats, sums: Floats) -> None:
    """Rows: the four-momentum, the count, |p_T|, and the unit vectors weighted by energy."""
    for event in range(len(offsets) - 1):
        for i in range(offsets[event], offsets[event + 1]):
            if p[2, i] < 0:
                pt2 = p[0, i] ** 2 + p[1, i] ** 2
                for c in range(4):
                    sums[c, event] += p[c, i]
                sums[4, event] += 1
                sums[5, event] += math.sqrt(pt2)
                for c in range(3):
                    sums[6 + c, event] += p[c, i] * p[3, i] / math.sqrt(pt2 + p[2, i] ** 2)
