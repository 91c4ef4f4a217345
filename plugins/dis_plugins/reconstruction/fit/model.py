"""The likelihood and prior as tables. The Gaussian and the trained fit differ only in their contents."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dis_framework import Floats, Integers, Mask, Side

from ..compiled import Singles
from ..hermetic import NEEDS_ALL_HADRONS

INPUTS = ("lepton_energy", "lepton_theta", "hfs_sigma", "hfs_pt")


class Cells(NamedTuple):
    """Equal cells. A value beyond either end belongs to the last cell there."""

    low: float
    step: float
    size: int

    @property
    def centres(self) -> Floats:
        return self.low + self.step * (np.arange(self.size) + 0.5)

    def cell(self, values: Floats) -> Integers:
        return np.clip((values - self.low) / self.step, 0, self.size - 1).astype(np.int64)


ANGLE = Cells(-10.0, 1 / 16, 256)  # ln tan(θ/2) of the lepton, ln(Σ/T) of the hadrons
SIZE = Cells(-3.0, 1 / 8, 80)  # ln E of the lepton, ln T of the hadrons
LN_X = Cells(-24.0, 1 / 128, 3072)
LN_Q2 = Cells(-10.0, 1 / 256, 7168)
LOGIT_Y = Cells(-20.0, 1 / 64, 2048)
ROOT_LOSS = Cells(0.0, 1 / 1024, 1024)  # √(E_γ/E₀)

# A response is a table [angle, size, component, parameter] of Gaussian components. A measured value m of a
# true value v has the mean scale · v and the width √v / sharpness. A component's height is its share times
# its sharpness. The hadrons' table describes T, and then Σ with the scale SIGMA_SCALE + SLOPE (T_m/T − 1).
HEIGHT, SCALE, SHARPNESS, SIGMA_SCALE, SLOPE, SIGMA_SHARPNESS = range(6)
PARAMETERS = ("height", "scale", "sharpness", "sigma_scale", "slope", "sigma_sharpness")


class Prior(NamedTuple):
    """Terms of the log density in (ln x, ln Q², w = E_γ/E₀), which also has the factor β w^(β − 1)."""

    x: NDArray[Any]  # on LN_X: the `value` and its `slope`
    q2: NDArray[Any]  # on LN_Q2: likewise
    y: Singles  # on LOGIT_Y
    loss_factor: Singles  # on ROOT_LOSS: the exponential of its term

    @classmethod
    def from_terms(cls, x: Floats, q2: Floats, y: Floats, loss: Floats) -> "Prior":
        def with_slope(term: Floats, cells: Cells) -> NDArray[Any]:
            pairs = np.column_stack([term, np.gradient(term, cells.step)]).astype(np.float32)
            return pairs.view([("value", np.float32), ("slope", np.float32)]).ravel()

        loss_factor = np.exp(loss.astype(np.float32))
        return cls(with_slope(x, LN_X), with_slope(q2, LN_Q2), y.astype(np.float32), loss_factor)

    def at(self, ln_x: Floats, ln_q2: Floats, logit_y: Floats, loss: Floats) -> Floats:
        terms = self.x["value"][LN_X.cell(ln_x)] + self.q2["value"][LN_Q2.cell(ln_q2)]
        terms += self.y[LOGIT_Y.cell(logit_y)]
        return np.asarray(terms + np.log(self.loss_factor[ROOT_LOSS.cell(np.sqrt(loss))]), float)


class Guide(NamedTuple):
    """A rough Gaussian picture of the detector. It places the nodes and has no part in their weights."""

    balance: float  # Σ ≈ Σ_m (p_T/T_m)^balance / scale
    scale: float
    stochastic: float  # its variance is stochastic² Σ + constant² Σ²
    constant: float
    pt_precision: float  # T has the variance T / pt_precision; 0 ignores it

    def balanced(self, sigma: Floats, pt: Floats, lepton_pt: Floats) -> Floats:
        return np.abs(sigma) / self.scale * np.clip(lepton_pt / np.abs(pt), 0.2, 1000) ** self.balance


class Grid(NamedTuple):
    """Nodes: rows of one photon energy, the first with no photon, by columns in ln(y/(1 − y))."""

    rows: int
    columns: int
    reach: float  # in widths of the guide


@dataclass(frozen=True, eq=False)
class Model:
    energy: Floats
    theta_width: Floats  # [angle, size], in radians
    hadrons: Floats
    prior: Prior
    guide: Guide
    grid: Grid

    @cached_property
    def energy_cells(self) -> Singles:
        """[parameter, component, cell]"""
        return np.ascontiguousarray(self.energy.reshape(-1, *self.energy.shape[2:]).T, np.float32)

    @cached_property
    def hadron_cells(self) -> Singles:
        """[cell, component and parameter], padded for `look_up`"""
        table = self.hadrons.reshape(ANGLE.size * SIZE.size, -1).astype(np.float32)
        return np.pad(table, [(0, 0), (0, -table.shape[1] % 4)])


def measurements(measured: Side) -> tuple[list[Floats], Mask]:
    """E, θ, Σ and T, and which events have both a lepton and hadrons.

    Smearing can take one hadronic sum below zero, and the likelihood allows for that.
    """
    measured.beams.require_collider(NEEDS_ALL_HADRONS)
    energy, theta, sigma, pt = columns = [measured[name] for name in INPUTS]
    hadrons = ((sigma > 0) | (pt > 0)) & (sigma != 0) & (pt != 0)
    return columns, hadrons & (energy > 0) & (theta < np.pi) & np.isfinite(energy + sigma + pt)
