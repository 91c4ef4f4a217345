from functools import cache

import fit_reference as reference
import numpy as np
import pytest
from matplotlib.figure import Figure
from network_cases import BEAMS, KINEMATICS, covered, flat_sample, gaussian, rms, width

import dis_framework as disfw
from dis_plugins.reconstruction import CLASSICAL
from dis_plugins.reconstruction.fit import kinematic_fit, plots, posterior
from dis_plugins.reconstruction.fit.likelihood import energy_response, hadron_response


@cache
def model():
    return disfw.train(gaussian(40_000, 11), "kf", seed=1)


def assert_calibrated(found, events):
    fifths = np.array_split(np.argsort(found.y[found.valid]), 5)
    for name in KINEMATICS:
        inside = covered(found, events, name)
        assert inside.mean() == pytest.approx(0.68, abs=0.03)
        assert [inside[fifth].mean() for fifth in fifths] == pytest.approx([0.68] * 5, abs=0.06)
    shares = np.histogram(found.extras["p_value"][found.valid], 5, (0, 1))[0] / found.valid.sum()
    assert shares == pytest.approx([0.2] * 5, abs=0.03)


def with_hadrons(events, sigma, pt):
    """The events with their exact hadronic sums multiplied by these factors."""
    x, y, q2 = (events.truth[name] for name in KINEMATICS)
    return events.with_columns(hfs_sigma=sigma * q2 / (2 * BEAMS.ep * x), hfs_pt=pt * np.sqrt(q2 * (1 - y)))


@pytest.mark.slow
def test_it_reaches_the_limit_on_the_gaussian_detector():
    assert max(reference.rms_over_limit(model(), gaussian(20_000, 5)[:4000]).values()) < 1.03
    assert_calibrated(disfw.reconstruct(gaussian(20_000, 5), model()), gaussian(20_000, 5))


def test_it_learns_the_gaussian_detector():
    sizes, learned = np.array([12.0, 25.0, 40.0]), model().method.model
    responses = (
        energy_response(learned, sizes, np.array([1.5, 2.2, 1.8])),
        *hadron_response(learned, sizes / 2, sizes)[:2],
    )
    widths = np.hypot(0.1959 / sizes**0.5, 0.00825), 0.35 / (sizes / 2) ** 0.5, 0.35 / sizes**0.5
    for response, expected in zip(responses, widths, strict=True):
        assert (response.quantile(0.841) - response.quantile(0.159)) / 2 == pytest.approx(expected, rel=0.08)
        assert response.quantile(0.5) == pytest.approx(1, abs=0.01)


def test_it_learns_scale_correlation_and_tails():
    events, rng = gaussian(20_000, 5), np.random.default_rng(1)
    common, own = rng.normal(size=(2, len(events)))
    tail = rng.random(len(events)) < 0.1
    pt = 0.8 + 0.1 * common
    sigma = np.where(tail, 1.6 + 0.2 * own, 0.7 + 0.08 * common + 0.03 * own)
    learned = disfw.train(with_hadrons(events, sigma, pt), "kf").method.model
    in_sigma, in_pt, correlation = hadron_response(learned, np.array([8.0]), np.array([24.0]))
    assert in_pt.quantile(0.5) == pytest.approx(0.8, abs=0.01)
    assert in_sigma.quantile(0.45) == pytest.approx(0.7, abs=0.01)
    assert in_sigma.below(1.1) == pytest.approx(0.9, abs=0.02)
    assert correlation[0, in_sigma.share.argmax()] == pytest.approx(0.08 / np.hypot(0.08, 0.03), abs=0.03)


@pytest.mark.parametrize("weights", [(1.0, 1e-9), (1.0, -1.0)])
def test_weights_decide_what_is_learned(weights):
    """A fifth of the events has the wrong scale, and either no weight or partners that cancel it."""
    events, rng = gaussian(20_000, 5), np.random.default_rng(2)
    kind = rng.choice(3, len(events), p=[0.8, 0.1, 0.1])
    scale = np.where(kind > 0, 0.85, 1) + 0.08 * rng.normal(size=(2, len(events)))
    weight = np.array([1, weights[1], abs(weights[1])])[kind] * 1e-5
    learned = disfw.train(with_hadrons(events, *scale).with_columns(weight=weight), "kf").method.model
    in_pt = hadron_response(learned, np.array([8.0]), np.array([24.0]))[1]
    assert in_pt.quantile(0.159) == pytest.approx(0.92, abs=0.012)  # 0.88 with the weights ignored


