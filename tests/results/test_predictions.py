"""Runs with no methods, against sums over the events that are written out by hand."""

import csv

import numpy as np
import pytest
from typer.testing import CliRunner

import dis_framework as disfw
from dis_framework.cli import app

BEAMS, X, Q2, U = "27.6x920", [0.003, 0.02, 0.3], [200, 500, 5000], [0.0, 0.2, 0.5, 1.0]
PHASE_SPACE = {"y": [0.05, 0.8], "q2": [200, 5000]}
MEASUREMENTS = {
    "events": {"truth": {"q2": Q2}},
    "x": {"truth": {"x": X}},
    "count": {"per": "splinter", "truth": {"u": U}, "entry_cuts": {"v": {"min": -0.8}}},
    "signed": {"per": "splinter", "truth": {"u": U}, "entry_cuts": {"v": {"min": -0.8}}, "weight": "v"},
    "each": {"per": "splinter", "per_event": "events", "truth": {"u": U, "q2": Q2}},
}


def splinters(kinematics, side):
    """Up to four entries per event, which lie close together and so are strongly correlated."""
    counts = np.nan_to_num(5 * kinematics.y).astype(int).clip(0, 4)
    offsets = np.r_[0, np.cumsum(counts)]
    rank = np.arange(offsets[-1]) - np.repeat(offsets[:-1], counts)
    start = np.repeat(np.log(kinematics.q2), counts)
    u = (start + 0.03 * rank) % 1
    return disfw.Entries(offsets, {"u": u, "v": np.cos(2 * start + rank), "eta": u, "phi": 1.0 * rank})


def generated(count=4000, seed=1, **options):
    events = disfw.simulate(count, BEAMS, seed=seed, **{"q2_min": 200} | options)
    return events.with_columns(weight=np.random.default_rng(seed).uniform(-0.3, 2, count))


@pytest.fixture(scope="module")
def events():
    return generated()


def analysis_of(events, **settings):
    given = {"methods": [], "samples": {"mc": {"events": events}}, "measurements": MEASUREMENTS}
    return disfw.Analysis(
        **given | {"phase_space": PHASE_SPACE} | settings, collections={"splinter": splinters}
    )


@pytest.fixture(scope="module")
def result(events):
    return disfw.run(analysis_of(events), chunk_size=1500)


def by_hand(events):
    """For each measurement, a row for each event with its entries in every bin."""
    true = events.true_kinematics
    entries = splinters(true, None)
    rows = {
        name: np.zeros((len(events), size)) for name, size in zip(MEASUREMENTS, [2, 2, 3, 3, 6], strict=True)
    }
    for event in np.flatnonzero((true.y >= 0.05) & (true.y < 0.8) & (true.q2 >= 200) & (true.q2 < 5000)):
        q2 = int(true.q2[event] >= 500)
        rows["events"][event, q2] = 1
        rows["x"][event] = np.histogram(true.x[event], X)[0]
        for entry in range(*entries.offsets[event : event + 2]):
            u, v = np.digitize(entries["u"][entry], U) - 1, entries["v"][entry]
            rows["each"][event, 3 * q2 + u] += 1
            rows["count"][event, u] += v >= -0.8
            rows["signed"][event, u] += v * (v >= -0.8)
    return rows


def covariance_of(changes, weight):
    return changes.T @ (weight[:, None] ** 2 * changes)


@pytest.mark.parametrize(("name", "edges"), [("events", Q2), ("x", X), ("count", U), ("signed", U)])
def test_cross_sections_and_their_covariances(result, events, name, edges):
    changes = by_hand(events)[name] * events.origin.cross_section / events.weight.sum() / np.diff(edges)
    spectrum = result[name, "truth"].spectrum
    assert spectrum.quantity == "differential"
    np.testing.assert_allclose(spectrum.values, events.weight @ changes)
    np.testing.assert_allclose(spectrum.covariance, covariance_of(changes, events.weight), atol=1e-12)
    np.testing.assert_allclose(spectrum.statistical_errors, spectrum.errors)


def test_multiplicities_and_means_know_their_denominators(result, events):
    rows, weight = by_hand(events), events.weight
    mean = result["signed", "truth"].spectrum / result["count", "truth"].spectrum
    for spectrum, above, below in (
        (
            result["each", "truth"].spectrum,
            rows["each"] / np.tile(np.diff(U), 2),
            rows["events"].repeat(3, 1),
        ),
        (mean, rows["signed"], rows["count"]),
    ):
        ratio = weight @ above / (weight @ below)
        np.testing.assert_allclose(spectrum.values, ratio)
        changes = (above - ratio * below) / (weight @ below)
        np.testing.assert_allclose(spectrum.covariance, covariance_of(changes, weight), atol=1e-12)


