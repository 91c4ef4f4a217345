"""The eight classical methods. Each returns the truth on exact kinematics.

All but the electron method are for a collider, and neglect the beams' masses.
"""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from dis_framework import Floats, Kinematics, Side
from dis_framework.physics.invariants import y_and_q2

from .hermetic import NEEDS_ALL_HADRONS

BLOCK = 8192  # events at a time: the intermediate arrays then stay in the cache, which is three times faster

Triple = tuple[Floats, Floats, Floats]  # x, y and Q²


class Terms:
    """What the formulas are made of, for some of the events. A column is read only if a formula needs it."""

    def __init__(self, measured: Side, rows: slice) -> None:
        self._measured, self._rows = measured, rows
        self.beams, self.e0, self.ep = measured.beams, measured.beams.e0, measured.beams.ep

    def _column(self, name: str) -> Floats:
        return np.asarray(self._measured[name][self._rows])

    @property
    def energy(self) -> Floats:
        return self._column("lepton_energy")

    @cached_property
    def t(self) -> Floats:
        """tan(θ/2)"""
        return np.tan(0.5 * self._column("lepton_theta"))

    @cached_property
    def plus(self) -> Floats:
        """E(1 + cos θ)"""
        return 2 * self.energy / (1 + self.t * self.t)

    @cached_property
    def sigma_e(self) -> Floats:
        """E(1 − cos θ)"""
        return self.plus * self.t * self.t

    @cached_property
    def sigma(self) -> Floats:
        return self._hadronic("hfs_sigma")

    @cached_property
    def hadronic_pt(self) -> Floats:
        return self._hadronic("hfs_pt")

    def _hadronic(self, name: str) -> Floats:
        """NaN where there are no hadrons, or smearing has made their sum negative."""
        column = self._column(name)
        return column if column.min(initial=1) > 0 else np.where(column > 0, column, np.nan)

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
        results = np.empty((3, measured.count))
        for start in range(0, max(measured.count, 1), BLOCK):
            rows = slice(start, start + BLOCK)
            x, y, q2 = self.formula(Terms(measured, rows))
            bad = np.flatnonzero(~((x > 0) & (y > 0) & (q2 > 0)))
            for block, values in zip(results[:, rows], (x, y, q2), strict=True):
                block[:] = values
                block[bad] = np.nan  # or Kinematics would copy
        return Kinematics(results[0], results[1], results[2])


class Electron(Classical):
    """The lepton's energy and angle alone, with both masses: the method for a fixed target."""

    name = "el"
    reads_hadrons = False

    def formula(self, terms: Terms) -> Triple:
        cos_theta = 2 / (1 + terms.t * terms.t) - 1  # a tangent is quicker than a cosine
        y, q2 = y_and_q2(terms.energy, cos_theta, terms.beams)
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
        return terms.with_x(g / (g + t), 4 * terms.e0**2 / (t * (g + t)))


class Sigma(Classical):
    """y and Q² that do not depend on the lepton beam energy."""

    name = "sigma"

    def formula(self, terms: Terms) -> Triple:
        delta = terms.sigma + terms.sigma_e
        return terms.with_x(terms.sigma / delta, terms.plus * delta)


class ElectronSigma(Classical):
    """x of the Σ method with Q² of the electron method."""

    name = "esigma"

    def formula(self, terms: Terms) -> Triple:
        y = 2 * terms.e0 * terms.sigma / (terms.sigma + terms.sigma_e) ** 2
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
        delta = terms.sigma + terms.sigma_e
        y = terms.sigma / delta
        return terms.plus / (2 * terms.ep * y), y, terms.plus * delta


class IndependentDoubleAngle(Classical):
    """IDA: the double-angle y with the lepton's energy, exact under collinear radiation."""

    name = "ida"

    def formula(self, terms: Terms) -> Triple:
        g, t = terms.sigma / terms.hadronic_pt, terms.t
        y = g / (g + t)
        return terms.plus / (2 * terms.ep * y), y, terms.plus**2 * t * (g + t)
