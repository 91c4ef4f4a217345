import hist
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from unfolding_cases import counts, smeared

import dis_framework as disfw
from dis_framework.model.response import flat_counts

RAGGED = disfw.Binning.ragged("x", [[0, 1, 2, 3], [1, 3]], "q2", [10, 20, 40])


def axis(name, bins=3, **options):
    return hist.axis.Regular(bins, 0, 1, name=name, **options)


@given(st.permutations(["a", "b", "c", "d"]), st.booleans())
def test_from_hist_agrees_with_counting_events(order, flow):
    sizes = {"a": 3, "b": 4, "c": 2, "d": 5}
    random = np.random.default_rng(1)
    columns = {name: random.uniform(-0.1 * flow, 1 + 0.1 * flow, 500) for name in sizes}
    weights = random.normal(1, 1, 500)
    histogram = hist.Hist(*(axis(name, sizes[name], flow=flow) for name in order), storage="weight")
    response = disfw.Response.from_hist(histogram.fill(**columns, weight=weights), ["a", "b"], ["c", "d"])
    cell = response.reco.index(columns["a"], columns["b"]), response.truth.index(columns["c"], columns["d"])
    for found, power in zip(response.migrations, (1, 2), strict=True):
        expected = np.zeros((14, 12))
        np.add.at(expected, cell, weights**power)
        assert np.allclose(found, expected)


def test_hist_round_trip_keeps_the_misses():
    response = smeared(flow=True)
    again = disfw.Response.from_hist(response.hist, "reco_x", "truth_x")
    assert again.truth == response.truth
    assert np.allclose(again.matrix, response.matrix)


@pytest.mark.parametrize(
    "binning", [RAGGED, disfw.Binning.grid(x=[0, 1, 3]), disfw.Binning.grid(x=[0, 1, 3], y=[0, 1, 2, 3])]
)
def test_to_hist_round_trip(binning):
    values = np.arange(len(binning) + 2.0)
    values[-1] *= binning.ndim == 1
    assert np.array_equal(flat_counts(binning.to_hist(values, 2 * values), binning), [values, 2 * values])


def test_to_hist_has_real_axes_for_a_grid_and_matches_them_by_name():
    binning = disfw.Binning.grid(x=[0, 1, 3], y=[0, 1, 2, 3])
    histogram = binning.to_hist(np.arange(6), np.ones(6))
    assert histogram[2j, 0.5j].value == 1
    assert np.array_equal(flat_counts(histogram.project("y", "x"), binning).values[1:-1], np.arange(6))
    with pytest.raises(disfw.InputError, match="takes 6 numbers"):
        binning.to_hist(np.ones(7), np.ones(7))


def test_ragged_neighbours_share_a_side():
    assert [index.tolist() for index in RAGGED.neighbours(1)] == [[0, 0, 0, 3], [0, 4, 4, 0]]


def test_totals_give_misses_and_fakes_as_in_roounfold():
    migrations = hist.Hist(axis("reco"), axis("truth")).fill([0.1, 0.5, 0.9], [0.1, 0.5, 0.9])
    generated = hist.Hist(axis("truth")).fill([0.1, 0.1, 0.5, 0.9])
    reconstructed = hist.Hist(axis("reco")).fill([0.1, 0.5, 0.9, 0.9])
    response = disfw.Response.from_hist(migrations, generated=generated, reconstructed=reconstructed)
    assert response.matrix.tolist() == [[0, 0.5, 0, 0], [0, 0, 1, 0], [1, 0, 0, 1]]
    with pytest.raises(disfw.InputError, match=r"generated: it has fewer events .*0\.3333 ≤ truth"):
        disfw.Response.from_hist(migrations, generated=hist.Hist(axis("truth")).fill([0.1, 0.9]))


def test_fakes_scale_with_their_bin_and_flow_rows_are_measured_on_request():
    binning = disfw.Binning.grid(x=[0, 1])
    migrations, fakes = np.zeros((2, 3, 3))
    migrations[:, 1], fakes[1, 1] = [10, 70, 0], 50
    response = disfw.Response(binning, binning, counts(migrations), counts([0, 20, 0]), counts(fakes), True)
    assert response.rows.tolist() == [0, 1]
    assert response.matrix.tolist() == [[0.1], [1.2]]


@pytest.mark.parametrize(
    ("histogram", "message"),
    [
        (hist.Hist(axis("reco"), axis("gen")), "unknown axis 'truth'"),
        (hist.Hist(axis("reco"), axis("truth"), axis("z")), "each of its 3 axes"),
        (hist.Hist(axis("reco"), axis("truth")).fill([0.5], [0.5], weight=2), "Weight storage"),
        (hist.Hist(axis("reco"), axis("truth"), storage="mean"), "profile"),
        (hist.Hist(axis("reco"), hist.axis.StrCategory(["a"], name="truth")), "categories"),
        (hist.Hist(axis("reco"), axis("truth", 10_001)), "10,000 bins, not 10,001"),
        (
            hist.Hist(axis("reco"), axis("truth"), storage="weight").fill([0.1], [0.9], weight=np.nan),
            r"NaN.*0 ≤ reco.*0\.6667 ≤ truth",
        ),
        (np.eye(3), "expected a hist.Hist"),
    ],
)
def test_bad_histograms(histogram, message):
    with pytest.raises(disfw.InputError, match=message):
        disfw.Response.from_hist(histogram)


COUNTS = np.array([[900.0, 101, 3], [97, 700, 80], [2, 95, 407]])


@pytest.mark.parametrize(
    ("cells", "stored", "message"),
    [
        (COUNTS / COUNTS.sum(axis=0), False, "are not counts"),
        (100 * COUNTS / COUNTS.sum(axis=0), False, "are not counts"),
        (COUNTS - 50, False, "such as -47"),
        (250 * COUNTS, False, "multiple of 250"),
        (COUNTS / COUNTS.sum(axis=0), True, "normalised"),
        (COUNTS / COUNTS.sum(), True, "normalised"),
    ],
)
def test_contents_that_are_not_counts_need_their_errors(cells, stored, message):
    histogram = hist.Hist(axis("reco"), axis("truth"), storage="weight" if stored else "double")
    histogram[...] = np.stack([cells, cells], axis=-1) if stored else cells
    with pytest.raises(disfw.InputError, match=f"{message}.*Sumw2"):
        disfw.Response.from_hist(histogram)


@given(st.integers(0, 2**32), st.floats(-1, 7), st.integers(1, 6))
def test_counts_are_never_taken_for_scaled_contents(seed, power, bins):
    histogram = hist.Hist(axis("x", bins), data=np.random.default_rng(seed).poisson(10**power, bins))
    found = flat_counts(histogram, disfw.Binning.grid(x=histogram.axes[0].edges))
    assert np.array_equal(found.variances[1:-1], histogram.values())
