"""Categories, weights, slices and means in every output."""

import re
import tarfile

import numpy as np
import pytest
import uproot
import yaml
from matplotlib.figure import Figure

import dis_framework as disfw

X, Q2 = [0.005, 0.02, 0.2], [200, 400, 1500]


@pytest.fixture(scope="module")
def result():
    side = {"values": [-3, 3]}
    analysis = disfw.Analysis(
        beams="27.5x920,e+",
        methods=["da"],
        samples={"mc": {"simulate": {"events": 20_000, "q2_min": 100}, "detector": "zeus-gaussian"}},
        quantities={
            "side": {"formula": "3 * sign(y - 0.2)", "unit": ""},
            "band": {"formula": "floor(5 * y)", "unit": ""},
            "excess": {"formula": "q2 - 300", "unit": "GeV^2"},
        },
        measurements={
            "split": {"truth": {"q2": Q2, "side": side}},
            "signed": {"truth": {"q2": [200, 250, 400, 1500]}, "weight": "excess"},
            "listed": {"truth": {"q2": Q2}, "phase_space": {"band": {"values": [0, 2]}}},
            "thin": {"truth": {"q2": [*Q2, 12_000, 90_000]}},
            "fine": {"truth": {"y": {"bins": 30, "range": [0.3, 0.5]}}, "max_error": 9},  # regularised
            "plane": {"truth": {"x": X, "q2": Q2}},
        },
        systematics={"luminosity": {"kind": "luminosity", "size": 0.02}},
        studies=False,
    )
    return disfw.run(analysis)


@pytest.fixture(scope="module")
def spectra(result):
    split, plane = result["split", "da"].spectrum, result["plane", "da"].born
    return {
        "split": split,
        "sides": split.integrate("q2"),
        "summed": split.integrate("side"),
        "total": split.integrate("side", "q2"),
        "slice": plane.where(x=0.01),
        "signed": result["signed", "da"].spectrum,
        "listed": result["listed", "da"].spectrum,
    }


NAMES = ["split", "sides", "summed", "total", "slice", "signed", "listed"]


def through(form, spectrum, folder):
    if form == "hepdata":
        disfw.export_hepdata({"table": spectrum}, folder / "table.tar.gz")
        return disfw.read_hepdata(folder / "table.tar.gz")
    disfw.export_xfitter(spectrum, folder / "table.dat", theory=False)
    return disfw.read_xfitter(folder / "table.dat")


@pytest.mark.parametrize("form", ["hepdata", "xfitter"])
@pytest.mark.parametrize("name", NAMES)
def test_a_published_table_comes_back(spectra, name, form, tmp_path):
    ours = spectra[name]
    back = through(form, ours, tmp_path)
    assert (back.binning, back.weight) == (ours.binning, ours.weight)
    np.testing.assert_allclose(back.values, ours.values, rtol=1e-8)
    np.testing.assert_allclose(back.covariance, ours.covariance, rtol=1e-6)
    for axis, cut in ours.phase_space.items():
        assert getattr(back.phase_space[axis], "values", ()) == getattr(cut, "values", ())


def test_hepdata_has_values_for_limits_and_the_means(result, spectra, tmp_path):
    disfw.export_hepdata(result, path := tmp_path / "all.tar.gz")
    with tarfile.open(path) as archive:
        split, listed = (yaml.safe_load(archive.extractfile(f"{n}.yaml")) for n in ("split", "listed"))
        index = archive.extractfile("submission.yaml").read().decode()
    assert split["independent_variables"][1]["values"] == [{"value": value} for value in (-3, -3, 3, 3)]
    assert split["dependent_variables"][0]["header"] == {"name": "DSIG/DQ2", "units": "pb/GeV^2"}
    assert {"name": "band", "value": "0 OR 2"} in listed["dependent_variables"][0]["qualifiers"]
    assert "band = 0 or 2" in " ".join(index.split())
    means = disfw.read_hepdata(path, "split").means
    assert set(means) == {"x", "q2"}
    np.testing.assert_allclose(means["q2"], spectra["split"].means["q2"])


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::ResourceWarning", "ignore::UserWarning")
def test_hepdatas_validator_takes_them_all(spectra, tmp_path):
    validator = pytest.importorskip("hepdata_validator.full_submission_validator").FullSubmissionValidator()
    disfw.export_hepdata(spectra, path := tmp_path / "all.tar.gz")
    assert validator.validate(archive=str(path)), validator.get_messages()


