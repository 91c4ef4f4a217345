import numpy as np
import pytest
from scipy import integrate

import dis_framework as disfw
from dis_framework.physics import radiation
from dis_framework.physics.integration import integrated_cross_section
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
