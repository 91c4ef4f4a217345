"""`smooth` on data with structure that the simulation lacks: a short form of the benchmark's study."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import dis_framework as disfw
from dis_framework.model.event_basis import EventBasis
from dis_plugins.unbinned.resolution import affordable, resolutions

STUDY = runpy.run_path(Path(__file__).parents[3] / "benchmarks/unbinned_study/narrow_structure.py")
Structure, Study = STUDY["Structure"], STUDY["Study"]


@pytest.mark.slow
def test_a_dip_and_a_bump_as_wide_as_the_resolution_are_covered():
    study = Study((Structure("dip", 0.25, 1, -0.7), Structure("bump", 0.65, 1, 0.5)), simulated=15_000)
    pulls, errors = study.run(20, np.random.default_rng(1))
    assert (abs(pulls[:, 0]) < 1).mean(axis=1).min() >= 0.56
    assert abs(pulls[:, 0].mean(axis=1)).max() < 0.7
    assert np.median(errors[:, 0] / errors[:, 1]) < 1.5


@pytest.mark.slow
def test_a_narrower_bump_and_a_sharp_step_are_within_the_errors():
    study = Study((Structure("bump", 0.45, 0.3, 1), Structure("step", 0.35, 0.01, 1)), simulated=15_000)
    pulls, _ = study.run(12, np.random.default_rng(2))
    assert abs(pulls[:, 0].mean(axis=1)).max() < 1


def test_a_finely_resolved_peak_is_followed():
    random, edges = np.random.default_rng(3), [0, 0.485, 0.515, 1]
    true = random.random(50_000)
    data = np.r_[random.random(20_000), random.normal(0.5, 0.004, 1000)]
    unfolded = disfw.unfold_events(random.normal(data, 0.004), random.normal(true, 0.004), true)
    spectrum = unfolded.spectrum(true, [0.496, 0.504])
    assert spectrum.values == pytest.approx(20_000 * 0.008 + 1000 * 0.6827, rel=0.15)
    assert unfolded.spectrum(true, edges).values == pytest.approx([9700, 1600, 9700], abs=250)


def test_the_resolution_is_that_of_the_best_measured_observable_in_any_order_and_sign():
    random = np.random.default_rng(4)
    true = random.normal(size=(5000, 3))
    reco = np.column_stack([-random.normal(true[:, 1], 0.02), np.exp(random.normal(true[:, 0], 0.2))])
    problem = disfw.unfold_events(reco, reco, true, lambda problem: problem.scaled_weights).problem
    ranks = EventBasis.of(true, np.ones(5000), 0).ranks
    slope = np.median(ranks(true + 0.1) - ranks(true)) / 0.1
    of_true, of_measured = resolutions(problem)
    assert of_true[:2] == pytest.approx(slope * np.array([0.2, 0.02]), rel=0.2)
    assert of_true[2] == pytest.approx(ranks(true)[2].std(), rel=0.2)
    assert of_measured == pytest.approx(of_true[[1, 0]], rel=0.2)


def test_only_the_finest_observables_are_cut_back():
    assert affordable(np.array([10.0, 90.0, 7000.0]), 130).tolist() == [10, 60, 60]
