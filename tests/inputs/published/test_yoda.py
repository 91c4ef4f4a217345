import gzip
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dis_framework as disfw
from dis_framework.inputs.published import yoda, yoda_objects

ESTIMATE = """BEGIN YODA_ESTIMATE1D_V3 /REF/A/d01-x01-y01
Path: /REF/A/d01-x01-y01
Title: $a$: no [valid YAML
---
Edges(A1): [0.0, 1.0, 2.0, 4.0]
MaskedBins: [2]
ErrorLabels: ["stat", "sys,scale: JES", "sys"]
# value\terrDn(1)\terrUp(1)\terrDn(2)\terrUp(2)\terrDn(3)\terrUp(3)
9.0\t---\t---\t---\t---\t---\t---
3.8\t-0.1\t0.1\t-0.2\t0.4\t---\t---
7.0\t---\t---\t---\t---\t---\t---
1.2\t-0.3\t0.3\t0.06\t-0.04\t-0.4\t0.4
nan\t---\t---\t---\t---\t---\t---
END YODA_ESTIMATE1D_V3
"""
SCATTER = """BEGIN YODA_SCATTER2D_V2 /s
ErrorBreakdown: {0: {stat: {dn: -0.1, up: 0.1}, 'sys,scale: JES': {dn: -0.2, up: 0.4}}, 1: {stat: {dn: -0.3,
      up: 0.3}, 'sys,scale: JES': {dn: 0.06, up: -0.04}, sys: {dn: -0.4, up: 0.4}}}
---
# xval xerr- xerr+ yval yerr- yerr+
0.5 0.5 0.5 3.8 0.2236 0.4123
3.0 1.0 1.0 1.2 0.5016 0.5036
END YODA_SCATTER2D_V2
"""
FIRST_SCATTER = """# BEGIN YODA_SCATTER2D /s
Path=/s
0.166667 0.166667 0.166667 4 1 1
0.5 0.166667 0.166667 2 0.5 0.5
# END YODA_SCATTER2D
"""
# The weights 1 and 3 in the first bin, with the values 2 and 6. The second has a single entry.
HISTOGRAM = """BEGIN YODA_HISTO1D_V3 /h
---
Edges(A1): [0, 2, 6]
0 0 0 0 0
4 10 4 4 2
2 4 6 18 1
0 0 0 0 0
END YODA_HISTO1D_V3
"""
OLD_HISTOGRAM = """BEGIN YODA_HISTO1D_V2 /h
---
Total Total 6 14 10 22 3
Underflow Underflow 0 0 0 0 0
Overflow Overflow 0 0 0 0 0
0 2 4 10 4 4 2
2 6 2 4 6 18 1
END YODA_HISTO1D_V2
"""
OLD_PROFILE = (
    "BEGIN YODA_PROFILE1D_V2 /p\n---\n0 2 4 10 4 4 20 112 2\n2 6 2 4 6 18 2 2 1\nEND YODA_PROFILE1D_V2\n"
)
COUNTER = "BEGIN YODA_COUNTER_V3 /c\n---\n6 16 3\nEND YODA_COUNTER_V3\n"
WORDS = """BEGIN YODA_BINNEDESTIMATE<I,S>_V3 /w
---
Edges(A1): [1, -1]
Edges(A2): ["> 1.0", "0.5 - 1"]
nan\nnan\nnan\nnan\n1\n2\nnan\n3\n4
END YODA_BINNEDESTIMATE<I,S>_V3
"""
SAMPLES = [ESTIMATE, SCATTER, FIRST_SCATTER, HISTOGRAM, OLD_HISTOGRAM, OLD_PROFILE, COUNTER, WORDS]


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("yoda") / "table.yoda"


def read(file, text, **options):
    file.write_bytes(text.encode())
    return disfw.read_yoda(file, **options)


