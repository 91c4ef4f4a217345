"""The output folder of one run whose names are as awkward as they can be."""

import csv
import json
import tarfile
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
import uproot
from typer.testing import CliRunner

import dis_framework as disfw
from dis_framework.cli import app
from dis_framework.support.files import safe_name

NAME, METHOD, SOURCE = "../<b>σ</b> $x^$", "=cmd|<script>$\\frac$", "_<i>e$"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("outputs") / "run"


@pytest.fixture(scope="module")
def result(folder):
    def sample(count, **more):
        return {"simulate": {"events": count, "q2_min": 100}, "detector": "zeus-gaussian", **more}

    analysis = disfw.Analysis(
        title="<script>alert(1)</script>",
        beams="27.5x920",
        methods=[{"method": "isigma", "label": METHOD}],
        samples={
            "<img src=x>": sample(60_000),
            "data": sample(20_000, role="data"),
            "$\\noise$": sample(3000, role="background", cross_section=100),
            "$\\other$": sample(30_000, role="alternative"),
        },
        measurements={
            NAME: {"truth": {"x": [[0.002, 0.01, 0.05], [0.01, 0.05, 0.1, 0.5]], "q2": [120, 400, 3000]}}
        },
        systematics={SOURCE: {"kind": "lepton_energy", "size": 0.01}},
    )
    return disfw.run(analysis, folder)


def test_names_stay_text_in_the_page_and_in_paths(result, folder):
    tags, text = [], []
    parser = HTMLParser()
    parser.handle_starttag, parser.handle_data = (
        (lambda tag, attributes: tags.append((tag, dict(attributes)))),
        text.append,
    )
    parser.feed((folder / "report.html").read_text(encoding="utf-8"))
    assert {NAME, METHOD, "<img src=x>", "<script>alert(1)</script>"} <= set(text)
    assert not {"script", "b", "i", "link"} & {tag for tag, _ in tags}
    images = [attributes["src"] for tag, attributes in tags if tag == "img"]
    assert (
        len(images)
        > len(list(folder.glob("figures/*.pdf")))
        == len([tag for tag, _ in tags if tag == "figure"])
        == 8
    )
    assert all(source.startswith("data:image/png") for source in images)
    assert list(folder.parent.iterdir()) == [folder]
    assert "<script>" not in result._repr_html_()


