"""τ₁ᵇ from the current hemisphere, and the network inside an analysis."""

import numpy as np
import pytest

import dis_framework as disfw
from dis_plugins.observables.breit import OneJettiness

pytest.importorskip("pythia8mc")


@pytest.fixture(scope="module")
def trained():
    events = disfw.simulate(12_000, "27.6x920", generator="pythia", q2_min=200, detector="h1", seed=5)
    return disfw.train(events[:7000], "dnn", observables=["tau1b"]), events[7000:]


def test_its_tau1b_beats_the_sum_over_particles(trained):
    model, events = trained
    found = disfw.reconstruct(events, model)
    summed = OneJettiness()(disfw.reconstruct(events, "isigma"), events.measured)
    ours, theirs = (
        np.abs(tau - events.truth["tau1b"])[found.valid] for tau in (found.extras["tau1b"], summed)
    )
    assert np.quantile(ours, 0.68) < 0.8 * np.nanquantile(theirs, 0.68)
    assert (ours < found.extras["sigma_tau1b"][found.valid]).mean() == pytest.approx(0.68, abs=0.04)
    assert 0 <= np.nanmin(found.extras["tau1b"]) < np.nanmax(found.extras["tau1b"]) == 1
    with pytest.raises(disfw.InputError, match="needs particles"):
        disfw.reconstruct(events.with_columns(particles=None), model)


def test_an_analysis_unfolds_it_in_classes_of_width_and_its_export_agrees(trained, tmp_path):
    pytest.importorskip("onnxruntime")
    model, events = trained
    model.export_onnx(tmp_path / "dnn.onnx")
    bins = {"truth": {"tau1b": [0, 0.15, 0.4, 1.2]}, "reco": {"tau1b": [0, 0.15, 0.4, 1.2]}}
    classes = bins | {"reco": bins["reco"] | {"sigma_tau1b": [0, 0.06, 10]}}
    analysis = disfw.Analysis(
        methods=[model, {"method": "onnx", "path": str(tmp_path / "dnn.onnx")}],
        samples={"mc": {"events": events}},
        measurements={"plain": bins | {"spread": False}, "classes": classes | {"spread": False}},
        reweight=False,  # it follows the measured bins, so the two responses would rightly differ
        studies=False,
    )
    result = disfw.run(analysis)
    plain, split = (result[name, "dnn"].response.migrations.values[1:-1] for name in ("plain", "classes"))
    assert len(split) == 6
    assert np.count_nonzero(split.sum(axis=1)) > 4
    np.testing.assert_allclose(split[:3] + split[3:], plain)
    np.testing.assert_allclose(
        result["classes", "onnx"].unfolded.values, result["classes", "dnn"].unfolded.values
    )
