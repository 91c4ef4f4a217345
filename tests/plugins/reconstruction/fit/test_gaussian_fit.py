import pickle

import fit_reference as reference
import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from network_cases import BEAMS, KINEMATICS, gaussian, rms

import dis_framework as disfw
from dis_plugins.reconstruction import compiled
from dis_plugins.reconstruction.fit import kinematic_fit
from dis_plugins.reconstruction.fit.look_up import look_up
from dis_plugins.simulation.gaussian import GaussianDetector

ESTIMATORS = ("mean", "mode")
SETTINGS = {
    "HERA": (BEAMS, 400),
    "EIC at low Q2": (disfw.Beams(18, 275, -0.025), 1),
    "muons": (disfw.Beams(10, 100, lepton_species="mu-"), 5),
}


def fit(events, estimator="mean", **options):
    return disfw.reconstruct(events, "kf", **{"detector": "zeus-gaussian", "estimator": estimator} | options)


def from_rows(rows):
    return disfw.Events.from_columns(BEAMS, **dict(zip(reference.COLUMNS, np.transpose(rows), strict=True)))


def test_the_vectorisable_exp_and_log():
    """To three units in the last place of single precision."""
    exp, log = numba.njit(lambda x: compiled.exp(x)), numba.njit(lambda x: compiled.log(x))
    points = np.linspace(-59.9, 59.9, 5001, dtype=np.float32)
    np.testing.assert_allclose([exp(x) for x in points], np.exp(points, dtype=float), rtol=4e-7)
    points = np.exp(points)
    np.testing.assert_allclose([log(x) for x in points], np.log(points, dtype=float), rtol=4e-7)
    assert [exp(np.float32(x)) for x in (-61, -88, -1e5, -1e30, -np.inf, np.nan)] == [0] * 6


def test_the_look_up_of_rows_is_numpys():
    rng, compiled_look_up = np.random.default_rng(0), numba.njit(lambda a, b, c: look_up(a, b, c))
    for width in (4, 8, 24):
        table, cells = rng.random((50, width), np.float32), rng.integers(0, 50, compiled.LANES, np.uint32)
        compiled_look_up(table, cells, found := np.empty((width, compiled.LANES), np.float32))
        np.testing.assert_array_equal(found, table[cells].T)


@pytest.mark.parametrize(
    ("setting", "count", "prior", "cut_off"),
    [
        ("HERA", 400, "I", 0.1),
        ("HERA", 60, "II", 1e-3),
        ("HERA", 60, "III", 2.0),
        ("EIC at low Q2", 100, "I", 0.1),
    ],
)
def test_the_mode_is_as_high_as_multi_start_migrad_gets(setting, count, prior, cut_off):
    events = reference.demanding_events(count, *SETTINGS[setting])
    assert (reference.mode_shortfall(events, prior, cut_off) < 0.01).mean() >= 0.995


def test_the_mode_is_found_where_the_detector_is_not_the_one_assumed():
    events = reference.demanding_events(100)
    lost = np.random.default_rng(1).uniform(0.02, 1, 100)
    events = events.with_columns(**{name: lost * events.measured[name] for name in ("hfs_sigma", "hfs_pt")})
    assert (reference.mode_shortfall(events) < 0.01).all()


@pytest.mark.parametrize(("setting", "count"), [("HERA", 400), ("EIC at low Q2", 100), ("muons", 100)])
@pytest.mark.slow
def test_the_moments_are_those_of_brute_force_integration(setting, count):
    events = reference.demanding_events(count, *SETTINGS[setting])
    means, deviations, p_isr = exact = reference.brute_force(events)
    assert (np.abs(reference.mean_errors(events, exact)).max(axis=1) < 0.1).mean() >= 0.99
    extras = fit(events).extras
    widths = np.transpose([extras[f"sigma_ln_{name}"] for name in KINEMATICS])
    assert np.quantile(np.abs(widths / deviations - 1), 0.98) < 0.07
    np.testing.assert_allclose(extras["e_gamma"], means[:, 3], atol=0.05)
    np.testing.assert_allclose(extras["p_isr"], p_isr, atol=0.03)


