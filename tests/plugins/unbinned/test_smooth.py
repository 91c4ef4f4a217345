"""The default unbinned unfolder, against distributions that are known in closed form."""

import hist
import numpy as np
import pytest
from scipy.stats import multivariate_normal, norm
from unbinned_cases import gaussians

import dis_framework as disfw

EDGES = np.linspace(-2, 2, 9)


def expected(count, mean, width=1.0):
    return count * np.diff(norm.cdf(EDGES, mean, width))


def assert_agrees(spectrum, true, precision):
    assert (abs(spectrum.values - true) < 3.5 * spectrum.errors).all()
    assert np.median(spectrum.errors / true) < precision


@pytest.mark.slow
def test_intervals_cover_in_the_marginals_and_in_two_dimensions():
    random, means, count, coarse = np.random.default_rng(1), (0.2, -0.15), 2000, [-9, -0.5, 0.5, 9]
    corners = multivariate_normal(means, [[1, 0.5], [0.5, 1]]).cdf(
        np.stack(np.meshgrid(coarse, coarse), axis=-1)
    )
    plane = count * np.diff(np.diff(corners, axis=0), axis=1).ravel()
    true = np.r_[expected(count, means[0]), expected(count, means[1]), plane]
    covered, p_values = [], []
    for _ in range(200):
        simulation, data = (
            gaussians(random, 4000, (0, 0), 0.5),
            gaussians(random, random.poisson(count), means, 0.5),
        )
        unfolded = disfw.unfold_events(data.seen, *simulation[:2], selected=simulation.selected)
        spectra = [unfolded.spectrum(values, EDGES) for values in simulation.truth.T]
        spectra.append(unfolded.spectrum(simulation.truth, [coarse, coarse]))
        values, errors = np.hstack([(spectrum.values, spectrum.errors) for spectrum in spectra])
        covered.append(abs(values - true) < errors)
        p_values.append(unfolded.refolded.p_value)
    assert 0.65 <= np.mean(covered) < 0.85
    assert np.mean(covered, axis=0).min() >= 0.56
    assert 0.4 < np.mean(p_values) < 0.65
    assert np.mean(np.array(p_values) < 0.05) < 0.09


@pytest.mark.parametrize("source", ["data", "response"])
def test_each_statistical_error_is_the_scatter_that_its_sample_causes(source):
    random = np.random.default_rng(2)
    simulation, data, spectra = gaussians(random, 3000), gaussians(random, 3000, (0.2,)), []
    for _ in range(80):
        if source == "data":
            data = gaussians(random, random.poisson(3000), (0.2,))
        else:
            simulation = gaussians(random, 3000)
        unfolded = disfw.unfold_events(data.seen, *simulation[:2], selected=simulation.selected)
        spectra.append(unfolded.spectrum(simulation.truth, EDGES))
    stated = np.sqrt(np.mean([spectrum.covariances[source].diagonal() for spectrum in spectra], axis=0))
    ratios = np.std([spectrum.values for spectrum in spectra], axis=0) / stated
    assert ratios.mean() == pytest.approx(1, abs=0.12)
    assert ratios == pytest.approx(1, abs=0.3)


def test_one_observable_has_the_errors_of_the_binned_default():
    random, edges = np.random.default_rng(3), norm.ppf(np.linspace(0.02, 0.98, 9))
    simulation, data = (
        gaussians(random, 60_000, smearing=0.15),
        gaussians(random, 20_000, (0.2,), smearing=0.15),
    )
    fine = hist.axis.Variable(np.union1d(edges, (edges[1:] + edges[:-1]) / 2), name="reco")
    true = hist.axis.Variable(edges, name="truth")
    response = disfw.Response.from_hist(
        hist.Hist(fine, true).fill(simulation.seen[:, 0], simulation.truth[simulation.selected, 0]),
        generated=hist.Hist(true).fill(simulation.truth[:, 0]),
        measure_flow=True,
    )
    binned = disfw.unfold(hist.Hist(fine).fill(data.seen[:, 0]), response)
    unfolded = disfw.unfold_events(data.seen, *simulation[:2], selected=simulation.selected)
    spectrum = unfolded.spectrum(simulation.truth, edges)
    assert spectrum.errors == pytest.approx(binned.errors, rel=0.2)
    assert (abs(spectrum.values - binned.values) < 1.5 * binned.errors).all()


def test_a_perfect_detector_gives_the_data_s_own_mean_and_its_error():
    random = np.random.default_rng(4)
    true, data = random.normal(size=40_000), random.normal(0.3, 0.9, 5000)
    means = disfw.unfold_events(data, true, true).mean([true, true**2])
    powers = np.array([data, data**2])
    errors = powers.std(axis=1) / len(data) ** 0.5
    assert (abs(means.values - powers.mean(axis=1)) < 0.3 * errors).all()
    assert means.covariances["data"] == pytest.approx(np.cov(powers) / len(data), rel=0.1)
    assert means.errors == pytest.approx(errors, rel=0.1)


def test_the_far_tail_of_a_falling_spectrum_follows_the_data():
    random, edges = np.random.default_rng(5), np.geomspace(1, 1000, 7)
    true, data = 1 + random.pareto(1.0, 100_000), 1 + random.pareto(0.75, 50_000)
    reco, data = (values * random.lognormal(0, 0.1, len(values)) for values in (true, data))
    unfolded = disfw.unfold_events(data[data < 2000], reco, true, selected=reco < 2000)
    assert_agrees(unfolded.spectrum(true, edges), -50_000 * np.diff(edges**-0.75), 0.03)


