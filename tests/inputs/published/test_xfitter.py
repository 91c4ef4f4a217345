"""What xFitter's files mean, and that it can use ours."""

import math
import re
from dataclasses import replace

import numpy as np
import pytest
from spectrum_cases import measured

import dis_framework as disfw

ALLM, HERAPDF = disfw.theory("allm97"), disfw.theory("herapdf2.0")
BEAMS = "27.5x920,e+"
OLD = """\
&Data
  Name = 'mine', Reaction = 'NC e+-p', IndexDataset = 7
  NData = 2, NColumn = 6
  ColumnType = 3*'Bin', 'Sigma', 2*'Error'
  ColumnName = 'Q2', 'x', 'y', 'Sigma', 'stat', 'norm'
  Percent = false, true
  NInfo = 3, DataInfo = 1, 1, 0
  CInfo = 'e charge', 'reduced', 'ratio'
&End
10 0.001 0.0988 2.0 0.1 5
200 0.004 0.4941 1.0 0.2 5
"""


@pytest.fixture
def read(tmp_path):
    def read(*changes, **options):
        text = OLD
        for old, new in zip(changes[::2], changes[1::2], strict=True):
            assert old in text
            text = text.replace(old, new)
        (tmp_path / "old.dat").write_text(text)
        return disfw.read_xfitter(tmp_path / "old.dat", **options)

    return read


@pytest.fixture
def written(tmp_path):
    """A spectrum's file as its text and its columns by name."""

    def written(spectrum, **options):
        disfw.export_xfitter(spectrum, tmp_path / "ours.dat", **options)
        head, _, rows = (tmp_path / "ours.dat").read_text().rpartition("&End")
        names = re.findall("'(.*?)'", re.search("ColumnName(.*?)Percent", head, re.DOTALL)[1])
        return head, dict(zip(names, np.loadtxt(rows.splitlines()[1:], ndmin=2).T, strict=True))

    return written


@pytest.mark.parametrize(
    ("name", "rows", "quantity", "axes", "note"),
    [
        ("BCDMS_F2p.280gev", 75, "reduced", "x q2", "NData is 75: 1"),
        ("NMC-97_p-DIS_21.677GeV", 100, "f2", "x q2", "NData is 100: 10"),
        ("HERMES-2002_Kr-D", 1, "ratio", "x q2", "NData is 1: 11"),
        ("BCDMS_F2p.100gev", 97, "reduced", "x q2", "no entry for bcdms_sh"),
        ("ZEUS_LRG_98-00", 277, "sigma", "mx q2 xpom", ""),
        ("ZEUS_LPS_98-00", 58, "sigma", "mx q2 xpom", ""),
        ("H1ZEUS_NC_e+p_HERA1.0", 528, "reduced", "x q2", ""),
        ("NMC-96_Pb-C-DIS_1996", 14, "ratio", "x q2", ""),
        ("CHORUS-nu-Pb-DIS_2002_neutrino", 405, "sigma", "x q2", ""),
        ("ZEUS_dijet_98-07", 22, "sigma", "q2 et", ""),
    ],
)
def test_xfitters_own_files(reference_data, name, rows, quantity, axes, note):
    path = reference_data / f"published/xfitter/{name}.dat"
    table = disfw.read_xfitter(path)
    assert (len(table.values), table.title, table.binning.names) == (rows, quantity, tuple(axes.split()))
    assert note in repr(table)
    assert bool(note) == bool(table.notes)
    last = re.findall(r"^ *[0-9].*", path.read_text(), re.MULTILINE)[rows - 1]
    assert table.values[-1] in map(float, last.split())
    assert np.median(table.errors / table.values) < 0.2


def test_heras_first_combination_mixes_two_energies(reference_data, written):
    path = reference_data / "published/xfitter/H1ZEUS_NC_e+p_HERA1.0.dat"
    table = disfw.read_xfitter(path, BEAMS)
    x, q2, y = table.at("x"), table.at("q2"), table.columns["y"]
    at_820 = np.isclose(q2 / (x * y), 4 * 27.5 * 820, rtol=0.01) & (y > 0.1)
    assert at_820.sum() > 10
    predictions = disfw.compare(table, HERAPDF).predictions[0]
    np.testing.assert_allclose(predictions[at_820], HERAPDF.reduced(x, q2, "27.5x820,e+")[at_820], rtol=1e-3)
    np.testing.assert_allclose(written(table)[1]["y"], y)
    with pytest.raises(disfw.InputError, match="√s is 318"):
        disfw.read_xfitter(path, "27.5x460,e+")