def test_a_slice_is_not_taken_for_a_whole_cross_section(spectra, tmp_path):
    for piece in (spectra["slice"], through("hepdata", spectra["slice"], tmp_path)):
        with pytest.raises(disfw.InputError, match="still divided by its width in x"):
            disfw.export_xfitter(piece, tmp_path / "slice.dat")


def test_xfitter_takes_an_integral_with_no_axis_left(result, tmp_path):
    born = result["plane", "da"].born
    disfw.export_xfitter(born.integrate("x", "q2"), tmp_path / "total.dat")
    back = disfw.read_xfitter(tmp_path / "total.dat")
    assert (back.unit, back.phase_space["q2"]) == ("pb", (200, 1500))
    np.testing.assert_allclose(back.values, born.values @ born.binning.sizes)


def test_csv_and_root_have_a_category_as_its_value(spectra, tmp_path):
    disfw.export_csv(spectra, tmp_path)
    disfw.export_root(spectra, tmp_path / "all.root")
    table = np.genfromtxt(tmp_path / "split.csv", delimiter=",", names=True)
    assert [name for name in table.dtype.names if "side" in name] == ["side"]
    assert table["side"].tolist() == [-3, -3, 3, 3]
    with uproot.open(tmp_path / "all.root") as file:
        assert list(file["split/differential"].axis(1).labels()) == ["-3", "3"]
        for name in NAMES:
            written = file[f"{name}/{spectra[name].quantity}"]
            np.testing.assert_allclose(written.values().T.ravel(), spectra[name].values)
            np.testing.assert_allclose(written.errors().T.ravel(), spectra[name].errors)


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("split", "dσ/dQ^2 [pb/GeV²]"),
        ("sides", "σ [pb]"),
        ("total", "σ [pb]"),
        ("slice", "d^2σ_\\mathrm{Born}/dx dQ^2 [pb/GeV²]"),
        ("signed", "weighted dσ/dQ^2 [pb GeV²/GeV²]"),
    ],
)
def test_a_plot_says_what_its_values_are_and_shows_them_all(spectra, name, label):
    ax = spectra[name].plot(Figure().add_subplot())
    assert ax.get_ylabel().replace("$", "").replace(r"\sigma", "σ") == label
    low, high = ax.get_ylim()
    assert low < spectra[name].values.min() <= spectra[name].values.max() < high


def test_categories_are_drawn_side_by_side(spectra):
    ax = spectra["sides"].plot(Figure().add_subplot())
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["−3", "+3"]
    assert ax.lines[0].get_xdata().tolist() == ax.get_xticks().tolist() == [0, 1]
    legend = spectra["split"].plot(Figure().add_subplot()).get_legend()
    assert {"side = -3", "side = 3"} <= {text.get_text() for text in legend.get_texts()}


@pytest.mark.slow
def test_the_report_explains_them(result, spectra, tmp_path):
    assert spectra["signed"].values[0] < 0
    assert spectra["signed"].median_relative_error < 0.2
    disfw.write_outputs(result, tmp_path, store=False)
    page = re.sub(r"base64,[^\"]*", "", (tmp_path / "report.html").read_text(encoding="utf-8"))
    for words in (
        "<th>side</th>",
        "<td>−3</td>",
        "weighted by excess",
        "negative weight",
        "band = 0 or 2",
        "mean true Q² [GeV²]",
    ):
        assert words in page
    assert re.search(r"True bins that the simulation fills too thinly.*\(1 bin\): \[1.2e\+04 ≤ Q²", page)
    assert "scattered around a prior" in page
