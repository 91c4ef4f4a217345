"""Our OmniFold, against Bayesian iterations and a known distribution."""

import hist
import numpy as np
import pytest
from unbinned_cases import gaussians

import dis_framework as disfw


@pytest.mark.slow
def test_with_one_discrete_observable_each_iteration_is_one_of_bayes():
    random = np.random.default_rng(0)

    def sample(count, shares):
        true = random.choice(5, count, p=shares)
        reco = np.clip(true + random.choice([-1, 0, 1], count, p=[0.2, 0.6, 0.2]), 0, 4)
        return reco, true, random.random(count) < 0.5 + 0.1 * true

    (reco, true, seen), data = sample(60_000, [0.2] * 5), sample(40_000, [0.3, 0.1, 0.3, 0.1, 0.2])
    data, edges = data[0][data[2]], np.arange(6) - 0.5
    axes = [hist.axis.Variable(edges, name=name) for name in ("reco", "truth")]
    response = disfw.Response.from_hist(
        hist.Hist(*axes).fill(reco[seen], true[seen]), generated=hist.Hist(axes[1]).fill(true)
    )
    results = []
    for iterations in (1, 12):
        bayes = disfw.unfold(hist.Hist(axes[0]).fill(data), response, "bayes", iterations=iterations)
        unfolded = disfw.unfold_events(data, reco, true, "omnifold", selected=seen, iterations=iterations)
        assert (abs(np.bincount(true, unfolded.weights) - bayes.values) < bayes.errors).all()
        results.append(bayes.values)
    assert abs(results[0] / results[1] - 1).max() > 0.3


@pytest.mark.slow
def test_it_stops_by_itself_and_its_bootstrap_covers_a_known_mean():
    random = np.random.default_rng(1)
    simulation, data = gaussians(random, 8000, (0, 0)), gaussians(random, 4000, (0.3, -0.2))
    weights = np.where(random.random(8000) < 0.1, -1.0, 1.0)
    unfolded = disfw.unfold_events(
        np.concatenate([data.seen, random.normal(1, 0.5, (300, 2))]),
        *simulation[:2],
        "omnifold",
        selected=simulation.selected,
        weights=weights,
        backgrounds={"peak": disfw.BackgroundEvents(random.normal(1, 0.5, (1500, 2)), 0.2)},
        toys=5,
        ensemble=2,
    )
    chi2, means = unfolded.details["chi2"], unfolded.mean(simulation.truth)
    assert len(chi2) - 1 == unfolded.settings["iterations"] < 10
    assert chi2[-1] < chi2[0] / 3
    assert (abs(means.values - (0.3, -0.2)) < 3 * means.errors).all()
    assert ((means.errors > 0.5 / 4000**0.5) & (means.errors < 0.06)).all()
    assert [*means.covariances, *means.shifts] == ["data", "response", "background", "non-closure"]


@pytest.mark.parametrize(
    "option", [{"iterations": 0}, {"ensemble": 10**6}, {"layers": []}, {"learning_rate": 0}]
)
def test_options_are_checked(option):
    with pytest.raises(disfw.InputError, match=f"{next(iter(option))} must be"):
        disfw.unfold_events([], [], [], "omnifold", **option)