@pytest.mark.parametrize("text", [ESTIMATE, SCATTER, "\ufeff" + ESTIMATE.replace("\n", "\r\n")])
def test_named_errors(file, text):
    table = read(file, text, axes=["pt"])
    assert table.binning == disfw.Binning.grid(pt=[0, 1, 2, 4]).select([0, 2])
    np.testing.assert_allclose(table.values, [3.8, 1.2])
    np.testing.assert_allclose(table.statistical_errors, [0.1, 0.3])
    np.testing.assert_allclose(table.sides["scale: JES"], [[0.4, -0.04], [-0.2, 0.06]])
    np.testing.assert_allclose(table.covariance, [[0.1, -0.015], [-0.015, 0.2525]])
    assert read(file, text, uncorrelated=["sys,scale: JES"]).covariance[0, 1] == 0


@pytest.mark.parametrize(
    ("text", "values", "errors"),
    [
        (HISTOGRAM, [2, 0.5], [10**0.5 / 2, 0.5]),
        (OLD_HISTOGRAM, [2, 0.5], [10**0.5 / 2, 0.5]),
        (OLD_PROFILE, [5, 1], [5**0.5, 0]),  # a variance of 8, over 1.6 effective entries
        (COUNTER, [6], [4]),
        (FIRST_SCATTER, [4, 2], [1, 0.5]),
    ],
)
def test_other_types(file, text, values, errors):
    table = read(file, text)
    np.testing.assert_allclose([table.values, table.errors], [values, errors])


def test_the_bins_of_a_scatter_share_their_edges_despite_rounding(file):
    assert read(file, FIRST_SCATTER).binning.is_grid


def test_discrete_axes_and_their_spelling(file):
    table = read(file, WORDS, axes=["charge", "pt"])
    np.testing.assert_array_equal(table.where(charge=-1).values, [2, 4])
    np.testing.assert_array_equal(table.where(pt=0.7).values, [3, 4])
    disfw.export_yoda({"/w": table}, file)
    assert 'Edges(A1): [1, -1]\nEdges(A2): ["> 1.0", "0.5 - 1"]' in file.read_text()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("END YODA_ESTIMATE1D_V3", "", "cut short"),
        ("BEGIN", "START", "no object"),
        ("1D_V3 /", "1D_V4 /", "up to V3"),
        ("3.8", "3,8", "row 2: a cell is '3,8'"),
        ("3.8\t", "", "row 2 has 6 columns"),
        (", 4.0]", "]", "5 rows, and its edges need 4"),
        ("2.0, 4.0", "4.0, 2.0", "does not rise"),
        ("[2]", "[-1]", "MaskedBins"),
        ('"sys"]', '"stat"]', "repeats a label"),
        ('"stat"', "stat", "double quotes"),
        ("BEGIN", ESTIMATE + "BEGIN", "2 objects have this path"),
        ("BEGIN", COUNTER + "BEGIN", "name one of its 2 objects"),
    ],
)
def test_mistakes(file, old, new, message):
    with pytest.raises(disfw.InputError, match=message):
        read(file, ESTIMATE.replace(old, new))


def test_files_that_cannot_be_read(tmp_path, monkeypatch):
    packed = gzip.compress(ESTIMATE.encode())
    for name, content, message in (
        ("short.yoda.gz", packed[:-20], "damaged"),
        ("packed.yoda", packed, "unpack it"),
        ("large.yoda.gz", gzip.compress(b" " * 2**21), "larger than the 1 MB"),
    ):
        monkeypatch.setattr(yoda_objects, "MAX_FILE_BYTES", 2**20)
        (tmp_path / name).write_bytes(content)
        with pytest.raises(disfw.InputError, match=message):
            disfw.read_yoda(tmp_path / name)


@settings(max_examples=600)
@given(st.sampled_from(SAMPLES), st.data())
def test_a_mutated_object_gives_finite_numbers_or_an_input_error(file, text, data):
    start = data.draw(st.integers(0, len(text)))
    words = st.sampled_from(["nan", "inf", "1e308", "---", "0D", "3D", "e99"])
    insert = data.draw(st.text("0189.-+*'\"=,:/&#!{}[]<>eE \t\n\0é", max_size=3) | words)
    try:
        table = read(file, text[:start] + insert + text[start + data.draw(st.integers(0, 12)) :])
    except disfw.InputError:
        return
    assert np.isfinite([table.values, table.errors]).all()
    assert np.isfinite(table.points).all()


