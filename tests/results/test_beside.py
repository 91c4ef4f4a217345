"""Published tables, other generators, weights and theories beside a result."""

import shutil

import numpy as np
import pytest
import yaml

import dis_framework as disfw
from dis_framework.physics.theory import ErrorRule, ErrorSet

BEAMS, Q2, Y = "27.6x920", [200, 400, 1000, 5000], [0.1, 0.3, 0.7]
PHASE_SPACE = {"y": [0.1, 0.7], "q2": [200, 5000]}
PATH = "/REF/EXP_2000_I1/d01-x01-y01"
NANOBARN = np.array([1.2, 0.5, 0.2])  # in each bin, with 3% of statistical error and 5% of a common one


def generated(count, seed, **options):
    return disfw.simulate(count, BEAMS, seed=seed, **{"q2_min": 150} | options)


@pytest.fixture(scope="module")
def events():
    return generated(20_000, 1, detector="zeus-gaussian")


def run(events, output=None, **settings):
    given = {"methods": [], "samples": {"mc": {"events": events}}, "phase_space": PHASE_SPACE}
    given["measurements"] = {"m": {"truth": {"q2": Q2}}}
    return disfw.run(disfw.Analysis(**given | settings), output)


def in_picobarn(events, weight=1.0):
    """The cross section in each bin of Q², and its variance."""
    true, each = events.true_kinematics, weight * events.origin.cross_section / len(events)
    each = each * ((true.y >= 0.1) & (true.y < 0.7))
    return [np.histogram(true.q2, Q2, weights=each**power)[0] for power in (1, 2)]


@pytest.fixture
def table(tmp_path):
    rows = "".join(f"{v} {-0.03 * v} {0.03 * v} {-0.05 * v} {0.05 * v}\n" for v in NANOBARN)
    flow = "nan --- --- --- ---\n"
    (path := tmp_path / "data.yoda").write_text(
        f'BEGIN YODA_ESTIMATE1D_V3 {PATH}\n---\nEdges(A1): {Q2}\nErrorLabels: ["stat", "luminosity"]\n'
        f"{flow}{rows}{flow}END YODA_ESTIMATE1D_V3\n"
    )
    return {"path": path, "table": PATH, "axes": ["q2"], "unit": "nb", "integrated": ["q2"], "label": "EXP"}


def chi2(difference, covariance):
    return difference @ np.linalg.solve(covariance, difference)


def test_a_table_gives_the_bins_and_a_chi2_and_is_stored(events, table, tmp_path):
    run(events, tmp_path / "out", measurements={"m": {"published": table}})
    table["path"].unlink()
    result = disfw.load_result(tmp_path / "out", title="Again")
    beside, data = result.beside("m"), 1000 * NANOBARN
    assert list(beside.spectra) == ["EXP", "truth"]
    np.testing.assert_allclose(beside.spectra["EXP"].values, data / np.diff(Q2))
    values, variances = in_picobarn(events)
    expected = chi2(data - values, np.diag(variances + (0.03 * data) ** 2) + 0.05**2 * np.outer(data, data))
    assert beside.comparisons["truth"].chi2 == pytest.approx(expected)
    assert f"mc χ²/ndf = {expected:.1f}/3" in (tmp_path / "out/report.html").read_text()

    disfw.export_yoda(result, tmp_path / "ours.yoda")
    np.testing.assert_allclose(disfw.read_yoda(tmp_path / "ours.yoda", PATH[4:]).values, values / 1000)
    row = next(row.split() for row in repr(result).splitlines() if row.startswith("m "))
    assert row[:5] == ["m", "EXP", "3", "5.8%", f"{np.median(np.sqrt(variances) / values):.1%}"]


def test_a_shape_in_the_bins_that_both_have(events, table):
    table |= {"unit": None, "normalised": True}
    beside = run(events, measurements={"m": {"published": table, "truth": {"q2": [150, *Q2[:3]]}}}).beside(
        "m"
    )
    for label, values in (("EXP", NANOBARN[:2]), ("truth", in_picobarn(events)[0][:2])):
        np.testing.assert_allclose(beside.spectra[label].values, values / values.sum() / np.diff(Q2[:3]))
    assert beside.comparisons["truth"].ndf == 1


def test_a_band_of_the_normalisation_cancels_in_a_shape(events, table):
    central, other = (disfw.theory(lambda x, q2, scale=scale: scale * (1 - x)) for scale in (1, 1.1))
    predictions = {"pdf": {"theory": ErrorSet("toy", central, lambda: [other], ErrorRule(2, "symmhessian"))}}
    for changes, width in (({}, 0.1), ({"unit": None, "normalised": True}, 0)):
        measurements = {"m": {"published": table | changes}}
        beside = run(events, measurements=measurements, predictions=predictions).beside("m")
        edges = [edge.values / beside.spectra["pdf"].values for edge in beside.bands["pdf"]]
        np.testing.assert_allclose(edges, [[1 - width] * 3, [1 + width] * 3])


