"""Event shapes of the Breit frame's current hemisphere, as H1 defines them (hep-ex/0512014)."""

import math
from dataclasses import dataclass

import numba
import numpy as np

from dis_framework import Floats, InputError, Integers, Kinematics, Quantity, Side
from dis_framework.model.entries import Entries

from .boson import Boson, hadrons_of
from .momenta import invariant_mass

AXES = ("px", "py", "pz")
MAX_THRUST_PARTICLES = 1000  # the search for the axis grows with their cube


@dataclass(frozen=True)
class Shape:
    """A function of the current hemisphere's particles.

    Attributes:
        energy_min: The least energy in the hemisphere, as a share of Q. An event with less has no value,
            since a few soft particles would decide it.
    """

    energy_min: float = 0.1

    def __post_init__(self) -> None:
        if not 0 <= self.energy_min < 1:
            raise InputError(f"energy_min is a share of Q, from 0 to 1, not {self.energy_min}")

    def __call__(self, kinematics: Kinematics, side: Side) -> Floats:
        breit = (boson := Boson.of(kinematics, side)).to_breit(hadrons_of(side))
        current = breit.select(breit["pz"] < 0)
        current = current.with_columns(p=np.sqrt(sum(current[axis] ** 2 for axis in AXES)))
        with np.errstate(divide="ignore", invalid="ignore"):
            shape = self.of(current, current.sum(current["p"]))
        return np.where(current.sum(current["energy"]) > self.energy_min * boson.q, shape, np.nan)

    def of(self, current: Entries, size: Floats) -> Floats:
        """From the particles, which have their momentum as `p`, and each event's Σ|p|."""
        raise NotImplementedError


class Thrust(Shape):
    """T = Σ|p_z| / Σ|p|"""

    quantity = Quantity("thrust", "$T$", "", maximum=1.0)

    def of(self, current: Entries, size: Floats) -> Floats:
        return -current.sum(current["pz"]) / size


class Broadening(Shape):
    """B = Σ|p_T| / 2Σ|p|"""

    quantity = Quantity("broadening", "$B$", "")

    def of(self, current: Entries, size: Floats) -> Floats:
        return current.sum(np.sqrt(current["px"] ** 2 + current["py"] ** 2)) / (2 * size)


class HemisphereMass(Shape):
    """The invariant mass M, in GeV."""

    quantity = Quantity("current hemisphere's mass", r"$M_\mathrm{current}$", "GeV")

    def of(self, current: Entries, size: Floats) -> Floats:
        sums = {name: current.sum(column) for name, column in current.items()}
        return invariant_mass(Entries(np.arange(len(size) + 1), sums))


class HemisphereRho(Shape):
    """ρ₀ = ((Σ|p|)² − |Σp|²) / (2Σ|p|)², in which the particles count as massless."""

    quantity = Quantity("ρ", r"$\rho$", "")

    def of(self, current: Entries, size: Floats) -> Floats:
        total2 = sum(current.sum(current[axis]) ** 2 for axis in AXES)
        return np.asarray(np.maximum(1 - total2 / size**2, 0) / 4)


class CParameter(Shape):
    """C = (3/2) Σ |pᵢ||pⱼ| sin²θᵢⱼ / (Σ|p|)², which is (3/2)(1 − tr Θ²) with Θ = Σ(p pᵀ/|p|) / Σ|p|."""

    quantity = Quantity("C-parameter", "$C$", "")

    def of(self, current: Entries, size: Floats) -> Floats:
        tensor = [current.sum(current[a] * current[b] / current["p"]) / size for a in AXES for b in AXES]
        return np.asarray(1.5 * np.maximum(1 - np.square(tensor).sum(axis=0), 0))


class TauC(Shape):
    """τ_C = 1 − Σ|p·n| / Σ|p|, about the axis n that makes it least."""

    quantity = Quantity("τC", r"$\tau_C$", "")

    def of(self, current: Entries, size: Floats) -> Floats:
        if (most := current.counts.max(initial=0)) > MAX_THRUST_PARTICLES:
            raise InputError(f"a hemisphere has {most:,} particles, and may have {MAX_THRUST_PARTICLES:,}")
        longest = _longest_signed_sum(current.offsets, *(current[axis] for axis in AXES))
        return np.asarray(np.maximum(1 - longest / size, 0))


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _longest_signed_sum(offsets: Integers, x: Floats, y: Floats, z: Floats) -> Floats:
    """The greatest |Σ ±p|. A plane parts the signs, and can be turned until it holds two of the particles."""
    longest = np.zeros(len(offsets) - 1)
    for event in range(len(longest)):
        start, stop = offsets[event], offsets[event + 1]
        best = x[start:stop].sum() ** 2 + y[start:stop].sum() ** 2 + z[start:stop].sum() ** 2
        for i in range(start, stop):
            for j in range(i + 1, stop):
                nx, ny, nz = y[i] * z[j] - z[i] * y[j], z[i] * x[j] - x[i] * z[j], x[i] * y[j] - y[i] * x[j]
                sx = sy = sz = 0.0
                for k in range(start, stop):
                    sign = math.copysign(0.0 if k in (i, j) else 1.0, nx * x[k] + ny * y[k] + nz * z[k])
                    sx, sy, sz = sx + sign * x[k], sy + sign * y[k], sz + sign * z[k]
                for a, b in ((1, 1), (1, -1), (-1, 1), (-1, -1)):
                    tx, ty, tz = sx + a * x[i] + b * x[j], sy + a * y[i] + b * y[j], sz + a * z[i] + b * z[j]
                    best = max(best, tx * tx + ty * ty + tz * tz)
        longest[event] = math.sqrt(best)
    return longest
