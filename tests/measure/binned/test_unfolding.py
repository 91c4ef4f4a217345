from dataclasses import replace

import hist
import numpy as np
import pytest
from unfolding_cases import METHODS, counts, poisson_data, smeared, tilted

import dis_framework as disfw
from dis_framework.measure.binned.unfolding import check_unfolding

RESPONSE = smeared(5, 5)
DATA = poisson_data(RESPONSE, tilted(RESPONSE, 1e4))


def changed(cells, index, value):
    copy = cells.copy()
    copy[index] = value
    return counts(copy)


def with_cells(index, value):
    return replace(RESPONSE, migrations=changed(RESPONSE.migrations.values, index, value))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("data", "response", "message"),
    [
        (hist.Hist(hist.axis.Regular(4, 0, 1)), RESPONSE, "has 4 bins from 0 to 1, but the response has 5"),
        (hist.Hist(hist.axis.Regular(5, 0, 2)), RESPONSE, "edge at 0.4 where the response has one at 0.2"),
        (counts(np.ones(5)), RESPONSE, "flow bins included"),
        (counts(np.zeros(7)), RESPONSE, "every measured bin is empty"),
        (changed(DATA.values, 2, np.nan), RESPONSE, r"data: NaN.*\[0.2 ≤ x < 0.4\]"),
        (DATA, with_cells((2, 3), np.inf), r"response: NaN.*\[0.2 ≤ x < 0.4\] from \[0.4 ≤ x < 0.6\]"),
        (DATA, with_cells(..., 0), r"response: it is empty.*\[0 ≤ x < 0.2\]"),
        (
            DATA,
            with_cells(np.s_[:, 4], RESPONSE.migrations.values[:, 5]),
            r"apart \[0.6 ≤ x < 0.8\], \[0.8 ≤ x < 1\];",
        ),
        (counts(np.ones(5)), smeared(5, 3), "singular"),
        (
            counts(np.ones(12)),
            replace(smeared(5, 10), migrations=changed(smeared(5, 10).migrations.values, 1, 0)),
            r"events in \[0 ≤ x < 0.1\], which the simulation never fills",
        ),
        (DATA, RESPONSE.hist, "Response.from_hist"),
    ],
)
def test_bad_input_names_the_bins(method, data, response, message):
    with pytest.raises(disfw.InputError, match=message):
        disfw.unfold(data, response, method)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tau": -1}, "not negative"),
        ({"tau": np.nan}, "finite"),
        ({"tau": "corner"}, "lcurve"),
        ({"tau": "lcurve"}, "no corner"),
        ({"tau": "sure", "points": 10**9}, "8 to 1,000 points"),
        ({"regularisation": "size"}, "regularisation needs a tau"),
        ({"tau": 1, "bias": [1.0]}, "1 values for 5"),
        ({"toys": 10**9}, "2 to 100,000"),
        ({"method": "bayes", "iterations": 10**9}, "1 to 100,000"),
        ({"method": "bayes", "prior": [1, 0, 1, 1, 1]}, r"zero.*\[0.2 ≤ x < 0.4\]"),
        ({"method": "svd", "k": 6}, "unknowns, 5"),
        ({"shifts": {"data": RESPONSE}}, "two sources"),
        ({"shifts": {"scale": smeared(4, 5)}}, "shift 'scale': x has 4 bins"),
        ({"backgrounds": {"b": DATA}}, "wrap it as Background"),
        ({"backgrounds": {"b": disfw.Background(DATA, np.nan)}}, "finite"),
        ({"method": lambda problem: [1.0]}, "must return 5 values"),
        ({"method": lambda problem: problem.generated * [1, np.nan, 1, 1, 1]}, r"NaN.*\[0.2 ≤ x < 0.4\]"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(disfw.InputError, match=message):
        disfw.unfold(DATA, RESPONSE, **options)


def test_an_unfolder_that_returns_only_values_gets_everything_else():
    def invert(problem):
        return np.linalg.solve(problem.matrix, problem.signal)

    weighted = counts(2 * DATA.values, 5 * DATA.values)
    extra = {
        "backgrounds": {"b": disfw.Background(counts(np.full(7, 400.0)), 0.5, 0.1)},
        "shifts": {"wider": smeared(5, 5, width=0.051)},
    }
    found = disfw.unfold(weighted, RESPONSE, invert, toys=2000, **extra)
    exact = disfw.unfold(weighted, RESPONSE, tau=0, area=False, **extra)
    assert (found.method, found.tau, found.settings) == ("invert", None, {})
    assert list(found.covariances) == list(exact.covariances)
    for name, covariance in exact.covariances.items():
        assert np.allclose(found.covariances[name], covariance, rtol=0.1, atol=0.06 * covariance.max()), name
    assert np.allclose(found.influence, np.eye(5), atol=1e-8)


@pytest.mark.parametrize(
    ("method", "options"),
    [("tikhonov", {"tau": tau}) for tau in ("auto", "lcurve", "sure")]
    + [(name, {}) for name in METHODS[1:4]],
)
def test_settings_repeat_the_estimator(method, options):
    response = smeared(width=0.15, flow=True)
    data = poisson_data(response, tilted(response, 1e4))
    first = disfw.unfold(data, response, method, **options)
    again = disfw.unfold(data, response, method, **first.settings)
    assert np.allclose(again.values, first.values, rtol=1e-9)
    other = disfw.unfold(poisson_data(response, tilted(response, 1e6)), response, method, **first.settings)
    assert other.settings == first.settings


def least_squares(problem):
    return np.linalg.lstsq(problem.matrix, problem.signal)[0]


@pytest.mark.parametrize("method", [*METHODS, least_squares])
def test_the_jacobian_is_the_derivative_by_the_data(method):
    response = smeared(5, 10, width=0.04)
    data = counts(response.fold(tilted(response, 1e5)))
    result = disfw.unfold(data, response, method, toys=3000)
    moved = [result.repeat(counts(data.values + step), response) for step in np.eye(12)]
    assert np.allclose(result.jacobian, (moved - result.values).T, atol=2e-3)
    carried = np.sqrt(result.jacobian**2 @ result.data_variances)
    assert np.allclose(carried, np.sqrt(result.variances["data"]), rtol=0.04 if callable(method) else 1e-9)
    assert np.allclose(result.errors**2, result.covariance.diagonal())


@pytest.mark.parametrize(
    ("method", "options"), [("tikhonov", {"tau": "sure"}), *((name, {}) for name in METHODS)]
)
def test_repeat_gives_the_values_of_other_inputs(method, options):
    response, wider = smeared(width=0.1, flow=True), smeared(width=0.102, events=3e7, flow=True)
    data = counts(response.fold(tilted(response, 1e4)))
    first = disfw.unfold(data, response, method, **options)
    assert np.allclose(first.repeat(data, response), first.values)
    change = disfw.unfold(data, wider, method, **first.settings).values - first.values
    assert np.allclose(first.repeat(data, wider) - first.values, change, atol=0.2 * abs(change).max())
    # The unknowns may differ: this response has no flow bins, and never sees its second bin.
    narrow = smeared(width=0.1)
    narrow.migrations.values[:, 2] = 0
    found = first.repeat(data, narrow) if method != "svd" else disfw.unfold(data, narrow, method).values
    assert np.isnan(found).tolist() == [False, True, *[False] * 6]


def test_options_are_checked_without_data():
    check_unfolding("bayes", {"iterations": "4", "toys": 10, "seed": 1})
    for options, message in (({"toys": 1}, "toys"), ({"seed": -1}, "seed"), ({"k": 2}, "unknown option")):
        with pytest.raises(disfw.InputError, match=message):
            check_unfolding("bayes", options)