def test_a_measurement_does_not_share_its_luminosity_with_a_table(events, table):
    systematics = {"luminosity": {"kind": "luminosity", "size": 0.05}}
    result = run(events, methods=["da"], measurements={"m": {"published": table}}, systematics=systematics)
    beside = result.beside("m")
    ours, theirs = result["m", "da"].born, beside.spectra["EXP"]
    expected = chi2(ours.values - theirs.values, ours.covariance + theirs.covariance)
    assert (beside.reference, beside.comparisons["EXP"].chi2) == ("da", pytest.approx(expected))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"axes": None}, "name their quantities"),
        ({"axes": ["q2", "x"]}, "list of 1 different names"),
        ({"table": "/REF/EXP_2000_I1/d02-x01-y01"}, "Did you mean"),
        ({"integrated": ["x"]}, "integrated"),
        ({"unit": "barn"}, "unit is for cross sections"),
        ({"normalised": True}, "is a cross section"),
        ({"label": "truth"}, "the table's label"),
        ({"statistical": "Table 2"}, "for a HEPData record"),
        ({"content": "[]"}, "leave it out"),
    ],
)
def test_mistakes_about_a_table(events, table, changes, message):
    with pytest.raises(disfw.InputError, match=message):
        run(events[:100], measurements={"m": {"published": table | changes}})


def write_record(folder, descriptions=("Statistical correlations",)):
    """dσ/dy in two ranges of Q², and matrices in which the first and the last bin are correlated."""
    documents, labels = [], []
    for number, (low, high, values) in enumerate([(200, 400, [3000, 1200]), (400, 1000, [1300, 600])], 1):
        cells = [{"value": v, "errors": [{"label": "stat", "symerror": "10%"}]} for v in values]
        column = {"header": {"name": "DSIG/DY", "units": "PB"}, "values": cells}
        column["qualifiers"] = [{"name": "Q**2", "units": "GEV**2", "value": f"{low} TO {high}"}]
        bins = {"header": {"name": "Y"}, "values": [{"low": Y[i], "high": Y[i + 1]} for i in range(2)]}
        documents.append(
            {"name": f"Table {number}", "independent_variables": [bins], "dependent_variables": [column]}
        )
        labels += [f"Q^2 = {low}-{high}, y = {Y[i]}-{Y[i + 1]}" for i in range(2)]
    correlations = np.eye(4) + 0.5 * np.eye(4, k=3) + 0.5 * np.eye(4, k=-3)
    axes = [
        {"header": {"name": "bin"}, "values": [{"value": labels[i]} for i in index.ravel()]}
        for index in np.indices((4, 4))
    ]
    column = {"header": {"name": "r"}, "values": [{"value": r} for r in correlations.ravel().tolist()]}
    for number, description in enumerate(descriptions, 3):
        matrix = {"independent_variables": axes, "dependent_variables": [column]}
        documents.append({"name": f"Table {number}", "description": description, **matrix})
    (folder / "submission.yaml").write_text(yaml.safe_dump_all(documents))
    return correlations


def test_a_whole_record_joins_with_its_correlations(events, tmp_path):
    correlations = write_record(tmp_path)
    result = run(events, measurements={"m": {"published": {"path": tmp_path, "integrated": ["q2"]}}})
    result.save(tmp_path / "result.npz")
    data = disfw.load_result(tmp_path / "result.npz").beside("m").spectra["published"]
    values = np.array([3000 / 200, 1200 / 200, 1300 / 600, 600 / 600])
    assert (data.binning, data.unit) == (disfw.Binning.grid(y=Y, q2=Q2[:3]), "pb/GeV^2")
    np.testing.assert_allclose(data.values, values)
    np.testing.assert_allclose(data.covariance, 0.01 * correlations * np.outer(values, values), atol=1e-12)


@pytest.mark.parametrize(
    ("descriptions", "settings", "message"),
    [
        (["Correlations"], {"integrated": ["q2"]}, "Name the matrix that applies"),
        (["Statistical correlations"] * 2, {"integrated": ["q2"]}, "in Table 3 and Table 4"),
        ([], {}, "does not say by which widths"),
        ([], {"integrated": []}, r"is in pb, and the measurement in pb/GeV\^2"),
        ([], {"table": "Table 1"}, "the table has q2 from 200 to 400"),
        ([], {"table": "Table [5-8]"}, "unknown table of values"),
    ],
)
def test_a_record_that_leaves_a_doubt_is_refused(events, tmp_path, descriptions, settings, message):
    write_record(tmp_path, descriptions)
    with pytest.raises(disfw.InputError, match=message):
        run(events[:100], measurements={"m": {"published": {"path": tmp_path} | settings}})


