"""The hadrons in the Breit frame, its current hemisphere, and 1-jettiness. All serve either side."""

import math
from typing import Any

import numba
import numpy as np

from dis_framework import Floats, Integers, Kinematics, Side
from dis_framework.model.arrays import quotient
from dis_framework.model.quantity import STANDARD

from .boson import Boson, hadrons_of


def breit_particles(kinematics: Kinematics, side: Side) -> Any:
    """`side.particles` in the Breit frame: q = (0, 0, −Q, 0), and the lepton has p_y = 0 and p_x > 0."""
    hadrons = hadrons_of(side)
    return hadrons.with_columns(**Boson.of(kinematics, side).to_breit(hadrons)).to_awkward(vectors=True)


def current_hemisphere(kinematics: Kinematics, side: Side) -> dict[str, Floats]:
    """Sums over the hadrons with p_z < 0 in the Breit frame, in GeV and radians.

    `count`, `energy`, `px`, `py`, `pz`, `pt`, `mass`, `e_plus_pz` and `e_minus_pz`; the direction as
    `theta` (from the exchanged boson) and `phi` (from the lepton); `scalar_pt` and `scalar_p`, the sums of
    |p_T| and |p|; and `spread`, the energy-weighted RMS of the particles' directions about their mean.
    All are 0 for an empty hemisphere, and NaN where the kinematics are not valid.
    """
    hadrons = hadrons_of(side)
    breit = Boson.of(kinematics, side).to_breit(hadrons)
    sums = np.zeros((10, len(kinematics)))
    _sum_current(breit.offsets, *breit.values(), sums)
    sums[:, ~kinematics.valid] = np.nan
    px, py, pz, energy, count, scalar_pt, scalar_p = sums[:7]
    pt = np.hypot(px, py)
    alignment = quotient((sums[7:] ** 2).sum(axis=0), energy**2, 1)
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
        "scalar_p": scalar_p,
        "spread": np.sqrt(np.maximum(1 - alignment, 0)),
    }


class OneJettiness:
    """τ₁ᵇ = (2/Q²) Σ min(xP·p, (q + xP)·p) over the hadrons, at most 1; NaN for an event without any.

    It is 1 where the current hemisphere is empty, as momentum conservation demands.
    """

    quantity = STANDARD["tau1b"]

    def __call__(self, kinematics: Kinematics, side: Side) -> Floats:
        if "tau1b" in side:  # from the generator's record, with each event's own beams
            return np.asarray(np.minimum(side["tau1b"], 1))
        hadrons = hadrons_of(side)
        breit = (boson := Boson.of(kinematics, side)).to_breit(hadrons)
        tau = (breit.sum(breit["energy"]) * boson.slowness - breit.sum(np.abs(breit["pz"]))) / boson.q
        tau[(breit.sum(breit["pz"] < 0) == 0) & np.isfinite(tau)] = 1
        return np.where(breit.counts > 0, np.minimum(tau, 1), np.nan)


@numba.njit(cache=True, error_model="numpy")  # type: ignore[untyped-decorator]
def _sum_current(offsets: Integers, px: Floats, py: Floats, pz: Floats, energy: Floats, sums: Floats) -> None:
    """Rows: the four-momentum, the count, |p_T|, |p|, and the unit vectors weighted by energy."""
    for event in range(len(offsets) - 1):
        for i in range(offsets[event], offsets[event + 1]):
            if pz[i] < 0:
                pt2 = px[i] ** 2 + py[i] ** 2
                size = math.sqrt(pt2 + pz[i] ** 2)
                for row, term in enumerate((px[i], py[i], pz[i], energy[i], 1.0, math.sqrt(pt2), size)):
                    sums[row, event] += term
                for row, term in enumerate((px[i], py[i], pz[i])):
                    sums[7 + row, event] += term * energy[i] / size
