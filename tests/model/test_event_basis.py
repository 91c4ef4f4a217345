import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dis_framework.model.event_basis import EventBasis


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(1, 5), st.integers(0, 400), st.booleans(), st.integers(0, 100))
def test_the_functions_are_products_of_cosines_of_the_ranks(count, size, with_nan, seed):
    random = np.random.default_rng(seed)
    values, weights = random.lognormal(size=(2500, count)), random.normal(1, 1, 2500)
    values[:, 0] = np.round(values[:, 0])
    values[: 100 * with_nan, -1] = np.nan
    basis = EventBasis.of(values[:2000], weights[:2000], size, finest=seed % 60)
    assert (basis.frequencies.max(axis=0)[1:] >= seed % 60).all()
    ranks = np.array([np.interp(*scale) for scale in zip(values.T, basis.knots, basis.places, strict=True)])
    expected = [np.ones(2500)] + [np.isnan(values).any(axis=1)] * with_nan
    for term in basis.frequencies:
        factors = [
            2**0.5 * np.cos(np.pi * k * ranks[a]) - basis.means[a, k - 1] for a, k in enumerate(term) if k
        ]
        expected.append(np.nan_to_num(np.prod(factors, axis=0)))
    expected = np.array(expected)
    assert abs(basis.combined(values, np.eye(len(basis))) - expected).max() < 1e-3
    assert basis.sums(values, weights) == pytest.approx(expected @ weights, abs=0.2)
    assert abs(basis.products(values, weights**2) - (expected * weights**2) @ expected.T).max() < 1
    singles = expected[1 + with_nan :][(basis.frequencies > 0).sum(axis=1) == 1]
    assert singles[:, :2000] @ abs(weights[:2000]) == pytest.approx(0, abs=0.2)
