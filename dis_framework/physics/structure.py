"""The structure function F₂ and the one-photon-exchange cross section."""

from collections.abc import Callable

import numpy as np

from ..model.arrays import Floats
from ..model.beams import Beams

ALPHA = 1 / 137.035999
PICOBARN_GEV2 = 0.3893793721e9  # (ħc)²

StructureFunction = Callable[[Floats, Floats], Floats]  # of x and Q²


def allm97(x: Floats, q2: Floats) -> Floats:
    """The proton's F₂ by Abramowicz and Levy, arXiv:hep-ph/9712415."""
    lambda2, q02 = 0.06527, 0.52544
    t = np.log(np.log((q2 + q02) / lambda2) / np.log(q02 / lambda2))

    def rising(start: float, slope: float, power: float) -> Floats:
        return np.asarray(start + slope * t**power)

    def falling(start: float, end: float, power: float) -> Floats:
        return np.asarray(end + (start - end) / (1 + t**power))

    def exchange(mass2: float, c: Floats, a: Floats, b: Floats) -> Floats:
        scaled_x = (q2 + mass2) / (q2 / x + mass2)
        return np.asarray(c * scaled_x**a * (1 - x) ** b)

    pomeron = exchange(
        49.457,
        falling(0.28067, 0.22291, 2.1979),
        falling(-0.0808, -0.44812, 1.1709),
        rising(0.36292, 1.8917, 1.8439),
    )
    reggeon = exchange(
        0.15052,
        rising(0.80107, 0.97307, 3.4942),
        rising(0.584, 0.37888, 2.6063),
        rising(0.01147, 3.7582, 0.49338),
    )
    return np.asarray(q2 / (q2 + 0.31985) * (pomeron + reggeon))


def default_f2(beams: Beams) -> StructureFunction:
    """ALLM97 per nucleon, with F₂ⁿ/F₂ᵖ = 1 − 0.8x and no nuclear effects."""
    neutron_share = 1 - beams.hadron_type.charge / beams.hadron_type.nucleons
    if not neutron_share:
        return allm97
    return lambda x, q2: allm97(x, q2) * (1 - 0.8 * neutron_share * x)


def y_plus(y: Floats) -> Floats:
    return 1 + (1 - y) ** 2


def propagator(x: Floats, q2: Floats) -> Floats:
    """2πα²/(x Q⁴) in pb/GeV². Times Y₊ and the reduced cross section it is d²σ/dx dQ²."""
    return 2 * np.pi * ALPHA**2 * PICOBARN_GEV2 / (x * q2**2)
