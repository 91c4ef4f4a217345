"""The rule J (Σ w² n nᵀ) Jᵀ, against the sum over events of how each one moves the result."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

import dis_framework as disfw
from dis_framework.measure.spectra.covariances import Covariances, diagonal, picking
from dis_framework.measure.spectra.entry_covariance import EntryProducts, EntrySource, Term
from dis_framework.model.matrices import ROWS_AT_ONCE

SIZES, EVENTS = {"a": 4, "b": 7, "c": 3}, 40


def events(random, rate, key="events", without=None):
    """Each level's w n by event, and their products in one order."""
    weights = random.normal(1, 0.7, (EVENTS, 1))
    n = {level: weights * random.poisson(rate, (EVENTS, size)) for level, size in SIZES.items()}
    pairs = [(a, b) for a in n for b in n if a <= b and (a, b) != without]
    return n, EntryProducts(key, {(a, b): csr_array(n[a].T @ n[b]) for a, b in pairs})


def source(random, n, products, levels, size=5):
    """With how each event moves it. Every second term has no Jacobian."""
    terms, moves = [], 0
    for number, level in enumerate(levels):
        jacobian = None if number % 2 else random.normal(size=(size, 6))
        mapping = random.integers(-1, 2, (size if number % 2 else 6, SIZES[level])).astype(float)
        terms.append(Term(level, csr_array(mapping), jacobian))
        moves = moves + (mapping if jacobian is None else jacobian @ mapping) @ n[level].T
    return EntrySource("data", products, terms), moves


levels = st.lists(st.sampled_from("abc"), min_size=1, max_size=3)


@given(st.integers(0, 1000), st.sampled_from([0.01, 1]), levels, levels, st.booleans())
def test_any_linear_map_of_two_results_has_the_covariance_of_its_events(seed, rate, first, second, is_dense):
    random = np.random.default_rng(seed)
    n, products = events(random, rate)
    terms, total = [], 0
    for own in (first, second):
        one, moves = source(random, n, products, own)
        outer = diagonal(random.normal(size=3)) @ picking(random.integers(5, size=3), 5)
        outer = random.normal(size=(3, 5)) if is_dense else outer
        terms.append((Covariances.of_sources([one]), outer))
        total = total + outer @ moves
    np.testing.assert_allclose(Covariances.mapped(terms).variances("data"), (total**2).sum(axis=1), atol=1e-8)
    np.testing.assert_allclose(Covariances.mapped(terms)["data"], total @ total.T, atol=1e-8)


def test_more_rows_than_are_taken_at_once():
    random = np.random.default_rng(1)
    one, moves = source(random, *events(random, 1), "ab", size=ROWS_AT_ONCE + 3)
    np.testing.assert_allclose(Covariances.of_sources([one]).variances("data"), (moves**2).sum(axis=1))
    np.testing.assert_allclose(Covariances.of_sources([one])["data"], moves @ moves.T, atol=1e-8)


def test_other_events_are_independent():
    random = np.random.default_rng(2)
    (one, first), (other, second) = (source(random, *events(random, 1, key), "a") for key in (1, 2))
    np.testing.assert_allclose(
        Covariances.of_sources([one, other])["data"], first @ first.T + second @ second.T
    )


def test_a_block_that_was_not_recorded_is_refused_with_the_remedy():
    random = np.random.default_rng(3)
    n, products = events(random, 1, without=("a", "c"))
    a, b, c = (source(random, n, products, level)[0] for level in "abc")
    assert (a.knows(b), c.knows(b), a.knows(c), c.knows(a)) == (True, True, False, False)
    with pytest.raises(disfw.InputError, match="under correlate"):
        Covariances.of_sources([a, c])["data"]
