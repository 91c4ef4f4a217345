"""A scan gives what plain runs give, from events that are generated once."""

import tempfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pypdfium2
import pytest
from matplotlib.figure import Figure
from typer.testing import CliRunner

import dis_framework as disfw
from dis_framework.cli import app
from dis_framework.execute.executors import Execution
from dis_framework.execute.kept import Kept
from dis_framework.execute.running import process
from dis_framework.output.scan_files import write_scan
from dis_framework.plugin.registry import create

COARSE = {"base": "zeus-gaussian", "energy_constant": 0.1}
DESIGNS = {"base": "zeus-gaussian", "same": {"base": "zeus-gaussian"}, "coarse": COARSE}
GENERATED = {"simulate": {"events": 6000, "q2_min": 200}}


def analysis_of(sample=GENERATED, **changes):
    settings = {
        "beams": "27.6x920",
        "methods": ["el"],
        "samples": {"mc": sample},
        "measurements": {"y": {"truth": {"y": [0.1, 0.2, 0.4, 0.8]}}},
        "systematics": {"energy": {"kind": "lepton_energy", "size": 0.01}},
        "projection": {"luminosity": 100},
        "studies": False,
    }
    return disfw.Analysis(**settings | changes)


def assert_same_numbers(one, other):
    one, other = one["y", "el"], other["y", "el"]
    assert np.allclose(one.measured.values, other.measured.values, rtol=1e-10, atol=0)
    assert np.allclose(one.spectrum.covariance, other.spectrum.covariance, rtol=1e-7, atol=0)


@dataclass(frozen=True)
class Logged:
    """The built-in generator, with a line in a file for each call, in whichever process."""

    log: Path  # without the ending, since a file that a generator names counts among its settings
    q2_min = 200
    block_size = 2000

    def __call__(self, beams, count, seed):
        with self.log.with_suffix(".txt").open("a") as stream:
            stream.write(f"{seed}\n")
        return create("generator", "lo", {"q2_min": self.q2_min})(beams, count, seed)


@pytest.fixture(scope="module")
def scan():
    return disfw.scan(analysis_of(), DESIGNS)


@pytest.mark.parametrize("design", DESIGNS)
def test_a_design_gives_the_numbers_of_a_plain_run(scan, design):
    assert_same_numbers(scan[design], disfw.run(analysis_of(GENERATED | {"detector": DESIGNS[design]})))


def test_the_table_and_the_figure_show_the_ratios_of_the_relative_errors(scan):
    base, coarse = (scan[design]["y", "el"].spectrum for design in ("base", "coarse"))
    statistical = (coarse.statistical_errors / coarse.values) / (base.statistical_errors / base.values)
    total = (coarse.errors / coarse.values) / (base.errors / base.values)
    assert (statistical > 1.05).all()
    *_, same, worse = (line.split() for line in repr(scan).splitlines())
    assert same[3::2] == ["1.000", "1.000"]
    assert worse[3::2] == [f"{np.median(statistical):.3f}", f"{np.median(total):.3f}"]
    assert float(worse[4].rstrip("%")) == pytest.approx(100 * coarse.median_relative_error, rel=0.005)
    panels = scan.plot("y", ax=Figure().add_subplot()).child_axes
    for panel, ratios in zip(panels, (statistical, total), strict=True):
        assert np.allclose(panel.lines[-1].get_ydata()[::3], ratios)


def test_a_scan_with_no_bin_to_report_says_so(scan, tmp_path):
    write_scan(disfw.DesignScan({"none": scan["base"].redo(max_error=1e-9)}), tmp_path)
    with closing(pypdfium2.PdfDocument(tmp_path / "designs.pdf")) as pdf:
        assert "No design has a bin" in pdf[0].get_textpage().get_text_bounded()


def test_designs_are_compared_in_the_bins_that_they_share(scan):
    whole = scan["base"]
    fewer, none = whole.redo(report={"y": [0.2, 0.8]}), whole.redo(max_error=1e-9)
    compared = disfw.DesignScan({"whole": whole, "fewer": fewer, "<none>": none})
    total = compared.errors("y").total
    assert np.isnan(total["fewer"][0])
    assert np.allclose(total["fewer"][1:], total["whole"][1:])
    caption, _, *rows = repr(compared).splitlines()
    assert "in 2 shared bins" in caption
    assert [row.split()[1] for row in rows] == ["3", "2", "0"]
    assert rows[0].split()[2:] == rows[1].split()[2:]
    assert "&lt;none&gt;" in compared._repr_html_()
    assert np.allclose(disfw.DesignScan({"a": fewer, "b": whole}).errors("y").total["b"], total["whole"][1:])


@pytest.mark.parametrize("on_cluster", [False, True])
def test_each_block_is_generated_once_and_no_file_stays(on_cluster, tmp_path, monkeypatch, request):
    where = {"scheduler": request.getfixturevalue("cluster").scheduler_address} if on_cluster else {}
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    sample = {"simulate": {"events": 6000, "generator": Logged(tmp_path / "log")}}
    samples = {"mc": sample, "other": sample | {"role": "alternative"}}
    scanned = disfw.scan(analysis_of(samples=samples), DESIGNS, chunk_size=2000, **where)
    seeds = (tmp_path / "log.txt").read_text().split()
    assert len(seeds) == len(set(seeds)) == 6
    assert not list(tmp_path.glob(".partial*"))
    samples = {name: each | {"detector": COARSE} for name, each in samples.items()}
    assert_same_numbers(scanned["coarse"], disfw.run(analysis_of(samples=samples)))


