"""A fit's likelihood in a form to read: Gaussian components of measured/true."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from dis_framework import Floats

from .model import ANGLE, HEIGHT, SCALE, SHARPNESS, SIGMA_SCALE, SIGMA_SHARPNESS, SIZE, SLOPE, Model


class Mixture(NamedTuple):
    """The distribution of measured/true. Each array is [point, component]."""

    share: Floats
    mean: Floats
    width: Floats

    def below(self, ratio: Floats | float) -> Floats:
        """Each point's probability of a smaller ratio."""
        return np.asarray(
            (self.share * ndtr((np.asarray(ratio)[..., None] - self.mean) / self.width)).sum(axis=-1)
        )

    def quantile(self, level: float) -> Floats:
        low, high = (self.mean - 8 * self.width).min(axis=-1), (self.mean + 8 * self.width).max(axis=-1)
        for _ in range(40):
            middle = (low + high) / 2
            short = self.below(middle) < level
            low, high = np.where(short, middle, low), np.where(short, high, middle)
        return np.asarray(middle)


def energy_response(model: Model, energy: Floats, theta: Floats) -> Mixture:
    """For leptons of a true energy and angle."""
    table = model.energy[ANGLE.cell(np.log(np.tan(theta / 2))), SIZE.cell(np.log(energy))]
    sharpness = table[..., SHARPNESS]
    return Mixture(
        table[..., HEIGHT] / sharpness, table[..., SCALE], 1 / (sharpness * np.sqrt(energy)[:, None])
    )


def hadron_response(model: Model, sigma: Floats, pt: Floats) -> tuple[Mixture, Mixture, Floats]:
    """For hadrons of a true Σ and T: the responses in Σ and in T, and each component's correlation."""
    table = model.hadrons[ANGLE.cell(np.log(sigma / pt)), SIZE.cell(np.log(pt))]
    share, slope = (
        table[..., HEIGHT] / (table[..., SHARPNESS] * table[..., SIGMA_SHARPNESS]),
        table[..., SLOPE],
    )
    in_pt = Mixture(share, table[..., SCALE], 1 / (table[..., SHARPNESS] * np.sqrt(pt)[:, None]))
    width = np.hypot(slope * in_pt.width, 1 / (table[..., SIGMA_SHARPNESS] * np.sqrt(sigma)[:, None]))
    in_sigma = Mixture(share, table[..., SIGMA_SCALE] + slope * (in_pt.mean - 1), width)
    return in_sigma, in_pt, slope * in_pt.width / width
