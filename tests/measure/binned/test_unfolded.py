import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import kstest
from unfolding_cases import METHODS, counts, poisson_data, smeared, tilted

import dis_framework as disfw


def with_fakes():
    """Few simulated events, measured flow rows, and fakes in the edge bins."""
    response = smeared(4, 4, width=0.06, events=2e4, flow=True)
    fakes = np.zeros((6, 6))
    fakes[1:3, 1], fakes[4, 4] = [3000, 500], 1000
    return replace(response, fakes=counts(fakes, 2 * fakes), measure_flow=True)


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("tikhonov", {"tau": 0.005}),
        ("poisson", {"tau": 0}),
        ("bayes", {"iterations": 3}),
        ("bayes", {"iterations": 2000}),
        ("bayes", {"iterations": 3, "prior": "flat"}),
        ("svd", {"k": 3}),
        ("bin-by-bin", {}),
    ],
)
def test_response_covariance_is_that_of_moving_each_simulated_count(method, options):
    response = with_fakes()
    data = poisson_data(response, tilted(response, 1e4))
    result = disfw.unfold(data, response, method, toys=2000, **options)
    effects = []
    for part in ("migrations", "misses", "fakes"):
        values, variances = getattr(response, part)
        for cell in zip(*np.nonzero(variances > 1e-3), strict=True):
            moved = values.copy()
            moved[cell] += 1e-4 * np.sqrt(variances[cell])
            other = replace(response, **{part: counts(moved, variances)})
            # At a fixed k, the strength of svd would follow the response.
            again = (
                result.repeat(data, other)
                if method == "svd"
                else disfw.unfold(data, other, method, **options).values
            )
            effects.append((again - result.values) / 1e-4)
    expected = np.transpose(effects) @ np.array(effects)
    by_toys = method == "bin-by-bin" or "prior" in options
    scale = np.sqrt(np.outer(expected.diagonal(), expected.diagonal()))
    assert abs((result.covariances["response"] - expected) / scale).max() < (0.12 if by_toys else 0.005)


@pytest.mark.parametrize("method", METHODS)
def test_shifts_have_the_sign_and_size_of_a_refit(method):
    response = smeared(6, 6, width=0.03)
    template = counts(np.full(8, 500.0))
    data = counts(response.fold(tilted(response, 1e5, 0.1)) + template.values)
    seen = response.migrations.values
    shifted = replace(
        response,
        migrations=counts(1.01 * seen),
        misses=counts(response.misses.values - 0.01 * seen.sum(axis=0)),
    )

    def unfold(response, scale, error=0, **more):
        return disfw.unfold(
            data, response, method, backgrounds={"b": disfw.Background(template, scale, error)}, **more
        )

    result = unfold(response, 1, 0.1, shifts={"efficiency": shifted})
    assert np.allclose(result.shifts["b"], unfold(response, 1.1).values - result.values, rtol=0.02)
    assert np.allclose(result.shifts["efficiency"], unfold(shifted, 1).values - result.values, rtol=0.02)
    assert (result.shifts["b"] < 0).all()
    assert np.allclose(sum(result.covariances.values()), result.covariance)
    assert {"data", "response", "background", "b", "efficiency"} <= set(result.covariances)


@pytest.mark.parametrize("method", METHODS)
def test_a_bin_that_is_never_reconstructed_is_not_a_number(method):
    response = smeared(5, 5)
    response.migrations.values[:, 2] = response.migrations.variances[:, 2] = 0
    result = disfw.unfold(poisson_data(response, response.generated), response, method)
    assert result.unmeasured.tolist() == [2]
    for array in (result.values, result.errors, result.hist.values(), result.global_correlations):
        assert np.isnan(array).tolist() == [False, True, False, False, False]
    assert "not measured" in str(result)


def test_p_value_of_refolding_is_uniform_and_spots_a_wrong_response():
    response = smeared(events=1e10)
    truth = tilted(response, 2e4)
    fits = [disfw.unfold(poisson_data(response, truth, seed), response).refolded for seed in range(300)]
    assert fits[0].ndf == pytest.approx(8)
    assert kstest([fit.p_value for fit in fits], "uniform").pvalue > 0.01
    comb = poisson_data(response, truth).values * (1 + 0.1 * (np.arange(18) % 2))
    assert disfw.unfold(counts(comb), response).refolded.p_value < 1e-3


def test_a_square_response_has_no_p_value_and_a_unit_influence():
    response = smeared(5, 5)
    result = disfw.unfold(poisson_data(response, response.generated), response)
    assert (result.refolded.p_value, result.tau) == (None, 0)
    assert np.allclose([result.influence_trace, result.influence_pearson], [5, 1])
    assert (
        disfw.unfold(counts(result.refolded.values[[0, *range(5), 0]]), response, tau=1).influence_pearson
        < 0.8
    )


def test_views_pickling_and_printing():
    response = smeared(flow=True)
    response = replace(response, truth=replace(response.truth, names=("<b>",)))
    result = pickle.loads(pickle.dumps(disfw.unfold(poisson_data(response, response.generated), response)))
    assert np.array_equal(result.hist.values(flow=True), result.with_flow.values)
    assert np.allclose(result.hist.variances(), result.errors**2)
    assert np.array_equal(result.covariance, result.with_flow.covariance[1:-1, 1:-1])
    assert f"{result.values[0]:.6g}" in str(result)
    assert "0 ≤ &lt;b&gt; &lt; 0.125" in result._repr_html_()
