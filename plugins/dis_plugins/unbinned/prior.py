"""How large the coefficients of ln(weight) may be: less for rough functions, and as much as the data ask."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve, cholesky

from dis_framework import Floats, Integers
from dis_framework.model.event_basis import EventBasis

from .steps import Steps, step_spectrum

# For the smoothest function of one, two and three observables. Without a floor, data that happen to agree
# with the simulation would get errors as if the simulation were known to be right.
LEAST_AMPLITUDES = np.array([0.07, 0.02, 0.01])
MOST_AMPLITUDE = 3.0
FALL = 1.5  # the power of the frequency by which the widths fall
# Structure too weak to stand out would be smoothed away. So each observable also has a rough part, this
# many statistical errors wide, which is damped as little as in binned unfolding. From about FEW observables
# on it shrinks, since the detector mixes them and the noise of each reaches all.
ROUGH, MOST_ROUGH, FEW = 60, 0.9, 3
# It falls with the frequency as a step does, but stays level from LEVEL on for as long as the detector
# resolves it, which is up to RESOLVED over the resolution.
LEVEL, RESOLVED = 12, 0.6
# Few events say little, so a smooth curve through the bulk would pass for knowledge of the tails. Each tail
# may step away from it, from these distances to the end of the ranks and by about this much.
TAILS, TAIL_RISE = ((0.16, 0.1), (0.11, 0.2), (0.06, 0.3)), 0.05
NORMALISATION = 10.0  # as good as free
FAKES = 0.3  # of those without true values, against the other events
POOLING = 0.3  # a group of functions leans on its peers as on this many measured coefficients
ROUNDS = 6


def _tails(frequencies: Integers) -> Floats:
    """The cosine series of each observable's tail steps, as columns of coefficients."""
    grid = (np.arange(256) + 0.5) / 256
    steps = [
        size * np.clip((start - edge) / TAIL_RISE, 0, 1) for edge in (grid, 1 - grid) for start, size in TAILS
    ]
    series = [
        (k > 0)[:, None] * 2**0.5 * np.cos(np.pi * np.outer(k, grid)) @ np.transpose(steps) / len(grid)
        for k in frequencies.T
    ]
    return np.hstack(series)


def _rough(frequencies: Integers, resolutions: Floats, noise: float) -> Floats:
    """The width of each function in the rough part."""
    size = min(ROUGH * noise, MOST_ROUGH) / (1 + (len(resolutions) / FEW) ** 3)
    resolved = np.minimum(frequencies, RESOLVED / resolutions).sum(axis=1)
    return np.asarray(size * step_spectrum(frequencies.sum(axis=1)) * np.maximum(resolved / LEVEL, 1))


def _weighed(covariance: Floats, slopes: Floats) -> Floats:
    factor = cho_factor(slopes @ covariance @ slopes.T + np.eye(len(slopes)), check_finite=False)
    return np.asarray(cho_solve(factor, slopes, check_finite=False).T)


@dataclass(frozen=True, eq=False)
class Prior:
    """The coefficients are Gaussian, and the sum of a fixed part, a smooth one, steps and a rough part.

    The smooth part has the variances (amplitude × shape)². The functions of one set of observables form a
    group, and share an amplitude.
    """

    fixed: Floats  # the covariance of the normalisation, the fakes and the tails
    shapes: Floats  # of the cosines, which are the last functions
    groups: Integers  # of each cosine
    orders: Integers  # of each group: its number of observables, less one
    amplitudes: Floats  # of each group
    steps: Steps
    rough: Floats  # the width of each function

    @classmethod
    def of(cls, basis: EventBasis, resolutions: Floats, noise: float) -> Self:
        """`noise` is the relative statistical error of all events together."""
        members, groups = np.unique(basis.frequencies > 0, axis=0, return_inverse=True)
        orders, groups = members.sum(axis=1) - 1, groups.ravel()
        constants = [NORMALISATION, FAKES][: 1 + basis.absences]
        alone = np.pad(basis.frequencies * (orders[groups, None] == 0), ((len(constants), 0), (0, 0)))
        tails = _tails(alone)
        return cls(
            fixed=np.diag(np.pad(constants, (0, len(groups))) ** 2) + tails @ tails.T,
            shapes=np.maximum(basis.frequencies, 1).prod(axis=1) ** -FALL,
            groups=groups,
            orders=orders,
            amplitudes=LEAST_AMPLITUDES[orders],
            steps=Steps.of(alone, resolutions),
            rough=_rough(alone, resolutions, noise),
        )

    @cached_property
    def _smooth(self) -> Floats:
        return np.asarray((self.amplitudes[self.groups] * self.shapes) ** 2)

    @cached_property
    def _evident(self) -> Floats:
        """The covariance without the rough part, which would hide the evidence for the steps."""
        smooth = np.pad(self._smooth, (len(self.fixed) - len(self.shapes), 0))
        return self.fixed + np.diag(smooth) + self.steps.covariance

    @cached_property
    def covariance(self) -> Floats:
        return self._evident + np.diag(self.rough**2)

    def gain(self, slopes: Floats) -> Floats:
        """The matrix that takes measurements y = slopes @ coefficients ± 1 to the likeliest coefficients."""
        return self.covariance @ _weighed(self.covariance, slopes)

    def possible_biases(self, resolution: Floats) -> Floats:
        """Columns of what a fit with this resolution matrix misses: of the prior, and of spikes."""
        root = cholesky(self.covariance + self.steps.spike_covariance, lower=True)
        return np.asarray(root - resolution @ root)

    def adapted(self, slopes: Floats, measurements: Floats) -> Self:
        """Amplitudes and steps nearer the greatest marginal likelihood, by MacKay's fixed point.

        A group of which the data say little takes the amplitude of its peers of the same order.
        """
        prior, cosines, least = self, slice(len(self.fixed) - len(self.shapes), None), LEAST_AMPLITUDES**2
        for _ in range(ROUNDS):
            weighed = _weighed(prior._evident, slopes)
            steps = prior.steps.adapted(weighed, slopes, measurements)
            weighed, smooth = weighed[cosines], prior._smooth
            squares = np.bincount(self.groups, (smooth * (weighed @ measurements) / self.shapes) ** 2)
            measured = np.bincount(self.groups, smooth * (weighed * slopes.T[cosines]).sum(axis=1))
            pooled = (np.bincount(self.orders, squares, 3) + least) / (
                np.bincount(self.orders, measured, 3) + 1
            )
            own = (squares + POOLING * np.maximum(pooled, least)[self.orders]) / (measured + POOLING)
            amplitudes = np.sqrt(own.clip(least[self.orders], MOST_AMPLITUDE**2))
            prior = replace(self, amplitudes=amplitudes, steps=steps)
        return prior
