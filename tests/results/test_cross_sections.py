"""Normalisation, stitching, systematics and the reduced cross section, against the generator's own F₂."""

from dataclasses import replace

import numpy as np
import pytest

import dis_framework as disfw
from dis_framework.physics.structure import allm97

BEAMS = disfw.Beams(18, 275)
Y = {"y": [0.05, 0.9]}
GRID = {"x": {"per_decade": 3, "range": [1e-3, 10 ** (-1 / 3)]}, "q2": {"per_decade": 3, "range": [20, 2000]}}


def tilted_f2(x, q2):
    """From 20% below ALLM97 at x = 0.001 to 20% above it at x = 1."""
    return allm97(x, q2) * (1 + 0.2 * (2 * np.log10(x) / 3 + 1))


def background_f2(x, q2):
    """Largest at high y, as photoproduction is."""
    return 0.1 * allm97(x, q2) * (q2 / (x * BEAMS.s)).clip(max=1) ** 0.3


def generate(count, seed, q2_min=15, **options):
    return disfw.simulate(int(count), BEAMS, detector="zeus-gaussian", seed=seed, q2_min=q2_min, **options)


def measure(samples, **changes):
    settings = {"methods": ["isigma"], "selection": Y, "phase_space": Y, "studies": False}
    measurements = {"sigma": {"truth": GRID, "min_purity": 0.3}}
    return disfw.run(disfw.Analysis(samples=samples, measurements=measurements, **settings | changes))


@pytest.mark.slow
def test_pseudo_experiments_give_back_a_tilted_f2():
    """Each has its own data, simulation and background sample, so that every error is put to the test."""
    luminosity, rng, pulls = 1.0, np.random.default_rng(1), {}
    signal, background = (generate(10, 0, f2=f2).origin.cross_section for f2 in (tilted_f2, background_f2))
    assert background / signal == pytest.approx(0.05, abs=0.006)
    for seed in range(0, 1000, 5):
        observed = [
            generate(rng.poisson(luminosity * signal), seed, f2=tilted_f2),
            generate(rng.poisson(luminosity * background), seed + 1, f2=background_f2),
        ]
        samples = {
            "data": {"role": "data", "events": disfw.Events.concatenate(observed), "luminosity": luminosity},
            "low": {"events": generate(60_000, seed + 2, q2_max=100)},
            "high": {"events": generate(40_000, seed + 3, q2_min=60)},
            "other": {"role": "background", "events": generate(10_000, seed + 4, f2=background_f2)},
        }
        reduced = measure(samples)["sigma", "isigma"].reduced
        for point, pull in zip(
            reduced.points, (reduced.values - tilted_f2(*reduced.points.T)) / reduced.errors, strict=True
        ):
            pulls.setdefault(tuple(point), []).append(pull)
    pooled = np.concatenate(list(pulls.values()))
    means = np.array([np.mean(values) for values in pulls.values() if len(values) > 100])
    print(
        f"{len(means)} bins: mean {pooled.mean():.3f}, width {pooled.std():.3f}, worst {abs(means).max():.3f}"
    )
    assert len(means) > 20
    assert abs(pooled.mean()) < 0.1
    assert 0.9 < pooled.std() < 1.1
    assert abs(means).max() < 0.3


@pytest.fixture(scope="module")
def data():
    return {"data": {"role": "data", "events": generate(100_000, 1)}}


@pytest.fixture(scope="module")
def inclusive():
    return {"mc": {"events": generate(300_000, 2)}}


@pytest.mark.parametrize(
    "slices", [[(15, 50), (50, 300), (300, np.inf)], [(15, np.inf), (50, np.inf), (40, 300)]]
)
@pytest.mark.slow
def test_stitched_slices_agree_with_one_inclusive_sample(data, inclusive, slices):
    samples = {
        f"s{n}": {"events": generate(100_000, 10 + n, low, q2_max=high)}
        for n, (low, high) in enumerate(slices)
    }
    whole, stitched = (measure(data | mc)["sigma", "isigma"] for mc in (inclusive, samples))
    at = stitched.response.truth.index(*whole.response.truth.centres.T)
    variances = [
        r.misses.variances + r.migrations.variances.sum(axis=0) for r in (whole.response, stitched.response)
    ]
    difference = whole.response.generated[1:-1] - stitched.response.generated[at]
    pulls = (difference / np.sqrt(variances[0][1:-1] + variances[1][at]))[at > 0]
    assert len(pulls) > 25
    assert abs(pulls).max() < 3.5
    assert 0.6 < pulls.std() < 1.4
    shared = stitched.reduced.binning.index(*whole.reduced.points.T) - 1
    error = np.sqrt(
        whole.reduced.covariances["response"].diagonal()
        + stitched.reduced.covariances["response"].diagonal()[shared]
    )
    assert (abs(whole.reduced.values - stitched.reduced.values[shared]) < 3.5 * error)[shared >= 0].all()


