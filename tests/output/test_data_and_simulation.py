"""Control plots, and what the summary and the report say of the verdict and of a calibration."""

import html
import re
from dataclasses import replace
from pathlib import Path

import hist
import numpy as np
import pytest
from matplotlib.figure import Figure

import dis_framework as disfw
from dis_framework.config.corrections import Correction
from dis_framework.output.plots.calibration import plot_curve, plot_profile
from dis_framework.output.plots.reconstruction import plot_control
from dis_framework.output.report.event_figures import control_figures
from dis_framework.results import verdict_summary
from dis_framework.results.sums import run
from dis_framework.results.sums.controls import Control

BEAMS = "27.6x920"


def simulated(count, seed):
    return disfw.simulate(count, BEAMS, q2_min=100, detector="zeus-gaussian", seed=seed)


@pytest.fixture(scope="module")
def data():
    side = simulated(40_000, 2).measured
    return disfw.Events.from_columns(BEAMS, **dict(side) | {"lepton_energy": 1.05 * side["lepton_energy"]})


@pytest.fixture(scope="module")
def stopped(data, tmp_path_factory):
    analysis = disfw.Analysis(
        methods=["el", "da"],
        samples={"mc": {"events": simulated(60_000, 1)}, "data": {"role": "data", "events": data}},
        selection={"q2": {"min": 300}, "delta": [44.2, 66.2], "y": [0.02, 0.8]},
        measurements={"m": {"truth": {"x": [0.008, 0.02, 0.05, 0.2]}}},
        studies=False,
    )
    folder = tmp_path_factory.mktemp("stopped")
    with pytest.raises(disfw.InputError) as stop:
        disfw.run(analysis, folder)
    return stop.value.result, (folder / "report.html").read_text(encoding="utf-8")


def test_a_stopped_report_opens_with_what_where_and_the_remedy(stopped):
    result, page = stopped
    first = page.partition("</h1>")[2].partition("</p>")[0]
    what, where, remedy, overruling = html.unescape(first).split("<br>")
    (test,) = [test for test in result.verdict if test.check == "balances"]
    assert "E − pz" in what
    assert test.where in where
    assert remedy.startswith("Remedy:")
    assert "calibrate = true" in remedy
    assert 'accept = ["balances"]' in overruling
    text = " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())
    assert f"{test.subject} < 1e-09 {test.effect:.1f} {test.where} stops the run" in text


def test_the_verdict_in_a_line_and_in_rows(stopped):
    agreeing = [run.Test("inputs", "Σ", 0.5), run.Test("inputs", "T", 0.02)]
    result = replace(stopped[0], findings=[], verdict=agreeing)
    assert "no significant difference in 2 tests" in repr(result)
    small = run.Test("inputs", "θ", 2e-5, 0.4, "a bin")
    result = replace(result, verdict=[*agreeing, small])
    assert re.search(r"significantly in θ, but too little to matter.* 0\.4 errors", repr(result))
    assert verdict_summary.verdict_rows(result) == [
        ["θ", "2e-05", "0.4", "a bin", "too small to matter"],
        ["2 other inputs", "≥ 0.02", "–", "–", "agree"],
    ]
    assert "no binned result" in repr(replace(result, verdict=[run.Test("inputs", "θ", 2e-5)]))
    accepted = stopped[0].redo(accept=["balances", "inputs", "methods"])
    assert verdict_summary.verdict_rows(accepted)[0][-1] == "differs; accepted"


