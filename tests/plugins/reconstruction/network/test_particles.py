"""The network that learns from particles. benchmarks/network.py --accuracy has it at full size."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from network_cases import KINEMATICS, assert_export_agrees, covered, eic, gaussian, width

import dis_framework as disfw
from dis_plugins.reconstruction.network.dense import Compiled
from dis_plugins.reconstruction.network.inputs import blocks
from dis_plugins.reconstruction.network.layers import forward

pytest.importorskip("pythia8mc")


def tracks(kinematics, side):
    """An observable of a user's own: the number of central charged hadrons."""
    hadrons = side.hadrons
    central = np.abs(hadrons["pz"]) < 3 * np.hypot(hadrons["px"], hadrons["py"])
    return hadrons.sum(central & (hadrons["charge"] != 0))


@pytest.fixture(scope="module")
def samples():
    events = eic(40_000, seed=1)
    return events[:30_000], events[30_000:]


@pytest.fixture(scope="module")
def models(samples):
    options = {"observables": [tracks], "seed": 1}
    bare = samples[0].with_columns(particles=None)
    return disfw.train(samples[0], "dnn", preset="particles", **options), disfw.train(bare, "dnn", **options)


def table(found):
    return np.array([found.x, found.y, found.q2, *found.extras.values()])


def with_particles(events, counts, rows):
    """Other particles, with the sums left as they are."""
    columns = {name: column[rows] for name, column in events.measured.hadrons.items()}
    return events.with_columns(particles=disfw.Entries.from_counts(counts, columns), **events.measured)


def with_odd_counts(events):
    counts = [0, 1, 5000, 0, 20_000, 2, 0]
    chosen = np.flatnonzero(disfw.reconstruct(events, "sigma").valid)[: len(counts)]
    events = events[chosen]
    return with_particles(events, counts, np.arange(sum(counts)) % events.measured.hadrons.offsets[-1])


def test_it_is_narrower_than_without_particles_and_covers(samples, models):
    events = samples[1]
    ours, plain = (disfw.reconstruct(events, model) for model in models)
    assert np.array_equal(ours.valid, plain.valid)
    for name in ("x", "y"):
        assert width(ours, events, name) < 0.95 * width(plain, events, name)
    for name in KINEMATICS:
        assert covered(ours, events, name).mean() == pytest.approx(0.68, abs=0.03)
    errors = [
        np.abs(found.extras["tracks"] - tracks(None, events.truth))[ours.valid] for found in (ours, plain)
    ]
    assert errors[0].mean() < 0.7 * errors[1].mean()
    assert (errors[0] < ours.extras["sigma_tracks"][ours.valid]).mean() == pytest.approx(0.68, abs=0.03)


def test_it_still_leads_on_another_shower(models):
    events = eic(8000, seed=2, shower="vincia")
    ours, plain = (disfw.reconstruct(events, model) for model in models)
    assert all(width(ours, events, name) < width(plain, events, name) for name in ("x", "y"))


@given(st.integers(0, 2999), st.integers(1, 2500), st.integers(0, 99))
def test_neither_the_chunk_nor_the_order_of_particles_matters(samples, models, start, size, seed):
    events, model = samples[1][:3000], models[0]
    part, whole = events[start : start + size], table(disfw.reconstruct(events, model))
    found = table(disfw.reconstruct(part, model))
    np.testing.assert_array_equal(found, whole[:, start : start + size])
    hadrons = part.measured.hadrons
    rows = np.lexsort((np.random.default_rng(seed).random(hadrons.offsets[-1]), hadrons.owner))
    shuffled = disfw.reconstruct(with_particles(part, hadrons.counts, rows), model)
    np.testing.assert_allclose(table(shuffled), found, rtol=1e-5, atol=1e-5)


def test_none_one_or_thousands_of_particles_give_a_result(samples, models):
    found = disfw.reconstruct(with_odd_counts(samples[1]), models[0])
    assert found.valid.all()
    assert np.isfinite(table(found)).all()


def test_an_event_with_thousands_of_particles_trains_too(samples):
    events = disfw.Events.concatenate([with_odd_counts(samples[1]), samples[0][:2000]])
    model = disfw.train(events, "dnn", preset="particles", epochs=2)
    assert disfw.reconstruct(events[:7], model).valid.all()


