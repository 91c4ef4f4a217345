"""`disfw calibrate`, and what a calibrated run says."""

import tomllib
from contextlib import closing

import numpy as np
import pypdfium2
import pytest
import tomli_w
from typer.testing import CliRunner

import dis_framework as disfw
from dis_framework.cli import app
from dis_framework.execute import processor

BEAMS = "27.6x920"
ODD_NAME = 'lepton "scale"\n[evil] <b>'
SETTINGS = {
    "methods": ["isigma"],
    "studies": False,
    "selection": {"q2": {"min": 200}, "delta": [44.2, 66.2], "y": [0.02, 0.8]},
    "samples": {"mc": {"files": "mc.root"}, "data": {"role": "data", "files": "data.root"}},
    "measurements": {"m": {"truth": {"x": [0.008, 0.02, 0.05, 0.2]}}},
    "systematics": {
        ODD_NAME: {"kind": "lepton_energy", "size": 0.005},
        "angle": {"kind": "lepton_theta", "size": 0.001},
    },
    "corrections": {"hadrons": {"kind": "hadron_energy", "value": 0.99, "error": 0.01}},
    "calibrate": {"lepton_floor": 0.003},
}


def simulated(count, seed):
    return disfw.simulate(count, BEAMS, q2_min=100, detector="zeus-gaussian", seed=seed)


def as_data(events, **factors):
    side = events.measured
    return disfw.Events.from_columns(
        BEAMS, **{n: side[n] * factors[n] if n in factors else side[n] for n in side}
    )


def command(*arguments):
    outcome = CliRunner().invoke(app, ["calibrate", *map(str, arguments)], catch_exceptions=False)
    assert outcome.exit_code == 0, outcome.output
    return outcome.output


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calibrate")
    disfw.write(folder / "mc.root", simulated(80_000, 1))
    disfw.write(
        folder / "data.root", as_data(simulated(40_000, 2), lepton_energy=1.02, hfs_sigma=0.96, hfs_pt=0.96)
    )
    (folder / "analysis.toml").write_text(tomli_w.dumps(SETTINGS), encoding="utf-8")
    return folder


@pytest.fixture(scope="module")
def said(folder):
    return command(folder / "analysis.toml", "--chunk-size", 30_000)


@pytest.fixture(scope="module")
def result(folder):
    return disfw.run(folder / "analysis.toml", folder / "results")


@pytest.mark.slow
def test_the_pasted_table_gives_what_calibrate_true_does(folder, said, result):
    table = (folder / "calibration/calibration.toml").read_text(encoding="utf-8")
    assert list(tomllib.loads(table)) == ["corrections"]
    assert f"Delete the systematic {ODD_NAME!r}" in table
    assert "Delete the systematic 'angle'" in table
    assert "from the correction 'hadrons'" in table
    edited = {key: value for key, value in SETTINGS.items() if key not in ("calibrate", "systematics")}
    edited["corrections"] = {"hadrons": {"kind": "hadron_energy", "value": 0.99}}
    (folder / "pasted.toml").write_text(tomli_w.dumps(edited) + table, encoding="utf-8")
    pasted = disfw.run(folder / "pasted.toml")
    ours, theirs = (each["m", "isigma"].spectrum for each in (pasted, result))
    np.testing.assert_allclose(ours.values, theirs.values, rtol=1e-9)
    # Only the run that fitted the curves knows how they are correlated with its data.
    np.testing.assert_allclose(ours.errors, theirs.errors, rtol=0.05)
    assert "Calibrated by the curves" in repr(pasted)
    with pytest.raises(disfw.InputError, match="delete its curves"):
        command(folder / "pasted.toml")


def test_the_command_and_the_run_say_how_the_fit_went(folder, said, result):
    before, after = result.calibration.before, result.calibration.after
    stored = repr(disfw.load_result(folder / "results"))
    page = (folder / "results/report.html").read_text(encoding="utf-8")
    for text in (said, stored, page):
        assert f"{before:,.0f} before and {after:,.0f} after" in text
        assert "floors" in text
        assert "1 mrad" in text
        assert "does not describe" not in text
    assert '"angle", "hadrons"' in said
    assert "[evil] <b>" not in page
    assert page.index('id="control"') < page.index('id="calibration"') < page.index('id="results"')
    assert (folder / "results/figures/calibration-balances.pdf").exists()
    with closing(pypdfium2.PdfDocument(folder / "calibration/calibration.pdf")) as plots:
        assert len(plots) == 2


def test_nothing_is_trained(folder, result, monkeypatch):
    monkeypatch.delattr(processor, "with_trained_methods")
    analysis = disfw.Analysis.from_file(folder / "analysis.toml").replace(
        methods=["dnn", "isigma"], calibrate=False
    )
    assert disfw.calibrate(analysis).calibration.after == pytest.approx(result.calibration.after)


@pytest.mark.slow
def test_a_fit_that_does_not_describe_the_data_stops(folder, tmp_path):
    events = simulated(40_000, 3)
    leaks = np.where(np.arange(len(events)) % 3, 1, 0.6)  # no scale or Gaussian smearing makes two peaks
    samples = {
        "mc": {"files": folder / "mc.root"},
        "data": {"role": "data", "events": as_data(events, hfs_pt=leaks)},
    }
    analysis = disfw.Analysis(**SETTINGS | {"samples": samples})
    for fit in (disfw.calibrate, disfw.run):
        with pytest.raises(disfw.InputError, match="the calibration"):
            fit(analysis, tmp_path)
    assert (tmp_path / "calibration.toml").read_text(encoding="utf-8").startswith("# CAUTION")
    accepted = disfw.calibrate(analysis.replace(accept=["balances"]))
    assert "Caution: the calibration does not describe the data" in repr(accepted)


def test_no_input_is_overwritten(folder, tmp_path):
    text = tomli_w.dumps(SETTINGS)
    (tmp_path / "calibration.toml").write_text(text, encoding="utf-8")
    with pytest.raises(disfw.InputError, match="is also an input"):
        command(tmp_path / "calibration.toml", "-o", tmp_path)
    samples = {"mc": {"files": folder / "mc.root", "detector": tmp_path / "calibration.toml"}}
    with pytest.raises(disfw.InputError, match="is also an input"):
        disfw.calibrate(disfw.Analysis(methods=["da"], samples=samples), tmp_path)
    assert (tmp_path / "calibration.toml").read_text(encoding="utf-8") == text


def test_a_projection_shows_the_calibration_to_expect(folder, tmp_path):
    changes = {"samples": {"mc": {"files": folder / "mc.root"}}, "projection": {"luminosity": 50}}
    result = disfw.run(disfw.Analysis(**SETTINGS | changes), tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.index('id="results"') < page.index(">The calibration to expect<")
    assert "the calibration to expect" in repr(result)
    assert "before and" not in repr(result) + page
    assert [path.stem for path in tmp_path.glob("figures/calibration*")] == ["calibration-curves"]
