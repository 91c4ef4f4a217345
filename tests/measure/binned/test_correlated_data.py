"""Data whose bins share events, against pseudo-experiments made event by event."""

import numpy as np
import pytest
from scipy.stats import kstest
from unfolding_cases import METHODS, counts, poisson_data, smeared, tilted

import dis_framework as disfw

RESPONSE = smeared(5, 10, width=0.07, events=1e10)
TRUTH = tilted(RESPONSE, 2e4, 0.0)


def clustered(response, truth, random, events=2000):
    """Each event is rich or poor in hadrons, and prefers the low or the high bins."""
    expected = response.fold(truth) / events
    slopes = 0.9 * random.choice([-1, 1], (random.poisson(events), 1))
    richness = random.choice([0.2, 1.8], slopes.shape)
    entries = random.poisson(expected * richness * (1 + slopes * np.linspace(-1, 1, len(expected))))
    return counts(entries.sum(axis=0)), entries.T @ entries.astype(float)


@pytest.fixture(scope="module")
def toys():
    random = np.random.default_rng(1)
    return [clustered(RESPONSE, TRUTH, random) for _ in range(300)]


def least_squares(problem):
    return np.linalg.lstsq(problem.matrix, problem.signal)[0]


@pytest.mark.parametrize(
    ("method", "options"),
    [*((name, {}) for name in METHODS), ("tikhonov", {"tau": 0, "area": False}), (least_squares, {})],
)
def test_errors_are_the_scatter_of_pseudo_experiments(toys, method, options):
    results = [disfw.unfold(data, RESPONSE, method, covariance=matrix, **options) for data, matrix in toys]
    deviations = np.array([result.values - TRUTH[1:-1] for result in results])
    predicted = np.mean([result.covariances["data"] for result in results], axis=0)
    whitened = np.linalg.solve(np.linalg.cholesky(predicted), deviations.T)
    assert abs(np.cov(whitened) - np.eye(5)).max() < 0.25  # three sigma
    assert abs(whitened.mean(axis=1)).max() < 0.25
    ignoring = disfw.unfold(toys[0][0], RESPONSE, method, **options).covariances["data"]
    assert deviations.sum(axis=1).var() > 4 * ignoring.sum()
    if method != "bin-by-bin":
        assert kstest([result.refolded.p_value for result in results], "uniform").pvalue > 0.005


@pytest.mark.parametrize("method", METHODS[:4])
def test_the_default_damps_what_correlated_noise_hides_and_covers(method):
    """One mode, which plain counts would measure well, has an error of twice the spectrum."""
    response, random = smeared(6, 6, width=0.05), np.random.default_rng(2)
    truth = tilted(response, 1e5, 0.2)
    expected = response.fold(truth)
    mode = response.fold(truth * 2 * (-1) ** np.arange(8))
    covariance = np.diag(expected) + np.outer(mode, mode)
    result = disfw.unfold(
        counts(expected + 0.01 * random.normal() * mode), response, method, covariance=covariance
    )
    plain = disfw.unfold(counts(expected), response, tau=0, area=False, covariance=covariance)
    assert (plain.errors > 1.9 * truth[1:-1]).all()
    assert (abs(result.values - truth[1:-1]) < result.errors).all()
    if method != "bayes":  # which never does fewer than 20 iterations
        assert (result.errors < 0.6 * plain.errors).all()


def test_a_given_tau_minimises_the_chi2_of_the_whole_covariance(toys):
    data, covariance = toys[0]
    weights, matrix = np.linalg.inv(covariance[1:-1, 1:-1]), RESPONSE.matrix
    errors = np.linalg.inv(matrix.T @ weights @ matrix)
    result = disfw.unfold(data, RESPONSE, tau=0, area=False, covariance=covariance[1:-1, 1:-1])
    assert np.allclose(result.values, errors @ matrix.T @ weights @ data.values[1:-1], rtol=1e-4)
    assert np.allclose(result.covariances["data"], errors, rtol=1e-3)


@pytest.mark.parametrize("method", METHODS)
def test_one_event_in_two_empty_bins_and_a_diagonal_covariance(method):
    data = poisson_data(RESPONSE, TRUTH)
    same = disfw.unfold(data, RESPONSE, method, covariance=np.diag(data.values), toys=2)
    assert np.allclose(same.covariance, disfw.unfold(data, RESPONSE, method, toys=2).covariance)
    data.values[9:11] = 1
    covariance = np.diag(data.values)
    covariance[9:11, 9:11] = 1
    result = disfw.unfold(data, RESPONSE, method, covariance=covariance, toys=2)
    assert np.isfinite([*result.errors, result.refolded.chi2]).all()


@pytest.mark.parametrize(
    ("covariance", "message"),
    [
        (np.eye(7), r"shape \(12, 12\)"),
        (np.full((12, 12), np.nan), "NaN"),
        (np.tri(12), "not symmetric"),
        (2 - np.eye(12), "positive"),
    ],
)
def test_bad_covariances(covariance, message):
    with pytest.raises(disfw.InputError, match=message):
        disfw.unfold(poisson_data(RESPONSE, TRUTH), RESPONSE, covariance=covariance)