def test_light_events_at_high_q2_still_teach_their_region():
    low = disfw.simulate(6000, BEAMS, q2_min=100, q2_max=2000, detector="zeus-gaussian", seed=1)
    high = disfw.simulate(6000, BEAMS, q2_min=2000, detector="zeus-gaussian", seed=2)
    high = high.with_columns(hfs_pt=0.8 * high.measured["hfs_pt"], weight=np.full(6000, 0.005))
    learned = disfw.train(disfw.Events.concatenate([low, high]), "kf").method.model
    assert hadron_response(learned, np.array([20.0]), np.array([60.0]))[1].quantile(0.5) == pytest.approx(
        0.8, abs=0.01
    )


def test_the_cut_in_q2_is_learned_but_does_not_drag_events_from_far_below():
    events = disfw.simulate(20_000, BEAMS, q2_min=150, q2_max=420, detector="zeus-gaussian", seed=3)
    ratio = disfw.reconstruct(events, model()).q2 / events.truth["q2"]
    q2 = events.truth["q2"]
    assert np.median(ratio[q2 < 300]) == pytest.approx(1, abs=0.01)
    assert (ratio * q2 > 398)[q2 > 400].mean() > 0.97


def test_it_helps_at_low_q2_with_muons():
    beams = disfw.Beams(10, 100, lepton_species="mu+")
    events = disfw.simulate(20_000, beams, q2_min=2, detector="zeus-gaussian", seed=4)
    test = events[10_000:]
    found = disfw.reconstruct(test, disfw.train(events[:10_000], "kf"))
    assert found.valid.mean() > 0.995
    assert rms(found, test, "q2") < min(
        rms(disfw.reconstruct(test, other), test, "q2") for other in CLASSICAL
    )
    assert_calibrated(found, test)


def test_a_bad_event_has_a_small_p_value_or_is_invalid():
    events = gaussian(20_000, 5)[:200]
    halved = disfw.reconstruct(events.with_columns(hfs_pt=events.measured["hfs_pt"] / 2), model())
    assert np.median(halved.extras["p_value"]) < 0.005
    assert not disfw.reconstruct(events.with_columns(hfs_pt=np.full(200, np.nan)), model()).valid.any()
    assert len(disfw.reconstruct(events[:0], model())) == 0


def test_training_is_seeded_needs_no_photon_truth_and_reloads(tmp_path):
    events = gaussian(20_000, 5)[:2500]
    first = disfw.train(events, "kf", seed=3)
    assert disfw.train(events.with_columns(true_e_gamma=None), "kf", seed=3).digest == first.digest
    assert disfw.train(events, "kf", seed=4).digest != first.digest
    first.save(tmp_path / "kf.safetensors")
    test = gaussian(40_000, 11)[:5000]
    found, again = (
        disfw.reconstruct(test, m) for m in (first, disfw.load_model(tmp_path / "kf.safetensors"))
    )
    np.testing.assert_array_equal(again.x, found.x)
    np.testing.assert_equal(again.extras, found.extras)
    assert rms(found, test, "q2") < 1.05 * rms(disfw.reconstruct(test, model()), test, "q2")


def test_too_few_events_are_refused():
    events = gaussian(20_000, 5)
    with pytest.raises(disfw.InputError, match=r"needs 2,000 events .* has 500;"):
        disfw.train(events[:500], "kf")
    for weight in (np.where(np.arange(20_000) < 10, 1e4, 1), -np.ones(20_000)):
        with pytest.raises(disfw.InputError, match="by their weights are worth"):
            disfw.train(events.with_columns(weight=weight), "kf")
    with pytest.raises(disfw.InputError, match="hfs_pt"):
        disfw.train(events.with_columns(hfs_pt=None), "kf")


def test_a_simulation_that_cannot_be_right_is_refused():
    events = gaussian(20_000, 5)[:3000]
    for beams in (disfw.Beams(18, 275), disfw.Beams(50, 7000)):
        with pytest.raises(disfw.InputError, match="check the beams"):
            disfw.train(disfw.Events.from_columns(beams, **events.columns()), "kf")
    with pytest.raises(disfw.InputError, match="repeats"):
        disfw.train(events[np.zeros(3000, dtype=int)], "kf")
    spoilt = {
        name: np.where(events.event % 3 == i, 1e6, events.measured[name])
        for i, name in enumerate(("hfs_pt", "hfs_sigma"))
    }
    with pytest.raises(disfw.InputError, match="do not follow the truth"):
        disfw.train(events.with_columns(**spoilt), "kf")