def test_the_mean_of_each_bin(result, events):
    counted = by_hand(events)["count"] * events.weight[:, None]
    expected = np.nan_to_num(events.true_kinematics.q2) @ counted / counted.sum(axis=0)
    np.testing.assert_allclose(result["count", "truth"].spectrum.means["q2"], expected)


@pytest.mark.parametrize("corrections", [{}, {"trigger": {"kind": "efficiency", "value": 0.7}}])
def test_a_measurement_has_the_same_truth(result, events, corrections):
    settings = {"methods": ["el"], "selection": {"y": [0.1, 0.5]}, "projection": {"luminosity": 50}}
    measured = disfw.run(analysis_of(events, **settings, corrections=corrections))
    for name in MEASUREMENTS:
        ours, theirs = result[name, "truth"].spectrum, measured[name, "truth"].spectrum
        np.testing.assert_allclose(theirs.values, ours.values)
        np.testing.assert_allclose(theirs.covariance, ours.covariance, atol=1e-12)


def test_slices_are_stitched_and_each_has_its_own_truth(result):
    low, high = generated(3000, 2, q2_max=500), generated(3000, 3, q2_min=500)
    sliced = disfw.run(analysis_of(None, samples={"low": {"events": low}, "high": {"events": high}}))
    whole = sliced["x", "truth"].spectrum
    np.testing.assert_allclose(whole.values, sum(sliced["x", n].spectrum.values for n in ("low", "high")))
    assert disfw.compare(whole, result["x", "truth"].spectrum).p_value > 0.01


def test_bins_without_events(events):
    edges = [200, 5000, 95_000, 100_000]
    bins = {"events": {"truth": {"q2": edges}}, "each": MEASUREMENTS["each"] | {"truth": {"q2": edges}}}
    result = disfw.run(analysis_of(events, measurements=bins, phase_space={}))
    assert result["events", "truth"].spectrum.values[-1] == 0
    assert np.isnan(result["each", "truth"].spectrum.values).tolist() == [False, False, True]
    assert "no event to divide by" in str(result)


def test_without_a_cross_section_there_are_only_events(events):
    truth = disfw.run(analysis_of(events.with_origin(cross_section=None)))["x", "truth"]
    assert truth.differential is None
    np.testing.assert_allclose(truth.spectrum.values, events.weight @ by_hand(events)["x"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"selection": {"y": [0.1, 0.5]}, "phase_space": {}}, "go under phase_space"),
        ({"samples": {"mc": {"files": "a"}, "d": {"files": "b", "role": "data"}}}, "no use for the sample d"),
        ({"calibrate": True}, "no use for calibrate"),
        ({"predictions": {"truth": {"weight": "weight"}}}, "rename it"),
        ({"predictions": {"a": {"samples": ["herwig"]}}}, "herwig"),
        ({"predictions": {"a": {}}}, "either a theory"),
        ({"predictions": {"a": {"theory": "allm97", "weight": "weight"}}}, "either a theory"),
    ],
)
def test_mistakes(events, settings, message):
    with pytest.raises(disfw.InputError, match=message):
        analysis_of(events, **settings)


def test_the_command_line_and_a_stored_result(events, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    disfw.write("mc.root", events)
    (tmp_path / "analysis.toml").write_text(
        f'methods = []\nsamples.mc.files = "mc.root"\nphase_space = {{ y = [0.05, 0.8], q2 = [200, 5000] }}\n'
        f"measurements.x.truth.x = {X}\n"
    )
    assert "A prediction" in CliRunner().invoke(app, ["run", "analysis.toml"]).output
    CliRunner().invoke(app, ["export", "results", "-o", "record.tar.gz"])
    expected = (
        events.weight @ by_hand(events)["x"] * events.origin.cross_section / events.weight.sum() / np.diff(X)
    )
    with (tmp_path / "results/tables/x.truth.csv").open() as table:
        written = [float(row["differential"]) for row in csv.DictReader(table)]
    stored = disfw.load_result("results")["x", "truth"].spectrum.values
    for values in (written, stored, disfw.read_hepdata("record.tar.gz").values):
        np.testing.assert_allclose(values, expected, rtol=1e-5)
    assert "x-predictions.pdf" in (tmp_path / "results/report.html").read_text()
