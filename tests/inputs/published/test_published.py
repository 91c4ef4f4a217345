"""What xFitter's and HEPData's formats share: errors of every kind, round trips and malformed files."""

import gzip
import re
import tarfile
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from spectrum_cases import measured

import dis_framework as disfw

XFITTER = """\
! An invented table
&Data
  Name = 'it''s / mine', Reaction = "NC e+-p"
  TermName = 'R'  TheorExpr = 'R'
  TermInfo = 'type=sigred:flav=incl:echarge=1:epolarity=0'
  NData = 3   ! one of them unused
  NColumn = 11
  ColumnType = 'Flag', 3*'Bin', 'Sigma', 6*'Error'
  ColumnName = 'use','Q2','x','y','Sigma','stat','uncor const','lumi:A','scale+','scale-','ignore'
  Percent = true, .false., 4*T
  SystScales(1) = 1, 1, 2
&End
* use Q2 x y
1  10 1.0D-03 0.0988  2.0  5 0.2  1  3 -1  50
0  10 2.0D-03 0.0494  9.0  5 0.2  1  3 -1  50
1  20 2.0D-03 0.0988  4.0  1 0.1  1 -2  4  50
"""
HEPDATA = """\
independent_variables:
- header: {name: '$x_{\\rm Bj}$'}
  values:
  - {value: 1e-3}
  - {value: 0.002}
dependent_variables:
- header: {name: SIG(C=REDUCED)}
  qualifiers:
  - {name: RE, value: E+ P --> E+ X}
  - {name: SQRT(S), units: GeV, value: '318.0'}
  - {name: Q**2, units: GEV**2, value: 10}
  values:
  - value: 2.0
    errors:
    - {label: stat, symerror: 5%}
    - {label: sys, symerror: 0.3}
    - {label: sys, asymerror: {plus: 0.5, minus: -0.3}}
    - {label: 'sys,final state', asymerror: {plus: '', minus: -0.2}}
    - {label: total, symerror: 0.52}
  - value: '-'
- header: {name: SIG(C=REDUCED)}
  qualifiers:
  - {name: RE, value: E+ P --> E+ X}
  - {name: SQRT(S), units: GeV, value: '318.0'}
  - {name: Q**2, units: GEV**2, value: 20}
  values:
  - value: '3.0e+00'
    errors:
    - {label: stat, symerror: 0.3}
    - {label: total, symerror: 0.5}
  - value: 4
    errors:
    - {label: stat, symerror: 0.1}
    - {label: 'sys,final state', symerror: -10%}
"""
# HEPData's own libraries leave files open.
THEIRS = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::ResourceWarning", "ignore::UserWarning"
)
READERS = {"dat": (disfw.read_xfitter, XFITTER), "yaml": (disfw.read_hepdata, HEPDATA)}
GRID = disfw.Binning.grid(x=[0.01, 0.03, 0.1], q2=[100, 200, 400, 800])
FACTS = {"beams": disfw.Beams(27.5, 920, lepton_species="e+"), "current": "neutral"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("published")


def read(folder, kind, old="", new="", **options):
    reader, text = READERS[kind]
    assert old in text
    (path := folder / f"table.{kind}").write_text(text.replace(old, new, 1), encoding="utf-8")
    return reader(path, **options)


def test_every_kind_of_xfitter_column(folder):
    table = read(folder, "dat", beams="27.5x920,e+")
    assert (table.name, table.quantity, table.current) == ("it's / mine", "reduced", "neutral")
    np.testing.assert_array_equal(table.points, [[10, 1e-3], [20, 2e-3]])
    np.testing.assert_allclose(table.sides["scale"], [[0.06, -0.08], [-0.02, 0.16]])
    np.testing.assert_allclose(table.shifts["lumi"], [0.04, 0.08])
    np.testing.assert_allclose(
        table.errors, np.linalg.norm([[0.1, 0.2, 0.04, 0.04], [0.04, 0.1, 0.08, 0.12]], axis=1)
    )
    assert table.additive == {"lumi", "uncor const"}


@pytest.mark.parametrize(
    ("old", "new"), [("epolarity=0", "epolarity=0.3"), ("incl", "c"), ("r = 'R'", "r = '2*R'")]
)
def test_what_no_theory_of_ours_predicts_is_not_called_reduced(folder, old, new):
    assert read(folder, "dat", old, new).quantity == "sigma"


def test_xfitters_example_survives_a_read_and_a_write(reference_data, tmp_path):
    original = reference_data / "theory/xfitter/HERA1+2_CCep-thexp.dat"
    table = disfw.read_xfitter(original, "27.5x920,e+")
    disfw.export_xfitter(table, tmp_path / "again.dat")

    def contents(path):
        head, _, rows = path.read_text().rpartition("&End")
        names = re.findall(r"""["'](.*?)["']""", re.search(r"ColumnName(.*?)Percent", head, re.DOTALL)[1])
        settings = {
            "".join(line.split()) for line in head.splitlines() if re.match(r"\s*(Plot|T|I|R|N)", line)
        }
        columns = np.loadtxt(rows.splitlines()[1:], comments="*").T.tolist()
        return {line.replace('"', "'") for line in settings}, dict(zip(names, columns, strict=True))

    assert contents(tmp_path / "again.dat") == contents(original)
    with gzip.open(reference_data / "theory/hera/hera2015_CCep.csv.gz", "rt") as file:
        rows = np.genfromtxt(file, delimiter=",", names=True)
    np.testing.assert_allclose(table.shifts["proc_had"], rows["proc_had"] * rows["sigma"] / 100)
    assert (table.title, table.current, len(table.shifts)) == ("born [pb/GeV^2]", "charged", 169)
    assert disfw.read_xfitter(tmp_path / "again.dat").beams == table.beams


def through_xfitter(spectrum, folder):
    disfw.export_xfitter(spectrum, folder / "ours.dat")
    return disfw.read_xfitter(folder / "ours.dat")


def through_hepdata(spectrum, folder):
    disfw.export_hepdata({"ours": spectrum}, folder / "ours.tar.gz")
    return disfw.read_hepdata(folder / "ours.tar.gz")


NAMES = st.sampled_from(
    ["stat", "total", "uncorrected", "a:A", "b+", "MC stat", "sys", "%d", "corr,x", "data"]
)


@pytest.mark.parametrize("through", [through_xfitter, through_hepdata])
@given(st.integers(0, 99), NAMES | st.text(min_size=1, max_size=80).filter(str.strip), st.booleans())
def test_our_own_spectra_come_back_with_their_whole_covariance(folder, through, seed, name, at_points):
    kind = ("reduced", "") if at_points else ("born", "pb/GeV^2")
    ours = measured(seed, GRID, *kind, **FACTS).renamed({f"own {seed}": name})
    back = through(ours, folder)
    assert (back.beams, back.current, len(back.shifts)) == (ours.beams, "neutral", 3)
    assert back.title == ours.title
    assert len(back.matching(ours).values) == len(GRID)
    np.testing.assert_allclose(back.values, ours.values, rtol=1e-9)
    np.testing.assert_allclose(back.covariance, ours.covariance, atol=1e-8)
    np.testing.assert_allclose(back.covariances["data"], ours.covariances["data"], atol=1e-8)
    np.testing.assert_allclose(back.sides["scale"], ours.sides["scale"], rtol=1e-8)


def test_the_eigenvectors_of_two_files_are_not_correlated(folder):
    names = []
    for seed in (1, 2):
        disfw.export_xfitter(measured(seed), folder / "ours.dat", theory=False)
        names.append(set(re.findall(r"'(stat_.*?)'", (folder / "ours.dat").read_text())))
    assert list(map(len, names)) == [3, 3]
    assert not names[0] & names[1]


def test_hepdata_columns_by_q2_become_one_table(folder):
    table = read(folder, "yaml", beams="27.5x920,e+")
    assert (table.quantity, table.current, table.binning.names) == ("reduced", "neutral", ("x", "q2"))
    np.testing.assert_array_equal(table.points, [[1e-3, 10], [1e-3, 20], [2e-3, 20]])
    assert list(table.shifts) == ["final state"]
    np.testing.assert_allclose(table.sides["final state"], [[0, 0, -0.4], [-0.2, 0, 0.4]])
    np.testing.assert_allclose(table.errors, [np.sqrt(0.01 + 0.09 + 0.16 + 0.01), 0.5, np.hypot(0.1, 0.4)])
    assert not read(folder, "yaml", uncorrelated=["sys,final state"]).shifts
    assert read(folder, "yaml", column=2).values.tolist() == [3, 4]


@THEIRS
def test_a_record_from_hepdatas_own_library_with_half_a_correlation_matrix(tmp_path, monkeypatch):
    library = pytest.importorskip("hepdata_lib")
    monkeypatch.chdir(tmp_path)
    bins, submission = [(100, 200), (200, 500)], library.Submission()

    def add(name, axes, header, values, errors=None):
        table = library.Table(name)
        for edges in axes:
            table.add_variable(library.Variable("Q**2", units="GEV**2", values=edges))
        column = library.Variable(
            header, is_independent=False, is_binned=False, units="PB*GEV**-2", values=values
        )
        if errors:
            error = library.Uncertainty("stat")
            error.values = errors
            column.add_uncertainty(error)
        table.add_variable(column)
        submission.add_table(table)

    add("Table 1", [bins], "D(SIG)/DQ**2", [30.0, 5.0], [2.0, 0.5])
    add("Table 2", [[bins[0], bins[1], bins[1]], [bins[0], bins[0], bins[1]]], "CORR", [100, -40, 100])
    submission.create_files("record")
    with zipfile.ZipFile("record.zip", "w") as archive:
        for file in (tmp_path / "record").iterdir():
            archive.write(file, f"HEPData-v1-yaml/{file.name}")
    places = ["record", "record.zip", "submission.tar.gz", "record/submission.yaml"]
    tables = [disfw.read_hepdata(place, "Table 1", statistical="Table 2") for place in places]
    for table in [*tables, disfw.read_hepdata("record/table_1.yaml", statistical="table_2.yaml")]:
        assert (table.title, table.binning) == (
            "differential [pb/GeV^2]",
            disfw.Binning.grid(q2=[100, 200, 500]),
        )
        np.testing.assert_allclose(table.covariance, [[4, -0.4], [-0.4, 0.25]])
    with pytest.raises(disfw.InputError, match="name one of its tables: Table 1, Table 2"):
        disfw.read_hepdata("record")


def submitted(spectra, folder):
    """The documents of each file, once HEPData's validator has accepted them."""
    validator = pytest.importorskip("hepdata_validator.full_submission_validator").FullSubmissionValidator()
    disfw.export_hepdata(spectra, path := folder / "submission.tar.gz")
    assert validator.validate(archive=str(path)), validator.get_messages()
    with tarfile.open(path) as archive:
        names = [name for name in archive.getnames() if name.endswith(".yaml")]
        return {name: list(yaml.load_all(archive.extractfile(name), yaml.CSafeLoader)) for name in names}


@THEIRS
def test_a_submission_follows_hepdatas_conventions(folder):
    facts = FACTS | {"current": "charged", "phase_space": {"y": (0.1, 0.9), "x": (0.0, np.inf)}}
    ours = measured(1, disfw.Binning.grid(q2=[1e-5, 200, 400]), "born", "pb/GeV^2", **facts)
    unknown = measured(2, disfw.Binning.grid(spread=[0, 1]), unit="pb/[spread]")
    files = submitted({"cc": ours, "mine": unknown, "a very long name, " * 5: ours * [1, 0]}, folder)
    keywords = {each["name"]: each["values"] for each in files["submission.yaml"][1]["keywords"]}
    assert keywords["reactions"] == ["E+ P --> NUEBAR X"]
    assert (keywords["observables"], keywords["cmenergies"]) == (["DSIG/DQ2"], [318.1])
    (axis,), (column, apart) = files["cc.yaml"][0].values()
    assert axis["header"] == {"name": "$Q^2$", "units": "GeV^2"}
    assert axis["values"][0] == {"value": 100.000005, "low": 1e-5, "high": 200}
    assert column["header"] == {"name": "DSIG/DQ2", "units": "pb/GeV^2"}
    qualifiers = {each["name"]: each["value"] for each in column["qualifiers"]}
    assert qualifiers.items() >= {"RE": "E+ P --> NUEBAR X", "SQRT(S)": 318.1, "$y$": "0.1 TO 0.9"}.items()
    errors = {error.pop("label"): error for error in column["values"][0]["errors"]}
    up, down = np.array(ours.sides["scale"])[:, 0]
    assert errors["sys,scale"]["asymerror"] == pytest.approx({"plus": up, "minus": down})
    assert not [label for label in errors if "simulation" in label]
    assert apart["values"][0]["value"] == pytest.approx(ours.apart["simulation"][0, 0] ** 0.5)
    assert files["mine.yaml"][0]["independent_variables"][0]["header"]["units"] == "unit not stated"
    assert disfw.read_hepdata(folder / "submission.tar.gz", "cc").phase_space == {"y": (0.1, 0.9)}


@THEIRS
def test_a_covariance_too_large_for_a_table_is_attached(folder, monkeypatch):
    ours = measured(1, disfw.Binning.grid(x=np.linspace(0, 1, 402)))
    assert list(submitted({"ours": ours}, folder)) == ["ours.yaml", "submission.yaml"]
    np.testing.assert_allclose(
        disfw.read_hepdata(folder / "submission.tar.gz").covariance, ours.covariance, atol=1e-12
    )
    # The largest matrix that is still a table, with the longest numbers, is within HEPData's limit.
    largest = ours.select(np.arange(400))
    disfw.export_hepdata(
        {"ours": replace(largest, covariances={"response": -np.ones((400, 400))})}, folder / "a.tgz"
    )
    monkeypatch.setattr("dis_framework.output.exports.hepdata.MAX_MATRIX_FILE", 400)
    with pytest.raises(disfw.InputError, match="up to 400 rows, not 401"):
        disfw.export_hepdata({"ours": ours}, folder / "refused.tar.gz")
    assert not (folder / "refused.tar.gz").exists()


BOMB = "a0: &a0 [1, 1, 1, 1]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}, *a{i}]\n" for i in range(30))


