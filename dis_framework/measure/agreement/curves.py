"""The detector's scales, resolutions and angle as curves, and their fit to the balances.

Each curve runs in straight lines between some knots, and has a wide, smooth Gaussian prior. The parameters
are its values at the knots: relative changes, radians, and for a smearing the added relative variance.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import lsq_linear

from ...model.arrays import Floats, summed
from .cells import ANGLE_EDGES, ANGLE_PLACES, BALANCES, Tally, angle_centres


class Freedom(NamedTuple):
    """What the fit may do with one kind of correction."""

    angle: str
    overall: float  # the prior's width for the whole curve
    local: float  # and for its variation
    length: float  # in pseudorapidity, over which it varies
    label: str


FREEDOMS: Mapping[str, Freedom] = MappingProxyType(
    {
        "lepton_energy": Freedom("lepton_eta", 0.03, 0.015, 0.7, "the lepton's energy scale"),
        "lepton_theta": Freedom("lepton_eta", 0.004, 0.002, 1.5, "the lepton's polar angle"),
        "hadron_sigma": Freedom("hadron_eta", 0.03, 0.015, 1.0, "the scale of the hadrons' Σ"),
        "hadron_pt": Freedom("hadron_eta", 0.03, 0.015, 1.0, "the scale of the hadrons' pT"),
        "lepton_resolution": Freedom("lepton_eta", 0.001, 0.0005, 1.5, "the lepton's energy resolution"),
        "sigma_resolution": Freedom("hadron_eta", 0.01, 0.005, 1.5, "the resolution of the hadrons' Σ"),
        "pt_resolution": Freedom("hadron_eta", 0.01, 0.005, 1.5, "the resolution of the hadrons' pT"),
    }
)
KNOTS = 8
ROUGHNESS = 0.15  # of `local`, that each knot has on its own
TOGETHER = 1.5  # by so many of their own priors, the scales of Σ and T may also move as one


def _smooth(knots: Floats, overall: float, local: float, length: float) -> Floats:
    """The covariance of a curve's values."""
    nearness = np.exp(-0.5 * ((knots[:, None] - knots) / length) ** 2)
    return np.asarray(overall**2 + local**2 * (nearness + ROUGHNESS**2 * np.eye(len(knots))))


def at_places(angle: str, knots: Floats, values: Floats) -> Floats:
    """A curve at each of the ANGLE_PLACES."""
    return np.interp(angle_centres(angle), knots, values)


@dataclass(frozen=True, eq=False)
class Curves:
    """The knots along each angle, and the share of the events that each governs."""

    knots: Mapping[str, Floats]
    shares: Mapping[str, Floats]

    @classmethod
    def of(cls, expected: Tally) -> Self:
        """Knots that span the events, and lie closer where there are many."""
        knots, shares = {}, {}
        for angle, place in zip(ANGLE_EDGES, np.unravel_index(expected.cell, BALANCES), strict=False):
            events = summed(place, expected.weights, ANGLE_PLACES).clip(0)
            density = np.sqrt(events * (events > 1e-3 * events.max()))
            passed = (np.cumsum(density) - density / 2)[density > 0]
            centres = angle_centres(angle)[density > 0]
            own = np.interp(np.linspace(passed[0], passed[-1], KNOTS), passed, centres)
            knots[angle] = np.round(own + 0.01 * np.arange(KNOTS), 3)  # apart, even if one place has all
            shares[angle] = _hats(angle, knots[angle]).T @ events / events.sum()
        return cls(knots, shares)

    def own(self, kind: str) -> slice:
        """The parameters of one kind."""
        start = KNOTS * list(FREEDOMS).index(kind)
        return slice(start, start + KNOTS)

    @cached_property
    def basis(self) -> Floats:
        """From the parameters to the values by kind and place, which is how slopes are recorded."""
        return np.asarray(block_diag(*(_hats(f.angle, self.knots[f.angle]) for f in FREEDOMS.values())))

    @cached_property
    def prior(self) -> Floats:
        """The covariance of the parameters before any fit."""
        prior = block_diag(
            *(_smooth(self.knots[f.angle], f.overall, f.local, f.length) for f in FREEDOMS.values())
        )
        sums = slice(self.own("hadron_sigma").start, self.own("hadron_pt").stop)
        prior[sums, sums] += TOGETHER**2 * np.tile(
            prior[self.own("hadron_pt"), self.own("hadron_pt")], (2, 2)
        )
        return np.asarray(prior)

    @cached_property
    def is_smearing(self) -> Floats:
        return np.repeat([kind.endswith("resolution") for kind in FREEDOMS], KNOTS)

    def floor(self, lepton: float, hadrons: float) -> Floats:
        """The covariance of errors of these sizes on the scales, half of it common to all knots."""
        sizes = {"lepton_energy": lepton, "hadron_sigma": hadrons, "hadron_pt": hadrons}
        halves = {kind: sizes.get(kind, 0.0) / np.sqrt(2) for kind in FREEDOMS}
        blocks = (_smooth(self.knots[f.angle], halves[k], halves[k], f.length) for k, f in FREEDOMS.items())
        return np.asarray(block_diag(*blocks))

    @cached_property
    def mean_angle(self) -> Floats:
        """The weights by which the parameters give the mean change of the lepton's angle."""
        weights = np.zeros(len(self.prior))
        weights[self.own("lepton_theta")] = self.shares["lepton_eta"]
        return weights

    @cached_property
    def common_scale(self) -> Floats:
        """Both p_T scale alike and both Σ stay, which no balance shows. The mean angle moves by 1."""
        eta, change = self.knots["lepton_eta"], np.zeros(len(self.prior))
        change[self.own("lepton_energy")] = 1 + np.tanh(eta)
        change[self.own("lepton_theta")] = -1 / np.cosh(eta)
        change[self.own("hadron_pt")] = 1
        return np.asarray(change / (self.mean_angle @ change))


def _hats(angle: str, knots: Floats) -> Floats:
    return np.transpose([at_places(angle, knots, unit) for unit in np.eye(len(knots))])


class Fit(NamedTuple):
    parameters: Floats
    chi2: float  # with the prior's
    covariance: Floats  # as if there were no bounds
    gain: Floats  # ∂ parameters / ∂ residuals, likewise

    @property
    def noise(self) -> Floats:
        """The part of the covariance that comes from the events, and not from the prior."""
        return self.gain @ self.gain.T


def least_squares(
    residuals: Floats,
    design: Floats,
    prior: Floats,
    low: Floats | float = -np.inf,
    high: Floats | float = np.inf,
) -> Fit:
    """The parameters that explain whitened residuals best, under a Gaussian prior about zero and bounds."""
    if not len(prior):
        return Fit(np.zeros(0), float(residuals @ residuals), prior, design.T)
    widths = np.sqrt(prior.diagonal())  # the parameters differ in size by many orders
    scaled, precision = design * widths, np.linalg.inv(prior / np.outer(widths, widths))
    curvature = scaled.T @ scaled + precision
    covariance = np.linalg.inv(curvature)
    best = covariance @ scaled.T @ residuals
    if ((best * widths < low) | (best * widths > high)).any():
        root = np.linalg.cholesky(curvature).T
        best = lsq_linear(root, root @ best, (low / widths, high / widths), method="bvls").x
    chi2 = np.sum((residuals - scaled @ best) ** 2) + best @ precision @ best
    gain = widths[:, None] * (covariance @ scaled.T)
    return Fit(best * widths, float(chi2), covariance * np.outer(widths, widths), gain)
