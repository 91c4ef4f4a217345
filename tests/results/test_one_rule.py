"""Whole runs in which two ways to an error must agree."""

from dataclasses import replace

import numpy as np
import pytest
from bead_cases import Q2, U, X, analysis, with_beads

import dis_framework as disfw
from dis_framework.config import analysis as analysis_settings
from dis_framework.results.evaluation import evaluate

DETECTOR = {"blur": 0.05, "loss": 0.2, "detector": "zeus-gaussian"}
MEASUREMENTS = {
    "events": {"truth": {"x": X, "q2": Q2}},
    "beads": {"per": "bead", "truth": {"u": U}},
    "per event": {"per": "bead", "per_event": "events", "truth": {"u": U, "x": X, "q2": Q2}},
    "u": {"per": "bead", "truth": {"u": U}, "weight": "u"},
    "v": {"per": "bead", "truth": {"u": U}, "weight": "v + 0.3"},
}
SYSTEMATICS = {
    "lepton": {"kind": "lepton_energy", "size": 0.01},
    "tracks": {"kind": "tracking_efficiency", "size": 0.02},
    "bins": {"kind": "uncorrelated", "size": 0.01},
}


@pytest.fixture(scope="module")
def events():
    return with_beads(30_000, 1, **DETECTOR), with_beads(15_000, 2, **DETECTOR)


@pytest.fixture(scope="module")
def result(events):
    settings = {"measurements": MEASUREMENTS, "systematics": SYSTEMATICS, "methods": ["el", "da"]}
    return disfw.run(analysis(*events, **settings))


@pytest.mark.parametrize("name", ["events", "beads", "per event", "u"])
def test_the_expected_errors_are_the_published_ones_and_best_takes_the_least(result, name):
    errors = []
    for method in ("el", "da"):
        outcome = result[name, method]
        spectrum = outcome.spectrum
        np.testing.assert_allclose(outcome.expected_errors, spectrum.errors / spectrum.values, rtol=0.1)
        errors.append(spectrum.errors / spectrum.values)
    best = result[name, "best"].spectrum
    assert (best.errors / best.values < 1.05 * np.min(errors, axis=0)).all()


@pytest.mark.parametrize("name", MEASUREMENTS)
def test_first_order_shifts_are_near_the_refitted_ones(result, name):
    task, refitted = result.task(name), result[name, "el"].events
    quick = evaluate(replace(task, options=task.options._replace(refit_variations=False)), ["el"], {})[
        "el"
    ].events
    np.testing.assert_allclose(quick.values, refitted.values)
    for systematic in ("lepton", "tracks"):
        shift = refitted.shifts[systematic]
        assert (abs(quick.shifts[systematic] - shift) < 0.1 * abs(shift) + 0.1 * refitted.errors).all()


def test_two_methods_differ_by_less_than_their_errors_and_by_what_their_covariance_says(result):
    el, da = (result["events", method].born for method in ("el", "da"))
    assert ((el - da).statistical_errors < 0.7 * np.hypot(el.statistical_errors, da.statistical_errors)).all()
    assert disfw.compare(el, da).p_value > 0.001


@pytest.mark.parametrize("correlate", [["beads", "u"], None])
def test_only_the_measurements_that_were_correlated_can_be_divided(result, events, correlate, monkeypatch):
    monkeypatch.setattr(analysis_settings, "MAX_CORRELATED_SPECTRA", 9)
    settings = {"measurements": MEASUREMENTS, "methods": ["el", "da"], "correlate": correlate}
    some = disfw.run(analysis(*events, **settings))

    def errors(run, one, other):
        return (run[one].events / run[other].events).statistical_errors

    known = [(("beads", "el"), ("beads", "da")), *[(("u", "el"), ("beads", "da"))] * bool(correlate)]
    for pair in known:
        np.testing.assert_allclose(errors(some, *pair), errors(result, *pair))
    np.testing.assert_allclose(*(r["per event", "best"].spectrum.values for r in (some, result)), rtol=0.1)
    with pytest.raises(disfw.InputError, match="listed under correlate"):
        errors(some, ("v", "el"), ("beads", "el"))
