"""Pseudo-experiments whose data have bumps, dips and steps that the simulation lacks.

    python benchmarks/unbinned_study/narrow_structure.py [EXPERIMENTS]    # 200 take about 15 CPU-minutes

`smooth` unfolds all observables together, and the binned default each alone. The method was tuned on other
places, heights and seeds.
"""

import sys
from typing import NamedTuple

import hist
import numpy as np
from scipy.special import ndtr
from scipy.stats import beta

import dis_framework as disfw

GRID = np.linspace(0, 1, 20_001)
MIDDLES = (GRID[1:] + GRID[:-1]) / 2
DENSITY = beta(1.5, 2.5).pdf(MIDDLES)  # of each observable in the simulation
SEED = 2027


class Structure(NamedTuple):
    """The ratio of data to simulation is 1 + height × a Gaussian, or for a step its integral."""

    kind: str
    place: float
    width: float  # the Gaussian's σ, in resolutions
    height: float

    def shares(self, resolution):
        """Of the events below each point of the grid."""
        distance = (MIDDLES - self.place) / (self.width * resolution)
        shape = ndtr(distance) if self.kind == "step" else np.exp(-0.5 * distance**2)
        below = np.r_[0, np.cumsum(DENSITY * (1 + self.height * shape))]
        return below / below[-1]


PLAIN = Structure("none", 0.5, 1, 0)


class Study(NamedTuple):
    """Independent observables, each with its structure and Gaussian smearing, in bins of two resolutions."""

    structures: tuple[Structure, ...]
    resolution: float = 0.05
    top: float = 1.0  # of the bins
    data: int = 10_000
    simulated: int = 25_000

    @property
    def edges(self):
        return np.linspace(0, self.top, round(0.5 * self.top / self.resolution) + 1)

    def sample(self, shares, count, random):
        """Reco and truth."""
        truth = np.column_stack([np.interp(random.random(count), each, GRID) for each in shares])
        return random.normal(truth, self.resolution), truth

    def binned(self, data, reco, truth):
        """The binned default for one observable, with twice as many bins at the detector level."""
        fine, true = (hist.axis.Regular(n * (len(self.edges) - 1), 0, self.top) for n in (2, 1))
        response = disfw.Response.from_hist(hist.Hist(fine, true).fill(reco, truth), reco=0, truth=1)
        return disfw.unfold(hist.Hist(fine).fill(data), response)

    def run(self, experiments, random):
        """Pulls and errors, as (observables, `smooth` and binned, experiments, bins)."""
        shares = [structure.shares(self.resolution) for structure in self.structures]
        plain = [PLAIN.shares(self.resolution)] * len(shares)
        true = [self.data * np.diff(np.interp(self.edges, GRID, each)) for each in shares]
        pulls, errors = np.empty((2, len(shares), 2, experiments, len(self.edges) - 1))
        for n in range(experiments):
            reco, truth = self.sample(plain, self.simulated, random)
            data, _ = self.sample(shares, random.poisson(self.data), random)
            unfolded = disfw.unfold_events(data, reco, truth)
            for axis, columns in enumerate(zip(data.T, reco.T, truth.T, strict=True)):
                results = unfolded.spectrum(truth[:, axis], self.edges), self.binned(*columns)
                errors[axis, :, n] = [result.errors for result in results]
                pulls[axis, :, n] = [(result.values - true[axis]) / result.errors for result in results]
        return pulls, errors


STUDIES = [
    Study((Structure("bump", 0.25, 1, 0.8), Structure("dip", 0.5, 1, -0.6))),
    Study((Structure("bump", 0.55, 1, 0.3), Structure("step", 0.35, 1, 0.6))),
    Study((Structure("dip", 0.15, 1, -0.25), Structure("step", 0.7, 1, -0.5))),
    Study((Structure("bump", 0.72, 1.5, 1.5), Structure("dip", 0.35, 2, -0.8))),
    Study((Structure("step", 0.13, 2, 1.0), PLAIN)),
    Study((Structure("bump", 0.35, 0.3, 1.5), Structure("dip", 0.58, 0.4, -0.8))),
    Study((Structure("step", 0.4, 0.01, 0.6), Structure("bump", 0.2, 0.5, 0.4))),
    Study((Structure("step", 0.64, 0.01, -0.4), Structure("dip", 0.25, 0.2, -0.6))),
    Study((Structure("bump", 0.31, 1, 0.7), Structure("dip", 0.53, 1, -0.5)), resolution=0.0125, top=0.8),
    Study(
        (
            Structure("bump", 0.35, 1, 0.6),
            Structure("dip", 0.55, 1, -0.5),
            Structure("step", 0.2, 1, 0.5),
            PLAIN,
            PLAIN,
        )
    ),
]


def report(number, experiments):
    """A row of the manual's table for each observable. The binned default's figures are in brackets."""
    study = STUDIES[number]
    outcome = study.run(experiments, np.random.default_rng([SEED, number]))
    for structure, pulls, errors in zip(study.structures, *outcome, strict=True):
        coverage = (abs(pulls) < 1).mean(axis=1).min(axis=1)
        worst = abs(pulls.mean(axis=1)).max(axis=1)
        ratios = np.divide(*np.median(errors, axis=1))
        print(
            f"study {number}, {structure}: least coverage {coverage[0]:.1%} ({coverage[1]:.1%}), "
            f"worst mean pull {worst[0]:.2f} ({worst[1]:.2f}), "
            f"errors over binned {np.median(ratios):.1f}, at most {ratios.max():.1f}",
            flush=True,
        )


if __name__ == "__main__":
    for number in range(len(STUDIES)):
        report(number, int(sys.argv[1]) if sys.argv[1:] else 200)
