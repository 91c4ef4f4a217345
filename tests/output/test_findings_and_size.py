"""What the outputs say of a failed check, and what they leave out of a very large spectrum."""

import hashlib
import json
import re
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
import uproot
from scipy import sparse

import dis_framework as disfw
from dis_framework.cli import main
from dis_framework.measure.spectra.covariances import Covariances

ANALYSIS = """
methods = ["da"]
studies = false
samples.mc.files = "events.root"
samples.data = { role = "data", files = "copy.root" }
measurements.x.truth.q2 = [300, 500, 1500]
unbinned.u = { truth = ["y"], replicas = 2 }
"""


def text_of(path):
    return re.sub(r"base64,[^\"]*", "", path.read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def stopped(tmp_path_factory):
    """The folder of a run whose data are its simulation, and the command's last words."""
    folder = tmp_path_factory.mktemp("stopped")
    events = disfw.simulate(4000, "27.5x920", q2_min=200, detector="zeus-gaussian")
    for name in ("events.root", "copy.root"):
        disfw.write(folder / name, events)
    (folder / "analysis.toml").write_text(ANALYSIS)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", ["disfw", "run", str(folder / "analysis.toml"), "--executor", "iterative"])
        with pytest.raises(SystemExit) as end:
            main()
    return folder / "results", end.value.code


def test_a_stopped_run_points_to_a_report_that_opens_with_the_cause(stopped):
    folder, message = stopped
    assert 'accept = ["copies"]' in message
    assert message.endswith(str(folder / "report.html"))
    first = text_of(folder / "report.html").partition("</h1>")[2].partition("</p>")[0]
    assert "Stopped" in first
    assert "accept = [&#34;copies&#34;]" in first
    assert not [name for name in ("tables", "events", "results.root") if (folder / name).exists()]


@pytest.mark.parametrize(
    "export", [disfw.export_csv, disfw.export_root, disfw.export_hepdata, disfw.export_latex]
)
def test_no_export_takes_a_stopped_result(stopped, tmp_path, export):
    with pytest.raises(disfw.InputError, match="copies"):
        export(disfw.load_result(stopped[0]), tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_every_output_names_an_accepted_finding(stopped, tmp_path):
    result = disfw.load_result(stopped[0], accept=["copies"])
    disfw.write_outputs(result, tmp_path, store=False)
    assert re.search(r'class="caution">[^<]*copies[^<]*accepted', text_of(tmp_path / "report.html"))
    for name in ("x.da", "u.y"):
        assert "accepted_copies" in (tmp_path / f"tables/{name}.csv").read_text()
    with uproot.open(tmp_path / "results.root") as file:
        assert file["x/da/table/accepted_copies"].array(library="np").all()
    about = json.loads(pq.read_schema(tmp_path / "events/u.parquet").metadata[b"dis_framework"])
    assert about["accepted"] == ["copies"]
    disfw.export_latex(result, tmp_path / "all.tex")
    assert [
        "accepted: copies" in line
        for line in (tmp_path / "all.tex").read_text().splitlines()
        if "label{" in line
    ] == [True] * 4
    disfw.export_hepdata(result, tmp_path / "all.tar.gz")
    disfw.export_xfitter(result["x", "da"].born, tmp_path / "x.dat")
    tables = disfw.read_hepdata(tmp_path / "all.tar.gz", "u-y"), disfw.read_xfitter(tmp_path / "x.dat")
    disfw.export_yoda(result, tmp_path / "all.yoda")
    tables += (disfw.read_yoda(tmp_path / "all.yoda", "/DISFW/x"),)
    assert [table.accepted for table in tables] == [{"copies"}] * 3


def test_the_report_lists_the_files_with_their_checksums_in_a_fold(stopped):
    folder = stopped[0]
    page = text_of(folder / "report.html").partition('id="provenance"')[2]
    before, _, fold = page.partition("<details><summary>The input files and their checksums (2)")
    assert disfw.load_result(folder).provenance.date[:10] in before
    assert "analysis.toml" in before
    for name in ("events.root", "copy.root"):
        checksum = hashlib.sha256((folder.parent / name).read_bytes()).hexdigest()
        assert re.search(rf"{name}</td>.*?{checksum}", fold.partition("</details>")[0], re.DOTALL)


def test_ten_thousand_bins_are_exported_with_no_matrix(tmp_path):
    binning = disfw.Binning.grid(x=np.linspace(0, 1, 101), z=np.linspace(0, 1, 101))
    smearing = sparse.diags_array(
        [1.2, 1.6, 1.2], offsets=[-9999, 0, 1], shape=(10_000, 10_000), format="csr"
    )
    covariances = Covariances.mapped([({"data": sparse.eye_array(10_000, format="csr")}, smearing)])
    ones = np.ones(10_000)
    small = disfw.Spectrum.at_points({"x": [0.1]}, [1], 1, quantity="events")
    large = replace(
        small,
        binning=binning,
        points=binning.centres,
        values=ones,
        simulation=ones,
        covariances=covariances,
    )
    tracemalloc.start()
    disfw.export_csv({"large": large}, tmp_path)
    disfw.export_root({"large": large}, tmp_path / "large.root")
    with pytest.raises(disfw.InputError, match="Export parts of it"):
        disfw.export_hepdata({"large": large}, tmp_path / "large.tar.gz")
    with pytest.raises(disfw.InputError, match="select fewer rows"):
        disfw.export_xfitter(large, tmp_path / "large.dat", theory=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6  # a quarter of the matrix
    assert (
        np.genfromtxt(tmp_path / "large.csv", delimiter=",", names=True)["error_data"].round(9) == 2
    ).all()
    assert "spectrum.covariance" in (tmp_path / "large.covariance.txt").read_text()
    with uproot.open(tmp_path / "large.root") as file:
        assert file["large"].keys(cycle=False) == ["table", "no_covariance", "events"]
