"""Step 3, against closed forms and numerical derivatives for a 2 × 2 response."""

import numpy as np
import pytest
from step_cases import GENERATED, INVERSION, MIGRATIONS, MISSES, RESPONSE, simulation, sums_of

import dis_framework as disfw
from dis_framework.results.steps.inputs import observed_data, set_up
from dis_framework.results.steps.uncertainties import counts_with_errors, error_sources
from dis_framework.results.steps.unfolding import estimate_of

TRUE, BACKGROUND, INVERSE = np.array([9000, 12_000]), np.array([300, 100]), np.linalg.inv(RESPONSE)
DATA = RESPONSE @ TRUE + BACKGROUND


def counts(systematics=None, is_projection=False, data=DATA, **sums):
    setup = set_up(sums_of(data, simulation(background=BACKGROUND), **sums))
    data = observed_data(setup)
    estimate = estimate_of(setup, data, INVERSION)
    sources = error_sources(setup, data, estimate)
    return counts_with_errors(setup, estimate, sources, systematics or {}, is_projection=is_projection)


@pytest.mark.parametrize("products", [np.diag(DATA), np.array([[3, 1], [1, 2]]) * 5000])
def test_the_data_and_the_background_go_through_the_inverse(products):
    covariances = counts(covariance=products).covariances
    np.testing.assert_allclose(covariances["data"], INVERSE @ products @ INVERSE.T, rtol=2e-3)
    np.testing.assert_allclose(covariances["background"], INVERSE @ np.diag(BACKGROUND) @ INVERSE.T)


@pytest.mark.parametrize("ratios", [[0.7, 0.7], [0.9, 1.2], [0.7, 1.8]])
def test_the_response_error_is_that_of_one_more_event_in_each_cell(ratios):
    true = GENERATED * ratios

    def unfolded(table):
        return np.linalg.solve(table[:2] / table.sum(axis=0), RESPONSE @ true)

    table = np.vstack([MIGRATIONS, MISSES])
    slopes = np.array([unfolded(table + step.reshape(3, 2)) - true for step in np.eye(6)])
    expected = slopes.T @ np.diag(table.ravel()) @ slopes
    stated = counts(data=RESPONSE @ true + BACKGROUND).covariances["response"]
    np.testing.assert_allclose(stated, expected, rtol=0.002)


def test_a_projection_shows_the_simulations_errors_apart():
    measured, projected = counts(), counts(is_projection=True)
    assert (list(projected.covariances), list(projected.apart)) == (["data"], ["response", "background"])
    np.testing.assert_allclose(projected.apart["response"], measured.covariances["response"])
    np.testing.assert_allclose(projected.errors, measured.statistical_errors)


def test_each_variation_becomes_a_shift():
    systematics = {
        "luminosity": [disfw.Variation(luminosity=1.02), disfw.Variation(luminosity=0.99)],
        "factor": [disfw.Variation(factor=1.05)],
        "more": [disfw.Variation(scales={"b": 2})],
    }
    spectrum = counts(systematics, varied={"more:up": simulation(background=2 * BACKGROUND)})
    np.testing.assert_allclose(spectrum.sides["luminosity"], [-0.02 * TRUE, 0.01 * TRUE])
    shifts = [-0.015 * TRUE, 0.05 * TRUE, -INVERSE @ BACKGROUND]
    np.testing.assert_allclose([spectrum.shifts[name] for name in systematics], shifts, atol=1e-9)


def test_a_simulation_with_no_scale_is_scaled_to_the_result():
    np.testing.assert_allclose(counts().simulation, GENERATED)
    np.testing.assert_allclose(counts(is_absolute=False).simulation, GENERATED * TRUE.sum() / GENERATED.sum())
