"""Smoothing, on shifts whose noise is drawn here."""

import numpy as np
import pytest

import dis_framework as disfw
from dis_framework.measure.binned.smoothing import p_value_of, smallest_common_shift, smoothed

GRID = disfw.Binning.grid(x=np.geomspace(0.001, 1, 9), q2=np.geomspace(10, 1000, 7))
U, V = (np.log(GRID.centres) - np.log(GRID.centres).mean(axis=0)).T
NOISE = np.exp(0.15 * U)  # in each bin


def sample(true, random, binning=GRID, noise=NOISE):
    """A shift and its noise as sixteen groups of events give them, and that shift smoothed."""
    groups = noise[:, None] * random.normal(size=(len(noise), 16)) / 4
    shift, samples = (
        true + groups.sum(axis=1),
        (groups - groups.mean(axis=1, keepdims=True)) * (16 / 15) ** 0.5,
    )
    return shift, samples, smoothed(binning, shift, samples, np.ones(len(noise)), noise)


@pytest.mark.parametrize("correlation", [0, 0.5, 1])
def test_the_p_value_of_noise_alone_is_uniform(correlation):
    random = np.random.default_rng(1)
    groups = correlation**0.5 * random.normal(size=(2000, 1, 16))
    groups = groups + (1 - correlation) ** 0.5 * random.normal(size=(2000, 30, 16))
    samples = (groups - groups.mean(axis=2, keepdims=True)) * (16 / 15) ** 0.5
    p_values = np.array(list(map(p_value_of, groups.sum(axis=2), samples)))
    assert np.mean(p_values < 0.1) == pytest.approx(0.1, abs=0.03)
    assert np.mean(p_values < 0.01) < 0.03


def test_noise_alone_leaves_next_to_nothing():
    random = np.random.default_rng(2)
    left = np.array([sample(0, random)[2] / NOISE for _ in range(200)])
    assert np.mean(np.median(abs(left), axis=1) > 0) < 0.1
    assert np.mean(left**2) < 0.05


@pytest.mark.parametrize("shape", [1 + 0 * U, U, np.exp(-(U**2) / 4), np.sin(U - V)])
def test_a_smooth_shift_of_twice_the_noise_comes_back_with_less_noise(shape):
    random, true = np.random.default_rng(3), 2 * shape / np.sqrt(np.mean(shape**2))
    found = np.array([sample(true, random)[2] for _ in range(40)])
    assert np.mean(found @ true) / (true @ true) == pytest.approx(1, abs=0.15)
    assert np.mean(((found - true) / NOISE) ** 2) < 1


def test_a_single_bin_that_stands_out_survives_and_the_others_are_smoothed():
    random, true = np.random.default_rng(4), 12 * NOISE * (np.arange(len(GRID)) == 20)
    found = np.array([sample(true, random)[2] for _ in range(40)])
    assert found[:, 20].mean() == pytest.approx(true[20], rel=0.1)
    assert np.mean(np.delete(found / NOISE, 20, axis=1) ** 2) < 0.2


@pytest.mark.parametrize("size", [2, 20])
def test_a_rough_shift_keeps_its_size(size):
    random = np.random.default_rng(5)
    true = size * NOISE * random.choice([-1, 1], len(GRID))
    found = np.array([sample(true, random)[2] for _ in range(20)])
    assert np.mean(found @ true) / (true @ true) == pytest.approx(1, abs=0.15)


def test_categories_are_smoothed_apart():
    binning, true = GRID.with_category("charge", [-1, 1]), np.repeat([-1.5, 1.5], len(GRID))
    found = sample(true, np.random.default_rng(6), binning, np.tile(NOISE, 2))[2]
    np.testing.assert_allclose(found, true, atol=0.5)


@pytest.mark.parametrize("seed", range(30))
def test_any_few_bins_stay_within_their_noise(seed):
    random = np.random.default_rng(seed)
    binning = GRID.select(np.sort(random.permutation(len(GRID))[: random.integers(1, 12)]))
    noise = np.exp(random.normal(size=len(binning)))
    shift, samples, found = sample(random.normal(size=len(binning)) * seed / 5, random, binning, noise)
    assert (abs(found - shift) <= 3.0001 * np.linalg.norm(samples, axis=1)).all()


def test_the_smallest_common_shift_is_where_half_of_them_survive():
    random = np.random.default_rng(7)
    least = np.mean([smallest_common_shift(sample(0, random)[1]) for _ in range(50)])
    survived = [[np.median(sample(f * least, random)[2]) != 0 for _ in range(150)] for f in (0.3, 1, 2)]
    small, just, large = np.mean(survived, axis=1)
    assert small < 0.2
    assert 0.3 < just < 0.7
    assert large > 0.95
