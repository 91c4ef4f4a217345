"""Resolution and coverage, always on events that the network has not seen."""

import numpy as np
import pytest
from network_cases import KINEMATICS, covered, flat_sample, gaussian, posterior, rms

import dis_framework as disfw
from dis_plugins.reconstruction import CLASSICAL


@pytest.fixture(scope="module")
def h1(reference_data):
    events = flat_sample(reference_data / "samples/hera_27.6x920_h1_flat.parquet")
    return disfw.train(events[1::2], "dnn", seed=1), events[::2]


@pytest.fixture(scope="module")
def zeus():
    return disfw.train(gaussian(50_000, 2), "dnn", seed=1), gaussian(50_000, 3)


def best_classical(events, name):
    return min(rms(disfw.reconstruct(events, method), events, name) for method in CLASSICAL)


@pytest.mark.parametrize(("name", "share"), [("x", 0.55), ("y", 0.6), ("q2", 0.7)])
def test_it_beats_every_classical_method(h1, name, share):
    model, events = h1
    assert rms(disfw.reconstruct(events, model), events, name) <= share * best_classical(events, name)


def test_it_does_every_event_that_a_classical_hadronic_method_does(h1):
    model, events = h1
    assert np.array_equal(disfw.reconstruct(events, model).valid, disfw.reconstruct(events, "isigma").valid)


def test_it_still_wins_on_another_shower(h1, reference_data):
    events = flat_sample(reference_data / "samples/hera_27.6x920_h1_flat_vincia.parquet")
    found = disfw.reconstruct(events, h1[0])
    for name in ("x", "y"):
        assert rms(found, events, name) < best_classical(events, name)


@pytest.mark.parametrize("sample", ["h1", "zeus"])
@pytest.mark.slow
def test_one_width_covers_68_percent_at_every_y(sample, request):
    model, events = request.getfixturevalue(sample)
    found = disfw.reconstruct(events, model)
    fifths = np.array_split(np.argsort(found.y[found.valid]), 5)
    for name in KINEMATICS:
        inside = covered(found, events, name)
        assert inside.mean() == pytest.approx(0.68, abs=0.03)
        assert [inside[fifth].mean() for fifth in fifths] == pytest.approx([0.68] * 5, abs=0.06)


@pytest.mark.slow
def test_it_reaches_the_posterior_mean(zeus):
    model, events = zeus[0], zeus[1][:5000]
    found, limit = disfw.reconstruct(events, model), posterior(events)
    for name in KINEMATICS:
        # The yardstick is sound if its errors are as large as it says.
        errors, widths = np.log(getattr(limit, name) / events.truth[name]), limit.extras[f"sigma_ln_{name}"]
        assert np.linalg.norm(errors) == pytest.approx(np.linalg.norm(widths), rel=0.06)
        assert rms(found, events, name) == pytest.approx(rms(limit, events, name), rel=0.03)
