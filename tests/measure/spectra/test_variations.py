"""From varied results to shifts."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from spectrum_cases import measured

import dis_framework as disfw
from dis_framework.measure.spectra.variations import (
    decorrelated,
    normalised_as,
    shifts_and_sides,
    uncorrelated,
)

NOMINAL = np.array([100.0, -200.0])


@pytest.mark.parametrize(
    ("changes", "shift"),
    [
        ([[3, -1]], [3, -1]),
        ([[3, -1], [-1, 5]], [2, -3]),
        ([[3, 1], [-1, 5]], [2, -2]),  # opposite in one bin is enough
        ([[5, 0.1], [4, -0.1]], [5, 0.1]),  # but not if the two would cancel wherever they matter
        ([[3, -1], [0, 0]], [3, -1]),
        ([[0, 0], [3, -1]], [-3, 1]),
        ([[3, 1], [-1e-9, -1e-9]], [3, 1]),  # the fit's rounding is no other side
        ([[1, 1], [3, 2]], [-3, -2]),
        ([[0, 0], [0, 0]], [0, 0]),
    ],
)
def test_the_shift_is_half_the_difference_or_the_larger_side(changes, shift):
    shifts, sides = shifts_and_sides(NOMINAL, {"s": list(NOMINAL + np.array(changes))})
    np.testing.assert_allclose(shifts["s"], shift)
    np.testing.assert_allclose(sides.get("s", changes), changes, atol=1e-12)
    assert ("s" in sides) == (len(changes) == 2)


@given(st.integers(0, 1000), st.floats(1e-6, 1e6))
def test_a_shift_scales_with_the_result_and_turns_with_its_sides(seed, factor):
    up, down = NOMINAL + np.random.default_rng(seed).normal(size=(2, 2))
    shifts = shifts_and_sides(NOMINAL, {"s": [up, down], "turned": [down, up]})[0]
    scaled = shifts_and_sides(factor * NOMINAL, {"s": [factor * up, factor * down]})[0]
    np.testing.assert_allclose([-shifts["turned"], scaled["s"] / factor], [shifts["s"]] * 2, atol=1e-9)


def test_more_luminosity_is_less_cross_section():
    np.testing.assert_allclose(normalised_as(disfw.Variation(luminosity=1.01), NOMINAL), NOMINAL / 1.01, 2e-4)
    np.testing.assert_allclose(normalised_as(disfw.Variation(factor=1.01), NOMINAL), NOMINAL * 1.01)


def test_an_uncorrelated_systematic_keeps_its_errors_and_loses_its_correlations():
    names = uncorrelated({"scale": [disfw.Variation(correlated=False)], "luminosity": [disfw.Variation()]})
    before = measured(1)
    after, shift = decorrelated(before, names), before.shifts["scale"]
    np.testing.assert_allclose(
        after.covariance, before.covariance - np.outer(shift, shift) + np.diag(shift**2)
    )
    assert (list(after.shifts), after.sides) == (["luminosity", "own 1"], {})
