"""A theory's cross section in regions of x, Q², y and W."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..model.arrays import Floats, Integers
from ..model.beams import Beams
from . import radiation
from .couplings import running
from .invariants import greatest_y, least_x
from .structure import Current, StructureFunction, propagator
from .theory import FromFunction, Prediction, Theory

Range = tuple[float, float]

ANY_W = (0.0, np.inf)
PANEL = 2.0  # the widest step in ln x or ln Q² that one rule covers
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(10)


class Nodes(NamedTuple):
    """Points at which to sum over regions, with their areas in ln x and ln Q²."""

    region: Integers
    x: Floats
    q2: Floats
    area: Floats


class Integrals(NamedTuple):
    """Cross sections in pb: at the Born level, and with the radiation and the running that were asked for."""

    born: Floats
    observed: Floats


def _rule(stops: Floats) -> tuple[Integers, Floats, Floats]:
    """Gauss–Legendre in the logarithm between each row's rising stops: the row, the node and its weight."""
    logs = np.log(stops)
    starts, widths = logs[:, :-1].ravel(), np.diff(logs).ravel()
    panels = np.ceil(np.maximum(widths, 0) / PANEL).astype(np.int64)
    piece = np.repeat(np.arange(len(panels)), panels)
    number = np.arange(len(piece)) - (np.cumsum(panels) - panels)[piece]
    width = (widths[piece] / panels[piece])[:, None]
    nodes = np.exp(starts[piece, None] + width * (number[:, None] + (_NODES + 1) / 2))
    return (
        np.repeat(piece // (stops.shape[1] - 1), len(_NODES)),
        nodes.ravel(),
        (width * _WEIGHTS / 2).ravel(),
    )


def nodes(
    beams: Beams, x: Floats, q2: Floats, y: Floats, radiative: bool = False, w: ArrayLike = ANY_W
) -> Nodes:
    """For regions given by limits of shape (regions, 2). With radiation, events come from lower y too.

    Args:
        beams: For s.
        x: Limits.
        q2: Limits in GeV².
        y: Limits.
        radiative: Whether to cover the y below the limits too.
        w: Limits of the hadronic mass in GeV.

    Example:
        >>> from dis_framework.physics.integration import nodes
        >>> at = nodes(disfw.Beams(27.6, 920), *np.array([[(0.1, 0.2)], [(10, 100)], [(0, 1)]]))
        >>> bool(np.isclose(at.area.sum(), np.log(2) * np.log(10)))
        True
    """
    x, y = np.clip(x, 1e-30, 1), np.clip(y, 1e-30, 1)
    # The integrand has a kink wherever a limit in y meets one in x.
    corners = beams.s * (x[:, :, None] * y[:, None, :]).reshape(-1, 4)
    filled = (x[:, 0] < x[:, 1]) & (y[:, 0] < y[:, 1])
    highest = np.maximum(np.minimum(q2[:, 1], corners[:, 3] * filled), q2[:, 0])
    # W² − M² = Q²(1 − x)/x, so a limit in W is one in x, with kinks where it meets the others.
    above_mass = np.clip(np.broadcast_to(w, x.shape), 0, 1e15) ** 2 - beams.hadron_type.mass**2
    above_mass = np.maximum(above_mass, 0)
    meets_x = above_mass[:, :, None] * (x / np.maximum(1 - x, 1e-30))[:, None, :]
    meets_y = (beams.s * y[:, None, :] - above_mass[:, :, None]) * (above_mass > 0)[:, :, None]
    kinks = np.hstack([q2, corners, meets_x.reshape(-1, 4), meets_y.reshape(-1, 4)])
    region, q2s, heights = _rule(np.sort(np.clip(kinks, q2[:, :1], highest[:, None])))
    x_by_w = q2s[:, None] / (q2s[:, None] + above_mass[region, ::-1])
    x_reached = np.maximum(x_by_w, least_x(q2s, beams)[:, None])
    x_limits = np.clip(x_reached, x[region, :1], x[region, 1:])
    y_stops = np.hstack([y[:, ::-1], np.full((len(y), int(radiative)), 1e-30)])[region]
    row, xs, widths = _rule(np.clip(q2s[:, None] / (beams.s * y_stops), x_limits[:, :1], x_limits[:, 1:]))
    return Nodes(region[row], xs, q2s[row], heights[row] * widths)


def integrals(
    theory: Theory,
    beams: Beams,
    x: ArrayLike,
    q2: ArrayLike,
    y: ArrayLike = (0, 1),
    radiative: bool = False,
    running_alpha: bool = False,
    current: Current = "neutral",
    w: ArrayLike = ANY_W,
) -> Integrals:
    """The cross sections of many regions at once. They are NaN where a region leaves the theory's range.

    Args:
        theory: As `disfw.theory` returns it.
        beams: The beams.
        x: Limits of shape (regions, 2), or one pair for all regions.
        q2: Likewise, in GeV² and above zero.
        y: Likewise. All limits apply at the hadronic vertex, where y = Q²/(x z s).
        radiative: Whether the lepton beam radiates, and keeps the share z of its energy.
        running_alpha: Whether α runs, which matters to neutral current alone.
        current: "neutral" or "charged".
        w: Limits of the hadronic mass in GeV.

    Example:
        >>> from dis_framework.physics.integration import integrals
        >>> found = integrals(disfw.theory("allm97"), disfw.Beams(27.6, 920), (0, 1), [(10, 100), (100, 1e3)])
        >>> (found.born / 1000).round()
        array([111.,   7.])
    """
    x, q2, y, w = np.broadcast_arrays(*(np.array(ends, dtype=np.float64, ndmin=2) for ends in (x, q2, y, w)))
    at = nodes(beams, x, q2, y, radiative, w)
    functions = Prediction("", theory).structure_functions(at.x, at.q2, beams, current)
    functions = functions.with_masses(at.x, at.q2, beams)
    weights, charge = at.area * at.x * at.q2 * propagator(at.x, at.q2, current), beams.lepton_type.charge
    nominal_y, (y_low, y_high) = at.q2 / (at.x * beams.s), np.clip(y, 1e-30, 1)[at.region].T
    born = observed = weights * functions.combined(nominal_y, nominal_y**2, charge) * (nominal_y >= y_low)
    if radiative:
        beta = radiation.exponent(at.q2, beams.lepton_type.mass)
        y_limits = np.minimum([y_high, y_low], greatest_y(at.x, at.q2, beams))
        most, least = (radiation.inverse_moments(nominal_y / limit, beta) for limit in y_limits)
        share, inverse, inverse_square = most - least
        observed = weights * functions.combined(
            nominal_y * inverse, nominal_y**2 * inverse_square, charge, share
        )
    if running_alpha and current == "neutral":
        observed = observed * running(at.q2)
    return Integrals(*(np.bincount(at.region, part, len(x)).astype(np.float64) for part in (born, observed)))


def integrated_cross_section(
    f2: StructureFunction, beams: Beams, x: Range, q2: Range, y: Range = (0, 1), radiative: bool = False
) -> float:
    """`integrals` for one region and a function F₂ of x and Q², in pb with α fixed.

    Args:
        f2: The function.
        beams: The beams.
        x: Limits.
        q2: Limits in GeV².
        y: Limits.
        radiative: Whether the lepton beam radiates.

    Example:
        >>> from dis_framework.physics.integration import integrated_cross_section
        >>> round(integrated_cross_section(lambda x, q2: x, disfw.Beams(27.6, 920), (0, 1), (100, 1000)))
        2308
    """
    return float(integrals(FromFunction(f2), beams, x, q2, y, radiative).observed[0])