@pytest.mark.parametrize("method", ["el", "da"])
def test_the_balances_and_the_peak_against_numpy(stopped, data, method):
    energy, theta, sigma, pt = (
        data.measured[n] for n in ("lepton_energy", "lepton_theta", "hfs_sigma", "hfs_pt")
    )
    gamma, kinematics = 2 * np.arctan2(sigma, pt), disfw.reconstruct(data, method)
    delta = sigma + energy * (1 - np.cos(theta))
    from_angles = 2 * 27.6 * np.sin(gamma) / (np.sin(gamma) + np.sin(theta) - np.sin(gamma + theta))
    is_selected = (
        kinematics.valid
        & (kinematics.q2 >= 300)
        & (abs(delta - 55.2) < 11)
        & (abs(kinematics.y - 0.41) < 0.39)
    )
    expected = {
        "delta": delta,
        "pt_balance": pt / (energy * np.sin(theta)),
        "energy_balance": energy / from_angles,
        "kinematic_peak": energy,
    }
    controls = stopped[0].controls(method)
    for name, values in expected.items():
        histogram = controls[name].data
        counts = np.histogram(values[is_selected], histogram.axes[0].edges)[0]
        np.testing.assert_allclose(histogram.values(), counts, atol=1, err_msg=name)  # single precision
    assert controls["kinematic_peak"].data.axes[0].widths.max() < 0.011 * 27.6
    assert controls["energy_balance"].chi2.value > 10 * controls["energy_balance"].chi2.bins


def filled(counts, weight=1.0):
    made = hist.Hist.new.Reg(len(counts), 0, 1, name="v").Weight()
    made[...] = np.c_[weight * np.array(counts), weight**2 * np.array(counts)]
    return made


@pytest.mark.parametrize("weight", [0.1, 4.0])
def test_the_chi2_of_samples_that_agree_is_one_per_bin(weight):
    rng, means = np.random.default_rng(1), np.geomspace(2000, 0.01, 40)
    tests = []
    for _ in range(200):
        signal, background = (filled(rng.poisson(share * means / weight), weight) for share in (0.7, 0.3))
        tests.append(Control(filled(rng.poisson(means)), signal, {"b": background}).chi2)
    value, bins = np.mean(tests, axis=0)
    assert value / bins == pytest.approx(1, abs=0.07)


def test_points_off_the_scale_get_a_marker():
    control = Control(filled([100.0, 300, 20, 50, 0]), filled([100.0, 100, 100, 0, 0]), {})
    plot_control(ax := Figure().add_subplot(), *control)
    lines = {line.get_marker(): line for line in ax.child_axes[1].lines}
    assert lines["^"].get_xdata() == pytest.approx([0.3, 0.7])
    assert lines["v"].get_xdata() == pytest.approx([0.5])
    assert ax.get_title("right") == f"χ² = {200**2 / 400 + 80**2 / 120 + 50:.0f} for 4 bins"


@pytest.mark.parametrize("file", ["format-1/real-data.npz", "format-2/result.npz"])
def test_older_results_draw_their_control_plots(file, tmp_path):
    result = disfw.load_result(Path(__file__).parent.parent / "stored" / file)
    figures = [figure for _, figure in control_figures(result, result.analysis.labels[0])]
    assert bool(figures) != result.is_pseudo_data
    assert all(figure.draw(tmp_path) for figure in figures)
    assert ("not tested" in repr(result)) != result.is_pseudo_data


@pytest.mark.parametrize(
    ("kind", "value", "modes", "band"),
    [
        ("lepton_energy", 1.02, [0.003, 0.004], [1.5, 2.5]),
        ("lepton_theta", 0.001, [0.002], [-1, 3]),
        ("lepton_resolution", 0.03, [0.0016], [0, 5]),
    ],
)
def test_the_band_of_a_curve(kind, value, modes, band):
    curve = {"along": "lepton_eta", "at": [0, 1], "values": [value] * 2, "modes": [[m, m] for m in modes]}
    plot_curve(ax := Figure().add_subplot(), Correction(kind=kind, value=curve))
    assert np.unique(ax.collections[0].get_paths()[0].vertices[:, 1]) == pytest.approx(band)


def test_a_profile_compares_at_the_angles_that_both_have():
    profile = {
        "data": [[0, 1], [1.1, 0.9], [0.01, 0.01]],
        "before": [[1, 2], [1.0, 2.0], [0.01, 0.01]],
        "after": [[], [], []],
    }
    plot_profile(ax := Figure().add_subplot(), profile, "delta", "lepton_eta")
    np.testing.assert_allclose(ax.child_axes[1].lines[0].get_xydata(), [[1, -10]])
