"""`unfold_events`: the forms of its input, its refusals, its diagnostics and the export."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import awkward as ak
import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from unbinned_cases import gaussians

import dis_framework as disfw
from dis_framework.output.plots import unbinned as plots

EDGES = [-9, -1, 0, 1, 9]
RANDOM = np.random.default_rng(0)
SIMULATION, DATA = gaussians(RANDOM, 6000, (0, 0), 0.3), gaussians(RANDOM, 3000, (0.3, -0.2), 0.3)


def named(array):
    return {"a": array[:, 0], "b": array[:, 1]}


def unfold(data=DATA.seen, reco=SIMULATION.reco, truth=SIMULATION.truth, **more):
    return disfw.unfold_events(
        named(data), named(reco), named(truth), **{"selected": SIMULATION.selected} | more
    )


def changed(array, rows, value):
    copy = array.copy()
    copy[rows, 1] = value
    return copy


@pytest.fixture(scope="module")
def unfolded():
    return unfold(shifts={"scale": tuple(disfw.ShiftedEvents(SIMULATION.reco * s) for s in (1.02, 0.98))})


def test_arrays_mappings_and_records_give_the_same_weights(unfolded):
    swapped = dict(reversed(named(DATA.seen).items()))
    for data, reco in ((DATA.seen, SIMULATION.reco), (ak.Array(swapped), named(SIMULATION.reco))):
        other = disfw.unfold_events(data, reco, SIMULATION.truth, selected=SIMULATION.selected)
        assert other.weights == pytest.approx(unfolded.weights, rel=1e-4)
    assert unfolded.weights[SIMULATION.selected].sum() == pytest.approx(len(DATA.seen))
    assert pickle.loads(pickle.dumps(unfolded)).mean("a").errors == pytest.approx(unfolded.mean("a").errors)


@settings(max_examples=5, deadline=None, derandomize=True)
@given(st.floats(1e-6, 1e6), st.floats(-100, 100), st.floats(1e-9, 1e9))
def test_units_and_the_scale_of_the_weights_change_nothing(unfolded, factor, offset, scale):
    arrays = (factor * (array + offset) for array in (DATA.seen, SIMULATION.reco, SIMULATION.truth))
    assert unfold(*arrays, weights=scale).weights == pytest.approx(unfolded.weights, rel=2e-3)


def test_bins_chosen_afterwards_are_consistent(unfolded):
    plane = unfolded.spectrum({"a": EDGES, "b": [-9, 0, 9]})
    line = unfolded.spectrum("a", EDGES)
    merge = np.hstack([np.eye(4)] * 2)
    assert line.values == pytest.approx(
        np.histogram(SIMULATION.truth[:, 0], EDGES, weights=unfolded.weights)[0]
    )
    assert merge @ plane.values == pytest.approx(line.values)
    assert merge @ plane.covariance @ merge.T == pytest.approx(line.covariance, rel=1e-3, abs=0.1)
    assert unfolded.spectrum(["a", "b"], [EDGES, [-9, 0, 9]]).values == pytest.approx(plane.values)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"data": changed(DATA.seen, 7, np.nan)}, "data: b is NaN or infinite in 1 events, first in row 7"),
        ({"selected": None}, "reco: a is NaN .* selected="),
        ({"truth": changed(SIMULATION.truth, 3, np.inf)}, "truth: b is NaN .* fiducial="),
        ({"data": changed(DATA.seen, slice(100), 20.0)}, "100 data events have b above"),
        ({"data": changed(DATA.seen, slice(100), -20.0)}, "100 data events have b below"),
        ({"data": DATA.seen[:60]}, "worth 60 unweighted ones, too few to unfold a, b"),
        ({"data": DATA.seen[:0]}, "too few to unfold a, b"),
        (
            {"weights": np.r_[1e9, np.ones(5999)][np.argsort(~SIMULATION.selected).argsort()]},
            "too few to unfold a, b",
        ),
        ({"weights": np.full(6000, np.nan)}, "weights: event 0 has NaN"),
        ({"selected": np.arange(6000)}, "selected: it must be true or false"),
        ({"truth": SIMULATION.truth[:10]}, "truth: it has 10 events and reco has 6,000"),
        ({"backgrounds": {"gp": DATA.seen}}, "background 'gp': wrap it"),
        ({"shifts": {"data": disfw.ShiftedEvents()}}, "rename it"),
        ({"shifts": {"e": disfw.ShiftedEvents(selected=True)}}, "shift 'e': reco: a is NaN"),
        ({"method": "omnifld"}, "Did you mean 'omnifold'"),
        ({"method": lambda problem: np.ones(3)}, "it must return 6,000 finite weights"),
        ({"functions": 1}, "functions must be from 2"),
        ({"toys": 1}, "toys must be"),
    ],
)
def test_mistakes_are_named(wrong, message):
    with pytest.raises(disfw.InputError, match=message):
        unfold(**wrong)


def test_shapes_names_and_limits():
    with pytest.raises(disfw.InputError, match="1 to 30 observables, not 6,000; an array has a row for each"):
        disfw.unfold_events(DATA.seen.T, SIMULATION.reco.T, SIMULATION.truth.T)
    with pytest.raises(disfw.InputError, match="data: it has a, c where a, b are expected"):
        disfw.unfold_events({"a": [1], "c": [1]}, named(SIMULATION.truth), SIMULATION.truth)
    with pytest.raises(disfw.InputError, match="at most 20,000,000 events"):
        disfw.unfold_events([1.0], *[np.broadcast_to(1.0, 30_000_000)] * 2)


def test_a_background_that_nothing_passes_changes_nothing(unfolded):
    empty = {"none": disfw.BackgroundEvents(named(DATA.seen[:0]), scale_error=0.5)}
    assert unfold(backgrounds=empty).weights == pytest.approx(unfolded.weights, rel=0.005)


def test_a_few_data_beyond_the_simulation_are_chance():
    assert np.isfinite(unfold(changed(DATA.seen, slice(3), 20.0)).weights).all()


def test_the_p_value_notices_a_wrong_detector(unfolded):
    # The true observable is measured twice, and in the data the two differ more than they should.
    def twice(toy, spread):
        return toy.reco[:, :1] + spread * np.random.default_rng(len(toy.reco)).normal(size=(len(toy.reco), 2))

    def p_value(spread):
        data, truth = twice(DATA, spread)[DATA.selected], SIMULATION.truth[:, 0]
        return disfw.unfold_events(
            data, twice(SIMULATION, 0.3), truth, selected=SIMULATION.selected
        ).refolded.p_value

    assert p_value(0.3) > 0.01
    assert p_value(0.4) < 1e-4
    assert unfolded.refolded.chi2_before > 3 * unfolded.refolded.chi2


def test_the_weights_have_the_spread_of_the_known_ratio(unfolded):
    distance = np.array([0.3, -0.2]) @ np.linalg.solve([[1, 0.3], [0.3, 1]], [0.3, -0.2])
    summary = unfolded.weight_summary
    assert summary.spread == pytest.approx(np.sqrt(np.expm1(distance)), rel=0.25)  # its tails are damped
    assert summary.effective_events == pytest.approx(
        unfolded.weights.sum() ** 2 / (unfolded.weights**2).sum()
    )


def test_closure_and_a_second_generator(unfolded):
    closure = unfolded.closure()
    assert closure.rms < 0.5 * closure.rms_before
    assert closure.largest_pull < 3.5
    other = gaussians(np.random.default_rng(1), 6000, (0.1, 0.1), 0.3)
    fair = unfolded.second_generator(other.reco, other.truth, selected=other.selected)
    biased = unfolded.second_generator(other.reco + 0.3, other.truth, selected=other.selected)
    assert fair.largest_pull < 3.5 < biased.largest_pull
    axes = Figure().subplots(3)
    plots.plot_recovery(axes[0], closure.marginals["a"])
    plots.plot_agreement(axes[1], unfolded.refolded.marginals["b"])
    plots.plot_weights(axes[2], unfolded.weight_summary)
    assert [ax.get_xlabel() for ax in axes] == ["true a", "measured b", "factor"]


def scale_only(problem):
    return problem.scaled_weights


def test_the_bootstrap_gives_counting_errors_on_any_pool():
    with ThreadPoolExecutor(2) as pool:
        pooled = unfold(method=scale_only, toys=300, map=pool.map).spectrum("a", [-9, 9])
    alone = unfold(method=scale_only, toys=300).spectrum("a", [-9, 9])
    assert pooled.covariance == pytest.approx(alone.covariance)
    variances = {
        source: matrix.item() / alone.values.item() ** 2 for source, matrix in alone.covariances.items()
    }
    binomial = 1 / SIMULATION.selected.sum() - 1 / 6000
    assert variances == pytest.approx({"data": 1 / len(DATA.seen), "response": binomial}, rel=0.25)


def test_the_export_gives_the_same_errors_to_a_reader_without_the_framework(unfolded, tmp_path):
    disfw.export_events(unfolded, tmp_path / "events.parquet", replicas=400)
    table = pq.read_table(tmp_path / "events.parquet")
    about, spectrum = json.loads(table.schema.metadata[b"dis_framework"]), unfolded.spectrum("a", EDGES)

    def sums(column):
        return np.histogram(table["a"], EDGES, weights=table[column].to_numpy().astype(float))[0]

    assert sums("weight") == pytest.approx(spectrum.values)
    assert about["replicas"].keys() == spectrum.covariances.keys()
    for source, columns in about["replicas"].items():
        scatter = np.std([sums(column) for column in columns], axis=0)
        assert scatter == pytest.approx(np.sqrt(spectrum.covariances[source].diagonal()), rel=0.12)
    assert sums(about["shifts"]["scale"][1]) - spectrum.values == pytest.approx(
        spectrum.sides["scale"][1], abs=0.01
    )


@pytest.mark.parametrize("other", [lambda t: 1 + 2 * t, lambda t: 1 + 8 * t, lambda t: np.exp(-2 * t)])
def test_other_weights_of_the_truth_shift_the_result_as_little_as_a_new_fit_does(other):
    random, edges = np.random.default_rng(0), [0, 0.1, 0.3, 1]
    true = random.beta(1, 3, 70_000)
    data, reco = np.split(true + random.normal(0, 0.05, len(true)), [20_000])
    true = true[20_000:]
    shifts = {"model": disfw.ShiftedEvents(weights=other(true))}
    nominal = disfw.unfold_events(data, reco, true, shifts=shifts).spectrum(true, edges)
    refitted = disfw.unfold_events(data, reco, true, weights=other(true)).spectrum(true, edges)
    change = refitted.values - nominal.values
    assert (abs(nominal.shifts["model"] - change) < 0.6 * nominal.statistical_errors).all()
