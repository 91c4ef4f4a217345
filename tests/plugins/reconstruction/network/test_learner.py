import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from network_cases import BEAMS, KINEMATICS, Q2_MIN, covered, gaussian, rms, small_model

import dis_framework as disfw
from dis_plugins.reconstruction.network.features import STANDARD, published
from dis_plugins.reconstruction.network.layers import selu
from dis_plugins.reconstruction.weighting import levelled, quantile


def table(found):
    return np.array([found.x, found.y, found.q2, *found.extras.values()])


def test_the_seed_fixes_the_model_and_the_order_of_events_does_not_matter():
    events = gaussian(4000, 1)
    assert disfw.train(events[::-1], "dnn").digest == small_model().digest
    assert disfw.train(events, "dnn", seed=1).digest != small_model().digest


@given(st.integers(0, 2999), st.integers(1, 2500), st.integers(1, 3))
def test_a_result_does_not_depend_on_the_chunk(start, size, stride):
    events, chunk = gaussian(3000, 2), slice(start, start + size, stride)
    whole, part = (table(disfw.reconstruct(e, small_model())) for e in (events, events[chunk]))
    np.testing.assert_allclose(part, whole[:, chunk], rtol=1e-13)


def test_no_events_give_no_rows():
    assert len(disfw.reconstruct(gaussian(3000, 2)[:0], small_model())) == 0


def test_events_without_a_lepton_or_hadrons_are_invalid_but_a_negative_sum_is_not():
    events = disfw.Events.from_columns(
        BEAMS,
        lepton_energy=[30, np.nan, 30, 30, 30, 30],
        lepton_theta=[2.2] * 6,
        hfs_sigma=[7, 7, 0, np.nan, np.inf, -0.1],
        hfs_pt=[24, 24, 0, 24, 24, 24],
        lepton_phi=[0] * 6,
        hfs_phi=[3.14] * 6,
    )
    found = disfw.reconstruct(events, small_model())
    assert found.valid.tolist() == [True, False, False, False, False, True]
    assert found.y[5] < 0.03


@pytest.mark.slow
def test_a_thousand_events_beat_the_first_estimate():
    """In the median of three trainings, since a single one gains between −2% and 8% in x and y."""
    events = gaussian(20_000, 5)
    first = disfw.reconstruct(events, "isigma")
    trained = [disfw.reconstruct(events, disfw.train(gaussian(1000, seed), "dnn")) for seed in (4, 6, 7)]
    for name, share in zip(KINEMATICS, (1, 1, 0.7), strict=True):
        assert np.median([rms(each, events, name) for each in trained]) < share * rms(first, events, name)
        assert covered(trained[0], events, name).mean() == pytest.approx(0.68, abs=0.1)


def test_without_smearing_it_returns_the_truth():
    training, events = (
        disfw.simulate(4000, BEAMS, q2_min=Q2_MIN, seed=seed, collinear=True) for seed in (1, 2)
    )
    found = disfw.reconstruct(events, disfw.train(training, "dnn"))
    np.testing.assert_allclose(found.x, events.truth["x"], rtol=1e-3)


@pytest.mark.parametrize(
    ("weights", "shift"), [((1, 1, 1, 1), 0), ((1, 1, 1, 9), 1), ((-1, 1, 0.5, 1), 1), ((1, 1, -0.9, 1), 0)]
)
def test_it_learns_the_truth_that_the_weights_favour(weights, shift):
    """Every event comes four times. With true y doubled in the last copies, the weights pick the answer."""
    events = gaussian(1000, 4)
    doubled = (0, 0, 0, 1) if min(weights) > 0 else (0, 0, 1, 1)
    copies = [
        events.with_columns(
            true_y=events.truth["y"] * 2**power,
            weight=np.full(1000, weight),
            event=events.event + 1000 * copy,
        )
        for copy, (weight, power) in enumerate(zip(weights, doubled, strict=True))
    ]
    model, unseen = disfw.train(disfw.Events.concatenate(copies), "dnn"), gaussian(3000, 2)
    learned = np.median(np.log2(disfw.reconstruct(unseen, model).y / unseen.truth["y"]))
    assert learned == pytest.approx(shift, abs=0.2)


def test_levelling_evens_out_slices_and_keeps_the_ratios_at_one_q2():
    q2 = np.repeat(np.geomspace(1, 1e4, 1000), 2)
    even = levelled(np.tile([3.0, -1.0], 1000) / q2**2, q2)
    np.testing.assert_allclose(even[::2] / even[1::2], -3)
    assert even[::2].max() < 3 * even[::2].min()


@given(st.lists(st.tuples(st.floats(0, 1), st.integers(1, 4)), min_size=1), st.floats(0.01, 0.99))
def test_the_weighted_quantile_is_that_of_repeated_values(pairs, level):
    values, counts = map(np.array, zip(*pairs, strict=True))
    expected = np.quantile(np.repeat(values, counts), level, method="inverted_cdf")
    assert quantile(values, counts.astype(float), level) == expected


def test_training_stops_early_keeps_the_best_epoch_and_reports_progress():
    steps = []
    options = {"epochs": 300, "progress": lambda *step: steps.append(step)}
    model = disfw.train(gaussian(1000, 4), "dnn", patience=3, **options)
    history = model.learned.history
    assert len(history["training"]) == len(history["validation"]) == np.argmin(history["validation"]) + 4
    assert steps == [(epoch, 300) for epoch in (*range(len(history["training"])), 300)]
    longer = disfw.train(gaussian(1000, 4), "dnn", patience=4, **options)
    same_best = np.argmin(longer.learned.history["validation"]) == np.argmin(history["validation"])
    assert same_best == np.array_equal(*(m.learned.parameters["weights_0"] for m in (model, longer)))