def test_it_is_saved_loaded_and_exported(samples, models, tmp_path):
    pytest.importorskip("onnxruntime")
    model, odd = models[0], with_odd_counts(samples[1])
    model.save(tmp_path / "model.safetensors")
    model.export_onnx(tmp_path / "model.onnx")
    loaded = disfw.load_model(tmp_path / "model.safetensors")
    for events in (samples[1][:3000], odd, odd[:1]):
        np.testing.assert_array_equal(*(table(disfw.reconstruct(events, m)) for m in (model, loaded)))
        assert_export_agrees(model, events, disfw.reconstruct(events, "onnx", path=tmp_path / "model.onnx"))


def test_a_kind_that_training_never_met_counts_as_unknown(samples, models):
    events = samples[1][:500]
    hadrons = events.measured.hadrons
    muons = hadrons.with_columns(
        pdg=np.where((hadrons["pdg"] == 0) & (hadrons["charge"] > 0), -13, hadrons["pdg"])
    )
    identified = events.with_columns(particles=muons, **events.measured)
    np.testing.assert_array_equal(*(table(disfw.reconstruct(e, models[0])) for e in (events, identified)))


def test_what_the_particles_lack_is_named(samples, models):
    events = samples[1][:1000]
    bare = events.measured.hadrons.with_columns(charge=None)
    with pytest.raises(disfw.InputError, match="each particle's charge"):
        disfw.reconstruct(events.with_columns(particles=bare, **events.measured), models[0])
    with pytest.raises(disfw.InputError, match="needs particles"):
        disfw.reconstruct(events.with_columns(particles=None), models[0])
    with pytest.raises(disfw.InputError, match="needs particles"):
        disfw.train(gaussian(1000, 4), "dnn", preset="particles")


def test_in_an_analysis_a_systematic_on_the_particles_reaches_it(samples, models):
    """Mirroring the particles, with their sums held, changes nothing else."""
    events = samples[1]

    def mirrored(events):
        hadrons = events.measured.hadrons
        return events.with_columns(particles=hadrons.with_columns(px=-hadrons["px"]), **events.measured)

    analysis = disfw.Analysis(
        methods=[{"method": models[0], "label": "particles"}, "isigma"],
        samples={"mc": {"events": events}},
        measurements={"y": {"truth": {"y": [0.02, 0.1, 0.3, 0.8]}}},
        systematics={"mirror": {"kind": "custom", "function": mirrored}},
        studies=False,
    )
    result = disfw.run(analysis)
    ours, blind = (np.abs(result["y", m].spectrum.shifts["mirror"]).max() for m in ("particles", "isigma"))
    assert blind == 0 < ours


def test_it_keeps_the_contract():
    disfw.check_reconstruction("dnn", preset="particles", epochs=2)


@given(st.lists(st.integers(0, 40), max_size=30), st.integers(1, 8))
def test_blocks_hold_every_event_with_its_own_particles_once(counts, size):
    owner = np.repeat(np.arange(len(counts)), counts).astype(int)
    columns = {"row": np.arange(len(counts)), "particle_event": owner, "particle_px": owner}
    parts = [block for _, block in blocks(columns, len(counts), size)]
    assert all(0 < len(block["row"]) <= size for block in parts)
    assert [row for block in parts for row in block["row"]] == list(range(len(counts)))
    assert [row for block in parts for row in block["row"][block["particle_event"]]] == owner.tolist()
    assert [row for block in parts for row in block["particle_px"]] == owner.tolist()


@given(
    st.lists(st.integers(1, 40), min_size=3, max_size=5),
    st.integers(0, 300),
    st.sampled_from(["relu", "selu"]),
)
def test_compiled_layers_of_any_shape_equal_numpys(sizes, count, activation):
    rng = np.random.default_rng(count)
    shapes = pairwise(sizes)
    layers = [(rng.normal(size=shape) / shape[0] ** 0.5, rng.normal(size=shape[1])) for shape in shapes]
    stack, inputs = (layers, [activation] * (len(layers) - 1)), rng.normal(size=(count, sizes[0]))
    np.testing.assert_allclose(Compiled(*stack)(inputs), forward(np, *stack, inputs), atol=2e-5)
