"""Unbinned measurements in an analysis, against the binned result and the pseudo-data's truth."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow.parquet as pq
import pytest
from coffea.processor import FuturesExecutor

import dis_framework as disfw
from dis_framework.results import unbinned

Q2 = [300, 450, 700, 1200, 3000]
BEAMS = "27.6x920"


def simulated(count, seed, detector="zeus-gaussian", **limits):
    return disfw.simulate(
        count, BEAMS, seed=seed, detector=detector, collinear=True, **{"q2_min": 150} | limits
    )


@pytest.fixture(scope="module")
def analysis():
    other = simulated(30_000, 4)
    samples = {
        "low": {"events": simulated(20_000, 1, q2_max=1000)},
        "high": {"events": simulated(10_000, 2, q2_min=600)},
        "other": {
            "role": "alternative",
            "events": other.with_columns(lepton_energy=1.05 * other.measured["lepton_energy"]),
        },
        "photoproduction": {"role": "background", "events": simulated(4000, 5), "cross_section": 300},
    }
    return disfw.Analysis(
        beams=BEAMS,
        methods=["da", "el"],
        samples=samples,
        phase_space={"q2": {"min": 300}},
        measurements={"q2": {"truth": {"q2": Q2}, "methods": ["el"]}},
        unbinned={
            "both": {"truth": ["q2", "y"], "method": "el", "selection": {"q2": {"min": 250}}, "replicas": 3}
        },
        systematics={
            "energy": {"kind": "lepton_energy", "size": 0.03},
            "luminosity": {"kind": "luminosity", "size": 0.02},
            "generator": {"kind": "generator", "samples": ["other"]},
            "flat": {"kind": "uncorrelated", "size": 0.01},
        },
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("unbinned")


@pytest.fixture(scope="module")
def result(analysis, folder):
    return disfw.run(analysis, folder)


@pytest.mark.slow
def test_the_cross_section_and_its_systematics_are_those_of_the_binned_measurement(result):
    ours, binned = result["both"].spectrum("q2", Q2), result["q2", "el"].differential
    assert (ours.unit, ours.quantity) == ("pb/GeV^2", "differential")
    assert ours.truth == pytest.approx(binned.truth, rel=1e-3)
    assert ours.simulation == pytest.approx(binned.simulation, rel=1e-3)
    assert (abs(ours.values - ours.truth) < 3 * ours.statistical_errors).all()
    assert (abs(ours.values - binned.values) < 1.5 * binned.statistical_errors).all()
    assert ours.statistical_errors / binned.statistical_errors == pytest.approx(
        0.8, abs=0.3
    )  # it is smoother
    assert list(ours.shifts) == list(binned.shifts)
    assert ours.shifts["luminosity"] == pytest.approx(binned.shifts["luminosity"], rel=0.1)
    energy, generator = (ours.shifts[name] / ours.values for name in ("energy", "generator"))
    assert energy == pytest.approx(binned.shifts["energy"] / binned.values, abs=0.02)
    # The other generator is ours with 5% more lepton energy, and statistics of its own.
    difference = generator - binned.shifts["generator"] / binned.values
    assert (abs(difference) < 1.5 * binned.statistical_errors / binned.values).all()
    assert max(energy[-1], generator[-1]) < -0.03
    assert ours.covariances["flat"] == pytest.approx(np.diag((0.01 * ours.values) ** 2), rel=1e-3)


def test_a_stored_result_makes_any_spectrum_without_unfolding_again(result, folder, monkeypatch):
    bins = {"q2": Q2, "y": [0, 0.2, 1]}
    expected = result["both"].spectrum(bins)
    monkeypatch.delattr(unbinned, "fitted")
    stored = disfw.load_result(folder, unbinned={"both": {"spectra": {"plane": bins}}})["both"].spectra[
        "plane"
    ]
    assert stored.values == pytest.approx(expected.values)
    assert stored.covariance == pytest.approx(expected.covariance)


def test_the_folder_has_the_events(result, folder):
    table, total = pq.read_table(folder / "events/both.parquet"), result["both"].events("y", [0, 2])
    assert (folder / "tables/both.y.csv").exists()
    assert table["q2"].to_numpy().min() >= 300
    assert np.sum(table["weight"]) == pytest.approx(total.values.item())
    assert np.sum(table["weight_energy_down"]) - total.values == pytest.approx(
        total.sides["energy"][1], abs=0.1
    )


def scale_only(problem):
    return problem.scaled_weights


def test_chunks_and_workers_change_nothing_and_run_the_bootstrap(analysis, result):
    settings = dict(analysis.unbinned["both"]) | {"unfolding": {"method": scale_only, "toys": 4}}
    with ThreadPoolExecutor(2) as pool:
        executor = FuturesExecutor(pool=pool, workers=2, status=False)
        other = disfw.run(analysis.replace(unbinned={"both": settings}), executor=executor, chunk_size=7000)[
            "both"
        ]
    again = result.redo(unbinned={"both": {"unfolding": settings["unfolding"]}})["both"]
    np.testing.assert_array_equal(other.problem.truth, result["both"].problem.truth)
    assert other.spectrum("q2", Q2).covariance == pytest.approx(again.spectrum("q2", Q2).covariance, rel=1e-4)
    assert "non-closure" in other.variations


def test_a_large_simulation_is_thinned_at_random(analysis, result):
    settings = dict(analysis.unbinned["both"]) | {"max_events": 3000}
    outcome = disfw.run(analysis.replace(unbinned={"both": settings}, systematics={}), chunk_size=4000)[
        "both"
    ]
    assert len(outcome.weights) == pytest.approx(6000, rel=0.05)
    np.testing.assert_array_equal(outcome.problem.data, result["both"].problem.data)
    thin, whole = outcome.spectrum("q2", Q2), result["both"].spectrum("q2", Q2)
    assert thin.simulation == pytest.approx(whole.simulation, rel=0.1)
    assert (abs(thin.values - whole.values) < 2 * thin.errors).all()


def test_many_variations_shrink_the_table_and_keep_the_simulations_total(analysis, result, monkeypatch):
    monkeypatch.setattr("dis_framework.fill.fillers.unbinned.TABLE_BYTES", 200_000)
    whole, (one, other) = result["both"], (disfw.run(analysis, chunk_size=size) for size in (3000, 500_000))
    for record in one.with_role("simulation"):
        columns = record.sums["unbinned"]["nominal"]["both"]["0"].columns
        varied = sum(column.nbytes for name, column in columns.items() if " " in name)
        assert varied == pytest.approx(200_000, rel=0.06)
    assert one["both"].problem.weights.sum() == pytest.approx(whole.problem.weights.sum(), rel=0.05)
    for name, sides in one["both"].variations.items():
        np.testing.assert_allclose(sides, other["both"].variations[name], rtol=1e-6)


def undefined_at_high_y(kinematics, side):
    return np.where(kinematics.y < 0.5, kinematics.y, np.nan)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"method": None}, "unbinned.both: say which method it takes"),
        ({"method": "jb"}, "unknown method in unbinned.both: 'jb'"),
        ({"truth": ["y", "y"]}, "y is listed twice"),
        ({"truth": ["q2", "why"]}, "unknown quantity 'why'"),
        ({"spectra": {"x": {"x": [0, 1]}}}, "unknown true observable in spectra.x: 'x'"),
        (
            {"unfolding": {"functions": 0}},
            "unbinned.both.unfolding: .* functions must be",
        ),
        ({"reco": ["q2", "low_y"]}, "low_y is NaN .* pass the selection.* selection.low_y"),
        ({"truth": ["low_y"]}, "low_y is NaN .* pass the phase space.* phase_space.low_y"),
        ({"phase_space": {"q2": {"min": 100}}}, "it starts at Q² = 100"),
    ],
)
def test_mistakes_are_named(analysis, wrong, message):
    changes = {"phase_space": {}, "measurements": {}, "observables": {"low_y": undefined_at_high_y}}
    with pytest.raises(disfw.InputError, match=message):
        disfw.run(analysis.replace(unbinned={"both": dict(analysis.unbinned["both"]) | wrong}, **changes))


def square(count):
    return {name: {"bins": count, "range": [0, 1]} for name in ("x", "y")}


MANY = [f"o{n}" for n in range(15)]


@pytest.mark.parametrize(
    ("settings", "systematic", "message"),
    [
        ({"spectra": {"plane": square(51)}}, "s", "spectra.plane: .* at most 2,500 bins, not 2,601"),
        ({"spectra": {"line": {"y": np.linspace(0, 1, 2502)}}}, "s", "at most 2,500 bins, not 2,501"),
        ({"truth": MANY, "spectra": {"box": dict.fromkeys(MANY, (0, 1))}}, "s", "more than 10,000,000 cells"),
        ({"truth": ["x", "y", "weight"]}, "s", "'weight' has the name of a column of weights"),
        ({"truth": ["x", "y", "weight_s_up"]}, "s", "'weight_s_up' has the name of a column of weights"),
        ({}, "non-closure", "'non-closure' names an error of the unfolding"),
    ],
)
def test_what_would_fail_after_the_fit_is_refused_before_any_event(analysis, settings, systematic, message):
    right = {"truth": ["x", "y"], "method": "el", "spectra": {"plane": square(50)}}
    assert len(analysis.replace(unbinned={"u": right}).unbinned["u"].spectra["plane"]) == 2500
    systematics = {systematic: {"kind": "luminosity", "size": 0.02}}
    with pytest.raises(disfw.InputError, match=message):
        disfw.DISProcessor(analysis.replace(unbinned={"u": right | settings}, systematics=systematics))


def test_the_cut_flow_runs_through_the_measurement_s_own_selection(result):
    *_, before, after = result.cut_flow("low", "el", "both")
    assert after.name == "q2 ≥ 250"
    assert 0 < after.events < before.events


def test_hepdata_has_the_unbinned_spectra_too(result, tmp_path):
    disfw.export_hepdata(result, tmp_path / "all.tar.gz")
    read = disfw.read_hepdata(tmp_path / "all.tar.gz", "both-y")
    np.testing.assert_allclose(read.values, result["both"].spectra["y"].values, rtol=1e-8)
    np.testing.assert_allclose(read.errors, result["both"].spectra["y"].errors, rtol=1e-6)
