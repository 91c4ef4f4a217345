"""Where each event's nodes go: rows of one radiated share w = E_γ/E₀, by columns in v = ln(y/(1 − y))."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dis_framework import Beams, Floats
from dis_framework.physics import radiation

from .model import ANGLE, SIZE, Grid, Model

Columns = dict[str, NDArray[Any]]  # the events run along the last axis

CORE = 2.0  # nodes are evenly spaced within this many widths, and spread out beyond


def guesses(model: Model, beams: Beams, measurements: Sequence[Floats]) -> Columns:
    """What the kernel needs of each event, with Σₑ and Σ according to the guide."""
    energy, theta, sigma, pt = measurements
    energy, u, sigma, pt = np.array([energy, 1 / np.tan(theta / 2), sigma, pt], np.float32)
    guide = model.guide
    ln_u = np.log(u)
    cell = ANGLE.cell(-ln_u) * SIZE.size + SIZE.cell(np.log(energy))
    heights, scales, sharpnesses = model.energy_cells.take(cell, axis=-1)
    # The one Gaussian that has the mixture's peak.
    sharpness = heights.sum(axis=0)
    scale = (heights * scales).sum(axis=0) / sharpness
    cosine = (u * u - 1) / (u * u + 1)
    # Beyond 30% the angle says little about ln u, and the linearisation would run away.
    angle_variance = np.minimum(model.theta_width.take(cell).astype(np.float32) * (u + 1 / u) / 2, 0.3) ** 2
    ln_u += 1.5 * cosine * angle_variance  # a Gaussian in θ is skewed in ln u
    u = np.exp(ln_u)

    # Σₑ where the likelihoods of E and T peak together.
    by_energy, by_pt = (1 + u * u) / 2 * sharpness**2, u * guide.pt_precision
    squares = by_energy * (2 * energy / (1 + u * u) / scale) ** 2 + by_pt * (pt / u) ** 2
    sigma_e = np.sqrt(squares / (by_energy + by_pt))
    lepton_pt = sigma_e * u
    at_x_of_one = lepton_pt**2 / np.maximum(2 * beams.ep - lepton_pt * u, lepton_pt**2 / (2 * beams.e0))
    sigma_h = np.maximum(guide.balanced(sigma, pt, lepton_pt), at_x_of_one) + guide.stochastic**2
    precision = 1 / angle_variance + lepton_pt * guide.pt_precision
    variance_e = sigma_e / (by_energy + by_pt) + ((1 + cosine) * sigma_e) ** 2 / precision
    variance_h = guide.stochastic**2 * sigma_h + (guide.constant * sigma_h) ** 2
    lever = scales * (2 * u * u / (1 + u * u))  # d (mean measured energy) / d ln u, over E
    hadronic_share = variance_h / (variance_e + variance_h)
    return {
        "energy": energy,
        "sigma": sigma,
        "pt": pt,
        "u": u,
        "root_u": np.sqrt(u),
        "ln_u": ln_u,
        "ln_u_variance": 1 / precision,
        "ln_u_variance_left": 1 / (precision + (1 + cosine) ** 2 * energy * sharpness**2),
        "ln_u_reach": 4 / np.sqrt(precision),
        "lever": lever,
        "by_angle": lever * lever / precision,  # the measured energy's variance from the angle's, over E²
        "share": heights / sharpnesses,
        "scale": scales,
        "variance": 1 / (sharpnesses * sharpnesses),
        "beta": radiation.exponent(lepton_pt * u * (sigma_e + sigma_h), beams.lepton_type.mass),
        "guess_e": sigma_e,
        "guess_h": sigma_h,
        "hadronic_share": hadronic_share,  # of any change of Δ
        "guess_width": np.sqrt(hadronic_share * variance_e),  # of either, at a given Δ
        "guess_loss": 1 - (sigma_e + sigma_h) / (2 * beams.e0),
        "loss_width": np.sqrt(variance_e + variance_h) / (2 * beams.e0),
    }


def _sinh_and_cosh(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    growth = np.exp(values) / 2
    decay = 0.25 / growth
    return growth - decay, growth + decay


def _arcsinh(values: NDArray[Any]) -> NDArray[Any]:
    """NumPy's own is not vectorised."""
    return np.asarray(np.copysign(np.log(abs(values) + np.sqrt(1 + values * values)), values))


def photon_rows(events: Columns, grid: Grid) -> Columns:
    """Radiated shares about the guess, their prior masses, and the widths of their cells."""
    guess, width, beta = events["guess_loss"], events["loss_width"], events["beta"]
    centre, scale = np.maximum(guess, 0), CORE * width
    low = np.maximum(centre - grid.reach * width, 0)
    high = np.minimum(guess + np.sqrt((grid.reach * width) ** 2 + (centre - guess) ** 2), 1)
    start = _arcsinh((low - centre) / scale)
    step = (_arcsinh((high - centre) / scale) - start) / (grid.rows - 1)
    sinh, cosh = _sinh_and_cosh(start + np.arange(0.5, grid.rows - 1, dtype=np.float32)[:, None] * step)
    loss, cell = centre + scale * sinh, scale * step * cosh
    mass = beta * np.exp(beta * np.log(loss)) * cell / loss
    # The row without a photon takes the rest of the prior, which subtracts its singularity from the others.
    rest, none = np.exp(beta * np.log(high)) - mass.sum(axis=0), np.zeros_like(guess)
    return {"loss": np.vstack([none, loss]), "mass": np.vstack([rest, mass]), "cell": np.vstack([none, cell])}


def column_offsets(grid: Grid) -> NDArray[np.float32]:
    """Each column's distance from the centre and its own width, in widths of the guide."""
    step = 2 * np.arcsinh(1.5 * grid.reach / CORE) / grid.columns
    sinh, cosh = _sinh_and_cosh((np.arange(grid.columns) + 0.5 - grid.columns / 2) * step)
    return np.column_stack([CORE * sinh, CORE * cosh * step]).astype(np.float32)
