"""The detector's scales, resolutions, linearity and angle as curves, and their fit to the balances.

Each curve runs in straight lines between some knots, and has a wide, smooth Gaussian prior. The parameters
are its values at the knots: relative changes, radians, and for a smearing the added relative variance.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import block_diag, eigh

from ...model.arrays import Floats, Mask, summed
from .cells import ANGLE_EDGES, BALANCES, CURVE_EDGES, CURVE_PLACES, ENERGIES, Tally, curve_centres
from .freedoms import FREEDOMS, Freedom

KNOTS = 8
ROUGHNESS = 0.15  # of `local`, that each knot has on its own
TOGETHER = 1.5  # by so many of their own priors, the scales of Σ and T may also move as one
NOISE_MARGIN = 1.5  # on the power of the slopes' noise, which is itself known only roughly
# With the lepton's scale, these can move events in y and keep the balances. So their priors set the error.
HARDLY_SEEN, TIGHT = ("hadron_sigma", "hadron_pt", "lepton_linearity"), 0.3
SLACK = 1e-4  # the share of its variance that a mean of zero keeps, so that the prior can be inverted


def at_places(along: str, knots: Floats, values: Floats) -> Floats:
    """A curve at each of the CURVE_PLACES."""
    return np.interp(curve_centres(along), knots, values)


def _events_along(expected: Tally, e0: float) -> dict[str, Floats]:
    """The events at each place. The table has no energies, so those are the ones that the two angles give."""
    places = dict(zip(ANGLE_EDGES, np.unravel_index(expected.cell, BALANCES), strict=False))
    lepton, hadron = (np.exp(-curve_centres(angle))[places[angle]] for angle in ANGLE_EDGES)  # tan(θ/2)
    pt = 2 * e0 / (lepton + hadron)
    for name, energy in zip(ENERGIES, (pt * (lepton + 1 / lepton) / 2, pt), strict=True):
        places[name] = np.searchsorted(CURVE_EDGES[name], np.log(energy))
    return {name: summed(place, expected.weights, CURVE_PLACES).clip(0) for name, place in places.items()}


@dataclass(frozen=True, eq=False)
class Curves:
    """The knots along each angle and energy, and the share of the events that each governs."""

    knots: Mapping[str, Floats]
    shares: Mapping[str, Floats]
    is_tight: bool = False  # whether the HARDLY_SEEN curves vary less than their priors say

    @classmethod
    def of(cls, expected: Tally, e0: float) -> Self:
        """Knots that span the events, and lie closer where there are many. e0 is the lepton beam's energy."""
        knots, shares = {}, {}
        for along, events in _events_along(expected, e0).items():
            density = np.sqrt(events * (events > 1e-3 * events.max()))
            passed = (np.cumsum(density) - density / 2)[density > 0]
            centres = curve_centres(along)[density > 0]
            own = np.interp(np.linspace(passed[0], passed[-1], KNOTS), passed, centres)
            knots[along] = np.round(own + 0.01 * np.arange(KNOTS), 3)  # apart, even if one place has all
            shares[along] = _hats(along, knots[along]).T @ events / events.sum()
        return cls(knots, shares)

    def own(self, name: str) -> slice:
        """The parameters of one of the FREEDOMS."""
        start = KNOTS * list(FREEDOMS).index(name)
        return slice(start, start + KNOTS)

    @cached_property
    def basis(self) -> Floats:
        """From the parameters to the values by curve and place, which is how slopes are recorded."""
        return np.asarray(block_diag(*(_hats(f.along, self.knots[f.along]) for f in FREEDOMS.values())))

    def _smooth(self, freedom: Freedom) -> Floats:
        """The covariance of a curve's values."""
        at = np.log(self.knots[freedom.along]) if freedom.along in ENERGIES else self.knots[freedom.along]
        nearness = np.exp(-0.5 * ((at[:, None] - at) / freedom.length) ** 2)
        covariance = freedom.overall**2 + freedom.local**2 * (nearness + ROUGHNESS**2 * np.eye(KNOTS))
        if freedom.local and not freedom.overall:
            with_mean = covariance @ self.shares[freedom.along]
            covariance -= (
                (1 - SLACK) * np.outer(with_mean, with_mean) / (with_mean @ self.shares[freedom.along])
            )
        return np.asarray(covariance)

    @cached_property
    def prior(self) -> Floats:
        """The covariance of the parameters before any fit."""
        own = dict(FREEDOMS)
        for name in HARDLY_SEEN if self.is_tight else ():
            own[name] = own[name]._replace(local=TIGHT * own[name].local)
        prior = block_diag(*map(self._smooth, own.values()))
        sums = slice(self.own("hadron_sigma").start, self.own("hadron_pt").stop)
        prior[sums, sums] += TOGETHER**2 * np.tile(self._smooth(FREEDOMS["hadron_pt"]), (2, 2))
        return np.asarray(prior)

    @cached_property
    def is_smearing(self) -> Mask:
        return np.repeat([kind.endswith("resolution") for kind in FREEDOMS], KNOTS)

    def floor(self, lepton: float, hadrons: float) -> Floats:
        """The covariance of errors of these sizes on the scales, half of it common to all knots."""
        sizes = {"lepton_energy": lepton, "hadron_sigma": hadrons, "hadron_pt": hadrons}
        halves = {name: sizes.get(name, 0.0) / np.sqrt(2) for name in FREEDOMS}
        floors = (each._replace(overall=halves[name], local=halves[name]) for name, each in FREEDOMS.items())
        return np.asarray(block_diag(*map(self._smooth, floors)))

    @cached_property
    def mean_angle(self) -> Floats:
        """The weights by which the parameters give the mean change of the lepton's angle.

        A common scale turns the angle by sin θ times itself, so the alignment tells most about it at 90°.
        """
        weights, sines = np.zeros(len(self.prior)), 1 / np.cosh(self.knots["lepton_eta"])
        weights[self.own("lepton_theta")] = sines / sines.sum()
        return weights

    @cached_property
    def common_scale(self) -> Floats:
        """The change of the curves that scales both p_T at fixed Σ, per radian of the lepton's mean angle."""
        eta, change = self.knots["lepton_eta"], np.zeros(len(self.prior))
        change[self.own("lepton_energy")] = 1 + np.tanh(eta)
        change[self.own("lepton_theta")] = -1 / np.cosh(eta)
        change[self.own("hadron_pt")] = 1
        return np.asarray(change / (self.mean_angle @ change))


