"""A model's cross section in a region of x, Q² and y."""

from functools import cache

import numpy as np

from ..model.arrays import Floats
from ..model.beams import Beams
from . import radiation
from .structure import StructureFunction, propagator, y_plus

Range = tuple[float, float]


@cache
def _unit_rule(count: int) -> tuple[Floats, Floats]:
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return (nodes + 1) / 2, weights / 2


def _rule(low: Floats, high: Floats, count: int) -> tuple[Floats, Floats]:
    """Gauss–Legendre nodes and weights along a new last axis."""
    nodes, weights = _unit_rule(count)
    width = np.maximum(high - low, 0)[..., None]
    return low[..., None] + width * nodes, width * weights


def integrated_cross_section(
    f2: StructureFunction, beams: Beams, x: Range, q2: Range, y: Range = (0, 1), radiative: bool = False
) -> float:
    """The cross section in pb, at the Born level or with radiation off the lepton beam.

    The limits apply at the hadronic vertex, where y = Q²/(x z s).
    """
    x_high, y_low, y_high = min(x[1], 1), max(y[0], 1e-12), min(y[1], 1)
    q2_high = min(q2[1], beams.s * x_high * y_high)
    if q2_high <= q2[0]:
        return 0.0
    # The integrand has a kink wherever a limit in y meets one in x.
    corners = np.outer([x[0], x_high], [y_low, y_high]) * beams.s
    stops = np.log(np.unique(np.clip([q2[0], q2_high, *corners.ravel()], q2[0], q2_high)))
    ln_q2, q2_weights = (part.reshape(-1, 1, 1) for part in _rule(stops[:-1], stops[1:], 32))
    q2s = np.exp(ln_q2)
    x_stops = np.log(np.clip(q2s[..., 0] / beams.s / [y_high, y_low, 1e-30], x[0], x_high))
    ln_x, x_weights = _rule(x_stops[:, :-1], x_stops[:, 1:], 32)
    xs = np.exp(ln_x)
    born_y = q2s / (xs * beams.s)
    if radiative:
        beta = radiation.exponent(q2s, beams.lepton_type.mass)
        least, most = (np.clip(1 - born_y / limit, 0, 1) ** beta for limit in (y_low, y_high))
        quantiles, weights = _rule(least, most, 48)
        z = np.maximum(1 - radiation.energy_loss(quantiles, beta[..., None]), born_y[..., None])
        density = radiation.hard_factor(z, beta[..., None]) * y_plus(born_y[..., None] / z)
        helicity = (weights * density).sum(axis=-1)
    else:
        helicity = y_plus(born_y) * (born_y >= y_low)
    q2s = np.broadcast_to(q2s, xs.shape)
    return float((q2_weights * x_weights * xs * q2s * propagator(xs, q2s) * helicity * f2(xs, q2s)).sum())
