"""Where the values of HEPData's tables apply, and what survives writing them again."""

import math
import tarfile

import numpy as np
import pytest
import yaml
from spectrum_cases import measured

import dis_framework as disfw

BINS = [{"low": 4, "high": 7}, {"low": 7, "high": 11}]


@pytest.fixture
def record(tmp_path):
    """Writes a table of two rows with these qualifiers, and reads it."""

    def record(qualifiers, rows=BINS, heading="SIG", axis="PT", label="sys,norm", **options):
        errors = [{"label": "stat", "symerror": "10%"}, {"label": label, "symerror": "5%"}]
        column = {
            "header": {"name": heading},
            "qualifiers": [{"name": name, "value": value} for name, value in qualifiers.items()],
            "values": [{"value": value, "errors": errors} for value in (20, 10)],
        }
        axes = [{"header": {"name": axis}, "values": rows}]
        table = {"independent_variables": axes, "dependent_variables": [column]}
        (tmp_path / "table.yaml").write_text(yaml.dump(table))
        return disfw.read_hepdata(tmp_path / "table.yaml", **options)

    return record


@pytest.fixture
def real(reference_data):
    return lambda name, **options: disfw.read_hepdata(reference_data / "published/hepdata" / name, **options)


def edges(spectrum, name):
    axis = spectrum.binning.names.index(name)
    return np.c_[spectrum.binning.lower[:, axis], spectrum.binning.upper[:, axis]].tolist()


def again(spectrum, folder):
    """Its YAML as we write it, and the spectrum that this gives."""
    disfw.export_hepdata({"t": spectrum}, folder / "again.tar.gz")
    with tarfile.open(folder / "again.tar.gz") as archive:
        return yaml.safe_load(archive.extractfile("t.yaml")), disfw.read_hepdata(folder / "again.tar.gz")


def test_compass_and_hermes_keep_their_kinematics(real):
    compass = [real(f"compass_{number}.yaml") for number in (1, 16)]
    hermes = [real(f"hermes_{number}.yaml", column=1) for number in (17, 18)]
    joined = disfw.join(compass)
    assert joined.at("x").tolist() == [0.157] * 27 + [0.0102] * 25
    assert (edges(joined, "q2")[-1], edges(joined, "z")[0]) == ([1, 1.7], [0.2, 0.3])
    assert edges(disfw.join(hermes), "z") == [[0.2, 0.3]] * 9 + [[0.3, 0.4]] * 9
    for tables, reason in ((compass, "no other spectrum has"), (hermes, "limits of z")):
        with pytest.raises(disfw.InputError, match=reason):
            disfw.combine(tables)


def test_h1s_jets_are_joined_with_their_correlations(real):
    joined = disfw.join([real(f"h1_jets_{n}.yaml", column=1, statistical="h1_jets_49.yaml") for n in (1, 2)])
    assert (joined.binning.names, joined.current) == (("p_tjet", "q2"), "neutral")
    assert edges(joined, "q2") == [[5.5, 8]] * 6 + [[8, 11]] * 6
    errors = joined.statistical_errors
    correlations = joined.covariances["data"] / np.outer(errors, errors)
    assert (errors[0], correlations[0, 1]) == pytest.approx((1500 * 0.0197, 0.24))
    assert correlations[:6, 6:].any()


def test_zeuss_open_limits(real):
    jets, coupling = real("zeus_jets_6.yaml"), real("zeus_jets_7.yaml")
    assert edges(jets, "q2") == [[2000, 5000]] * 5 + [[5000, math.inf]] * 5
    assert (jets.title, jets.values[5]) == ("sigma [pb/GeV]", 0.258)
    assert edges(coupling, "q2")[-3:] == [[5000, 10000], [125, math.inf], [500, math.inf]]


def test_real_refusals_say_what_to_do(real):
    with pytest.raises(disfw.InputError, match=r"1 for G1 \(RE E\+ P .* 2 for G1 \(RE E\+ DEUT"):
        real("hermes_g1.yaml")
    with pytest.raises(disfw.InputError, match="download the record as YAML"):
        real("nmc_1.csv")


