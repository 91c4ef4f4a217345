"""Responses as papers publish them, and mistakes in histograms that would show only as a poor fit."""

import hist
import numpy as np
import pytest
import uproot
from hypothesis import given, settings
from hypothesis import strategies as st
from unfolding_cases import weighted_hist

import dis_framework as disfw

RECO, TRUTH = hist.axis.Regular(4, 0, 2, name="reco"), hist.axis.Regular(2, 0, 2, name="truth")
CELLS = np.pad([[300.0, 400, 0, 0], [100, 300, 50, 0], [0, 100, 300, 0], [0, 0, 400, 0]], ((1, 1), (0, 0)))


def exact(axes, values):
    return weighted_hist(axes, values, np.zeros_like(values))


@pytest.mark.parametrize("response_errors", [0, 1])
@pytest.mark.parametrize("generated_errors", [0, 1])
@pytest.mark.parametrize("generated_fakes", [0, 150, 400, 5000])
def test_a_response_keeps_its_fakes_with_or_without_errors(
    response_errors, generated_errors, generated_fakes
):
    totals = np.array([generated_fakes, 1000.0, 1000, 0])
    response = disfw.Response.from_hist(
        weighted_hist([RECO, TRUTH], CELLS, response_errors * CELLS),
        generated=weighted_hist([TRUTH], totals, generated_errors * totals),
    )
    result = disfw.unfold(hist.Hist(RECO, data=CELLS[1:-1].sum(axis=1)), response)
    assert result.values == pytest.approx([1000, 1000])
    assert result.with_flow.values[0] == pytest.approx(max(generated_fakes, 400))


def test_an_exact_response_keeps_misses_that_the_reconstructed_events_lack():
    cells = CELLS.copy()
    cells[0] = [0, 200, 250, 0]
    seen = CELLS.sum(axis=1)
    response = disfw.Response.from_hist(exact([RECO, TRUTH], cells), reconstructed=exact([RECO], seen))
    assert response.generated.tolist() == [400, 1000, 1000, 0]


def test_an_exact_response_needs_every_generated_event():
    with pytest.raises(disfw.InputError, match=r"generated: it has fewer events .*1 ≤ truth < 2"):
        disfw.Response.from_hist(
            exact([RECO, TRUTH], CELLS), generated=exact([TRUTH], np.array([0, 1000.0, 0, 0]))
        )


def test_misses_of_negative_weight_still_count():
    migrations = hist.Hist(RECO, TRUTH, storage="weight").fill([0.1] * 5, [0.1] * 5)
    generated = hist.Hist(TRUTH, storage="weight").fill([0.1] * 6, weight=[1] * 5 + [-1])
    assert disfw.Response.from_hist(migrations, generated=generated).generated[1] == 4


@pytest.mark.parametrize("last_bin_given", [False, True])
def test_zeus_at_high_x(reference_data, last_bin_given):
    stored = np.load(reference_data / "published" / "zeus_high_x.npz")
    reco, truth = (hist.axis.Regular(153, 0, 153, name=name) for name in ("reco", "truth"))
    generated = np.r_[0, stored["generated"][:-1], last_bin_given * stored["generated"][-1]]
    migrations = np.pad(stored["migrations"], ((1, 1), (1, 0)))
    response = disfw.Response.from_hist(exact([reco, truth], migrations), generated=exact([truth], generated))
    own = migrations.sum(axis=1)
    closure = disfw.unfold(weighted_hist([reco], own, own), response)
    assert closure.values == pytest.approx(generated[1:-1], rel=1e-6)
    result = disfw.unfold(hist.Hist(reco, data=stored["observed"]), response)
    assert (result.values[0], result.errors[0]) == pytest.approx((1164, 337), abs=1)


UNEVEN = hist.axis.Variable(np.geomspace(1, 30, 13), name="reco")
TWO_WIDTHS = hist.axis.Variable([*np.arange(1, 5, 0.5), *np.arange(5, 14, 2)], name="reco")


def simulated(reco, seed, count=100_000, slope=4.0, miss=None):
    """Migrations, in which a fifth of the events is lost or, with `miss`, has that value."""
    random = np.random.default_rng(seed)
    true = 0.7 + random.exponential(slope, count)
    measured = true * random.lognormal(0, 0.1, count)
    lost = random.random(count) < 0.2
    kept = ~lost if miss is None else slice(None)
    histogram = hist.Hist(reco, hist.axis.Variable(reco.edges[::2], name="truth"), storage="weight")
    return histogram.fill(np.where(lost, miss or 0, measured)[kept], true[kept])


