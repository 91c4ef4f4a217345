import subprocess
import sys
import tomllib

import pytest
from typer.testing import CliRunner

import dis_framework as disfw
from dis_framework.cli import app


def disfw_command(*arguments):
    outcome = CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)
    assert outcome.exit_code == 0, outcome.output
    return outcome.output


def test_init_without_files_writes_the_quickstart_and_overwrites_nothing(tmp_path, repository):
    disfw_command("init", "-o", tmp_path)
    assert (tmp_path / "analysis.toml").read_bytes() == (
        repository / "analyses/quickstart/analysis.toml"
    ).read_bytes()
    with pytest.raises(disfw.InputError, match="exists already"):
        disfw_command("init", "-o", tmp_path)


def test_from_files_to_a_report_and_back(tmp_path):
    for name, options in {"low": ["q2_min=100", "q2_max=500"], "high": ["q2_min=500"]}.items():
        limits = dict(option.split("=") for option in options)
        disfw.write(
            tmp_path / f"{name}.root", disfw.simulate(9000, "27.6x920", detector="zeus-gaussian", **limits)
        )
    said = disfw_command("init", tmp_path / "*.root", "-o", tmp_path / "work")
    assert "e- 27.6 × p 920 GeV" in said
    assert "9,000 events" in said
    assert "pseudo-data" in disfw_command("run", tmp_path / "work/analysis.toml")
    results = tmp_path / "work/results"
    assert "pseudo-data" in (results / "report.html").read_text(encoding="utf-8")
    assert (results / "tables/x.da.csv").exists()
    assert disfw.load_result(results).q2_ranges == {
        "simulation1": (100, 500),
        "simulation2": (500, float("inf")),
    }
    proposal = tomllib.loads(disfw_command("propose", results, "x", "el", "--purity", "0.6"))
    assert len(proposal["truth"]["x"]) >= 2


def test_report_redoes_the_unfolding(tmp_path, monkeypatch):
    monkeypatch.setattr("dis_framework.output.folder.write_report", lambda *_: None)
    samples = {"mc": {"simulate": {"events": 5000, "q2_min": 400}}}
    bins = {"y": {"truth": {"y": [0.1, 0.3, 0.9]}}}
    disfw.run(
        disfw.Analysis(beams="27.5x920", samples=samples, methods=["el"], measurements=bins), tmp_path / "a"
    )
    disfw_command(
        "report", tmp_path / "a", "--unfolder", "bayes", "--option", "iterations=3", "-o", tmp_path / "b"
    )
    assert disfw.load_result(tmp_path / "b")["y", "el"].unfolded.settings["iterations"] == 3


@pytest.mark.parametrize(
    "file",
    [
        "samples/eic_18x275_delphes_athena.root",
        "samples/hera_27.6x920.hepmc3.gz",
        "public/nc_20x250_hepmc2.dat",
    ],
)
def test_init_writes_a_working_analysis_for_reference_files(reference_data, tmp_path, file):
    disfw_command("init", reference_data / file, "-o", tmp_path)
    result = disfw.run(tmp_path / "analysis.toml")
    assert result.cut_flow("simulation", "da")[0].events == len(disfw.read(reference_data / file))
    assert "isigma" in repr(result)


def test_plugins_lists_every_kind():
    listing = disfw_command("plugins")
    for name in ("hepmc", "isigma", "kf", "tau1b", "tikhonov", "pythia", "zeus-gaussian"):
        assert f"\n  {name} " in listing


def test_a_mistake_is_one_line_and_a_failing_status(tmp_path):
    (tmp_path / "a.toml").write_text("method = 1")
    command = [sys.executable, "-m", "dis_framework.cli", "run", "a.toml"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith("disfw: error: a.toml: unknown key 'method'")
    assert done.stderr.count("\n") == 1