def _hats(along: str, knots: Floats) -> Floats:
    return np.transpose([at_places(along, knots, unit) for unit in np.eye(len(knots))])


class Fit(NamedTuple):
    """The outcome of `least_squares`."""

    parameters: Floats
    chi2: float  # with the prior's
    covariance: Floats  # as if there were no bounds
    gain: Floats  # ∂ parameters / ∂ residuals, likewise

    def log_evidence(self, prior: Floats) -> float:
        """The logarithm of the marginal likelihood, up to a constant that is the same for any prior."""
        return float(np.linalg.slogdet(self.covariance)[1] - np.linalg.slogdet(prior)[1] - self.chi2) / 2


def without_noise(design: Floats, noise: Floats, prior: Floats) -> Floats:
    """The slopes that a simulation's noisy ones let one expect, given an independent sample of their noise.

    Noise would pass for information on the combinations that the balances hardly show. So each combination is
    scaled by the share of its power that is signal, as in a Wiener filter.
    """
    root = np.linalg.cholesky(prior)
    slopes, errors = design @ root, noise @ root
    powers, combinations = eigh(slopes.T @ slopes, errors.T @ errors + 1e-3 * np.eye(len(prior)))
    shares = 1 - NOISE_MARGIN / np.maximum(powers, NOISE_MARGIN)
    return np.asarray(slopes @ (combinations * shares) @ np.linalg.inv(root @ combinations))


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
        from scipy.optimize import lsq_linear  # slow to import, and an export needs none of it

        root = np.linalg.cholesky(curvature).T
        best = lsq_linear(root, root @ best, (low / widths, high / widths), method="bvls").x
    chi2 = np.sum((residuals - scaled @ best) ** 2) + best @ precision @ best
    gain = widths[:, None] * (covariance @ scaled.T)
    return Fit(best * widths, float(chi2), covariance * np.outer(widths, widths), gain)
