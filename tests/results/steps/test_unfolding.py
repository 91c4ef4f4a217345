"""Step 2, against the inverse of a 2 × 2 matrix."""

import numpy as np
import pytest
from step_cases import GENERATED, INVERSION, MIGRATIONS, MISSES, RESPONSE, simulation, sums_of

import dis_framework as disfw
from dis_framework.results.steps.inputs import observed_data, set_up
from dis_framework.results.steps.unfolding import estimate_of

TRUE, BACKGROUND, INVERSE = np.array([9000, 12_000]), np.array([300, 100]), np.linalg.inv(RESPONSE)
DATA = RESPONSE @ TRUE + BACKGROUND


def estimate(varied, **options):
    setup = set_up(sums_of(DATA, simulation(background=BACKGROUND), varied=varied))
    return estimate_of(setup, observed_data(setup), INVERSION._replace(**options))


def test_the_values_and_the_jacobian_are_those_of_the_inverse():
    nominal = estimate({})
    np.testing.assert_allclose(nominal.unfolded.values, TRUE)
    np.testing.assert_allclose(nominal.jacobian, INVERSE)


@pytest.mark.parametrize("refit", [True, False])
def test_a_variation_is_unfolded_again_or_taken_to_first_order(refit):
    moved = MIGRATIONS + np.array([[-300, 50], [100, -250]])
    response = moved / GENERATED
    varied = {
        "scale:up": simulation(moved, GENERATED - moved.sum(axis=0), BACKGROUND),
        "more:up": simulation(background=2 * BACKGROUND),
        "spectrum:up": simulation(MIGRATIONS * [2, 1], MISSES * [2, 1], BACKGROUND),
    }
    values = estimate(varied, refit_variations=refit).varied
    exact, first_order = (
        np.linalg.solve(response, DATA - BACKGROUND),
        TRUE - INVERSE @ (response - RESPONSE) @ TRUE,
    )
    np.testing.assert_allclose(values["scale:up"], exact if refit else first_order)
    np.testing.assert_allclose(values["more:up"], TRUE - INVERSE @ BACKGROUND)
    np.testing.assert_allclose(values["spectrum:up"], TRUE)


@pytest.mark.parametrize("refit", [True, False])
def test_a_variation_that_empties_a_bin_is_refused_by_name(refit):
    varied = {"cut:up": simulation(MIGRATIONS * [1, 0], MISSES * [1, 0])}
    with pytest.raises(
        disfw.InputError, match=r"systematic cut: its simulation has no events in .*1 ≤ u < 2"
    ):
        estimate(varied, refit_variations=refit)
