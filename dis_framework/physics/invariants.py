"""The kinematics of scattering, with the masses m of the lepton and M of the nucleon.

With the beams k and P, the scattered lepton k′ and q = k − k′: Q² = −q², y = P·q/P·k and x = Q²/(y s), where
s = 2 k·P. So a collider and a target at rest are two cases of the same formulas.
"""

import numpy as np

from ..model.arrays import Floats
from ..model.beams import Beams


def y_and_q2(energy: Floats, cos_theta: Floats, beams: Beams) -> tuple[Floats, Floats]:
    """y and Q² of a scattered lepton, if nothing was radiated.

    Args:
        energy: The lepton's, in GeV.
        cos_theta: The cosine of its polar angle.
        beams: The beams.

    Example:
        >>> from dis_framework.physics.invariants import y_and_q2
        >>> np.round(y_and_q2(5.3, np.cos(0.2), disfw.Beams.parse("10.6xfixed")), 2)
        array([0.5 , 2.24])
    """
    mass2, s = beams.lepton_type.mass**2, beams.s
    beam_pz, target_pz = beams.lepton_direction * beams.p0, -beams.lepton_direction * beams.pp
    pz = np.sqrt(energy * energy - mass2) * cos_theta
    y = 1 - (2 * beams.ep / s) * energy + (2 * target_pz / s) * pz
    q2 = (2 * beams.e0) * energy - (2 * beam_pz) * pz - 2 * mass2
    return y, q2


def hadronic_mass(x: Floats, q2: Floats, beams: Beams) -> Floats:
    """W in GeV. It is 0 where smearing has taken x so far above one that W² is negative."""
    return np.asarray(np.sqrt(np.maximum(beams.hadron_type.mass**2 + q2 * (1 - x) / x, 0)))


def lepton_pt2(x: Floats, y: Floats, q2: Floats, beams: Beams) -> Floats:
    """The scattered lepton's p_T² in GeV², which is negative where no lepton can have these x, y and Q².

    It takes s as Q²/(x y), and so holds for a beam that has radiated too.
    """
    mass2 = beams.lepton_type.mass**2
    recoil = (beams.hadron_type.mass * x * y / q2) ** 2  # M²/s²
    return (q2 * (1 - y) - mass2 * y * y - recoil * q2 * (q2 + 4 * mass2)) / (1 - 4 * mass2 * recoil)


def greatest_y(x: Floats, q2: Floats, beams: Beams) -> Floats:
    """The y at which `lepton_pt2` is zero. Without the masses it is one."""
    mass2 = beams.lepton_type.mass**2
    curvature = mass2 / q2 + (beams.hadron_type.mass * x / q2) ** 2 * (q2 + 4 * mass2)
    return np.asarray(2 / (1 + np.sqrt(1 + 4 * curvature)))


def least_x(q2: Floats, beams: Beams) -> Floats:
    """The x at which a beam that has not radiated meets `greatest_y`. Without the masses it is Q²/s."""
    mass2, s = beams.lepton_type.mass**2, beams.s
    room = np.maximum(1 - (beams.hadron_type.mass / s) ** 2 * (q2 + 4 * mass2), 1e-30)
    return np.asarray((q2 + np.sqrt(q2 * q2 + 4 * room * mass2 * q2)) / (2 * room * s))
