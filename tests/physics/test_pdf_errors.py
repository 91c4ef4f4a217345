"""A set's uncertainty, against closed forms."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dis_framework as disfw
from dis_framework.physics.pdf_errors import ErrorRule


@pytest.mark.parametrize(
    ("error_type", "values", "expected"),
    [
        ("hessian", [10, 13, 9, 14, 12], (10, 1, 5)),  # the second pair pulls up on both sides
        ("symmhessian", [10, 13, 6], (10, 5, 5)),
        ("replicas", [0, 7, 10, 13], (10, 3, 3)),
        ("replicas+as", [0, 7, 10, 13, 6, 10], (10, 5, 3)),
        ("symmhessian+as+mc", [10, 11, 12, 8, 12, 11], (10, 5**0.5, 3)),
        ("symmhessian+#scale", [10, 13, 14], (10, 3, 5)),
        ("symmhessian+$scale", [10, 13, 14], (10, 5, 5)),
        ("symmhessian+a*#b", [10, 13, 11, 9, 6], (10, 5, 10**0.5)),
    ],
)
def test_each_kind_of_set(error_type, values, expected):
    assert ErrorRule(len(values), error_type).band(np.array(values, dtype=float)) == pytest.approx(expected)


@settings(derandomize=True, max_examples=30, deadline=None)
@given(
    st.integers(1, 8), st.sampled_from([(68.268949, 1), (90, 1.644854), (95.449974, 2)]), st.integers(0, 99)
)
def test_every_kind_gives_the_linear_propagation_of_one_covariance(count, level, seed):
    rng, (per_cent, sigmas) = np.random.default_rng(seed), level
    root, slopes = rng.normal(size=(count, count)), rng.normal(size=(count, 3))
    expected = np.sqrt(np.diag(slopes.T @ root.T @ root @ slopes))
    pairs = np.stack([root, -root], axis=1).reshape(-1, count)
    sets = {"symmhessian": sigmas * root, "hessian": sigmas * pairs, "replicas": (count - 0.5) ** 0.5 * pairs}
    for kind, steps in sets.items():
        values = 5 + np.vstack([np.zeros(count), steps]) @ slopes
        band = ErrorRule(len(values), kind, per_cent).band(values)
        np.testing.assert_allclose(band.edges, [5 - expected, 5 + expected], atol=1e-5)


def test_a_point_beyond_one_member_has_no_band():
    band = ErrorRule(3, "hessian").band(np.array([[1, 1], [2, np.nan], [0, 0]]))
    np.testing.assert_allclose(band.edges, [[0, np.nan], [2, np.nan]])


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ((4, "hessian"), "NumMembers: 4 does not fit"),
        ((3, "replicas+as"), "NumMembers: 3 does not fit"),
        ((1, "symmhessian"), "NumMembers: 1 does not fit"),
        ((3, "custom"), "unknown ErrorType 'custom'"),
        ((3, "hessian", 0.9), "in per cent"),
    ],
)
def test_a_description_that_cannot_be_right(rule, message):
    with pytest.raises(disfw.InputError, match=message):
        ErrorRule(*rule)
