"""From parton densities to a table, by hoppet.

hoppet keeps global state, prints as it goes and ends the process on a bad argument. So this runs in a script
or a process of its own, and hoppet sees the nodes of the grid alone.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from operator import itemgetter

import hoppet
import numpy as np
from scipy.special import lambertw

from dis_framework import Floats
from dis_framework.physics.couplings import SIN2_WEINBERG, Z_MASS

from .table import PROTON, Table, falloff, q2_scale, x_scale

X_RANGE, Q2_RANGE = (1e-6, 1.0), (1.0, 1e7)  # the widest grid
X_STEP, Q2_STEP = 0.2, 0.06
NEVER = (1e5, 2e5, 3e5)  # masses that keep charm, bottom and top off the grid
FLAVOURS = (-6, -5, -4, -3, -2, -1, 21, 1, 2, 3, 4, 5, 6)
MIRRORED = (0, 1, 2, 3, 5, 4, 6, 8, 7, 9, 10, 11, 12)  # up and down change places


@dataclass(frozen=True)
class Partons:
    """Parton densities, and the QCD that goes with them.

    Attributes:
        name: For the table.
        densities: From x and Q to x f(x) for each of `FLAVOURS`.
        loops: 1 for LO, up to 4 for N³LO.
        alpha_s: At the Z mass.
        masses: Of those among charm, bottom and top that are partons.
        q2_range: Where the densities are known.
        x_min: Likewise.
        evolve: Whether `densities` hold at the lowest Q² alone.
        particle: The hadron's PDG code.
        sin2_weinberg: In the quarks' couplings to the Z.
    """

    name: str
    densities: Callable[[float, float], Sequence[float]]
    loops: int
    alpha_s: float
    masses: tuple[float, ...]
    q2_range: tuple[float, float]
    x_min: float = 0.0
    evolve: bool = False
    particle: int = PROTON
    sin2_weinberg: float = SIN2_WEINBERG


def tabulate(partons: Partons) -> Table:
    """Massless structure functions in a variable number of flavours, with both scales at Q."""
    x = _x_nodes(max(X_RANGE[0], 2 * partons.x_min))  # hoppet's own grid reaches further
    low, high = np.clip(partons.q2_range, Q2_RANGE[0], Q2_RANGE[1])
    q2, scales = _q2_nodes(low, high, partons.masses)
    start(partons, x[0], q2[[0, -1]])
    values = np.zeros((2, len(q2), len(x), 5, 3))
    for target, order in zip(values, (range(13), MIRRORED), strict=True):
        load(partons, order)
        found = np.array([[hoppet.StrFct(node, q, q, q) for node in x[:-1]] for q in scales])
        for row, exchange in enumerate(("EM", "gZ", "Z", "Wp", "Wm")):
            f1, f2 = (found[..., getattr(hoppet, f"iF{n}{exchange}")] for n in (1, 2))
            f3 = 0 * f1 if exchange == "EM" else found[..., getattr(hoppet, f"iF3{exchange}")]
            functions = np.array([f2, f2 - 2 * x[:-1] * f1, x[:-1] * f3]) / falloff(x[:-1])
            target[:, :-1, row] = np.moveaxis(functions, 0, -1)
    return Table(partons.name, partons.particle, x, q2, values)


def start(partons: Partons, x_min: float, q2_range: Floats) -> None:
    """Set up hoppet's grids and couplings."""
    _start(partons.masses, partons.loops, partons.sin2_weinberg, x_min, tuple(q2_range))


@lru_cache(maxsize=1)  # a set's members share them, and each start takes time and memory
def _start(
    masses: tuple[float, ...], loops: int, sin2_weinberg: float, x_min: float, q2_range: tuple[float, ...]
) -> None:
    hoppet.SetPoleMassVFN(*masses, *NEVER[len(masses) :])
    hoppet.StartExtended(
        math.log(1.5 / x_min), 0.05, *np.sqrt(q2_range), 0.0125, loops, -6, hoppet.factscheme_MSbar
    )
    w_mass = Z_MASS * math.sqrt(1 - sin2_weinberg)  # from which hoppet takes the mixing angle
    hoppet.StartStrFctExtended(loops, -1, hoppet.scale_choice_Q, Z_MASS, True, w_mass, Z_MASS)


def load(partons: Partons, order: Sequence[int] = range(13)) -> None:
    """Hand hoppet the densities, with the flavours in this order."""

    in_order = itemgetter(*order)

    def densities(x: float, q: float) -> list[float]:
        return list(in_order(partons.densities(x, q)))

    if partons.evolve:
        hoppet.Evolve(partons.alpha_s, Z_MASS, partons.loops, 1.0, densities, math.sqrt(partons.q2_range[0]))
    else:
        hoppet.SetCoupling(partons.alpha_s, Z_MASS, partons.loops)
        hoppet.Assign(densities)
    hoppet.InitStrFct(partons.loops, False, 1.0, 1.0)


def _steps(ends: Floats, step: float) -> Floats:
    return np.linspace(ends[0], ends[1], max(math.ceil((ends[1] - ends[0]) / step), 3) + 1)


def _x_nodes(lowest: float) -> Floats:
    x = lambertw(6 * np.exp(_steps(x_scale(np.array([lowest, 1])), X_STEP))).real / 6
    return np.array([lowest, *x[1:-1], 1])


def _q2_nodes(low: float, high: float, masses: Sequence[float]) -> tuple[Floats, Floats]:
    """The nodes, and the Q at which to evaluate each: just inside its block, as they jump at a threshold."""
    nodes, scales = [], []
    for ends in pairwise([low, *(mass**2 for mass in masses if 1.001 * low < mass**2 < high / 1.001), high]):
        inner = 0.04 * np.exp(np.exp(_steps(q2_scale(np.array(ends)), Q2_STEP)))[1:-1]
        nodes += [ends[0], *inner, ends[1]]
        scales += [ends[0] * (1 + 1e-6), *inner, ends[1] * (1 - 1e-6)]
    return np.array(nodes), np.sqrt(scales)
