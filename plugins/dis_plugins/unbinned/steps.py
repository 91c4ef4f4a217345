"""Narrow structure in one observable, as a row of small steps whose size may differ from place to place."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import block_diag

from dis_framework import Floats, Integers

BROAD = 3  # the frequency below which structure is left to the smooth part of the prior
# The steps add up like a random walk. These are its variances over the whole range of ranks. It starts
# wide, since MacKay's iteration lowers a variance quickly and raises a small one slowly.
FIRST, QUIET, MOST = 2.0**2, 0.01**2, 30.0**2
POOLING = 0.7  # a neighbourhood leans on QUIET as on this many measured steps
NEIGHBOURS = 1.5  # the least width of a neighbourhood, in steps
# Where the data show narrow structure, they cannot tell how narrow. So each stretch of one resolution may
# be off by this many times the walk's change across it, up to the binned default's allowance for a bin.
SPIKE, MOST_SPIKE = 3, 0.5


def step_spectrum(frequencies: Integers) -> Floats:
    """1/frequency, as the cosine series of a step falls, without the broad part. It is 0 for frequency 0."""
    return np.asarray(frequencies / (frequencies**2 + BROAD**2))


@dataclass(frozen=True, eq=False)
class Steps:
    """Each observable has as many steps as cosines, evenly spaced in its rank."""

    frequencies: Integers  # of each function
    series: Floats  # the coefficients of each step, as (functions, steps)
    nearness: Floats  # of each two steps; it falls from 1 to 0 over a resolution
    resolutions: Floats  # at each step
    variances: Floats  # of the walk, at each step

    @classmethod
    def of(cls, frequencies: Integers, resolutions: Floats) -> Self:
        """`frequencies` is (functions, observables), and 0 except in the cosines of one observable alone."""
        counts, series, nearness = frequencies.max(axis=0, initial=1), [], []
        for k, count, resolution in zip(frequencies.T, counts, resolutions, strict=True):
            places = (np.arange(count) + 0.5) / count
            sizes = step_spectrum(k) * (2 / count) ** 0.5 / np.pi
            series.append(sizes[:, None] * np.sin(np.pi * np.outer(k, places)))
            distances = (places - places[:, None]) / max(resolution, NEIGHBOURS / count)
            nearness.append(np.exp(-0.5 * distances**2))
        return cls(
            frequencies=frequencies.sum(axis=1),
            series=np.hstack(series),
            nearness=block_diag(*nearness),
            resolutions=np.repeat(resolutions, counts),
            variances=np.full(counts.sum(), FIRST),
        )

    @property
    def covariance(self) -> Floats:
        """Of the coefficients."""
        root = self.series * np.sqrt(self.variances)
        return np.asarray(root @ root.T)

    @property
    def spike_covariance(self) -> Floats:
        """Of the coefficients of white noise, which is as strong in each place as the steps there suggest."""
        heights = np.minimum(SPIKE * np.sqrt(self.variances * self.resolutions), MOST_SPIKE)
        spikes = np.pi * self.frequencies[:, None] * self.series  # flat, where a step's spectrum falls
        root = spikes * heights * np.sqrt(self.resolutions)
        return np.asarray(root @ root.T)

    def adapted(self, weighed: Floats, slopes: Floats, measurements: Floats) -> Self:
        """One round of MacKay's fixed point, in which neighbours pool their evidence.

        `weighed` is the gain of the whole prior, before it is multiplied by that prior's covariance.
        """
        gain = self.variances[:, None] * (self.series.T @ weighed)
        squares = self.nearness @ (gain @ measurements) ** 2
        measured = self.nearness @ (gain * (slopes @ self.series).T).sum(axis=1)
        return replace(self, variances=np.minimum((squares + POOLING * QUIET) / (measured + POOLING), MOST))
