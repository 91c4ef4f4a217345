"""What a projection with two methods and an unequal systematic looks like in each export."""

import tarfile
from dataclasses import replace

import awkward as ak
import numpy as np
import pytest
import uproot
import yaml

import dis_framework as disfw


@pytest.fixture(scope="module")
def result():
    analysis = disfw.Analysis(
        beams="27.5x920,e+",
        methods=["el", "da"],
        samples={"mc": {"simulate": {"events": 40_000, "q2_min": 100}, "detector": "zeus-gaussian"}},
        projection={"luminosity": 10},
        phase_space={"y": [0.02, 0.8]},
        measurements={"r": {"truth": {"x": [0.003, 0.01, 0.03, 0.2], "q2": [200, 400, 1500]}}},
        systematics={"angle": {"kind": "lepton_theta", "up": 0.004, "down": 0.001}},
        studies=False,
    )
    return disfw.run(analysis)


def test_csv_and_root_have_the_best_with_its_sides_and_what_is_apart(result, tmp_path):
    disfw.export_csv(result, tmp_path)
    disfw.export_root(result, tmp_path / "all.root")
    best = result["r", "best"]
    with uproot.open(tmp_path / "all.root") as file:
        assert file["r"].keys(recursive=False, cycle=False) == ["el", "da", "best"]
        tree = file["r/best/table"].arrays(library="np")
    for table in (tree, np.genfromtxt(tmp_path / "r.best.csv", delimiter=",", names=True)):
        np.testing.assert_array_equal(table["reduced"], best.reduced.values)
        np.testing.assert_array_equal([table["up_angle"], table["down_angle"]], best.reduced.sides["angle"])
        np.testing.assert_allclose(table["apart_response"] ** 2, best.reduced.apart["response"].diagonal())
        np.testing.assert_array_equal(table["by_da"], np.array(best.methods) == "da")
    covariance = np.loadtxt(tmp_path / "r.best.covariance.csv", delimiter=",")
    np.testing.assert_array_equal(covariance, best.reduced.covariance)


@pytest.mark.parametrize("method", [None, "el"])
def test_hepdata_gets_the_best_unless_a_method_is_named(result, tmp_path, method):
    disfw.export_hepdata(result, path := tmp_path / "submission.tar.gz", method)
    ours, back = result["r", method or "best"].reduced, disfw.read_hepdata(path)
    assert (back.quantity, back.current, back.beams) == ("reduced", "neutral", ours.beams)
    assert back.phase_space["y"] == (0.02, 0.8)
    np.testing.assert_allclose([back.values, *back.sides["angle"]], [ours.values, *ours.sides["angle"]])
    theory = disfw.theory("herapdf2.0")
    expected = disfw.compare(replace(ours, apart={}), theory)  # as if it were no projection
    assert disfw.compare(back, theory).chi2 == pytest.approx(expected.chi2)
    with tarfile.open(path) as archive:
        comment, table, *_ = yaml.safe_load_all(archive.extractfile("submission.yaml"))
    assert "A projection" in comment["comment"]
    assert f"Kinematic method: {method or 'da'}." in table["description"]  # which serves every bin of best


def test_a_multiplicity_is_exported_with_what_it_counts(tmp_path):
    def jet(kinematics, side):
        """One for each event."""
        return ak.unflatten(ak.zip({"u": kinematics.y, "phi": 0 * kinematics.y, "eta": 0 * kinematics.y}), 1)

    x = {"x": [0.005, 0.03, 0.5]}
    analysis = disfw.Analysis(
        beams="27.5x920",
        methods=["da"],
        samples={"mc": {"simulate": {"events": 10_000, "q2_min": 200}, "detector": "zeus-gaussian"}},
        collections={"mine": {"kind": jet}},
        measurements={
            "dis": {"truth": x},
            "m": {"per": "mine", "per_event": "dis", "truth": x | {"u": [0, 0.2, 1]}},
        },
        studies=False,
    )
    result = disfw.run(analysis)
    disfw.export_hepdata(result, tmp_path / "submission.tar.gz")
    with tarfile.open(tmp_path / "submission.tar.gz") as archive:
        column = yaml.safe_load(archive.extractfile("m.yaml"))["dependent_variables"][0]
    assert (column["header"]["name"], column["qualifiers"][0]["value"]) == ("MULT", "E- P --> E- JET X")
    back = disfw.read_hepdata(tmp_path / "submission.tar.gz", "m")
    assert back.title == result["m", "da"].multiplicity.title
    np.testing.assert_allclose(back.values, result["m", "da"].multiplicity.values)


def test_mistakes_are_named(result, tmp_path):
    with pytest.raises(disfw.InputError, match=r"unknown method 'jb'.*best, da, el"):
        disfw.export_hepdata(result, tmp_path / "submission.tar.gz", "jb")
    with pytest.raises(disfw.InputError, match="spectra by name"):
        disfw.export_csv(result["r", "da"].reduced, tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_category_with_the_name_of_the_values_keeps_its_column(tmp_path):
    spectrum = disfw.Spectrum.at_points({"multiplicity": [1, 2]}, [0.7, 0.2], 0.01, quantity="multiplicity")
    boxes = replace(spectrum.binning, categories=frozenset({"multiplicity"}))
    disfw.export_csv({"jets": replace(spectrum, binning=boxes)}, tmp_path)
    table = np.genfromtxt(tmp_path / "jets.csv", delimiter=",", names=True)
    assert (list(table["bin_multiplicity"]), list(table["multiplicity"])) == ([1, 2], [0.7, 0.2])