@dataclass
class Width:
    """The electron method, with a note of the resolution that it was trained on."""

    def learn(self, simulation, seed, progress):
        ratios = disfw.reconstruct(simulation, "el").q2 / simulation.truth["q2"]
        width = np.subtract(*np.nanpercentile(ratios, [84, 16])) / 2
        return disfw.Learned(("lepton_energy",), {}, history={"width": [float(width)]})

    def restore(self, learned, beams):
        return create("reconstruction", "el")


def test_each_design_trains_its_own_method():
    sample = {"simulate": {"events": 6000, "q2_min": 200, "isr": False}}
    designs = {str(size): COARSE | {"energy_stochastic": 0, "energy_constant": size} for size in (0.05, 0.1)}
    scanned = disfw.scan(analysis_of(sample, methods=[Width()]), designs)
    for size, result in scanned.results.items():
        assert result.histories["Width"]["width"][0] == pytest.approx(float(size), rel=0.1)


def test_a_generators_file_passes_through_the_designs(tmp_path):
    disfw.write(tmp_path / "mc.root", disfw.simulate(6000, "27.6x920", q2_min=200))
    sample = {"files": tmp_path / "mc.root", "detector": "zeus-gaussian"}
    scanned = disfw.scan(analysis_of(sample), {"coarse": COARSE})
    assert_same_numbers(scanned["coarse"], disfw.run(analysis_of(sample | {"detector": COARSE})))


def test_a_changed_key_starts_anew_and_another_folder_of_events_does_not(tmp_path):
    def resumed(detector):
        analysis = analysis_of(GENERATED | {"detector": detector})
        generated = Path(tempfile.mkdtemp(dir=tmp_path))
        return process(analysis, Execution(), 10_000, Kept(tmp_path / "kept", None, generated, 1)).resumed

    assert [resumed(each) for each in (COARSE, COARSE, COARSE | {"energy_constant": 0.2})] == [0, 1, 0]


def test_a_worker_without_the_folder_generates_the_same_events(scan, tmp_path):
    result = process(scan["coarse"].analysis, Execution(), 10_000, Kept(None, None, tmp_path / "absent", 1))
    assert_same_numbers(result, scan["coarse"])
    assert not (tmp_path / "absent").exists()


def test_the_command_writes_each_design_and_the_figure(tmp_path, monkeypatch):
    monkeypatch.setattr("dis_framework.output.folder.write_report", lambda *_: None)
    (tmp_path / "analysis.toml").write_text("""
        beams = "27.6x920"
        methods = ["el", "da"]
        samples.mc.simulate = { events = 6000, q2_min = 200 }
        measurements.y.truth.y = [0.1, 0.2, 0.4, 0.8]
        [designs]
        '$x_$' = "zeus-gaussian"
        "../a" = { base = "zeus-gaussian", energy_constant = 0.1 }
    """)
    said = CliRunner().invoke(app, ["scan", str(tmp_path / "analysis.toml")], catch_exceptions=False).output
    assert {path.name for path in tmp_path.iterdir()} == {"analysis.toml", "scan"}
    assert said.startswith((tmp_path / "scan/designs.txt").read_text(encoding="utf-8"))
    with closing(pypdfium2.PdfDocument(tmp_path / "scan/designs.pdf")) as pdf:
        text = pdf[0].get_textpage().get_text_bounded()
    assert "$x_$" in text
    assert "../a" in text
    stored = [disfw.load_result(path) for path in sorted(tmp_path.glob("scan/[!.]*/"))]
    assert [result.analysis.samples["mc"].detector for result in stored] == [COARSE, "zeus-gaussian"]


def test_a_base_file_lies_beside_the_analysis_file(tmp_path):
    (tmp_path / "analysis.toml").write_text("""
        methods = ["el"]
        samples.mc.detector = { base = "a.toml", noise = 1 }
        designs = { b = "b.toml", c = { base = "c.toml" }, d = { base = "epic" } }
    """)
    paths = disfw.Analysis.from_file(tmp_path / "analysis.toml").paths()
    assert paths == [str(tmp_path / f"{name}.toml") for name in "abc"]


def test_what_cannot_be_scanned_is_refused_before_any_event_is_generated(tmp_path):
    seen = disfw.simulate(100, "27.6x920", q2_min=200, detector="zeus-gaussian")
    disfw.write(tmp_path / "seen.root", seen)
    sample = {"simulate": {"events": 6000, "generator": Logged(tmp_path / "log")}}
    with_data = {"mc": sample, "data": {"role": "data", "files": tmp_path / "seen.root"}}
    cases = {
        "sample data: recorded events": (analysis_of(samples=with_data, projection=None), DESIGNS),
        "sample mc: .* nothing to pass through": (analysis_of({"events": seen}), DESIGNS),
        "needs designs": (analysis_of(sample), None),
        "binned measurements": (analysis_of(sample, measurements={}), DESIGNS),
        "design last: .*'nois'": (analysis_of(sample), DESIGNS | {"last": {"base": "h1", "nois": 0}}),
        "design h1: .*acts on particles": (analysis_of(), {"h1": "h1"}),
    }
    for message, (analysis, designs) in cases.items():
        with pytest.raises(disfw.InputError, match=message):
            disfw.scan(analysis, designs, tmp_path / "out")
    assert not (tmp_path / "log.txt").exists()
    assert not list((tmp_path / "out").glob("designs.*"))