@pytest.mark.parametrize(
    ("changes", "quantity"),
    [
        ((), "reduced"),
        (("1, 1, 0", "1, 1, 1"), "ratio"),
        (("NInfo", "TermName='P','D', TheorExpr='D/P', TermInfo='type=sigred', NInfo"), "ratio"),
        (("NC e+-p", "NC e+-p FL"), "fl"),
        (("NC e+-p", "antineutrino+p CC", "1, 1, 0", "1, 0, 0"), "sigma"),
        (("NC e+-p", "DDIS"), "sigma"),
        (("NInfo", "TermName='R', TheorExpr='R', TermInfo='type=sigred:evolution=lead', NInfo"), "sigma"),
        (("NInfo", "TermName='R', TheorExpr='R', TermSource='fastNLO', NInfo"), "sigma"),
    ],
)
def test_only_what_a_theory_predicts_gets_its_name(read, changes, quantity):
    assert read(*changes).title == quantity


def test_a_nucleus_is_not_taken_for_a_proton(read):
    with pytest.raises(disfw.InputError, match="208 nucleons"):
        read("'ratio'", "'A1'", "1, 1, 0", "1, 1, 208", beams=BEAMS)


def test_what_xfitter_leaves_unread(read):
    table = read("NData = 2", "NData = 1", "0.1 5", "0.1 5 9 a remark", "1.0 0.2 5", "and so on")
    assert (table.values.tolist(), table.notes) == ([2], ("Rows left out, since NData is 1: 1.",))
    np.testing.assert_allclose(table.errors, np.hypot(0.1, 0.1))


@pytest.mark.parametrize(("percent", "norm"), [("Percent = true", 0.1), ("Percent = false", 5), ("", 5)])
def test_a_short_percent_goes_on_as_it_ends(read, percent, norm):
    table = read("Percent = false, true", percent)
    assert table.shifts["norm"][0] == pytest.approx(norm)
    assert "norm: taken as" in table.notes[0]


@pytest.mark.parametrize("name", ["NPCorr", "k_factor", "HadCorr"])
def test_a_factor_is_no_axis(read, name):
    table = read("'y'", f"'{name}'")
    assert (table.binning.names, list(table.columns)) == (("q2", "x"), [name])
    assert read("'y'", "'index'", axes={"index": None}).binning.names == ("q2", "x")


def test_a_row_keeps_its_own_y(read):
    mixed, plain = read("0.4941", "0.5543", beams=BEAMS), read(beams=BEAMS)
    expected = [HERAPDF.reduced(0.001, 10, BEAMS), HERAPDF.reduced(0.004, 200, "27.5x820,e+")]
    for each in (mixed, 2 * mixed, disfw.join([replace(plain.select([0]), columns={}), mixed.select([1])])):
        np.testing.assert_allclose(disfw.compare(each, HERAPDF).predictions[0], expected, rtol=1e-5)
    moved = disfw.move(mixed, HERAPDF, beams=BEAMS)
    assert moved.values[1] == pytest.approx(HERAPDF.reduced(0.004, 200, BEAMS) / expected[1], rel=1e-5)
    assert disfw.combine([moved, plain]).ndf == 2
    with pytest.raises(disfw.InputError, match=r"at y = 0.5543 and at y = 0.4941"):
        disfw.combine([mixed, plain])
    with pytest.raises(disfw.InputError, match="not Q²/"):
        read(beams="27.5x460,e+")


