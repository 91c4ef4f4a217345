"""The eight classical methods. Each returns the truth on exact kinematics.

All but the electron method are for a collider, and neglect the beams' masses.
"""

from abc import ABC, abstractmethod
from functools import cache

import numpy as np

from dis_framework import Floats, Kinematics, Side
from dis_framework.model.readonly import blanked
from dis_framework.physics.invariants import y_and_q2

from .hermetic import NEEDS_ALL_HADRONS

BLOCK = 16_384  # events at a time: the intermediate arrays then stay in the cache

Triple = tuple[Floats, Floats, Floats]  # x, y and Q²


def _half_angle(theta: Floats) -> tuple[Floats, Floats]:
    """tan(θ/2) and 1 + cos θ. One tangent is quicker than a sine and a cosine."""
    t = np.tan(0.5 * theta)
    return t, 2 / (1 + t * t)


def _positive(hadronic_sum: Floats) -> Floats:
    """NaN where there are no hadrons, or smearing has made their sum negative."""
    return blanked(hadronic_sum, np.flatnonzero(hadronic_sum <= 0))


class Terms:
    """What the formulas are made of, in some `rows`. A column is read only if a formula needs it."""

    def __init__(self, measured: Side) -> None:
        self.rows, self._measured = slice(None), measured
        self._derived = cache(measured.derived)
        self.beams, self.e0, self.ep = measured.beams, measured.beams.e0, measured.beams.ep

    def _in_rows(self, column: Floats) -> Floats:
        return column[self.rows]

    @property
    def energy(self) -> Floats:
        return self._in_rows(self._measured["lepton_energy"])

    @property
    def t(self) -> Floats:
        """tan(θ/2)"""
        return self._in_rows(self._derived(_half_angle, "lepton_theta")[0])

    @property
    def one_plus_cos(self) -> Floats:
        return self._in_rows(self._derived(_half_angle, "lepton_theta")[1])

    @property
    def sigma(self) -> Floats:
        return self._in_rows(self._derived(_positive, "hfs_sigma"))

    @property
    def hadronic_pt(self) -> Floats:
        return self._in_rows(self._derived(_positive, "hfs_pt"))

    @property
    def plus(self) -> Floats:
        """E(1 + cos θ)"""
        return self.energy * self.one_plus_cos

    @property
    def delta(self) -> Floats:
        """Σ + E(1 − cos θ)"""
        return self.sigma + self.plus * self.t * self.t

    def with_x(self, y: Floats, q2: Floats) -> Triple:
        return q2 / (4 * self.e0 * self.ep * y), y, q2


class Classical(ABC):
    name: str  # for messages
    reads_hadrons = True

    @abstractmethod
    def formula(self, terms: Terms) -> Triple: ...

    def __call__(self, measured: Side) -> Kinematics:
        if self.reads_hadrons:
            measured.beams.require_collider(NEEDS_ALL_HADRONS)
        terms, (x, y, q2) = Terms(measured), np.empty((3, measured.count))
        for start in range(0, max(measured.count, 1), BLOCK):
            terms.rows = rows = slice(start, start + BLOCK)
            x[rows], y[rows], q2[rows] = self.formula(terms)
        return Kinematics(x, y, q2)


class Electron(Classical):
    """The lepton's energy and angle alone, with both masses: the method for a fixed target."""

    name = "el"
    reads_hadrons = False

    def formula(self, terms: Terms) -> Triple:
        y, q2 = y_and_q2(terms.energy, terms.one_plus_cos - 1, terms.beams)
        return q2 / (terms.beams.s * y), y, q2


class JacquetBlondel(Classical):
    """The hadrons alone: the method for charged current."""

    name = "jb"

    def formula(self, terms: Terms) -> Triple:
        y = terms.sigma / (2 * terms.e0)
        return terms.with_x(y, terms.hadronic_pt**2 / (1 - y))


class DoubleAngle(Classical):
    """The lepton's and the hadrons' angles, free of energy scales."""

    name = "da"

    def formula(self, terms: Terms) -> Triple:
        g, t = terms.sigma / terms.hadronic_pt, terms.t
        total = g + t
        return terms.with_x(g / total, 4 * terms.e0**2 / (t * total))


class Sigma(Classical):
    """y and Q² that do not depend on the lepton beam energy."""

    name = "sigma"

    def formula(self, terms: Terms) -> Triple:
        delta = terms.delta
        return terms.with_x(terms.sigma / delta, terms.plus * delta)


class ElectronSigma(Classical):
    """x of the Σ method with Q² of the electron method."""

    name = "esigma"

    def formula(self, terms: Terms) -> Triple:
        y = 2 * terms.e0 * terms.sigma / terms.delta**2
        return terms.with_x(y, 2 * terms.e0 * terms.plus)


class Mixed(Classical):
    """y of the hadrons with Q² of the electron method."""

    name = "mixed"

    def formula(self, terms: Terms) -> Triple:
        return terms.with_x(terms.sigma / (2 * terms.e0), 2 * terms.e0 * terms.plus)


class IndependentSigma(Classical):
    """IΣ: the Σ method with an x that is exact under collinear radiation too."""

    name = "isigma"

    def formula(self, terms: Terms) -> Triple:
        plus, delta = terms.plus, terms.delta
        y = terms.sigma / delta
        return plus / (2 * terms.ep * y), y, plus * delta


class IndependentDoubleAngle(Classical):
    """IDA: the double-angle y with the lepton's energy, exact under collinear radiation."""

    name = "ida"

    def formula(self, terms: Terms) -> Triple:
        g, t = terms.sigma / terms.hadronic_pt, terms.t
        y = g / (g + t)
        return terms.plus / (2 * terms.ep * y), y, terms.plus**2 * t * (g + t)
