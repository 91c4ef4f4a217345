"""The eight classical methods. Each returns the truth on exact kinematics."""

import numpy as np

from dis_framework import Floats, Kinematics, Side


def lepton(measured: Side) -> tuple[Floats, Floats, Floats]:
    """Σₑ = E(1 − cos θ), p_T² and t = tan(θ/2)."""
    t = np.tan(0.5 * measured["lepton_theta"])
    plus = 2 * measured["lepton_energy"] / (1 + t * t)  # E(1 + cos θ)
    pt = plus * t
    return pt * t, pt * pt, t


def hadronic(measured: Side, name: str) -> Floats:
    """A hadronic sum, and NaN where there are no hadrons or smearing has made it negative."""
    return np.where(measured[name] > 0, measured[name], np.nan)


def hadronic_angle(measured: Side) -> Floats:
    """g = tan(γ/2)"""
    return hadronic(measured, "hfs_sigma") / hadronic(measured, "hfs_pt")


def from_y_and_q2(measured: Side, y: Floats, q2: Floats) -> Kinematics:
    return Kinematics(q2 / (measured.beams.s * y), y, q2)


def electron_q2(measured: Side, t: Floats, sigma_e: Floats) -> Floats:
    """p_T²/(1 − y) of the electron method, in a form that has no pole."""
    return 2 * measured.beams.e0 * sigma_e / (t * t)


class Electron:
    """The lepton's energy and angle alone."""

    def __call__(self, measured: Side) -> Kinematics:
        sigma_e, _, t = lepton(measured)
        return from_y_and_q2(
            measured, 1 - sigma_e / (2 * measured.beams.e0), electron_q2(measured, t, sigma_e)
        )


class JacquetBlondel:
    """The hadrons alone: the method for charged current."""

    def __call__(self, measured: Side) -> Kinematics:
        y = hadronic(measured, "hfs_sigma") / (2 * measured.beams.e0)
        return from_y_and_q2(measured, y, hadronic(measured, "hfs_pt") ** 2 / (1 - y))


class DoubleAngle:
    """The lepton's and the hadrons' angles, free of energy scales."""

    def __call__(self, measured: Side) -> Kinematics:
        g, t = hadronic_angle(measured), np.tan(0.5 * measured["lepton_theta"])
        return from_y_and_q2(measured, g / (g + t), 4 * measured.beams.e0**2 / (t * (g + t)))


class Sigma:
    """y and Q² that do not depend on the lepton beam energy."""

    def __call__(self, measured: Side) -> Kinematics:
        sigma, (sigma_e, pt2, _) = hadronic(measured, "hfs_sigma"), lepton(measured)
        delta = sigma + sigma_e
        return from_y_and_q2(measured, sigma / delta, pt2 * delta / sigma_e)


class ElectronSigma:
    """x of the Σ method with Q² of the electron method."""

    def __call__(self, measured: Side) -> Kinematics:
        sigma, (sigma_e, _, t) = hadronic(measured, "hfs_sigma"), lepton(measured)
        y = 2 * measured.beams.e0 * sigma / (sigma + sigma_e) ** 2
        return from_y_and_q2(measured, y, electron_q2(measured, t, sigma_e))


class Mixed:
    """y of the hadrons with Q² of the electron method."""

    def __call__(self, measured: Side) -> Kinematics:
        sigma_e, _, t = lepton(measured)
        y = hadronic(measured, "hfs_sigma") / (2 * measured.beams.e0)
        return from_y_and_q2(measured, y, electron_q2(measured, t, sigma_e))


class IndependentSigma:
    """IΣ: the Σ method with an x that is exact under collinear radiation too."""

    def __call__(self, measured: Side) -> Kinematics:
        found = Sigma()(measured)
        return Kinematics(found.q2 / (2 * measured["hfs_sigma"] * measured.beams.ep), found.y, found.q2)


class IndependentDoubleAngle:
    """IDA: the double-angle y with the lepton's energy, exact under collinear radiation."""

    def __call__(self, measured: Side) -> Kinematics:
        g, (sigma_e, pt2, t) = hadronic_angle(measured), lepton(measured)
        y = g / (g + t)
        return Kinematics(pt2 / sigma_e / (2 * y * measured.beams.ep), y, pt2 * (g + t) / t)