@pytest.mark.slow
def test_further_columns_are_used_only_when_named_and_further_observables_are_learned():
    def hinted(events):
        hint = np.where(
            events.event % 5 > 0, np.log(events.truth["y"] / np.abs(events.measured["hfs_sigma"])), np.nan
        )
        gappy = np.where(events.event % 7 > 0, events.truth["y"], np.nan)
        return events.with_columns(hint=np.clip(hint, -5, -3), true_again=gappy)

    training, events = hinted(gaussian(4000, 1)), hinted(gaussian(3000, 2))
    assert "hint" not in disfw.train(training, "dnn", epochs=1).learned.inputs
    inputs = ("lepton_energy", "lepton_theta", "hfs_sigma", "hfs_pt", "hint")
    model = disfw.train(training, "dnn", inputs=inputs, observables=["again", "w"])
    found = disfw.reconstruct(events, model)
    assert model.learned.inputs == inputs
    widths = found.extras["sigma_ln_y"]
    assert np.median(widths[events.event % 5 > 0]) < 0.5 * np.median(widths[events.event % 5 == 0])
    w = np.sqrt(events.truth["q2"] * (1 / events.truth["x"] - 1) + 0.88)
    for name, true in (("again", events.truth["y"]), ("w", w)):
        error = np.abs(found.extras[name] - true)
        assert np.median(error / true) < 0.05
        assert (error < found.extras[f"sigma_{name}"]).mean() == pytest.approx(0.68, abs=0.06)


@pytest.mark.slow
def test_the_paper_preset_has_the_published_shape():
    events = gaussian(600, 6)
    rng = np.random.default_rng(0)
    events = events.with_columns(**{n: rng.random(600) for n in STANDARD if n not in events.measured})
    model = disfw.train(events, "dnn", preset="paper", epochs=1)
    shapes = [model.learned.parameters[f"weights_{index}"].shape for index in range(8)]
    assert [rows for rows, _ in shapes] + [shapes[-1][1]] == [15, 64, 128, 512, 1024, 512, 128, 64, 3]
    found = disfw.reconstruct(gaussian(600, 6).with_columns(**events.measured), model)
    assert np.corrcoef(np.log(found.y), np.log(events.truth["y"]))[0, 1] > 0.5


def test_the_published_inputs_of_one_event():
    event = dict(
        zip(STANDARD, [30, np.pi / 2, 20, 24, 0.5, 0.5 - np.pi, 70, 9, 27, 12, 45, -2, 0.5], strict=True)
    )
    features, _ = published({name: np.array([value], float) for name, value in event.items()}, BEAMS)
    expected = [0, 30, -6, -10, 54, 1 - 50 / 55, -0.25, 50, 70, 4, 7, 30, -2, 0, 0.5]
    np.testing.assert_allclose(np.concatenate(features), expected, atol=1e-12)


def test_selu_keeps_a_standard_normal_standard():
    nodes, weights = np.linspace(-9, 9, 20_001, retstep=True)
    density = np.exp(-(nodes**2) / 2) * weights / np.sqrt(2 * np.pi)
    assert (density @ selu(np, nodes), density @ selu(np, nodes) ** 2) == pytest.approx((0, 1), abs=1e-6)


def test_predicting_needs_no_jax(tmp_path):
    small_model().save(tmp_path / "model.safetensors")
    script = (
        "import sys, dis_framework as d; sys.modules['jax'] = None\n"
        "events = d.simulate(10, '27.5x920', q2_min=400)\n"
        "assert d.reconstruct(events, d.load_model('model.safetensors')).valid.all()"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"preset": "large"}, "'particles' or 'paper'"),
        ({"inputs": ["lepton_energy", "lepton_theta"]}, "must include hfs_sigma, hfs_pt"),
        ({"inputs": "lepton_energy,lepton_theta,hfs_sigma,hfs_pt,true_x"}, "needs true_x"),
        ({"observables": ["x"]}, "always learned"),
        ({"observables": ["trust"]}, "no true_trust"),
        ({"hidden": [4000, 4000]}, "10,000,000 at most"),
        ({"hidden": []}, "1 to 32 layers"),
        ({"hidden": "8,0"}, "one node or more"),
        ({"epochs": 0}, "epochs must be"),
        ({"patience": 0}, "patience must be"),
        ({"learning_rate": float("nan")}, "learning_rate must be"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(disfw.InputError, match=message):
        disfw.train(gaussian(1000, 4), "dnn", **options)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"hfs_pt": None}, "needs hfs_pt"),
        ({"lepton_energy": np.r_[np.full(900, np.nan), np.full(100, 30)]}, "100 events with a lepton"),
        ({"weight": np.tile([1, -0.9], 500)}, "effective events"),
        ({"weight": np.full(1000, -1)}, "0 effective events"),
    ],
)
def test_samples_that_cannot_teach_it_are_refused(columns, message):
    with pytest.raises(disfw.InputError, match=message):
        disfw.train(gaussian(1000, 4).with_columns(**columns), "dnn")