def test_an_excess_in_one_tail_of_six_observables_is_not_smoothed_away():
    random, edges = np.random.default_rng(11), [-9, 0, 2, 2.4, 9]
    simulation, data = gaussians(random, 40_000, np.zeros(6)), gaussians(random, 40_000, np.zeros(6))
    kept = data.selected & ((data.truth[:, 0] > 2.4) | (random.random(40_000) < 0.6))
    unfolded = disfw.unfold_events(
        data.reco[kept], *simulation[:2], selected=simulation.selected, functions=200
    )
    true = 40_000 * np.diff(norm.cdf(edges)) * [0.6, 0.6, 0.6, 1]
    assert_agrees(unfolded.spectrum(simulation.truth[:, 0], edges), true, 0.05)


def test_an_observable_that_is_not_measured_keeps_a_wide_error():
    random = np.random.default_rng(6)
    simulation, data = gaussians(random, 10_000, (0, 0)), gaussians(random, 100_000, (0.2, 0.1))
    unfolded = disfw.unfold_events(
        data.seen[:, 0], simulation.reco[:, 0], simulation.truth, selected=simulation.selected
    )
    means = unfolded.mean(simulation.truth)
    assert means.errors[0] < 0.02
    assert means.errors[1] > 0.1
    assert (abs(means.values - (0.2, 0.1)) < 3 * means.errors).all()


def test_a_predicted_width_at_the_detector_level_narrows_the_errors():
    random = np.random.default_rng(7)

    def sample(count, mean):
        true, width = random.normal(mean, 1, count), random.choice([0.05, 1.0], count)
        return {"x": true + width * random.normal(size=count), "width": width}, true

    (reco, true), data = sample(30_000, 0), sample(10_000, 0.2)[0]
    both = disfw.unfold_events(data, reco, true).spectrum(true, EDGES)
    alone = disfw.unfold_events(data["x"], reco["x"], true).spectrum(true, EDGES)
    assert_agrees(both, expected(10_000, 0.2), 0.06)
    assert both.errors.sum() < 0.9 * alone.errors.sum()


def test_negative_weights_fakes_and_a_background_together():
    random = np.random.default_rng(8)
    # A third of the events are negative, and cancel the excess of the positive ones.
    parts = [gaussians(random, 20_000), *(gaussians(random, 10_000, (-1,)) for _ in range(2))]
    reco, truth, selected = map(np.concatenate, zip(*parts, strict=True))
    weights = np.repeat([1.0, 1.0, -1.0], [20_000, 10_000, 10_000])
    fakes = random.normal(-1, 0.5, (2000, 1))
    data = np.concatenate([gaussians(random, 10_000, (0.2,)).seen, random.normal(-1, 0.5, (1000, 1))])
    unfolded = disfw.unfold_events(
        np.concatenate([data, random.normal(1, 0.3, (1500, 1))]),
        np.concatenate([reco, fakes]),
        np.concatenate([truth, np.nan * fakes]),
        selected=np.pad(selected, (0, 2000), constant_values=True),
        fiducial=np.arange(42_000) < 40_000,
        weights=1e-6 * np.pad(weights, (0, 2000), constant_values=1),
        backgrounds={"photoproduction": disfw.BackgroundEvents(random.normal(1, 0.3, 6000), 0.25, 0.1)},
    )
    spectrum = unfolded.spectrum("observable 0", EDGES)
    assert_agrees(spectrum, expected(10_000, 0.2), 0.15)
    # The efficiency there is 85%. The fit's smoothness takes up a part of so narrow a peak.
    assert 0.6 < spectrum.shifts["photoproduction"].sum() / (-150 / 0.85) < 1
    assert spectrum.covariances["background"].sum() == pytest.approx(6000 * (0.25 / 0.85) ** 2, rel=0.3)


def test_one_discrete_observable_gives_the_inverse_of_the_migration_matrix():
    random = np.random.default_rng(9)

    def sample(count, shares):
        true = random.choice(4, count, p=shares)
        return np.clip(true + random.choice([-1, 0, 1], count, p=[0.1, 0.8, 0.1]), 0, 3), true

    (reco, true), data = sample(40_000, [0.4, 0.3, 0.2, 0.1]), sample(20_000, [0.2, 0.4, 0.1, 0.3])[0]
    inverse = np.linalg.inv(np.histogram2d(reco, true, 4)[0] / np.bincount(true))
    spectrum = disfw.unfold_events(data, reco, true).spectrum(true, np.arange(5) - 0.5)
    assert spectrum.values == pytest.approx(inverse @ np.bincount(data), rel=0.01)
    assert spectrum.statistical_errors == pytest.approx(np.sqrt(inverse**2 @ np.bincount(data)), rel=0.03)


def test_an_offset_of_the_simulated_detector_moves_the_spectrum_the_other_way():
    random = np.random.default_rng(10)
    true, data = random.normal(size=100_000), random.normal(0.2, 1.09**0.5, 10_000)
    reco = true + 0.3 * random.normal(size=len(true))
    shifts = {
        "offset": (disfw.ShiftedEvents(reco + 0.05), disfw.ShiftedEvents(reco - 0.05)),
        "scale": disfw.ShiftedEvents(weights=3.0),
    }
    unfolded = disfw.unfold_events(data, reco, true, shifts=shifts)
    spectrum = unfolded.spectrum(true, EDGES)
    for side, offset in zip(spectrum.sides["offset"], (0.05, -0.05), strict=True):
        change = expected(10_000, 0.2 - offset) - expected(10_000, 0.2)
        assert (abs(side - change) < 0.3 * spectrum.errors).all()  # the result's own wiggles move too
    assert unfolded.mean(true).shifts["offset"] == pytest.approx(-0.05, rel=0.03)
    assert spectrum.shifts["scale"] == pytest.approx(0, abs=0.01)