NAMES = st.text(st.characters(categories=["L", "N", "P", "S"]) | st.sampled_from(' \n"'), max_size=20)
GRID = disfw.Binning.grid(x=[0.01, 0.1, 1 / 3], q2=[10, 20, 50, 100])
BINNINGS = [
    GRID,
    GRID.select([0, 1, 4]),
    GRID.with_category("charge", [-1, 1]),
    disfw.Binning.ragged("x", [[0.01, 0.1, 1], [0.05, 1]], "q2", [10, 20, 50]),
    disfw.Binning(("x",), np.array([[0.2], [0.1]]), np.array([[0.2], [0.1]])),
    disfw.Binning((), np.zeros((1, 0)), np.zeros((1, 0))),
]


@given(st.sampled_from(BINNINGS), st.integers(0, 99), NAMES.map("é{}é".format))
def test_our_own_spectra_come_back(file, binning, seed, name):
    values, statistical, noise, up = np.random.default_rng(seed).uniform(0.1, 1, (4, len(binning)))
    points = dict(zip(binning.names, binning.centres.T, strict=True))
    ours = disfw.Spectrum.at_points(
        points, values, statistical, {"noise": noise}, {name: 0.75 * up}, unit=name
    )
    ours = replace(ours, binning=binning, sides={name: (up, -0.5 * up)})
    disfw.export_yoda({name: ours}, packed := file.with_suffix(".gz"))
    back = disfw.read_yoda(packed)
    assert (back.binning, back.unit, list(back.covariances)) == (binning, name, ["data", "noise"])
    np.testing.assert_array_equal(back.values, values)
    np.testing.assert_allclose(back.covariance, ours.covariance)
    np.testing.assert_allclose(*([*each.sides.values()] for each in (back, ours)))


def test_the_layout_of_an_estimate(file):
    disfw.export_yoda({"/A/d01-x01-y01": read(file, ESTIMATE)}, file)
    lines = file.read_text().splitlines()
    assert lines[0] == "BEGIN YODA_ESTIMATE1D_V3 /A/d01-x01-y01"
    assert lines[lines.index("---") + 1 :][:3] == [
        "Edges(A1): [0.0, 1.0, 2.0, 4.0]",
        "MaskedBins: [2]",
        'ErrorLabels: ["stats", "uncor,sys", "sys,scale: JES"]',
    ]
    assert [line.split()[0] for line in lines[-6:-1]] == ["nan", "3.8", "nan", "1.2", "nan"]
    assert lines[-5].split()[1:] == ["-0.1", "0.1", "0.0", "0.0", "-0.2", "0.4"]


def test_what_cannot_be_written_leaves_no_file(tmp_path):
    twice = disfw.Spectrum.at_points({"x": [0.1, 0.1]}, [1, 2], 0.1)
    with pytest.raises(disfw.InputError, match=r"row 2 .* repeats"):
        disfw.export_yoda({"a": twice}, tmp_path / "a.yoda")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["H1_1994_I372350/d04-x01-y01", "ZEUS_2000_I524911/d02-x01-y01"])
def test_profiles_give_the_means_that_rivet_makes_of_them(reference_data, name):
    raw, finished = (
        disfw.read_yoda(reference_data / "rivet/rivet.yoda.gz", p + name) for p in ("/RAW/", "/")
    )
    np.testing.assert_allclose([raw.values, raw.errors], [finished.values, finished.errors], rtol=1e-5)


def test_every_table_of_a_published_record(reference_data, monkeypatch):
    path = reference_data / "rivet/reference/ZEUS_2023_I2694205.yoda.gz"
    objects = yoda_objects.objects_in(path)
    monkeypatch.setattr(yoda, "objects_in", lambda _: objects)
    tables = {name.rpartition("/")[2]: disfw.read_yoda(path, name) for name in objects}
    correlations = tables["d03-x01-y01"]
    np.testing.assert_array_equal(correlations.where(axis2=7).where(axis1=7).values, [100])  # per cent
