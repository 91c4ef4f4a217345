import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate

import dis_framework as disfw
from dis_framework import theory
from dis_framework.physics import radiation
from dis_framework.physics.integration import integrals, integrated_cross_section
from dis_framework.physics.structure import allm97

BEAMS = disfw.Beams(27.5, 920)


def test_allm97_meets_the_measured_photoproduction_cross_section():
    """H1 found 165 ± 11 μb at W = 200 GeV (Z. Phys. C 69 (1995) 27)."""
    q2 = np.array(1e-8)
    microbarn = 4 * np.pi**2 / 137.036 * allm97(q2 / (q2 + 200**2), q2) / q2 * 389.38
    assert microbarn == pytest.approx(165, abs=11)


@pytest.mark.parametrize("beta", [0.01, 0.05, 0.1])
def test_the_radiator_is_normalised(beta):
    area = integrate.quad(
        lambda u: beta * radiation.hard_factor(1 - u, beta), 0, 1, weight="alg", wvar=(beta - 1, 0)
    )
    assert area[0] == pytest.approx(1)


@pytest.mark.parametrize("radiative", [False, True])
def test_a_bin_cut_by_y_limits_against_monte_carlo(radiative):
    rng, count = np.random.default_rng(1), 2_000_000
    x, q2 = rng.uniform(0.002, 0.02, count), rng.uniform(150, 400, count)
    beta = (np.log(q2 / 0.511e-3**2) - 1) / (137.036 * np.pi)
    z = 1 - rng.power(beta) if radiative else np.ones(count)
    y = q2 / (x * z * BEAMS.s)
    density = 2 * np.pi * 0.38938e9 / 137.036**2 / (x * q2**2) * (1 + (1 - y) ** 2) * allm97(x, q2)
    expected = 0.018 * 250 * np.average(density * (y > 0.2) * (y < 0.7), weights=1 + z * z)
    found = integrated_cross_section(allm97, BEAMS, (0.002, 0.02), (150, 400), (0.2, 0.7), radiative)
    assert found == pytest.approx(expected, rel=4e-3)


@given(st.floats(1e-3, 0.999), st.floats(0.002, 0.07))
def test_the_moments_of_the_radiator(z, beta):
    def moment(power):
        def density(loss):
            return beta * radiation.hard_factor(1 - loss, beta) / (1 - loss) ** power

        return integrate.quad(density, 0, 1 - z, weight="alg", wvar=(beta - 1, 0))[0]

    np.testing.assert_allclose(
        radiation.inverse_moments(np.array(z), beta), list(map(moment, range(3))), 2e-4
    )


@given(
    st.floats(1e-4, 0.9), st.floats(4, 2e4), st.floats(0.01, 0.99), st.sampled_from(["neutral", "charged"])
)
def test_the_parts_of_a_region_add_up(x, q2, y, current):
    herapdf, effects = theory("herapdf2.0"), (True, True, current)
    parts = [(a, b, c) for a in ((0, x), (x, 1)) for b in ((3, q2), (q2, np.inf)) for c in ((0, y), (y, 1))]
    whole = integrals(herapdf, BEAMS, (0, 1), (3, np.inf), (0, 1), *effects)
    added = np.sum(integrals(herapdf, BEAMS, *zip(*parts, strict=True), *effects), axis=1, keepdims=True)
    np.testing.assert_allclose(added, whole, rtol=1e-3)  # the theory jumps at the bottom mass


def test_regions_that_are_empty_or_out_of_range():
    x, q2 = [(1e-5, 1e-4), (0.1, 0.2), (0.1, 0.2), (0.2, 0.2)], [(100, 200), (1, 10), (2, 10), (2, 10)]
    found = integrals(theory("herapdf2.0"), BEAMS, x, q2, radiative=True)
    np.testing.assert_array_equal(np.sign(found), 2 * [[0, np.nan, 1, 0]])


def test_against_djangoh(reference_data):
    file = reference_data / "theory/qed/djangoh_by_method_27.6x920_q2_200.csv"
    rows = np.genfromtxt(file, delimiter=",", names=True)
    x, y = (np.c_[rows[f"{name}_lo"], rows[f"{name}_hi"]] for name in "xy")
    found = integrals(theory("allm97"), disfw.Beams(27.6, 920), x, (200, np.inf), y)
    np.testing.assert_allclose(found.born, rows["born_pb"], rtol=3e-4)


def test_a_fixed_target_against_djangoh(reference_data):
    rows = np.genfromtxt(reference_data / "fixed/djangoh_e10.6_bins.csv", delimiter=",", names=True)
    x, q2 = (np.c_[rows[f"{name}_lo"], rows[f"{name}_hi"]] for name in ("x", "Q2"))
    found = integrals(theory("allm97"), disfw.Beams.parse("10.6xfixed"), x, q2, (0, 0.9), w=(2, np.inf))
    np.testing.assert_allclose(found.born, rows["born_pb"], rtol=1e-3)


@pytest.mark.parametrize("beams", ["5x41", "10x100", "18x275", "27.6x920"])
def test_the_masses_move_a_colliders_cross_section_by_under_a_permille(beams):
    """Up to Q² = s/2, against the massless formula with s = 4 E₀ Eₚ."""
    stated = disfw.Beams.parse(beams)
    s = 4 * stated.e0 * stated.ep
    x, y = np.meshgrid(np.geomspace(1e-3, 0.7, 20), np.linspace(0.05, 0.7, 14))
    q2 = x * y * s
    massless = 2 * np.pi * 0.3893794e9 / 137.036**2 / (x * q2**2) * (1 + (1 - y) ** 2) * allm97(x, q2)
    np.testing.assert_allclose(theory("allm97").differential(x, q2, beams), massless, rtol=1e-3)
