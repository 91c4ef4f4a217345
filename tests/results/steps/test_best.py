"""Step 7, from two methods whose errors come from the same random numbers."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from step_cases import counts

import dis_framework as disfw
from dis_framework.measure.binned.purity import BinQuality
from dis_framework.measure.spectra.derivation import linear
from dis_framework.measure.spectra.shift_noise import ShiftNoise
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


def methods_of_best(systematics=(), **outcomes):
    for name, own in outcomes.items():
        plain = {"multiplicity": None, "asymmetries": {}, "g1": None, "reported": np.ones(5, bool)}
        outcomes[name] = SimpleNamespace(quality=BinQuality(*np.ones((3, 5))), **plain | own)
    conditions = Conditions(disfw.Beams(27.5, 920), systematics=dict(systematics))
    return set(best_of(outcomes, Conversion(BINS, BINS.centres), conditions, np.ones(5, bool), {}).methods)


def with_error(error, **attributes):
    return counts(BINS, np.ones(5), error**2 * np.eye(5), **attributes)


def test_asymmetries_choose_by_their_own_errors():
    def outcome(of_counts, of_amplitude):
        own = {"events": with_error(of_counts), "asymmetries": {"LL": with_error(of_amplitude)}}
        return own | {"expected_errors": np.full(5, of_counts)}

    assert methods_of_best(el=outcome(0.01, 0.3), da=outcome(0.02, 0.1)) == {"da"}


def test_no_method_wins_by_hiding_a_generators_shift_in_its_noise():
    def outcome(error, shift, noise):
        events = with_error(error, shifts={"g": np.full(5, shift)})
        samples = ShiftNoise(np.full((5, 16), noise / 4), np.zeros((5, 3)))
        expected = np.full(5, np.hypot(error, shift))
        return {"events": replace(events, shift_noise={"g": samples}), "expected_errors": expected}

    generator, showing = {"g": [disfw.Variation(response=["other"])]}, outcome(0.005, 0.01, 0.003)
    assert methods_of_best(generator, el=outcome(0.008, 0, 0.05), kf=showing) == {"kf"}
    assert methods_of_best(generator, el=outcome(0.008, 0, 0.001), kf=showing) == {"el"}
