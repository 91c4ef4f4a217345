import numpy as np
import pytest
from matplotlib.figure import Figure
from network_cases import gaussian, small_model
from typer.testing import CliRunner

import dis_framework as disfw
from dis_framework.cli import app
from dis_framework.cli.train import _subsample
from dis_framework.output.plots.training import plot_loss


def command(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False).output


@pytest.fixture
def simulated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command("simulate -n 6000 --beams 27.5x920 --q2-min 400 --detector zeus-gaussian -o mc.root")


@pytest.mark.usefixtures("simulated")
def test_from_a_file_to_a_model_an_export_and_a_plot(tmp_path):
    pytest.importorskip("onnxruntime")
    said = command(
        "train mc.root -o dnn.safetensors --max-events 4000 --option hidden=64,64,64 --option epochs=5"
        " --onnx dnn.onnx --loss-plot loss.png"
    )
    assert "4,000 of 6,000 events" in said
    assert len(disfw.load_model("dnn.safetensors").learned.history["validation"]) == 5
    assert (tmp_path / "loss.png").read_bytes().startswith(b"\x89PNG")
    command(
        "reconstruct mc.root --model dnn.safetensors --methods onnx --option onnx.path=dnn.onnx -o out.csv"
    )
    rows = np.genfromtxt("out.csv", delimiter=",", names=True)
    np.testing.assert_allclose(rows["onnx_x"], rows["dnn_x"], rtol=1e-5)
    assert np.median(np.abs(rows["dnn_q2"] / rows["true_q2"] - 1)) < 0.03


@pytest.mark.usefixtures("simulated")
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.root -o m --option epoch=3", "Did you mean 'epochs'"),
        ("mc.root -o m --method da", "nothing to learn"),
        ("mc.root -o mc.root", "also an input"),
        ("mc.root -o m.onnx", "add --onnx"),
        ("mc.root -o m --onnx m", "a file of their own"),
        ("mc.root -o m --loss-plot loss", "must end in"),
        ("mc.root -o m --max-events 100", "needs 500 or more"),
    ],
)
def test_mistakes_are_named_and_write_nothing(tmp_path, arguments, message):
    with pytest.raises(disfw.InputError, match=message):
        command(f"train {arguments}")
    assert [path.name for path in tmp_path.iterdir()] == ["mc.root"]


@pytest.mark.usefixtures("simulated")
def test_slices_in_q2_are_not_mixed_without_weights():
    command("simulate -n 1000 --beams 27.5x920 --q2-min 4000 --detector zeus-gaussian -o high.root")
    with pytest.raises(disfw.InputError, match="different ranges of Q²"):
        command("train mc.root high.root -o m")


def test_the_subsample_is_drawn_from_everywhere_whatever_the_batches():
    events = gaussian(20_000, 5)
    draws = [
        _subsample((events[i : i + size] for i in range(0, 20_000, size)), 2000, lambda *_: None)
        for size in (1500, 20_000)
    ]
    assert [(len(drawn), total) for drawn, total in draws] == [(2000, 20_000)] * 2
    assert np.array_equal(draws[0][0].event, draws[1][0].event)
    assert np.histogram(draws[0][0].event, 4, (0, 20_000))[0] == pytest.approx([500] * 4, abs=70)


@pytest.mark.slow
def test_the_loss_plot_marks_the_best_epoch():
    history, ax = small_model().learned.history, Figure().add_subplot()
    plot_loss(ax, history)
    lines = {line.get_label(): line.get_xydata() for line in ax.lines}
    assert lines["training"][:, 1].tolist() == history["training"]
    assert lines["best"].tolist() == [[np.argmin(history["validation"]) + 1, min(history["validation"])]]
