from dataclasses import replace

import numpy as np
import pytest
from unfolding_cases import counts, smeared

import dis_framework as disfw
from dis_framework.measure import unfolding_studies as studies

RESPONSE = smeared(6, 6, width=0.08)


def test_the_tilted_truth_gives_the_events_asked_for():
    truth = studies.tilted_truth(RESPONSE, 5e3)
    assert RESPONSE.fold(truth)[1:-1].sum() == pytest.approx(5e3)
    ratio = truth[1:-1] / RESPONSE.generated[1:-1]
    assert np.allclose(ratio / ratio.mean(), np.linspace(0.7, 1.3, 6))


def test_closure_passes_a_fit_and_fails_correction_factors():
    assert studies.closure(RESPONSE, events=1e6).p_value > 0.01
    assert studies.closure(RESPONSE, "bin-by-bin", events=1e6).p_value < 1e-6


def test_the_bias_of_a_linear_method_is_its_influence_on_the_truth():
    study = studies.regularisation_bias(RESPONSE, "tikhonov", {"tau": 1e-3})
    data = counts(RESPONSE.fold(np.pad(study.truth, 1)))
    influence = disfw.unfold(data, RESPONSE, tau=1e-3).influence
    assert np.allclose(study.bias, influence @ study.truth - study.truth)
    assert abs(study.bias).max() > 100
    assert np.allclose(studies.regularisation_bias(RESPONSE).bias, 0, atol=1e-6)


def test_coverage_tells_exact_from_biased_intervals():
    def invert(problem):
        return np.linalg.solve(problem.matrix, problem.signal)

    assert studies.coverage(RESPONSE, invert, toys=500).coverage.mean() == pytest.approx(0.683, abs=0.04)
    assert studies.coverage(RESPONSE, "bayes", {"iterations": 1}, toys=50).coverage.min() < 0.1


def test_refused_toys_count_as_not_covered():
    study = studies.coverage(RESPONSE, "tikhonov", {"tau": 0}, events=15, toys=50)
    assert 0 < study.failures < 50
    assert study.coverage.max() <= 1 - study.failures / 50


def test_model_dependence_goes_both_ways():
    lossy = replace(RESPONSE, misses=counts(RESPONSE.misses.values + 0.1 * RESPONSE.generated))
    study = studies.model_dependence(RESPONSE, lossy)
    assert np.allclose(study.second_by_first.bias / study.second_by_first.truth, 1 / 1.1 - 1)
    assert np.allclose(study.first_by_second.bias / study.first_by_second.truth, 0.1)
    assert (study.first_by_second.noise < study.first_by_second.errors).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [({"toys": 10**7}, "100,000"), ({"events": np.nan}, "events"), ({"tilt": 2}, "tilt")],
)
def test_limits(options, message):
    with pytest.raises(disfw.InputError, match=message):
        studies.coverage(RESPONSE, **options)
