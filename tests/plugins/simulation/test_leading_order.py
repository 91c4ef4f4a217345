import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

import dis_framework as disfw
from dis_framework import theory
from dis_framework.physics.couplings import running
from dis_framework.physics.integration import integrals
from dis_framework.physics.structure import allm97
from dis_plugins.simulation import lepton_line

HERA = disfw.Beams(27.5, 920)
ALPHA, PICOBARN = 1 / 137.036, 0.389379e9


def test_cross_section_of_a_structure_function_with_a_closed_form():
    # With F₂ = x the integral of Y₊ over x from a = Q²/s to 1 is 2 − a + 2a ln a − a².
    def primitive(a):
        return -2 / a - np.log(a) + np.log(a) ** 2 - a

    events = disfw.simulate(
        20_000, HERA, q2_min=100, q2_max=5000, isr=False, f2=lambda x, q2: x, running_alpha=False
    )
    low, high = primitive(100 / HERA.s), primitive(5000 / HERA.s)
    expected = 2 * np.pi * ALPHA**2 * PICOBARN / HERA.s * (high - low)
    assert events.origin.cross_section == pytest.approx(expected, rel=1e-5)
    assert (
        stats.kstest(events.truth["q2"], lambda q2: (primitive(q2 / HERA.s) - low) / (high - low)).pvalue
        > 0.01
    )


@pytest.mark.parametrize(("beams", "q2_min"), [(HERA, 400), (disfw.Beams(10, 100, 0, "mu+"), 2)])
def test_cross_section_and_spectra_against_a_quasi_random_integral(beams, q2_min):
    u = stats.qmc.Sobol(3, seed=1).random_base2(19).T
    span = np.log(beams.s / q2_min)
    q2, x = q2_min * np.exp(span * u[0]), np.exp(-span * u[1])
    beta = ALPHA / np.pi * (np.log(q2 / beams.lepton_type.mass**2) - 1)
    z = np.maximum(1 - u[2] ** (1 / beta), 1e-12)
    y = q2 / (x * z * beams.s)
    betas = np.linspace(beta.min(), beta.max(), 9)
    norms = [b * integrate.quad(lambda z: 1 + z * z, 0, 1, weight="alg", wvar=(0, b - 1))[0] for b in betas]
    weight = 2 * np.pi * ALPHA**2 * PICOBARN / q2 * (1 + (1 - y) ** 2) * allm97(x, q2) * span**2 * (y < 1)
    weight *= running(q2) * (1 + z * z) / np.interp(beta, betas, norms)

    events = disfw.simulate(100_000, beams, q2_min=q2_min, seed=2)
    assert events.origin.cross_section == pytest.approx(weight.mean(), rel=2e-3)
    for name, values in (("x", x), ("y", y), ("q2", q2), ("e_gamma", (1 - z) * beams.e0)):
        cuts = np.quantile(events.truth[name], shares := np.array([0.05, 0.3, 0.6, 0.9, 0.97, 0.995]))
        kept = cuts > 1e-9
        expected = np.array([weight[values < cut].sum() / weight.sum() for cut in cuts])
        errors = np.sqrt(shares * (1 - shares) / len(events))
        assert (np.abs(expected - shares) < 4 * errors)[kept].all(), name


@given(st.floats(5, 60), st.floats(41, 7000), st.floats(1, 100), st.integers(0, 2**32))
def test_events_obey_the_kinematics(lepton, hadron, q2_min, seed):
    events = disfw.simulate(
        200, disfw.Beams(lepton, hadron), q2_min=q2_min, q2_max=3 * q2_min, seed=seed, collinear=True
    )
    truth, found = events.truth, disfw.reconstruct(events, "isigma")
    assert ((q2_min <= truth["q2"]) & (truth["q2"] <= 3 * q2_min) & (truth["y"] < 1) & (truth["x"] < 1)).all()
    s = events.beams.s * (1 - truth["e_gamma"] / lepton)
    np.testing.assert_allclose(truth["q2"], s * truth["x"] * truth["y"])
    assert found.valid.all()
    # The method neglects the masses, which tell most where the lepton is left with little.
    neglected = 0.938**2 * (2 / (s * (1 - truth["y"])) + 1 / (2 * hadron**2))
    for name in ("x", "y", "q2"):
        assert (abs(getattr(found, name) / truth[name] - 1) < neglected).all()


@pytest.mark.parametrize(("current", "lepton"), [("neutral", "e-"), ("neutral", "e+"), ("charged", "e+")])
def test_events_follow_a_theory_with_z_or_w_exchange(current, lepton):
    beams, herapdf = disfw.Beams(27.5, 920, 0, lepton), theory("herapdf2.0")
    events = disfw.simulate(100_000, beams, q2_min=3000, theory="herapdf2.0", current=current, isr=False)
    u = stats.qmc.Sobol(2, seed=1).random_base2(17).T
    span = np.log(beams.s / 3000)
    q2, x = 3000 * np.exp(span * u[0]), np.exp(-span * u[1])
    weight = np.nan_to_num(herapdf.differential(x, q2, beams, current)) * x * q2 * span**2 / len(x)
    weight *= running(q2) if current == "neutral" else 1
    assert events.origin.cross_section == pytest.approx(weight.sum(), rel=2e-3)
    edges = [0, 0.2, 0.4, 0.6, 0.8, 1], [3000, 5000, 10_000, 20_000, beams.s]
    counts = np.histogram2d(events.truth["y"], events.truth["q2"], edges)[0]
    expected = np.histogram2d(q2 / (x * beams.s), q2, edges, weights=weight)[0] * len(events) / weight.sum()
    assert (abs(counts - expected) <= 4 * np.sqrt(expected + 1) + 0.005 * expected).all()
    assert np.isnan(events.measured["lepton_energy"]).all() == (current == "charged")