def test_slices_need_ranges_cross_sections_and_no_gap(data):
    low, high = generate(2000, 1, q2_max=50), generate(2000, 2, 50)
    unranged = {
        n: {"events": replace(e, origin=disfw.Origin("", e.origin.cross_section))}
        for n, e in (("a", low), ("b", high))
    }
    with pytest.raises(disfw.InputError, match="give each slice its q2_range"):
        measure(data | unranged)
    with pytest.raises(disfw.InputError, match="covers Q² from 50 to 80"):
        measure(data | {"a": {"events": low}, "b": {"events": generate(100, 2, 80)}})
    with pytest.raises(disfw.InputError, match=r"sample b: .*no cross section"):
        measure(
            data
            | {
                "a": {"events": low},
                "b": {"events": replace(high, origin=disfw.Origin(q2_range=(50, np.inf)))},
            }
        )
    with pytest.raises(disfw.InputError, match="far outside its q2_range"):
        measure(
            data
            | {"a": unranged["a"] | {"q2_range": [15, 200]}, "b": unranged["b"] | {"q2_range": [200, 1e5]}}
        )
    with pytest.raises(disfw.InputError, match="starts at Q² = 20 GeV², the simulation only at 50"):
        measure(data | {"b": {"events": high}})


def test_the_born_cross_section_is_that_of_a_generator_without_radiation(data, inclusive):
    born = measure(data | inclusive)["sigma", "isigma"].born
    plain = disfw.simulate(1_000_000, BEAMS, q2_min=15, isr=False, running_alpha=False, seed=3)
    inside = (plain.truth["y"] >= 0.05) & (plain.truth["y"] < 0.9)
    counts = np.bincount(born.binning.index(plain.truth["x"], plain.truth["q2"])[inside])[1:]
    expected = counts * plain.origin.cross_section / len(plain) / born.binning.sizes
    pulls = (born.values - expected) / np.hypot(born.errors, expected / np.sqrt(np.maximum(counts, 1)))
    assert abs(pulls).max() < 3.5


def test_no_born_level_is_guessed_for_a_simulation_that_does_not_say(data, inclusive):
    silent = {"mc": {"events": inclusive["mc"]["events"].with_columns(true_e_gamma=None)}}
    result = measure(data | silent)
    assert result["sigma", "isigma"].reduced is None
    assert "whether it radiates" in repr(result["sigma", "isigma"])
    told = result.redo(cross_section={"radiation": "leading-log"})["sigma", "isigma"].reduced
    np.testing.assert_allclose(told.values, measure(data | inclusive)["sigma", "isigma"].reduced.values)