@pytest.mark.parametrize(
    ("changes", "term"),
    [
        ((), "NC.*sigred"),
        (("NC e+-p", "NC e+-p F2"), "NC.*F2"),
        (("NC e", "CC e", "1, 1,", "1, 0,"), "CC.*signonred"),
    ],
)
def test_an_old_header_gives_way_to_a_term(read, written, changes, term):
    head, columns = written(read(*changes, beams=BEAMS))
    assert re.search(f"hf_scheme_DIS{term}:flav=incl:echarge=1:", head, re.DOTALL)
    assert "IndexDataset = 7" in head
    assert "CInfo" not in head
    assert columns["Sigma"].tolist() == [2, 1]


def test_a_term_that_was_read_is_kept_only_while_it_is_whole(read, written):
    term = "TermName='R', TheorExpr='R', TermSource='RT_DISNC', TermInfo='type=sigred:epolarity={}', NInfo"
    left, right = (read("NInfo", term.format(polarisation)) for polarisation in (-0.3, 0.3))
    assert "epolarity=0.3" in written(right.select([1]))[0]
    with pytest.raises(disfw.InputError, match="this is sigma"):
        written(disfw.join([left, right]))


def by_xfitter(head, columns, theory, beams, current):
    """Its prediction for bins, step by step as IntegrateDIS.cc has it."""
    s = float(re.search(r"energy=([0-9.]+)", head)[1]) ** 2
    sums = []
    for row in (dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)):
        x_low = max(row["Q2min"] / s / row["ymax"], row.get("xmin", 0))
        x_high = min(row["Q2max"] / s / row["ymin"], row.get("xmax", 2))
        xs = np.geomspace(x_low, 0.999999 if x_high > 1 else x_high, 26)
        q2s = np.geomspace(row["Q2min"], row["Q2max"], 26)
        x, q2 = np.meshgrid(np.sqrt(xs[1:] * xs[:-1]), np.sqrt(q2s[1:] * q2s[:-1]))
        inside = (row["ymin"] <= q2 / x / s) & (q2 / x / s <= row["ymax"])
        areas = np.outer(np.diff(q2s), np.diff(xs))[inside]
        sums.append(theory.differential(x[inside], q2[inside], beams, current) @ areas)
    return np.array(sums) * (columns["grid_kfac"] if "'R*G'" in head else 1)


@pytest.mark.parametrize(
    ("bins", "phase_space", "current", "theory"),
    [
        ({"y": np.geomspace(0.02, 0.5, 6)}, {"q2": (100, math.inf)}, "neutral", ALLM),
        ({"q2": [200, 500, 2000, 8000]}, {"y": (0, 0.9)}, "charged", HERAPDF),
        ({"x": [0.02, 0.05, 0.3]}, {"q2": (100, 1000), "y": (0.02, 0.9)}, "neutral", ALLM),
        ({"x": [0.03, 0.05, 0.1], "q2": [100, 200, 400]}, {}, "neutral", ALLM),
        ({"y": [0.1, 0.4], "q2": [100, 200]}, {}, "neutral", ALLM),  # cells lie on the limits in y
        ({"x": [0.1, 0.5]}, {"q2": (50, 800), "y": (0.1, 0.9)}, "neutral", ALLM),
        ({"q2": [0.2, 0.5, 10]}, {"y": (0.1, 0.7), "x": (0, 0.01)}, "neutral", ALLM),
    ],
)
def test_xfitter_and_we_predict_the_bins_that_we_write(written, tmp_path, bins, phase_space, current, theory):
    facts = {"beams": disfw.Beams(18, 275), "current": current, "phase_space": phase_space}
    ours = measured(1, disfw.Binning.grid(**bins), "born", "pb/GeV^2" if "q2" in bins else "pb", **facts)
    ours = disfw.on_theory(ours, theory)
    head, columns = written(ours)
    assert "type=signonred" in head
    np.testing.assert_allclose(by_xfitter(head, columns, theory, ours.beams, current), columns["Sigma"], 3e-3)
    back = disfw.read_xfitter(tmp_path / "ours.dat")
    assert (back.title, back.phase_space) == (ours.title, phase_space)
    np.testing.assert_allclose((back / ours).values, 1, rtol=1e-4)
    np.testing.assert_allclose(disfw.compare(back, theory).predictions[0], back.values, rtol=1e-4)
    assert written(back)[1].keys() >= {name for name in columns if not re.match("stat_|other_", name)}