@pytest.mark.parametrize("name", ["compass_1", "h1_jets_1", "hermes_17", "zeus_jets_6", "zeus_jets_7"])
def test_real_tables_come_back(real, tmp_path, name):
    table = real(f"{name}.yaml", column=None if "zeus" in name else 1)
    back = again(table, tmp_path)[1]
    for fact in ("title", "binning", "phase_space", "current", "beams"):
        assert getattr(back, fact) == getattr(table, fact)
    assert back.binning.quantities == table.binning.quantities
    np.testing.assert_allclose(back.covariance, table.covariance, rtol=1e-7)


@pytest.mark.parametrize(
    ("title", "name", "texts", "expected"),
    [
        ("X", "x", ("0.1", "0.2"), [[0.1, 0.1], [0.2, 0.2]]),
        ("$z$", "z", ("0.25 (BIN=0.2 TO 0.3)", "0.35 (BIN= 0.3 TO 0.4)"), [[0.2, 0.3], [0.3, 0.4]]),
        ("Z", "z", ("0.2-0.3", "0.3 < z < 0.4"), [[0.2, 0.3], [0.3, 0.4]]),
        ("Q**2", "q2", ("5.5 – 8 GeV$^2$", r"$\geq 8$"), [[5.5, 8], [8, math.inf]]),
        ("Q**2", "q2", ("10", "20 TO 30"), [[10, 10], [20, 30]]),
        ("ETA", "eta", ("< -1", "-1.0--0.5"), [[-math.inf, -1], [-1, -0.5]]),
        ("$W$", "w", ("2--3", "3 to 4"), [[2, 3], [3, 4]]),
        ("THETA", "theta", ("10", "20"), [[10, 10], [20, 20]]),
    ],
)
@pytest.mark.parametrize("rows", [BINS, [{"value": 5}, {"value": 9}]], ids=["bins", "points"])
def test_tables_that_differ_in_a_qualifier_are_joined_and_not_averaged(
    record, title, name, texts, expected, rows
):
    tables = [record({title: text, "SQRT(S)": 318}, rows) for text in texts]
    assert edges(disfw.join(tables), name) == [expected[0]] * 2 + [expected[1]] * 2
    with pytest.raises(disfw.InputError):
        disfw.combine(tables)
    for text in texts:
        assert disfw.combine([record({title: text}, rows), record({title: text}, rows)]).ndf == 2


def test_a_qualifier_that_cannot_be_read_is_not_dropped(record):
    with pytest.raises(disfw.InputError, match=r"X is 'low'.*axes=\{'x': None\}"):
        record({"X": "low"})
    assert record({"X": "low"}, axes={"x": None}).binning.names == ("pt",)
    assert record({"ZH": "0.1-0.2"}, axes={"zh": "z"}).phase_space == {"z": (0.1, 0.2)}


def test_a_density_is_not_taken_to_be_one_in_a_joined_axis(record):
    tables = [record({"Y": text}, heading="D(SIG)/DPT") for text in ("0.1-0.2", "0.2-0.6")]
    joined = disfw.join(tables)
    assert (tables[0].quantity, joined.quantity, joined.values.tolist()) == (
        "differential",
        "sigma",
        [20, 10] * 2,
    )


@pytest.mark.parametrize("last", [{"value": "> 7"}, {"low": 7, "high": math.inf}, {"value": "7 TO INF"}])
def test_an_open_bin(record, tmp_path, last):
    table = record({}, [BINS[0], last], "N")
    assert edges(table, "pt") == edges(again(table, tmp_path)[1], "pt") == [[4, 7], [7, math.inf]]
    assert disfw.combine([table, record({}, [BINS[0], last], "N")]).ndf == 2
    assert np.isfinite(table.plot().get_xlim()).all()
    with pytest.raises(disfw.InputError, match=r"row 2 .* no width"):
        table.normalised()


@pytest.mark.parametrize(
    ("reaction", "current", "quantity"),
    [
        (r"$e^\pm\,p \to e^\pm\,X$", "neutral", "f2"),
        (r"$e^+p\rightarrow\bar{\nu}_e X$", "charged", "f2"),
        ("MUON P --> MUON X", "neutral", "f2"),
        ("E- P --> ETA X", None, "F2"),
        ("NUMU FE --> MU- X", None, "F2"),
    ],
)
def test_reactions(record, reaction, current, quantity):
    table = record({"RE": reaction}, heading="F2")
    assert (table.current, table.quantity) == (current, quantity)