@pytest.mark.slow
def test_shifts_equal_separate_runs_on_changed_simulation(data, inclusive):
    mc = inclusive["mc"]["events"]
    mc = mc.with_columns(other_weight=1 + mc.truth["y"])
    other, background = generate(150_000, 5, f2=tilted_f2), generate(50_000, 6, f2=background_f2)

    def energy(events, factor):
        return events.with_columns(lepton_energy=events.measured["lepton_energy"] * factor)

    def run(signal=mc, noise=background, sigma=None, **changes):
        samples = {
            "mc": {"events": signal},
            "bkg": {"role": "background", "events": noise, "cross_section": sigma},
        }
        bins = {"q2": {"truth": {"q2": [20, 40, 100, 400]}}}
        settings = {
            "methods": ["el"],
            "measurements": bins,
            "unfolding": "bin-by-bin",
            "reweight": False,  # so that the result is linear in the background
            "smooth_shifts": False,
            "phase_space": {"q2": [15, 1e5]},
            "accept": ["balances", "inputs"],  # the changed simulation is not meant to be like the data
        }
        samples |= data | changes.pop("more", {})
        return disfw.run(disfw.Analysis(samples=samples, **settings | changes))["q2", "el"].spectrum

    systematics = {
        "energy": {"kind": "lepton_energy", "size": 0.02},
        "weights": {"kind": "weight", "column": "other_weight"},
        "model": {"kind": "generator", "samples": ["other"]},
        "noise": {"kind": "background", "samples": ["bkg"], "size": 0.5},
        "lumi": {"kind": "luminosity", "size": 0.01},
        "own": {"kind": "custom", "function": lambda events: energy(events, 1.02)},
    }
    found = run(systematics=systematics, more={"other": {"role": "alternative", "events": other}})
    nominal, sigma = run(), background.origin.cross_section
    up, down = (run(energy(mc, factor), energy(background, factor)).values for factor in (1.02, 0.98))
    subtracted = nominal.values - run(sigma=2 * sigma).values
    expected = {
        "energy": (up - down) / 2,
        "weights": run(mc.with_columns(weight=mc.measured["other_weight"])).values - nominal.values,
        "model": run(other).values - nominal.values,
        "noise": -0.5 * subtracted,
        "lumi": -0.01 * (nominal.values + subtracted),
        "own": up - nominal.values,
    }
    for name, shift in expected.items():
        np.testing.assert_allclose(found.shifts[name], shift, rtol=1e-6, err_msg=name)
    total = nominal.covariance + sum(np.outer(shift, shift) for shift in expected.values())
    np.testing.assert_allclose(found.covariance, total, rtol=1e-5)


def test_a_proposed_binning_meets_its_goal_on_other_events(data, inclusive):
    fine = {"x": {"per_decade": 20, "range": [1e-3, 1]}, "q2": [20, 50, 150, 2000]}

    def run(bins, mc):
        measurements = {"sigma": {"truth": bins, "reco": bins}}
        return disfw.run(disfw.Analysis(samples=data | mc, methods=["isigma"], measurements=measurements))

    response = run(fine, inclusive).response("sigma", "isigma")
    proposal = disfw.propose_binning(response, purity=0.5, min_events=500)
    assert 10 < len(proposal) < len(response.truth)
    events = generate(300_000, 8)
    quality = run(proposal, {"mc": {"events": events}})["sigma", "isigma"].quality
    assert min(quality.purity.min(), quality.stability.min()) > 0.45
    found = disfw.reconstruct(events, "isigma")
    measured, true = proposal.index(found.x, found.q2), proposal.index(events.truth["x"], events.truth["q2"])
    assert quality.purity[4] == pytest.approx((true[measured == 5] == 5).mean())


def test_reweighting_removes_the_bias_from_the_shape_inside_wide_bins():
    def steep(x, q2):
        return allm97(x, q2) * (x / 0.01) ** 0.3

    samples = {
        "data": {"role": "data", "events": generate(500_000, 1, f2=steep)},
        "mc": {"events": generate(500_000, 2)},
    }
    bins = {"x": {"truth": {"x": [0.001, 0.004, 0.016, 0.064, 0.256]}}}
    settings = {"methods": ["el"], "selection": Y, "phase_space": Y, "measurements": bins}
    result = disfw.run(disfw.Analysis(samples=samples, **settings))
    fitted, plain = (r["x", "el"].events for r in (result, result.redo(reweight=False)))
    assert abs((plain.values - plain.truth) / plain.errors).max() > 5
    assert abs((fitted.values - fitted.truth) / fitted.errors).max() < 3
    np.testing.assert_allclose(fitted.simulation, plain.simulation)


def test_pseudo_data_hold_the_background_and_it_is_subtracted_again(inclusive):
    noise = {"role": "background", "events": generate(100_000, 6, f2=background_f2), "cross_section": 20_000}
    clean, noisy = (measure(inclusive | more)["sigma", "isigma"] for more in ({}, {"noise": noise}))
    assert noisy.measured.values.sum() > 1.3 * clean.measured.values.sum()
    pulls = (noisy.reduced.values - allm97(*noisy.reduced.points.T)) / noisy.reduced.errors
    assert abs(pulls).max() < 3.5