def scaled(histogram, factors):
    factors = np.pad(factors, 1, constant_values=1)
    values, variances = histogram.values(flow=True), histogram.variances(flow=True)
    return weighted_hist(histogram.axes, values * factors, variances * factors**2)


@pytest.mark.parametrize(
    ("reco", "weight", "cause"),
    [
        (UNEVEN, 1, "its errors show"),
        (UNEVEN, 1e-3, "its errors show"),
        (UNEVEN, np.linspace(1, 1.02, 12), "no spectrum fits"),
        (TWO_WIDTHS, 1, "no spectrum fits"),
    ],
)
def test_data_divided_by_the_bin_width(reco, weight, cause):
    response = disfw.Response.from_hist(simulated(reco, 1, 400_000))
    data = simulated(reco, 2, slope=3.5).project("reco")
    with pytest.raises(disfw.InputError, match=f"data: {cause}.*not divided by its width"):
        disfw.unfold(scaled(data, weight / reco.widths), response)


def test_a_background_divided_by_the_bin_width():
    migrations = simulated(UNEVEN, 1)
    background = disfw.Background(scaled(migrations.project("reco"), 1 / UNEVEN.widths), 0.1)
    with pytest.raises(disfw.InputError, match="background 'b': its errors show"):
        disfw.unfold(
            migrations.project("reco"), disfw.Response.from_hist(migrations), backgrounds={"b": background}
        )


@pytest.mark.parametrize("reco", [UNEVEN, hist.axis.Regular(12, 0, 24, name="reco")])
@pytest.mark.parametrize(("miss", "where"), [(-9999, "underflow"), (9999, "overflow")])
def test_misses_in_a_measured_flow_bin(reco, miss, where):
    migrations, data = simulated(reco, 1, miss=miss), simulated(reco, 2, 20_000).project("reco")
    with pytest.raises(disfw.InputError, match=f"far more events in .*{where}.*-9999"):
        disfw.unfold(data, disfw.Response.from_hist(migrations, measure_flow=True))
    result = disfw.unfold(data, disfw.Response.from_hist(migrations))
    truth = simulated(reco, 2, 20_000, miss=miss).project("truth").values()
    assert (abs(result.values - truth) < 3 * result.errors).all()


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(2, 1000), st.floats(1, 20), st.sampled_from([300, 100_000]), st.booleans())
def test_right_data_of_any_shape_are_not_refused(seed, slope, count, measure_flow):
    response = disfw.Response.from_hist(simulated(UNEVEN, 1, 30_000), measure_flow=measure_flow)
    data = simulated(UNEVEN, seed, count, slope).project("reco")
    assert np.isfinite(disfw.unfold(data, response).values).all()


def test_a_misfit_of_another_cause_is_not_named():
    response = disfw.Response.from_hist(simulated(UNEVEN, 1), measure_flow=True)
    data = scaled(simulated(UNEVEN, 2).project("reco"), np.where(np.arange(12) == 4, 0.5, 1))
    assert disfw.unfold(data, response).refolded.p_value < 1e-10


@pytest.mark.parametrize(("weight", "sumw2"), [(1, False), (1, True), (0.3, True), (0.001, True)])
def test_a_cell_stuck_in_single_precision(tmp_path, weight, sumw2):
    entries = np.where(CELLS == 400, 4e7, 1e3 * CELLS + 1)
    values = (weight * entries).astype(np.float32)
    values[CELLS == 400] = np.full(40_000_000, weight, np.float32).cumsum()[-1]
    axes = [uproot.writing.identify.to_TAxis(name, "", bins, 0, 2) for name, bins in (("x", 4), ("y", 2))]
    squares = (weight**2 * entries).T.ravel() if sumw2 else np.empty(0)
    with uproot.recreate(tmp_path / "in.root") as file:
        file["h"] = uproot.writing.identify.to_TH2x("h", "", values.T.ravel(), *[0] * 8, squares, *axes)
    with uproot.open(tmp_path / "in.root") as file:
        assert file["h"].classname == "TH2F"
        with pytest.raises(disfw.InputError, match=r"response: a cell is stuck at .*TH2D"):
            disfw.Response.from_hist(file["h"].to_hist(), 0, 1)


@pytest.mark.parametrize("largest", [1024, 2**20, 2**24 + 1, 2**25])
def test_large_counts_are_not_taken_for_stuck(largest):
    cells = np.where(CELLS == 400, largest, CELLS + 1)
    assert (
        disfw.Response.from_hist(weighted_hist([RECO, TRUTH], cells, cells)).migrations.values.max()
        == largest
    )
