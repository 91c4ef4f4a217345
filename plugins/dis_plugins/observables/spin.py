"""An event's quantities in the polarised cross section (A. Bacchetta et al., JHEP 02 (2007) 093)."""

import numpy as np

from dis_framework import Floats, Kinematics, Quantity, Side
from dis_framework.model.entries import Entries
from dis_framework.physics.structure import gamma_squared

from .boson import Boson
from .momenta import trento_azimuth


class SpinAzimuth:
    """Trento's φ_S of a spin along the laboratory's +y, from 0 to 2π. The opposite spin has π more."""

    quantity = Quantity("φS", r"$\phi_S$", "rad")

    def __call__(self, kinematics: Kinematics, side: Side) -> Floats:
        zero, one = np.zeros(side.count), np.ones(side.count)
        # The beams lie in the plane of x and z, so no boost along them changes this four-vector.
        spin = Entries(np.arange(side.count + 1), {"px": zero, "py": one, "pz": zero, "energy": zero})
        return trento_azimuth(Boson.of(kinematics, side).to_breit(spin))


class EnergyTransfer:
    """ν in GeV: the boson's energy where the target is at rest."""

    quantity = Quantity("ν", r"$\nu$", "GeV")

    def __call__(self, kinematics: Kinematics, side: Side) -> Floats:
        return kinematics.q2 / (2 * side.beams.hadron_type.mass * kinematics.x)


def _photon(kinematics: Kinematics, side: Side) -> tuple[Floats, Floats]:
    """ε and A = y²/(2(1 − ε)), in a form that stays exact at small y."""
    x, y, q2 = kinematics.x, kinematics.y, kinematics.q2
    gamma2 = gamma_squared(x, q2, side.beams)
    transverse = 1 - y + y**2 / 2 + gamma2 * y**2 / 4
    longitudinal = np.maximum(1 - y - gamma2 * y**2 / 4, 0)  # a measured y may lie beyond its limit
    return longitudinal / transverse, transverse / (1 + gamma2)


class Epsilon:
    """ε: the flux of longitudinal photons over that of transverse ones."""

    quantity = Quantity("ε", r"$\varepsilon$", "")

    def __call__(self, kinematics: Kinematics, side: Side) -> Floats:
        return _photon(kinematics, side)[0]


class DepolarisationA:
    """A = y²/(2(1 − ε)), of the unpolarised cross section. An asymmetry has B, C, V or W over A."""

    quantity = Quantity("A(ε, y)", r"$A(\varepsilon, y)$", "")

    def __call__(self, kinematics: Kinematics, side: Side) -> Floats:
        epsilon, a = _photon(kinematics, side)
        return a * self.over_a(epsilon)

    def over_a(self, epsilon: Floats) -> Floats:
        return np.ones_like(epsilon)


class DepolarisationB(DepolarisationA):
    """B = A ε."""

    quantity = Quantity("B(ε, y)", r"$B(\varepsilon, y)$", "")

    def over_a(self, epsilon: Floats) -> Floats:
        return epsilon


class DepolarisationC(DepolarisationA):
    """C = A √(1 − ε²)."""

    quantity = Quantity("C(ε, y)", r"$C(\varepsilon, y)$", "")

    def over_a(self, epsilon: Floats) -> Floats:
        return np.sqrt(np.maximum(1 - epsilon**2, 0))


class DepolarisationV(DepolarisationA):
    """V = A √(2ε(1 + ε))."""

    quantity = Quantity("V(ε, y)", r"$V(\varepsilon, y)$", "")

    def over_a(self, epsilon: Floats) -> Floats:
        return np.sqrt(2 * epsilon * (1 + epsilon))


class DepolarisationW(DepolarisationA):
    """W = A √(2ε(1 − ε))."""

    quantity = Quantity("W(ε, y)", r"$W(\varepsilon, y)$", "")

    def over_a(self, epsilon: Floats) -> Floats:
        return np.sqrt(np.maximum(2 * epsilon * (1 - epsilon), 0))
