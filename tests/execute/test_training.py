import pickle
from dataclasses import dataclass

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st
from network_cases import gaussian, small_model

import dis_framework as disfw
from dis_framework.methods import training


@dataclass
class Rescaling:
    """A learner as a third party would write it: the hadronic y with a learned factor."""

    def learn(self, simulation, seed, progress):
        ratios = simulation.truth["y"] / disfw.reconstruct(simulation, "da").y
        parameters = {"factor": np.array(np.nanmedian(ratios)), "count": np.array(len(simulation))}
        return disfw.Learned(("hfs_sigma",), parameters)

    def restore(self, learned, beams):
        def method(measured):
            y = learned.parameters["factor"] * measured["hfs_sigma"] / (2 * beams.e0)
            return disfw.Kinematics(y, y, y)

        return method


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "dnn.safetensors"
    small_model().save(path)
    return path


def test_a_model_reloads_and_unpickles_to_identical_output(saved):
    events, model = gaussian(3000, 2), small_model()
    expected = disfw.reconstruct(events, model)
    for copy in (disfw.load_model(saved), pickle.loads(pickle.dumps(model))):
        found = disfw.reconstruct(events, copy)
        assert (copy.digest, copy.learned.history) == (model.digest, model.learned.history)
        np.testing.assert_equal(vars(found), vars(expected))


def test_options_are_saved_and_can_be_replaced(tmp_path):
    disfw.train(gaussian(4000, 1), "dnn", epochs=1).save(tmp_path / "m.safetensors")
    assert disfw.load_model(tmp_path / "m.safetensors").learner.epochs == 1
    assert disfw.load_model(tmp_path / "m.safetensors", epochs=2).learner.epochs == 2


def test_a_learner_that_is_not_installed(tmp_path):
    events = gaussian(1000, 4)
    spoilt = {
        "weight": np.r_[np.zeros(10), np.ones(990)],
        "true_x": np.r_[events.truth["x"][:-5], [np.nan] * 5],
    }
    model = disfw.train(events.with_columns(**spoilt), Rescaling())
    assert model.learned.parameters["count"] == 985
    model.save(tmp_path / "m.safetensors")
    reloaded = disfw.load_model(tmp_path / "m.safetensors", Rescaling())
    np.testing.assert_array_equal(disfw.reconstruct(events, reloaded).y, disfw.reconstruct(events, model).y)
    with pytest.raises(disfw.InputError, match="unknown reconstruction 'Rescaling'"):
        disfw.load_model(tmp_path / "m.safetensors")
    with pytest.raises(disfw.InputError, match="cannot be exported"):
        model.export_onnx(tmp_path / "m.onnx")


def test_other_beams_and_missing_inputs_are_refused():
    with pytest.raises(disfw.InputError, match=r"trained at e- 27\.5 × p 920 GeV, but .* 820"):
        disfw.reconstruct(disfw.simulate(10, "27.5x820", q2_min=400), small_model())
    with pytest.raises(disfw.InputError, match="needs hfs_phi"):
        disfw.reconstruct(gaussian(3000, 2).with_columns(hfs_phi=None), small_model())


def test_events_outside_the_training_range_are_flagged():
    events = gaussian(4000, 1)
    assert not disfw.reconstruct(events, small_model()).extras["outside_training"].any()
    pt, phi = events.measured["hfs_pt"].copy(), events.measured["hfs_phi"].copy()
    pt[3], pt[5], phi[8] = 1.01 * pt.max(), 0.99 * pt.min(), np.nan
    found = disfw.reconstruct(events.with_columns(hfs_pt=pt, hfs_phi=phi), small_model())
    assert np.flatnonzero(found.extras["outside_training"]).tolist() == [3, 5, 8]
    assert found.valid.all()


def test_a_model_recognises_its_training_events(saved):
    model = disfw.load_model(saved)
    assert model.has_seen(gaussian(4000, 1).key[:100])
    assert not model.has_seen(gaussian(3000, 2).key)


@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_a_damaged_file_is_refused(saved, place, cut):
    contents, damaged = bytearray(saved.read_bytes()), saved.with_name("damaged.safetensors")
    at = int(place * len(contents))
    contents[at] ^= 4
    damaged.write_bytes(contents[:at] if cut else contents)
    with pytest.raises(disfw.InputError, match=r"damaged\.safetensors: "):
        disfw.load_model(damaged)


def test_other_files_are_refused(saved, tmp_path, monkeypatch):
    safetensors.numpy.save_file({"weights": np.ones(3)}, tmp_path / "foreign")
    safetensors.numpy.save_file({"weights": np.ones(3)}, tmp_path / "newer", {"disfw": '{"format": 2}'})
    for name, message in (
        ("foreign", "no model file of ours"),
        ("newer", "upgrade"),
        ("absent", "no such file"),
    ):
        with pytest.raises(disfw.InputError, match=message):
            disfw.load_model(tmp_path / name)
    monkeypatch.setattr(training, "MAX_MODEL_BYTES", 1000)
    with pytest.raises(disfw.InputError, match="at most"):
        disfw.load_model(saved)


def test_what_cannot_be_trained_is_refused():
    events = gaussian(1000, 4)
    data = disfw.Events.from_columns(events.beams, **events.measured)
    for sample, method, seed, message in (
        (events, "da", 0, "nothing to learn"),
        (events, "dnn", -1, "the seed"),
        (data, "dnn", 0, "no truth"),
        (events.with_columns(weight=np.zeros(1000)), "dnn", 0, "other than zero"),
    ):
        with pytest.raises(disfw.InputError, match=message):
            disfw.train(sample, method, seed=seed)
    with pytest.raises(disfw.InputError, match="has no model"):
        disfw.reconstruct(events, "dnn")
