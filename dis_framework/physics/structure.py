"""Structure functions, and the cross section that they make."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from ..model.arrays import Floats
from ..model.beams import Beams
from .couplings import ALPHA, FERMI, W_MASS

PICOBARN_GEV2 = 0.3893793721e9  # (ħc)²

Current = Literal["neutral", "charged"]
StructureFunction = Callable[[Floats, Floats], Floats]  # of x and Q²


class StructureFunctions(NamedTuple):
    """F₂, F_L and xF₃ for one lepton beam: with Z exchange folded in, or W₂, W_L and xW₃ for charged current.

    Attributes:
        f2: F₂.
        fl: F_L.
        xf3: xF₃, which raises the cross section of a negative lepton and lowers that of a positive one.

    Example:
        >>> disfw.theory("allm97").structure_functions(0.01, 100, "27.6x920").f2.round(2).item()
        0.8
    """

    f2: Floats
    fl: Floats
    xf3: Floats

    def combined(self, y: Floats, y_squared: Floats, charge: int, one: Floats | float = 1.0) -> Floats:
        """Y₊F₂ − y²F_L ∓ Y₋xF₃. It is linear in 1, y and y², so their integrals over photons serve too."""
        y_minus = 2 * y - y_squared
        return (2 * one - y_minus) * self.f2 - y_squared * self.fl - charge * y_minus * self.xf3

    def with_masses(self, x: Floats, q2: Floats, beams: Beams) -> "StructureFunctions":
        """The functions whose `combined` is right with both masses. All that they change goes with y²."""
        of_f2, of_fl = mass_terms(x, q2, beams)
        return self._replace(fl=of_fl * self.fl - of_f2 * self.f2)


def gamma_squared(x: Floats, q2: Floats, beams: Beams) -> Floats:
    """γ² = 4M²x²/Q², with the mass M of the nucleon."""
    return 4 * beams.hadron_type.mass**2 * x * x / q2


def mass_terms(x: Floats, q2: Floats, beams: Beams) -> tuple[Floats, Floats]:
    """δ and λ in (Y₊ + δy²)F₂ − λy²F_L, from the masses m of the lepton and M of the nucleon.

    With γ² = 4M²x²/Q² and F_L = (1 + γ²)F₂ − 2xF₁, this is (2 − 2y − γ²y²/2)F₂ + y²(1 − 2m²/Q²)2xF₁.

    Args:
        x: Bjorken x.
        q2: In GeV².
        beams: For the masses.

    Example:
        >>> from dis_framework.physics.structure import mass_terms
        >>> np.round(mass_terms(0.6, 9.0, disfw.Beams.parse("10.6xfixed")), 2)
        array([0.07, 1.  ])
    """
    gamma2 = gamma_squared(x, q2, beams)
    of_lepton = 2 * beams.lepton_type.mass**2 / q2
    return gamma2 / 2 - of_lepton * (1 + gamma2), 1 - of_lepton


def allm97(x: Floats, q2: Floats) -> Floats:
    """The proton's F₂ by Abramowicz and Levy, arXiv:hep-ph/9712415.

    Args:
        x: Bjorken x.
        q2: In GeV².

    Example:
        >>> from dis_framework.physics.structure import allm97
        >>> allm97(np.array([0.01, 0.1]), 100).round(2)
        array([0.8 , 0.41])
    """
    lambda2, q02 = 0.06527, 0.52544
    t = np.log(np.log((q2 + q02) / lambda2) / np.log(q02 / lambda2))
    with np.errstate(divide="ignore"):  # powers are taken through logarithms, in half the time
        ln_t, ln_rest = np.log(t), np.log(1 - x)

    def rising(start: float, slope: float, power: float) -> Floats:
        return np.asarray(start + slope * np.exp(power * ln_t))

    def falling(start: float, end: float, power: float) -> Floats:
        return np.asarray(end + (start - end) / (1 + np.exp(power * ln_t)))

    def exchange(mass2: float, c: Floats, a: Floats, b: Floats) -> Floats:
        scaled_x = (q2 + mass2) / (q2 / x + mass2)
        return np.asarray(c * np.exp(a * np.log(scaled_x) + b * ln_rest))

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
    """ALLM97 per nucleon, with F₂ⁿ/F₂ᵖ = 1 − 0.8x and no nuclear effects.

    Args:
        beams: For the hadron's share of neutrons.

    Example:
        >>> from dis_framework.physics.structure import default_f2
        >>> default_f2(disfw.Beams.parse("10x100,d"))(np.array([0.1]), 100).round(2)
        array([0.39])
    """
    neutron_share = 1 - beams.hadron_type.charge / beams.hadron_type.nucleons
    if not neutron_share:
        return allm97
    return lambda x, q2: allm97(x, q2) * (1 - 0.8 * neutron_share * x)


def y_plus(y: Floats) -> Floats:
    """Y₊ = 1 + (1 − y)².

    Args:
        y: The inelasticity.

    Example:
        >>> from dis_framework.physics.structure import y_plus
        >>> y_plus(0.5)
        1.25
    """
    return 1 + (1 - y) ** 2


def propagator(x: Floats, q2: Floats, current: Current = "neutral") -> Floats:
    """In pb/GeV². Times Y₊F₂ − y²F_L ∓ Y₋xF₃ it is d²σ/dx dQ².

    It is 2πα²/(x Q⁴) for neutral current, and G²/(4πx) / (1 + Q²/M_W²)² for charged current.

    Args:
        x: Bjorken x.
        q2: In GeV².
        current: "neutral" or "charged".

    Example:
        >>> from dis_framework.physics.structure import propagator
        >>> round(propagator(0.1, 100))
        130
    """
    if current == "charged":
        return FERMI**2 * PICOBARN_GEV2 / (4 * np.pi * x * (1 + q2 / W_MASS**2) ** 2)
    return 2 * np.pi * ALPHA**2 * PICOBARN_GEV2 / (x * q2**2)


def reduction(y: Floats, current: Current, delta: Floats | float = 0.0) -> Floats | float:
    """Y₊F₂ − y²F_L ∓ Y₋xF₃ over the reduced cross section, as H1 and ZEUS define it.

    Args:
        y: The inelasticity.
        current: "neutral" or "charged".
        delta: δ of `mass_terms`. With it, σ_r of neutral current is F₂ wherever F_L and xF₃ are zero.

    Example:
        >>> from dis_framework.physics.structure import reduction
        >>> reduction(0.5, "neutral"), reduction(0.5, "charged")
        (1.25, 2.0)
    """
    return 2.0 if current == "charged" else y_plus(y) + delta * y * y