def test_a_bin_that_the_phase_space_cuts_keeps_its_cross_section(written, tmp_path):
    facts = {
        "beams": disfw.Beams(18, 275),
        "current": "neutral",
        "phase_space": {"q2": (100, 900), "y": (0, 0.7)},
    }
    ours = disfw.on_theory(measured(1, disfw.Binning.grid(y=[0, 0.5, 1]), "born", "pb", **facts), ALLM)
    columns = written(ours)[1]
    np.testing.assert_allclose([columns["ymin"], columns["ymax"]], [[100 / ours.beams.s, 0.5], [0.5, 0.7]])
    np.testing.assert_allclose(columns["Sigma"], ours.values / 2)
    back = disfw.read_xfitter(tmp_path / "ours.dat")
    np.testing.assert_allclose(disfw.compare(back, ALLM).predictions[0], back.values, rtol=1e-4)


def points(values=(1.0, 2.0), errors=0.1, **changes):
    facts = {"quantity": "reduced", "beams": BEAMS, "current": "neutral"} | changes
    return disfw.Spectrum.at_points({"x": [0.01, 0.1], "q2": 100}, values, errors, **facts)


def in_bins(quantity="born", **changes):
    facts = {"beams": disfw.Beams(18, 275), "current": "neutral"} | changes
    return measured(1, None, quantity, "pb", **facts)


def test_a_value_of_zero_gets_the_flag_zero(written, tmp_path):
    head, columns = written(points([0.0, 2.0]))
    assert "ColumnType = 1*'Flag'" in head
    assert columns["flag"].tolist() == [0, 1]
    assert disfw.read_xfitter(tmp_path / "ours.dat").errors.tolist() == [0.1]


@pytest.mark.parametrize(
    ("spectrum", "reason"),
    [
        (points(beams="10x100,d"), "the target is d"),
        (points(beams="10x100,Au197", quantity="f2"), "the target is Au197"),
        (points(current=None), "current are not known"),
        (points(beams=None), "beams or its current"),
        (points(current="charged", quantity="f2"), "no F₂ or F_L"),
        (points(current="charged", quantity="fl"), "no F₂ or F_L"),
        (points(quantity="born", unit="nb/GeV^2"), "this is born .nb"),
        (points() / points(), "this is ratio"),
        (in_bins("differential", phase_space={"q2": (10, 20)}), "this is differential"),
        (in_bins(), "above some Q²"),
        (in_bins(phase_space={"q2": (10, 20), "e_gamma": (0, 1)}), "limits on q2, e_gamma"),
        (in_bins(phase_space={"q2": (10, 20), "w": (2, math.inf)}), "limits on q2, w"),
        (points(errors=[0.1, 0], shifts={"norm": 0.1}), "row 2 .* no uncorrelated error"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_what_would_stop_xfitter_is_refused(written, tmp_path, spectrum, reason):
    with pytest.raises(disfw.InputError, match=reason):
        written(spectrum)
    assert not list(tmp_path.iterdir())
    assert "Term" not in written(spectrum, theory=False)[0]


def test_a_one_sided_source_counts_whole_for_us_and_for_xfitter(read, written):
    layout = "NColumn = 6", "NColumn = 7", "2*'Error'", "3*'Error'", "'norm'", "'norm+', 'norm-'"
    table = read(*layout, "true", "true, true", "0.1 5", "0.1 5 0", "0.2 5", "0.2 5 0")
    np.testing.assert_allclose(table.shifts["norm"], [0.1, 0.05])
    np.testing.assert_allclose(
        written(table, theory=False)[1]["norm"], 5
    )  # of two columns it would take half


def test_xfitter_finds_one_name_for_the_luminosity_of_each_pair_of_beams(read, written):
    def sources(beams):
        table = replace(read(), luminosities={"norm": disfw.Beams.parse(beams)})
        return {name for name in written(table, theory=False)[1] if name.startswith("norm")}

    assert sources("27.5x920,e+") == {"norm_27.5x920_ep_p"}
    assert sources("27.5x460,e+") == {"norm_27.5x460_ep_p"}
