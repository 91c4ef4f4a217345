"""One photon off the lepton beam, which Pythia does not radiate in DIS.

Pythia keeps the beams that it is given until it has an event, so the share z that the lepton keeps has to be
drawn from the radiator times σ(zs) already. A short run of the hard process alone measures that curve.
"""

from dataclasses import dataclass
from functools import lru_cache

import awkward as ak
import numpy as np

from dis_framework import Beams, Floats
from dis_framework.physics import radiation

from .engine import Engine

BORN_EVENTS = 80_000  # for a statistical error of 0.2%
NODE_EVENTS = 2_000
NODES = 16
NEGLIGIBLE = 0.003  # σ(zs)/σ(s) at which the survey stops
SOFTEST = 0.01  # GeV


@dataclass(frozen=True)
class Survey:
    cross_section: float  # pb
    losses: Floats  # 1 − z ...
    quantiles: Floats  # ... and the share of events that lose less


@lru_cache(maxsize=16)
def survey(beams: Beams, process: tuple[str, ...], q2_min: float, radiative: bool) -> Survey:
    """The same for every block and seed."""
    from scipy.integrate import cumulative_trapezoid
    from scipy.interpolate import PchipInterpolator

    # On a fixed target some hard processes leave too little mass to hadronise, and those must not count.
    engine = Engine(beams, process if beams.is_fixed_target else (*process, "PartonLevel:all = off"), seed=0)
    born = engine.cross_section([0.0] * 6, BORN_EVENTS)
    if not radiative:
        return Survey(born, np.zeros(2), np.array([0.0, 1.0]))
    # β is linear in ln Q², so its value at the mean logarithm gives the right amount of radiation.
    typical_q2 = np.exp(ak.mean(np.log(-engine.generate(np.zeros((NODE_EVENTS, 6))).info.tHat)))
    beta = radiation.exponent(typical_q2, beams.lepton_type.mass)
    depths, ratios = [0.0], [1.0]  # −ln z and σ(zs)/σ(s)
    for depth in np.linspace(0, np.log(beams.s / q2_min), NODES + 1)[1:-1]:
        _, shifts = emit(beams, -np.expm1([-depth]), np.zeros(1), np.zeros(1))
        # Each event takes more trials as the cross section falls, so fewer are asked for.
        ratios.append(engine.cross_section(shifts[0].tolist(), max(int(NODE_EVENTS * ratios[-1]), 20)) / born)
        depths.append(depth)
        if ratios[-1] < NEGLIGIBLE:
            break
    grid = np.concatenate([[0], np.geomspace(1e-7, depths[-1], 4000)])
    losses = -np.expm1(-grid)
    density = radiation.hard_factor(1 - losses, beta) * PchipInterpolator(depths, ratios)(grid)
    shares = cumulative_trapezoid(density, losses**beta, initial=0)
    return Survey(born * shares[-1], losses, shares / shares[-1])


def draw(
    beams: Beams, found: Survey, q2_min: float, count: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Photons and beam shifts, as `emit` returns them."""
    loss = np.interp(rng.random(count), found.quantiles, found.losses)
    loss[loss * beams.lepton < SOFTEST] = 0
    # With v = (Eθ)² the angle follows v dv/(v + m²)², up to the hard scale, and must leave room to scatter.
    mass2 = beams.lepton_type.mass**2
    widest = np.minimum(q2_min, 0.1 * ((1 - loss) * beams.s - q2_min))
    v = np.geomspace(1e-3 * mass2, q2_min, 2000)
    integral = np.log1p(v / mass2) - v / (v + mass2)
    drawn = np.interp(rng.random(count) * np.interp(widest, v, integral), integral, v)
    return emit(beams, loss, drawn, rng.uniform(-np.pi, np.pi, count))


def emit(beams: Beams, loss: Floats, v: Floats, phi: Floats) -> tuple[Floats, Floats]:
    """Photons (4, events) that take the share `loss` of the lepton's E − p_z, and the shifts (events, 6).

    The lepton would be left off its mass shell, so the hadron beam lends it a little momentum.
    """
    beam, minus, forward = beams.momenta[0], beams.e0 + beams.p0, beams.lepton_direction
    pt, plus = loss * np.sqrt(v), loss * v / minus
    pz, energy = forward * (loss * minus - plus) / 2, (loss * minus + plus) / 2
    photon = np.array([pt * np.cos(phi), pt * np.sin(phi), pz, energy])
    axis = -forward * np.array([np.sin(beams.crossing_angle), 0, np.cos(beams.crossing_angle)])
    left = beam[:, None] - photon
    beam_dot_photon = loss * (v + beams.lepton_type.mass**2) / 2
    lent = np.outer(axis, beam_dot_photon / (left[3] - axis @ left[:3]))
    return photon, np.concatenate([-lent, lent - photon[:3]]).T