def test_csv_and_root_read_back_to_the_same_numbers(result, folder):
    reduced, stem = result[NAME, METHOD].reduced, f"{safe_name(NAME)}.{safe_name(METHOD)}"
    with (folder / f"tables/{stem}.csv").open(encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    table = dict(zip(header, np.array(rows, dtype=float).T, strict=True))
    assert not [name for name in header if name[0] in "=+-@"]
    np.testing.assert_array_equal(table["reduced"], reduced.values)
    np.testing.assert_array_equal(table["x_high"], [0.01, 0.05, 0.05, 0.1, 0.5])
    np.testing.assert_array_equal(table[f"shift_{SOURCE}"], reduced.shifts[SOURCE])
    parts = [column for name, column in table.items() if name.startswith(("error_", "shift_"))]
    np.testing.assert_allclose(np.linalg.norm(parts, axis=0), table["reduced_error"])
    np.testing.assert_array_equal(
        np.loadtxt(folder / f"tables/{stem}.covariance.csv", delimiter=","), reduced.covariance
    )
    with uproot.open(folder / "results.root") as file:
        directory = file[stem.replace(".", "/")]
        np.testing.assert_array_equal(directory["reduced"].values(), reduced.values)
        np.testing.assert_allclose(directory["reduced"].errors(), reduced.errors, rtol=1e-15)
        np.testing.assert_array_equal(directory["covariance"].values(), reduced.covariance)
        np.testing.assert_array_equal(directory["table/q2_centre"].array(library="np"), reduced.points[:, 1])


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::ResourceWarning", "ignore::UserWarning")
def test_the_hepdata_submission_is_valid_and_complete(result, folder, tmp_path):
    validator = pytest.importorskip("hepdata_validator.full_submission_validator").FullSubmissionValidator()
    import yaml

    CliRunner().invoke(
        app, ["export", str(folder), "-o", str(tmp_path / "submission.tar.gz")], catch_exceptions=False
    )
    assert validator.validate(archive=str(tmp_path / "submission.tar.gz")), validator.get_messages()
    reduced, stem = result[NAME, METHOD].reduced, safe_name(NAME).lower()
    with tarfile.open(tmp_path / "submission.tar.gz") as archive:
        table, matrix = (
            yaml.safe_load(archive.extractfile(f"{stem}{end}.yaml")) for end in ("", "_covariance")
        )
    rows = table["dependent_variables"][0]["values"]
    np.testing.assert_allclose([row["value"] for row in rows], reduced.values, rtol=1e-8)
    given, reweighting = zip(*(row["errors"][-2:] for row in rows), strict=True)
    np.testing.assert_allclose([e["asymerror"]["plus"] for e in given], reduced.sides[SOURCE][0], rtol=1e-8)
    np.testing.assert_allclose([e["symerror"] for e in reweighting], reduced.shifts["reweighting"], rtol=1e-8)
    covariance = [row["value"] for row in matrix["dependent_variables"][0]["values"]]
    np.testing.assert_allclose(covariance, reduced.covariance.ravel(), rtol=1e-8)


def test_the_stored_result_reloads_and_unfolds_again(result, folder):
    loaded = disfw.load_result(folder)
    assert loaded.analysis == result.analysis
    assert loaded.versions["dis-framework"] == disfw.__version__
    assert repr(loaded) == repr(result)
    np.testing.assert_array_equal(
        loaded[NAME, METHOD].reduced.covariance, result[NAME, METHOD].reduced.covariance
    )
    other = disfw.load_result(folder, unfolding="poisson")[NAME, METHOD]
    assert other.unfolded.method == "poisson"
    np.testing.assert_allclose(other.reduced.values, result[NAME, METHOD].reduced.values, rtol=0.02)


def test_a_scripts_own_model_is_asked_for_again(result, tmp_path):
    def flat(x, q2):
        return np.ones_like(x)

    own = result.redo(cross_section={"model": flat})
    own.save(tmp_path / "own.npz")
    with pytest.raises(disfw.InputError, match="flat was a script's own object"):
        disfw.load_result(tmp_path / "own.npz")[NAME, METHOD]
    again = disfw.load_result(tmp_path / "own.npz", cross_section={"model": flat})
    np.testing.assert_array_equal(again[NAME, METHOD].reduced.values, own[NAME, METHOD].reduced.values)


def test_damaged_and_newer_results_are_refused(result, folder, tmp_path):
    (tmp_path / "cut.npz").write_bytes((folder / "result.npz").read_bytes()[:2000])
    with pytest.raises(disfw.InputError, match=r"cut\.npz: is damaged"):
        disfw.load_result(tmp_path / "cut.npz")
    np.savez(tmp_path / "new.npz", description=np.frombuffer(json.dumps({"format": 99}).encode(), np.uint8))
    with pytest.raises(disfw.InputError, match="upgrade"):
        disfw.load_result(tmp_path / "new.npz")


def test_outputs_change_all_at_once_and_spare_the_users_files(result, tmp_path, monkeypatch):
    monkeypatch.setattr("dis_framework.output.folder.write_report", lambda *_: None)
    disfw.write_outputs(result, tmp_path)
    (tmp_path / "tables/mine.csv").write_text("1")

    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    before = contents()
    with pytest.raises(ZeroDivisionError):
        disfw.write_outputs(result.redo(unfolding=lambda problem: 1 / 0), tmp_path)
    assert contents() == before
    disfw.write_outputs(replace(result, analysis=result.analysis.replace(measurements={})), tmp_path)
    assert [path.name for path in tmp_path.glob("tables/*")] == ["mine.csv"]