def test_the_fit_beats_the_classical_methods_and_finds_photons():
    events = gaussian(20_000, 5)
    for name in ("x", "q2"):
        best = min(rms(disfw.reconstruct(events, other), events, name) for other in ("el", "da", "isigma"))
        assert rms(fit(events), events, name) < rms(fit(events, "mode"), events, name) < best
    assert fit(events).extras["p_isr"][events.truth["e_gamma"] > 7].mean() > 0.97


def test_the_mean_holds_far_beyond_the_range_of_single_precision():
    """T is so far from the lepton's p_T that the posterior is everywhere below 10⁻⁴⁵."""
    events = from_rows([[100.0, 0.9, 12.0, 14.0], [60.0, 1.4, 14.0, 3.0]])
    assert all(reference.least_cost(data) > 104 for data in reference.rows(events))
    assert fit(events).y == pytest.approx(fit(events, "mode").y, rel=0.1)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_far_better_detector_gives_the_truth(estimator):
    detector = GaussianDetector(0.002, 0.0, 2e-5, 0.003, 0.003)
    events = disfw.simulate(2000, BEAMS, q2_min=400, detector=detector, seed=2, collinear=True)
    found = fit(
        events, estimator, detector=detector, **({"e_gamma_min": 1e-3} if estimator == "mode" else {})
    )
    for name in KINEMATICS:
        np.testing.assert_allclose(getattr(found, name), events.truth[name], rtol=0.02)
    np.testing.assert_allclose(found.extras["e_gamma"], events.truth["e_gamma"], atol=0.1)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_events_without_a_lepton_or_hadrons_are_invalid(estimator):
    good = [30.0, 2.3, 4.5, 22.0]
    bad = [[*good[:i], value, *good[i + 1 :]] for i in range(4) for value in (np.nan, np.inf, 0, -999)]
    found = fit(
        from_rows([good, *bad, [30, 2.3, -1, -1], [30, np.pi, 4.5, 22], [1e300, 2.3, 4.5, 22]]), estimator
    )
    assert found.valid.tolist() == [True] + [False] * 19
    assert all(np.isnan(extra[1:]).all() for extra in found.extras.values())
    assert len(fit(from_rows(np.empty((0, 4))), estimator)) == 0


def test_a_hadronic_sum_smeared_below_zero_is_a_measurement():
    events = from_rows([[31.0, 2.42, -0.1, 20.0], [27.4, 3.09, 0.3, -0.1]])
    assert (reference.mode_shortfall(events) < 0.01).all()
    assert np.abs(reference.mean_errors(events[:1], reference.brute_force(events[:1]))).max() < 0.1
    assert fit(events).valid.all()


@given(
    st.floats(1e-3, 1e4),
    st.floats(1e-6, 3.1415),
    st.floats(-100, 1e4),
    st.floats(-100, 1e4),
    st.sampled_from(ESTIMATORS),
)
def test_any_measurement_gives_physical_values_or_none(energy, theta, sigma, pt, estimator):
    found = fit(from_rows([[energy, theta, sigma, pt]]), estimator)
    if found.valid[0]:
        assert all(np.isfinite(extra[0]) and extra[0] >= 0 for extra in found.extras.values())
        assert found.y[0] <= 1
        assert found.x[0] < 1.5
        assert found.extras["e_gamma"][0] < BEAMS.e0


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_chunks_and_pickling_change_nothing(estimator):
    events, method = gaussian(20_000, 5), kinematic_fit("zeus-gaussian", estimator)
    whole = disfw.reconstruct(events, method)
    part = disfw.reconstruct(events[8001:8700], pickle.loads(pickle.dumps(method)))
    np.testing.assert_array_equal(part.x, whole.x[8001:8700])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"detector": None}, "has no model"),
        ({"detector": None, "estimator": "mode"}, "needs a detector"),
        ({"detector": "perfect"}, "no Gaussian likelihood"),
        ({"detector": "zues-gaussian"}, "Did you mean"),
        ({"detector": GaussianDetector(pt_stochastic=0)}, "above zero"),
        ({"prior": "II"}, 'estimator="mode"'),
        ({"estimator": "median"}, "'mean' or 'mode'"),
        ({"estimator": "mode", "prior": "IV"}, "option prior"),
        *(({"estimator": "mode", "e_gamma_min": value}, "must lie between") for value in (0, 30, np.nan)),
    ],
)
def test_wrong_options_are_refused(options, message):
    with pytest.raises(disfw.InputError, match=message):
        fit(gaussian(20_000, 5)[:3], **options)