def test_radiative_events_fill_bins_as_the_born_correction_assumes():
    events = disfw.simulate(400_000, HERA, q2_min=10, theory="herapdf2.0")
    y = np.array([0, 0.01, 0.1, 0.5, 0.8, 1])
    shares = np.histogram(events.truth["y"], y)[0] / len(events)
    found = integrals(theory("herapdf2.0"), HERA, (0, 1), (10, np.inf), np.c_[y[:-1], y[1:]], True, True)
    expected = found.observed / events.origin.cross_section
    assert (abs(shares - expected) < 3.5 * np.sqrt(expected / len(events))).all()


@given(st.integers(0, 2**32), st.sampled_from(["e-", "mu+"]), st.booleans())
def test_photons_leave_the_hadronic_vertex_as_it_is(seed, species, charged_lepton):
    rng, beams = np.random.default_rng(seed), disfw.Beams(18, 275, 0, species)
    y, loss, phi = rng.uniform(0.001, 0.98, (3, 2000))  # beyond, a muon has no room at Q² = 1 GeV²
    q2 = 10 ** rng.uniform(0, 3, 2000)
    vertex = lepton_line.Vertex(beams, 36 * (1 - loss), y, q2, loss, phi)
    line = lepton_line.radiating(vertex, rng, charged_lepton)

    def momentum(ray):
        pt = ray.sigma * ray.slope
        return np.array([pt.real, pt.imag, ray.energy() - ray.sigma, ray.energy()])

    incoming = np.array([[0], [0], [-18], [18]]) - momentum(line.photons[0])
    q = incoming - momentum(line.lepton) - momentum(line.photons[1])
    np.testing.assert_allclose((q[:3] ** 2).sum(axis=0) - q[3] ** 2, vertex.pt2 / (1 - y), rtol=1e-6)
    np.testing.assert_allclose((q[3] - q[2]) / (incoming[3] - incoming[2]), y, rtol=1e-6)
    np.testing.assert_allclose(line.hadrons_sigma, q[3] - q[2], rtol=1e-6)


def test_only_photons_in_the_beam_pipe_are_lost():
    bare, dressed, collinear = (
        disfw.simulate(50_000, HERA, q2_min=200, **options)
        for options in ({"cone": 0}, {}, {"collinear": True})
    )
    np.testing.assert_array_equal(bare.truth["x"], collinear.truth["x"])
    assert np.nanmin(dressed.measured["lepton_energy"] - bare.measured["lepton_energy"]) == 0
    assert np.nanmax(dressed.measured["lepton_energy"] - bare.measured["lepton_energy"]) > 20
    measured = bare.measured
    delta = measured["hfs_sigma"] + measured["lepton_energy"] * (1 - np.cos(measured["lepton_theta"]))
    lost = np.isclose(delta, 2 * (HERA.e0 - bare.truth["e_gamma"]))
    assert (lost | np.isclose(delta, 2 * HERA.e0)).mean() > 0.999  # the lepton may recoil into the pipe
    # (Eθ)² runs over the logarithm L = ln(Q²/m²) − 1 up to Q²/(1 − y), and the pipe ends at θ = 2e⁻⁴.
    hard = (bare.truth["e_gamma"] > 1) & (bare.truth["y"] < 0.5)
    q2, y = bare.truth["q2"][hard], bare.truth["y"][hard]
    seen = np.log(q2 / (1 - y) / (2 * HERA.e0 * np.exp(-4)) ** 2) / (np.log(q2 / 0.511e-3**2) - 1)
    assert 1 - lost[hard].mean() == pytest.approx(seen.mean(), abs=0.02)


def test_the_events_say_what_they_are():
    usual, born = (
        disfw.simulate(5, HERA, q2_min=10, isr=effects, running_alpha=effects).origin
        for effects in (True, False)
    )
    assert (usual.radiative, usual.running_alpha, born.radiative, born.running_alpha) == (
        True,
        True,
        False,
        False,
    )


def test_the_seed_fixes_the_events():
    first, again, other = (disfw.simulate(50, HERA, q2_min=10, seed=seed).truth["x"] for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert not np.isin(first, other).any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "'q2_min' is required"),
        ({"q2_min": 0}, "0 < q2_min < q2_max"),
        ({"q2_min": 1e6}, "no room"),
        ({"q2_min": 10, "f2": lambda x, q2: 0.5 - x}, "not negative"),
        ({"q2_min": 1, "theory": "herapdf2.0"}, "is q2_min inside its range"),
        ({"q2_min": 10, "theory": "allm97", "f2": allm97}, "either f2 or theory"),
        ({"q2_min": 10, "theory": "allm97", "current": "charged"}, "no charged current"),
        ({"q2_min": 10, "cone": -1}, "cone is a ΔR"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(disfw.InputError, match=message):
        disfw.simulate(10, HERA, **options)