@pytest.mark.parametrize("form", ["Q^2 = {}-{} GeV^2, PT = {}-{} GeV", "{} < Q**2 <= {}; {} < $PT$ < {}"])
@pytest.mark.parametrize("kind", ["statistical", "covariance"])
def test_a_matrix_with_bins_in_words_correlates_the_tables_that_it_covers(record, tmp_path, form, kind):
    labels = [form.format(*q2, *pt) for q2 in ((5, 8), (8, 11), (11, 16)) for pt in ((4, 7), (7, 11))]
    correlations = 0.5 ** abs(np.subtract.outer(range(6), range(6)))
    pairs = np.array(np.tril_indices(6))[:, ::-1]
    table = {
        "independent_variables": [
            {"header": {"name": "Bin"}, "values": [{"value": labels[i]} for i in side]} for side in pairs
        ],
        "dependent_variables": [
            {"header": {"name": "CORR"}, "values": [{"value": c} for c in correlations[*pairs].tolist()]}
        ],
    }
    (tmp_path / "matrix.yaml").write_text(yaml.dump(table))
    joined = disfw.join([record({"$Q^2$": q2}, **{kind: "matrix.yaml"}) for q2 in ("5-8", "8-11")])
    errors = np.array([2, 1, 2, 1])
    expected = np.outer(errors, errors) * (correlations[:4, :4] * (1.25 if kind == "covariance" else 1))
    expected += np.outer(errors, errors) / 4 * (kind == "statistical")
    np.testing.assert_allclose(joined.covariance, expected)
    with pytest.raises(disfw.InputError, match=r"0 of its bins.* fit row 1"):
        record({"$Q^2$": "16-22"}, **{kind: "matrix.yaml"})


def test_tex_is_written_back(record, tmp_path):
    names = {"heading": r"$d\sigma/dp_T$", "axis": r"$\langle p_T \rangle < 9$", "label": r"sys,$\delta_E$"}
    qualifiers = {"RE": r"$e^\pm p \to e^\pm X$", r"$N_{\rm jet}$": r"$\ge 1$"}
    (axis,), (column,) = again(record(qualifiers, **names), tmp_path)[0].values()
    assert column["header"]["name"] == names["heading"]
    assert axis["header"]["name"] == names["axis"].replace("<", "&lt;")
    assert column["values"][0]["errors"][1]["label"] == names["label"]
    assert {each["name"]: each["value"] for each in column["qualifiers"]} == qualifiers
    doubled = again(2 * record({}, heading="$M^{h}$"), tmp_path)[0]
    assert doubled["dependent_variables"][0]["header"]["name"] == "$M^{h}$"


@pytest.mark.parametrize("name", ["Table1.csv", "record.yoda", "table.json", "folder/Table1.csv"])
def test_other_downloads_are_sent_back_for_the_yaml(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text('{"values": []}')
    with pytest.raises(disfw.InputError, match="download the record as YAML"):
        disfw.read_hepdata(tmp_path / name.split("/")[0])


def test_a_submission_is_limited_as_a_whole(tmp_path, monkeypatch):
    disfw.export_hepdata({"a": measured(1)}, tmp_path / "one.tar.gz")
    limit = (tmp_path / "one.tar.gz").stat().st_size + 100
    monkeypatch.setattr("dis_framework.output.exports.hepdata.MAX_ARCHIVE_BYTES", limit)
    with pytest.raises(disfw.InputError, match="select fewer tables"):
        disfw.export_hepdata({"a": measured(1), "b": measured(2)}, tmp_path / "two.tar.gz")
    assert [path.name for path in tmp_path.iterdir()] == ["one.tar.gz"]


@pytest.mark.parametrize("label", ["stat", "sys,uncor", "sys,scale", "total"])
@pytest.mark.parametrize(("plus", "minus"), [(0.4, 0), ("''", -0.4), (0.1, 0.4), (0.6, -0.2)])
def test_a_one_sided_error_counts_whole(tmp_path, label, plus, minus):
    error = f"{{label: '{label}', asymerror: {{plus: {plus}, minus: {minus}}}}}"
    (tmp_path / "table.yaml").write_text(
        "independent_variables: [{header: {name: x}, values: [{value: 0.1}]}]\n"
        f"dependent_variables: [{{header: {{name: F2}}, values: [{{value: 2, errors: [{error}]}}]}}]\n"
    )
    assert disfw.read_hepdata(tmp_path / "table.yaml").errors == pytest.approx(0.4)