def test_on_delphes_it_beats_every_classical_method_and_nears_the_network(reference_data):
    events = flat_sample(reference_data / "samples/hera_27.6x920_h1_flat.parquet")
    training, test = events[events.event % 2 == 0], events[events.event % 2 == 1]
    trained = disfw.train(training, "kf")
    found = disfw.reconstruct(test, trained)
    assert (found.valid == (test.measured["hfs_sigma"] > 0)).all()
    classical = [disfw.reconstruct(test, other) for other in CLASSICAL]
    network = disfw.reconstruct(test, disfw.train(training, "dnn", inputs=list(reference.COLUMNS)))
    for name in KINEMATICS:
        assert rms(found, test, name) < min(rms(other, test, name) for other in classical)
        assert width(found, test, name) < min(width(other, test, name) for other in classical)
        assert width(found, test, name) < 1.15 * width(network, test, name)
    assert_calibrated(found, test)

    vincia = flat_sample(reference_data / "samples/hera_27.6x920_h1_flat_vincia.parquet")
    found, classical = disfw.reconstruct(vincia, trained), [disfw.reconstruct(vincia, m) for m in CLASSICAL]
    for name in ("x", "y"):
        assert rms(found, vincia, name) < min(rms(other, vincia, name) for other in classical)


def test_a_single_posterior_has_the_moments_of_brute_force():
    events = reference.demanding_events(8)
    means, deviations, p_isr = reference.brute_force(events)
    for i in range(len(events)):
        result = posterior(events, i, detector="zeus-gaussian")
        logarithms = np.log([result[name] for name in KINEMATICS])
        assert np.abs((logarithms.mean(axis=1) - means[i, :3]) / deviations[i]).max() < 0.05
        assert logarithms.std(axis=1) == pytest.approx(deviations[i], rel=0.05)
        assert (result["e_gamma"] > 1).mean() == pytest.approx(p_isr[i], abs=0.01)


@pytest.mark.parametrize("prior", reference.PRIORS)
def test_a_single_posterior_follows_the_papers_priors(prior):
    columns = dict(zip(reference.COLUMNS, ([44.0], [1.55], [9.0], [45.0]), strict=True))
    event = disfw.Events.from_columns(BEAMS, **columns)
    result = posterior(event, 0, detector="zeus-gaussian", estimator="mode", prior=prior, e_gamma_min=0.2)
    # Sum the density over y and E_γ, at the x that the sharply measured angle fixes.
    y, e_gamma = (axis.ravel() for axis in np.meshgrid(np.linspace(0.08, 0.3, 80), np.arange(0.21, 6, 0.02)))
    x, data = (
        (BEAMS.e0 - e_gamma) * (1 - y) / (BEAMS.ep * y * np.tan(1.55 / 2) ** 2),
        reference.rows(event)[0],
    )
    costs = [
        reference.cost(*point, data, reference.PRIORS[prior]) for point in zip(x, y, e_gamma, strict=True)
    ]
    assert result["e_gamma"].mean() == pytest.approx(np.average(e_gamma, weights=x / np.exp(costs)), rel=0.02)
    assert result["e_gamma"].min() >= 0.2


@pytest.mark.slow
def test_credible_intervals_of_the_trained_fit_cover():
    events = gaussian(20_000, 5)
    results = [posterior(events, i, model()) for i in range(40)]
    inside = [np.searchsorted(result.interval("x", 0.8), result.truth["x"]) == 1 for result in results]
    assert 0.62 < np.mean(inside) < 0.96
    assert "68% interval" in repr(results[0])


def test_what_has_no_posterior_is_refused():
    events = gaussian(20_000, 5)[:2].with_columns(hfs_sigma=[5, np.nan])
    for index, method, message in (
        (2, model(), "no event at"),
        (1, model(), "cannot do"),
        (0, "da", "likelihood"),
    ):
        with pytest.raises(disfw.InputError, match=message):
            posterior(events, index, method)


@pytest.mark.slow
def test_the_plotted_likelihood_and_prior_follow_the_simulation():
    events = gaussian(200_000, 12)  # the highest bin then fluctuates by under 1%
    for method in (model(), kinematic_fit("zeus-gaussian")):
        for quantity in plots.RESPONSES:
            shape, trend = Figure().subplots(2)
            plots.plot_response(shape, method, quantity, events)
            found, expected = shape.patches[0].get_data().values, shape.lines[0].get_ydata()
            assert np.abs(found - expected).max() < 0.06 * expected.max()
            assert np.abs(found - expected).sum() < 0.04 * expected.sum()
            plots.plot_trend(trend, method, quantity, events)
            assert np.median(np.abs(trend.lines[0].get_ydata() - trend.lines[2].get_ydata())) < 0.005
    for variable in (*KINEMATICS, "e_gamma"):
        plots.plot_prior(ax := Figure().subplots(), model(), variable, events)
        found, expected = (patch.get_data().values for patch in ax.patches)
        assert np.abs(found - expected).sum() < 0.05
    plots.plot_correlation(ax := Figure().subplots(), model(), events)
    innermost = ax.collections[-1].get_paths()[-1].vertices
    assert innermost.mean(axis=0) == pytest.approx([1, 1], abs=0.02)
