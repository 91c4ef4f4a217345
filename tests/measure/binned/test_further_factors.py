"""The fit of the reweighting in further quantities, on events whose weights are known."""

import numpy as np
import pytest

from dis_framework.measure.binned.further import MAX_SPREAD, Moments, further_factors

RANDOM = np.random.default_rng(1)
TRUE = RANDOM.uniform(-1, 1, (2, 50_000)) + np.array([[3], [-40]])
MEASURED = np.array([[1.2, 0.3], [0, 0.8]]) @ TRUE + RANDOM.normal(0, 0.2, TRUE.shape)
ONES = np.ones(TRUE.shape[1])
TILT = 1 + 0.3 * (TRUE[0] - TRUE[0].mean()) - 0.2 * (TRUE[1] - TRUE[1].mean())


def moments(weights, *features):
    vectors = np.vstack([np.ones(len(weights)), *features])
    return Moments(vectors * weights @ vectors.T, weights @ weights)


@pytest.mark.parametrize(
    "weights", [ONES, RANDOM.exponential(size=len(ONES)), RANDOM.normal(1, 1, len(ONES))]
)
def test_the_weights_that_made_the_data_come_back(weights):
    factors = further_factors(
        moments(weights, MEASURED, TRUE), moments(7 * weights * TILT, MEASURED), [], TRUE
    )
    np.testing.assert_allclose(factors, TILT, atol=0.025)


def test_backgrounds_are_subtracted():
    background = moments(0.3 * ONES, MEASURED + 1)
    data = Moments(moments(TILT, MEASURED).products + background.products, len(ONES))
    factors = further_factors(moments(ONES, MEASURED, TRUE), data, [background], TRUE)
    np.testing.assert_allclose(factors, TILT, atol=0.025)


def test_constant_repeated_and_lacking_features_change_nothing():
    def padded(features, last):
        return np.vstack([features, 0.1 * ONES, 0 * ONES, features[0], last])

    simulation = moments(ONES, padded(MEASURED, TRUE[0] ** 2), padded(TRUE, 0 * ONES))
    factors = further_factors(
        simulation, moments(TILT, padded(MEASURED, 0 * ONES)), [], padded(TRUE, 0 * ONES)
    )
    plain = further_factors(moments(ONES, MEASURED, TRUE), moments(TILT, MEASURED), [], TRUE)
    np.testing.assert_allclose(factors, plain, atol=1e-8)


def test_a_wrong_detector_gives_bounded_weights():
    factors = further_factors(moments(ONES, MEASURED, TRUE), moments(ONES, MEASURED + 10), [], TRUE)
    assert factors.std() == pytest.approx(MAX_SPREAD, rel=0.1)
    assert factors.min() > 0


def test_the_weights_level_off_far_from_the_selected_events():
    far = TRUE.mean(axis=1, keepdims=True) + np.array([[10, 1000], [0, 0]])
    near, beyond = further_factors(moments(ONES, MEASURED, TRUE), moments(TILT, MEASURED), [], far)
    assert near == pytest.approx(beyond)
    assert near < 2


@pytest.mark.parametrize("count", [0, 1, 2])
def test_hardly_any_data_change_hardly_anything(count):
    data = moments(ONES[:count], MEASURED[:, :count])
    assert further_factors(moments(ONES, MEASURED, TRUE), data, [], TRUE).std() < 0.15
