"""F_L and an asymmetry, injected into events, come back through reconstruction, unfolding and the fit.

A pseudo-experiment is a Poisson draw from a small share of one large sample. Run as a script, this takes
samples so large that their own fluctuations need no allowance.
"""

from dataclasses import dataclass, replace
from functools import partial

import hist
import numpy as np
import pytest

import dis_framework as disfw
from dis_framework.physics.structure import allm97

TOYS = 200
INJECTED, ASSUMED = 0.5, 0.35  # F_L/F₂ in the data, and in the simulation and the bin centring


@dataclass(frozen=True)
class Longitudinal:
    share: float

    def structure_functions(self, x, q2, beams, current):
        return allm97(x, q2), self.share * allm97(x, q2), np.zeros_like(x)


def toy(like, expected, response, rng):
    """Unfolded events, with the errors of what varies between pseudo-experiments."""
    counts = rng.poisson(expected).astype(float)
    unfolded = disfw.unfold(disfw.Counts(counts, counts), response)
    return replace(like, values=unfolded.values, covariances={"data": unfolded.covariances["data"]})


def fl_pulls(events, share):
    bins = {"x": [0.03, 0.05, 0.09], "q2": [600, 870, 1280]}  # wide enough for a purity above one half
    outcomes = []
    for number, beams in enumerate(("27.6x460", "27.6x575", "27.6x920")):
        generator = {"events": events, "q2_min": 450, "q2_max": 1700, "theory": Longitudinal(ASSUMED)}
        samples = {
            "mc": {"simulate": generator, "detector": "zeus-gaussian"},
            "data": {
                "simulate": generator | {"theory": Longitudinal(INJECTED)},
                "detector": "zeus-gaussian",
                "role": "data",
            },
        }
        analysis = disfw.Analysis(
            beams=beams,
            methods=["isigma"],
            seed=number,
            samples=samples,
            measurements={"r": {"truth": bins}},
            cross_section={"model": partial(disfw.theory(Longitudinal(ASSUMED)).reduced, beams=beams)},
            studies=False,
        )
        outcomes.append((disfw.Beams.parse(beams), disfw.run(analysis)["r", "isigma"]))
    assert min(each.quality.purity.min() for _, each in outcomes) > 0.5
    rng, pulls = np.random.default_rng(1), []
    for _ in range(TOYS):
        runs = [
            replace(toy(each.reduced, share * each.measured.values, each.response, rng), beams=beams)
            * (each.reduced.values / each.events.values / share)
            for beams, each in outcomes
        ]
        fl = disfw.structure_functions(runs, disfw.theory("allm97")).fl
        pulls.append((fl.values - INJECTED * allm97(fl.at("x"), fl.at("q2"))) / fl.errors)
    return np.array(pulls), fl.values - pulls[-1] * fl.errors, fl.errors


def asymmetry_pulls(events, share):
    sample = disfw.simulate(events, "18x275", q2_min=50, detector="zeus-gaussian", seed=1)
    true, measured = sample.truth["x"], np.nan_to_num(disfw.reconstruct(sample, "isigma").x, nan=-1)
    edges = np.geomspace(0.004, 0.6, 6)
    axes = (
        hist.axis.Variable(np.geomspace(0.004, 0.6, 11), name="reco"),
        hist.axis.Variable(edges, name="truth"),
    )
    response = disfw.Response.from_hist(hist.Hist(*axes, storage="weight").fill(measured, true))
    injected = 0.6 * np.sqrt(true)
    expected = np.histogram(true, edges, weights=injected)[0] / np.histogram(true, edges)[0]
    states, luminosities = [(0.8, 0.7), (0.8, -0.6), (-0.7, 0.7), (-0.7, -0.6)], [1.0, 0.8, 1.3, 0.9]
    means = [
        hist.Hist(axes[0]).fill(measured, weight=share * size * (1 + e * p * injected)).values(flow=True)
        for (e, p), size in zip(states, luminosities, strict=True)
    ]
    like = disfw.Spectrum.at_points({"x": edges[1:]}, np.ones(5), 1, quantity="events")
    rng, pulls = np.random.default_rng(2), []
    for _ in range(TOYS):
        found = disfw.asymmetry([toy(like, mean, response, rng) for mean in means], states, luminosities)
        pulls.append((found.values - expected) / found.errors)
    return np.array(pulls), expected, found.errors


def check(pulls, expected, errors, sample_variance=0.0):
    print(f"pull mean {pulls.mean():.3f}, width {pulls.std():.3f}, by bin {pulls.mean(axis=0).round(2)}")
    bound = 0.2 + 2 * np.sqrt(sample_variance / pulls.shape[1])
    assert abs(pulls.mean()) < bound < (expected / errors).mean() / 2  # finding half the signal would fail
    assert 0.85 < pulls.std() < 1.15
    assert abs(pulls.mean(axis=0)).max() < 4 * np.sqrt(1 / TOYS + sample_variance)


@pytest.mark.slow
def test_an_injected_fl_comes_back():
    # Samples this small have fluctuations of their own, which all pseudo-experiments share.
    check(*fl_pulls(1_000_000, share := 1 / 20), sample_variance=2 * share)


@pytest.mark.slow
def test_an_injected_asymmetry_comes_back():
    check(*asymmetry_pulls(200_000, 1 / 20))


if __name__ == "__main__":
    check(*fl_pulls(10_000_000, 1 / 200))
    check(*asymmetry_pulls(2_000_000, 1 / 200))
