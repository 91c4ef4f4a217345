import re
import tomllib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dis_framework as disfw
from dis_framework.config.bin_settings import as_toml, binning_from, halved

GOOD = """
beams = "27.5x920"
methods = ["el"]
[samples.mc]
simulate = { events = 1000, q2_min = 400 }
[measurements.x]
truth.x = [0.01, 0.1, 1]
"""


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("methods", "method", "unknown key 'method'. Did you mean 'methods'?"),
        ('"el"', '"ell"', "unknown reconstruction 'ell'. Did you mean 'el'?"),
        ('"el"', '"el", "el"', "two are called 'el'"),
        ('"el"', '{ method = "el", scale = 2 }', "unknown option 'scale'"),
        ('"el"', "3", "neither a name nor a method"),
        ('beams = "27.5x920"', "", "a simulation needs beams"),
        ("27.5x920", "27,5x920", "beams: cannot read the beams"),
        ("simulate", "simulat", "samples.mc: unknown key 'simulat'"),
        ("q2_min", "q2min", "the option 'q2_min' is required"),
        ("1000", "-5", "samples.mc.simulate.events: should be greater than 0, not -5"),
        ("1000", "100_000_000_000", "from 1 to 10¹⁰"),
        (
            "0.01, 0.1, 1",
            "0.1, 0.01, 1",
            "measurements.x.truth: the bin edges of x must rise: 0.01 follows 0.1",
        ),
        ("[0.01, 0.1, 1]", "{ bins = 1000000, range = [0, 1] }", "less than or equal to 10000"),
        ("[0.01, 0.1, 1]", "{ bins = 4, range = [0, 1], log = true }", "above 0 for logarithmic"),
        ("[0.01, 0.1, 1]", '"0.01 0.1"', "write a list of edges"),
        ("truth.x", "truth.xx", "unknown quantity 'xx'"),
        (
            "[measurements.x]",
            "[selection]\ny = [0.9, 0.1]\n[measurements.x]",
            "selection.y: the lower limit 0.9",
        ),
        ("[measurements.x]", '[selection]\ny = "y > 0.1"\n[measurements.x]', "write limits as [low, high]"),
        ("[measurements.x]", "[selection]\ntrue_x = [0, 1]\n[measurements.x]", "unknown quantity 'true_x'"),
        ("[measurements.x]", '[systematics]\na = { kind = "luminosity" }\n[measurements.x]', "takes size"),
        ("[measurements.x]", "luminosity = 5\n[measurements.x]", "only data have a luminosity"),
        ("beams = ", "beams =\xa0", "is not valid TOML: Invalid value (at line 2, column 8): 'beams =\\xa0"),
    ],
)
def test_a_mistake_is_named_and_leaves_the_output_alone(tmp_path, old, new, message):
    (tmp_path / "a.toml").write_text(GOOD.replace(old, new, 1), encoding="utf-8")
    (tmp_path / "out").mkdir()
    (tmp_path / "out/report.html").write_text("earlier")
    with pytest.raises(disfw.InputError, match=re.escape(message)):
        disfw.run(tmp_path / "a.toml", tmp_path / "out")
    assert (tmp_path / "out/report.html").read_text() == "earlier"


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    (tmp_path / "a.toml").write_text(GOOD)
    (tmp_path / "b.toml").write_bytes(GOOD.replace("\n", "\r\n").encode("utf-8-sig"))
    assert disfw.Analysis.from_file(tmp_path / "b.toml") == disfw.Analysis.from_file(tmp_path / "a.toml")
    (tmp_path / "b.toml").write_bytes(GOOD.encode("utf-16"))
    with pytest.raises(disfw.InputError, match="save it as UTF-8"):
        disfw.Analysis.from_file(tmp_path / "b.toml")


def test_paths_are_relative_to_the_file_and_expand_variables(tmp_path, monkeypatch):
    monkeypatch.setenv("DATA", "/somewhere")
    (tmp_path / "a.toml").write_text(
        'methods = [{ model = "m" }]\n[samples.mc]\nfiles = ["a*.root", "$DATA/b"]'
    )
    analysis = disfw.Analysis.from_file(tmp_path / "a.toml")
    assert analysis.samples["mc"].files == [str(tmp_path / "a*.root"), "/somewhere/b"]
    assert analysis.methods[0].model == str(tmp_path / "m")


edges = st.lists(st.integers(1, 999), min_size=2, max_size=5, unique=True).map(sorted)


@given(st.lists(edges | st.just([]), min_size=1, max_size=4).filter(lambda rows: rows[0] and rows[-1]))
def test_ragged_bins_survive_printing_and_halving(rows):
    binning = binning_from({"x": rows, "q2": list(range(1, len(rows) + 2))})
    assert len(binning) == sum(len(row) - 1 for row in rows if row)
    assert binning_from(tomllib.loads(as_toml("truth", binning))["truth"]) == binning
    fine = halved(binning)
    np.testing.assert_allclose(np.bincount(binning.index(*fine.centres.T), fine.sizes)[1:], binning.sizes)


def test_halving_follows_the_scale_of_the_edges():
    np.testing.assert_allclose(halved(disfw.Binning.grid(x=[1, 100, 1e4])).edges[0], [1, 10, 100, 1e3, 1e4])
    np.testing.assert_allclose(halved(disfw.Binning.grid(x=[2, 4, 6])).edges[0], [2, 3, 4, 5, 6])


def test_ragged_rows_share_the_edges_that_differ_by_rounding():
    rows = [{"bins": bins, "range": [1e-4, 0.5], "log": True} for bins in (6, 9, 15)]
    measurements = {"m": {"truth": {"x": rows, "q2": [1, 2, 3, 4]}}}
    bins = disfw.Analysis(methods=["el"], samples={"mc": {}}, measurements=measurements).measurements["m"]
    assert len(bins.truth.edges[0]) == 6 + 9 + 15 - 2 * 3 + 1  # all three meet at every third
    assert len(bins.detector_bins) == 4 * 30