def test_the_jets_of_h1(reference_data, tmp_path):
    documents = []
    for number, description in ((1, "Jets"), (2, "Jets, correlated"), (49, "Statistical correlations")):
        shutil.copy(reference_data / f"published/hepdata/h1_jets_{number}.yaml", tmp_path)
        documents.append(
            {"name": str(number), "description": description, "data_file": f"h1_jets_{number}.yaml"}
        )
    (tmp_path / "submission.yaml").write_text(yaml.safe_dump_all(documents))
    jets = disfw.read_hepdata(tmp_path, ["*"], column=1)
    correlations = jets.covariances["data"][0] / jets.statistical_errors / jets.statistical_errors[0]
    np.testing.assert_allclose(correlations[[1, 6]], [0.24, -0.23])
    assert not disfw.read_hepdata(tmp_path, ["[12]"], column=1, statistical="").covariances["data"][0, 6]


TILT = "weight * (1 + true_y)"


@pytest.mark.parametrize("methods", [[], ["da"]])
def test_generators_and_weights(events, methods):
    other = generated(5000, 2)
    samples = {"mc": {"events": events}, "other": {"events": other, "role": "prediction"}}
    settings = {"samples": samples, "projection": {"luminosity": 10}, "methods": methods}
    predictions = {"tilted": {"weight": TILT}, "both": {"samples": ["other"], "weight": TILT}}
    result = run(events, **settings, predictions=predictions)
    for label, own, weight in (
        ("other", other, 1.0),
        ("tilted", events, 1 + events.true_kinematics.y),
        ("both", other, 1 + other.true_kinematics.y),
    ):
        spectrum = result["m", label].differential * np.diff(Q2)
        np.testing.assert_allclose([spectrum.values, spectrum.errors**2], in_picobarn(own, weight))
    assert list(result.beside("m").spectra) == [*methods, "truth", "other", "tilted", "both"]
    assert list(result.beside("m").comparisons) == ([] if methods else ["other", "both"])


def test_predictions_leave_a_measurement_as_it_is_and_meet_it_at_the_born_level(events, tmp_path):
    """One generator radiates and the other does not. Both have the theory's Born level."""
    data = {"events": generated(10_000, 3, detector="zeus-gaussian"), "role": "data"}
    samples = {"mc": {"events": events}, "data": data}
    settings = {"methods": ["da"], "selection": {"delta": [44, 66]}}
    settings["measurements"] = {
        "m": {"truth": {"q2": Q2}},
        "r": {"truth": {"q2": Q2[:3], "x": [0.008, 0.03]}},
    }
    settings["systematics"] = {"energy": {"kind": "lepton_energy", "size": 0.01}}
    alone = run(events, samples=samples, **settings)
    samples["bare"] = {"events": generated(200_000, 4, isr=False), "role": "prediction"}
    predictions = {"allm": {"theory": "allm97"}, "tilted": {"weight": TILT}}
    result = run(events, samples=samples, predictions=predictions, **settings)
    for name in result.measurements:
        np.testing.assert_array_equal(*(each[name, "da"].spectrum.covariance for each in (alone, result)))
        beside = result.beside(name)
        for label in ("truth", "bare"):
            assert disfw.compare(beside.spectra[label], "allm97").p_value > 0.001
        assert beside.comparisons["allm"].chi2 == pytest.approx(
            disfw.compare(beside.spectra["da"], "allm97").chi2
        )
        assert beside.comparisons["tilted"].p_value < 1e-6 < beside.comparisons["bare"].p_value
    disfw.export_csv(result, tmp_path)
    assert (tmp_path / "m.bare.csv").exists()


def test_a_generator_must_cover_the_measurement(events):
    samples = {
        "mc": {"events": events},
        "high": {"events": generated(500, 2, q2_min=300), "role": "prediction"},
    }
    with pytest.raises(disfw.InputError, match="prediction high: it has Q² from 300"):
        run(events, samples=samples)


def test_what_cannot_stand_beside_a_result_is_named(events):
    bare = {"events": generated(500, 2).with_origin(cross_section=None), "role": "prediction"}
    settings = {"measurements": {"m": {"truth": {"q2": Q2}, "weight": "y"}}}
    settings["predictions"] = {"allm": {"theory": "allm97"}}
    beside = run(events, samples={"mc": {"events": events}, "bare": bare}, **settings).beside("m")
    assert list(beside.spectra) == ["truth"]
    assert [note.partition(":")[0] for note in beside.notes] == ["bare is left out", "allm is left out"]
