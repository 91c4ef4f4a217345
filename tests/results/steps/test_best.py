"""Step 7, from two methods whose errors come from the same random numbers."""

from types import SimpleNamespace

import numpy as np
import pytest
from step_cases import counts

import dis_framework as disfw
from dis_framework.measure.binned.purity import BinQuality
from dis_framework.measure.spectra.derivation import linear
from dis_framework.results.steps.best import best_of, served_rows
from dis_framework.results.steps.cross_sections import Conversion
from dis_framework.results.sums.conditions import Conditions

BINS = disfw.Binning.grid(y=[0, 0.1, 0.2, 0.4, 0.6, 1])


def test_the_least_error_wins_and_of_equals_the_better_in_all():
    rows = served_rows([np.array([0, 1, 2]), np.array([1, 2, 4])], [[0.3, 0.2, 0.1], [0.1, 0.1, 0.9]], 5)
    assert [each.tolist() for each in rows] == [[0], [0, 1, 2]]


def test_the_leading_method_keeps_a_bin_unless_another_gains_five_percent():
    bins, leading = [np.arange(4)] * 2, [0.104, 0.106, 0.1, 0.05]
    assert [each.tolist() for each in served_rows(bins, [[0.1] * 4, leading], 4)] == [[1], [0, 2, 3]]


@pytest.mark.parametrize("seed", range(5))
def test_noise_in_the_errors_changes_few_bins_and_none_is_far_from_the_least(seed):
    random, bins = np.random.default_rng(seed), [np.arange(200)] * 3
    true = np.array([np.ones(200), np.ones(200), np.linspace(0.7, 2, 200)])

    def winners(errors):
        chosen = np.empty(200, int)
        for method, rows in enumerate(served_rows(bins, errors, 200)):
            chosen[rows] = method
        assert (errors[chosen, bins[0]] <= 1.05 * errors.min(axis=0)).all()
        return chosen

    one, other = true * random.normal(1, 0.01, (2, *true.shape))
    assert np.mean(one.argmin(axis=0) == other.argmin(axis=0)) < 0.75
    assert np.mean(winners(one) == winners(other)) > 0.95


def test_best_has_each_bin_from_its_method_and_the_covariance_between_them():
    mixing, values = np.random.default_rng(2).normal(size=(6, 6)), np.arange(100.0, 106)
    both = counts(disfw.Binning.grid(row=range(7)), values, mixing @ mixing.T, shifts={"s": values / 50})

    def outcome(rows, bins, errors, purity):
        binning = BINS.select(bins)
        return SimpleNamespace(
            events=linear([(both, np.eye(6)[rows])], binning=binning, points=binning.centres),
            multiplicity=None,
            asymmetries={},
            g1=None,
            expected_errors=np.array(errors),
            quality=BinQuality(*np.full((3, 3), purity)),
            reported=np.ones(3, dtype=bool),
        )

    outcomes = {
        "el": outcome([0, 1, 2], [1, 2, 3], [0.3, 0.1, 0.1], 0.9),
        "jb": outcome([3, 4, 5], [0, 1, 2], [0.2, 0.2, 0.2], 0.5),
    }
    conditions = Conditions(disfw.Beams(27.5, 920), luminosity=10)
    best, rows = (
        best_of(outcomes, Conversion(BINS, BINS.centres), conditions, np.ones(5, bool), {}),
        [3, 4, 1, 2],
    )
    assert best.methods == ("jb", "jb", "el", "el")
    np.testing.assert_allclose(best.differential.values, values[rows] / 10 / [0.1, 0.1, 0.2, 0.2])
    np.testing.assert_allclose(best.events.covariance, both.covariance[np.ix_(rows, rows)])
    np.testing.assert_allclose(
        [best.expected_errors, best.quality.purity], [[0.2, 0.2, 0.1, 0.1], [0.5, 0.5, 0.9, 0.9]]
    )
    assert best.events.unreported == BINS.select([4])
    assert "Reported by no method" in best.notes[0]
