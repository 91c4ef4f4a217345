"""Observables that need no particles."""

import numpy as np

from dis_framework import Floats, Kinematics, Quantity, Side
from dis_framework.physics.invariants import hadronic_mass


class HadronicMass:
    """W in GeV, with the target's own mass."""

    quantity = Quantity("W", "$W$", "GeV")

    def __call__(self, kinematics: Kinematics, side: Side) -> Floats:
        return hadronic_mass(kinematics.x, kinematics.q2, side.beams)


class Delta:
    """The E − p_z of the lepton and the hadrons together, in GeV."""

    quantity = Quantity("E − pz", "$E - p_z$", "GeV")

    def __call__(self, kinematics: Kinematics, side: Side) -> Floats:
        side.beams.require_collider("only a collider's detector sees all of E − p_z")
        t2 = np.tan(0.5 * side["lepton_theta"]) ** 2
        return np.asarray(side["hfs_sigma"] + 2 * side["lepton_energy"] * t2 / (1 + t2))
