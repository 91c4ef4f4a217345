import numpy as np

import dis_framework as disfw


def pt_method(measured: disfw.Side) -> disfw.Kinematics:
    """The double-angle y with the lepton's transverse momentum."""
    theta = measured["lepton_theta"]
    g = measured["hfs_sigma"] / measured["hfs_pt"]
    y = g / (g + np.tan(theta / 2))
    q2 = (measured["lepton_energy"] * np.sin(theta)) ** 2 / (1 - y)
    return disfw.Kinematics(q2 / (measured.beams.s * y), y, q2)


def least_squares(problem: disfw.Problem) -> disfw.Floats:
    """An unweighted fit. The framework finds its covariance by toys."""
    return np.linalg.lstsq(problem.matrix, problem.signal)[0]


@disfw.hookimpl
def disfw_reconstructions() -> disfw.Factories:
    return {"pt": lambda: pt_method}


@disfw.hookimpl
def disfw_unfolders() -> disfw.Factories:
    return {"lstsq": lambda: least_squares}
