"""The polarised model `e155`."""

from dataclasses import dataclass

from dis_framework import Beams, Floats, InputError


@dataclass(frozen=True)
class E155:
    """E155's fit to the proton's g₁/F₁ above 1 GeV² (P. Anthony et al., Phys. Lett. B 493 (2000) 19)."""

    def g1_over_f1(self, x: Floats, q2: Floats, beams: Beams) -> Floats:
        if beams.hadron_species != "p":
            raise InputError(f"the model e155 is of the proton, not of {beams.hadron_species}")
        return x**0.700 * (0.817 + 1.014 * x - 1.489 * x**2) * (1 - 0.04 / q2)