@pytest.mark.parametrize(
    ("kind", "old", "new", "message"),
    [
        ("dat", "4.0  1 0.1", "4.0  1", r"row 3 \(line 16\): has 10 entries"),
        ("dat", "4.0  1", "4,0  1", "row 3 .* has 12 entries"),
        ("dat", "4.0  1", "NaN  1", "row 3 .* Sigma is 'NaN'"),
        ("dat", "NData = 3", "NData = 4", "row 4 is missing"),
        ("dat", "NData = 3", "NData = 9999999", "1 to 5,000"),
        ("dat", "4*T", "99999*T", "more than 20,000"),
        ("dat", "'scale-'", "'other'", "scale needs one column"),
        ("dat", "'Flag'", "'Flog'", "unknown ColumnType"),
        ("dat", "&Data", "", "no &Data"),
        ("dat", "echarge=1", "echarge=-1", "lepton is negative"),
        ("dat", "'Q2','x','y'", "'x','Q2','y'", r"row 1 \(x = 10, q2 = 0.001\) has y = 0.0988"),
        ("yaml", "  - value: '-'\n", "", "row 2 of 2 is missing"),
        ("yaml", "value: 4", "value: four", "row 2: the value is 'four'"),
        ("yaml", "symerror: 0.1", "symerror: '0,1'", "row 2: an error is '0,1'"),
        ("yaml", "symerror: 0.1", "symerror: 0,1", "row 2"),
        ("yaml", "symerror: 0.1", "size: 0.1", "row 2"),
        ("yaml", "plus: 0.5, ", "", "dependent_variables 1, row 1, errors 3, asymerror, plus"),
        ("yaml", "{value: 0.002}", "{low: 0.3, high: 0.2}", "the bin of x runs from 0.3 to 0.2"),
        ("yaml", "SIG(C=REDUCED)", "F2", "column=: 1 for F2, 2 for"),
        ("yaml", "symerror: 0.1", "symerror: 0.1, symerror: 1", "line 33: .* a key twice"),
        ("yaml", "values:", "values: [", "not valid YAML"),
        ("yaml", "", "a: " + "[" * 500, "nested"),
        ("yaml", "", BOMB, "entries"),
    ],
    ids=lambda value: value[:20],
)
def test_a_malformed_table_gets_a_message_that_names_the_place(folder, kind, old, new, message):
    with pytest.raises(disfw.InputError, match=f"table.{kind}: .*{message}"):
        read(folder, kind, old, new, beams="27.5x920,e+")


@settings(max_examples=300)
@given(st.sampled_from(list(READERS)), st.data())
def test_a_mutated_table_gives_finite_numbers_or_an_input_error(folder, kind, data):
    text = READERS[kind][1]
    start = data.draw(st.integers(0, len(text)))
    insert = data.draw(st.text("0189.-+*'\"=,:/&!{}[]%eE \n\0é", max_size=3))
    try:
        table = read(
            folder, kind, text, text[:start] + insert + text[start + data.draw(st.integers(0, 12)) :]
        )
    except disfw.InputError:
        return
    assert np.isfinite([table.values, table.errors]).all()
