"""Events that are spread, against a kernel that is summed here point by point."""

from dataclasses import dataclass

import numpy as np
import pytest
from data_cases import SCALES, analysis, recorded, simulated

import dis_framework as disfw
from dis_framework.fill.batch import Batch
from dis_framework.fill.spreading import shares_of

GRID = {"x": np.geomspace(0.005, 0.16, 6).tolist(), "q2": np.geomspace(280, 1120, 4).tolist()}


@dataclass(frozen=True)
class WithWidths:
    """The Σ method. Its widths in ln x are about right, unless `factor` says otherwise."""

    factor: float = 1.0

    def __call__(self, measured):
        found = disfw.reconstruct(disfw.Events.from_columns(measured.beams, **measured), "isigma")
        widths = self.factor * 0.35 / np.sqrt(abs(measured["hfs_sigma"]) + 0.1)
        return found.with_extras(sigma_ln_x=widths, sigma_ln_q2=np.full(len(widths), 0.04 * self.factor))


def described(data=None, truth=GRID, factor=1.0, spread=None, count=150_000, **changes):
    samples = {"mc": {"events": simulated(count, 1)}} | ({"data": data} if data else {})
    methods = [{"method": WithWidths(factor), "label": "widths"}, "isigma"]
    settings = {
        "samples": samples,
        "methods": methods,
        "measurements": {"m": {"truth": truth, "spread": spread}},
    }
    return analysis(data, **settings | changes)


def batch_of(settings, events):
    return Batch(disfw.DISProcessor(settings).plans["mc"], events, "", events)


def matrix_of(batch, method):
    """Each event's shares, as a row."""
    event, row, share = shares_of(batch, "m", method)
    matrix = np.zeros((len(batch.events), len(batch.plan.bins["m"].reco) + 3))
    np.add.at(matrix, (event, row), share)
    return matrix


def test_the_shares_are_the_integrals_of_the_kernel():
    batch = batch_of(described(), simulated(150_000, 1)[:120])
    found, bins = batch.measured("widths"), batch.plan.bins["m"].reco
    u = np.linspace(-1, 1, 401)[1::2]
    density = np.outer(1 - u**2, 1 - u**2).ravel() / np.sum(1 - u**2) ** 2
    for event, shares in enumerate(matrix_of(batch, "widths")):
        points = []
        for name, edges in zip(bins.names, bins.edges, strict=True):
            width = np.log(edges[1] / edges[0])
            reach = np.clip(2 * found[f"sigma_ln_{name}"][event], width / 8, width)
            points.append(found[name][event] * np.exp(reach * u))
        cells = bins.index(*(axis.ravel() for axis in np.meshgrid(*points)))
        cells = cells if batch.selected("widths")[event] else np.full(len(cells), len(bins) + 2)
        np.testing.assert_allclose(shares, np.bincount(cells, density, len(shares)), atol=0.008)


@pytest.mark.parametrize(
    "truth",
    [
        GRID,
        {"y": [0, 0.1, 0.15, 0.5, 1]},
        {"x": [[0.005, 0.02, 0.1], [0.007, 0.0201, 0.05, 0.3]], "q2": [280, 500, 3000]},
        {"q2": [280, 500, 3000], "lepton_phi": [-3.2, 0, 1, 3.2]},
    ],
)
@pytest.mark.parametrize("factor", [0, 1, 100, np.nan])
def test_an_events_shares_add_up_to_one_whatever_the_bins_and_widths(truth, factor):
    batch = batch_of(described(truth=truth, factor=factor, spread=True), simulated(150_000, 1)[:3000])
    shares = matrix_of(batch, "widths")
    assert shares.min() >= 0
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert shares[np.arange(3000), batch.rows("widths", "m")].min() > 0
    assert 1 < np.count_nonzero(shares) / 3000 < 12


@pytest.fixture(scope="module")
def runs():
    """By default, and with every event whole."""
    data = recorded(simulated(40_000, 2))
    return [disfw.run(described(data, spread=spread, systematics=SCALES)) for spread in (None, False)]


def test_a_method_with_widths_gains_and_keeps_its_purity_and_the_others_stay(runs):
    spread, whole = (result["m", "widths"] for result in runs)
    assert (spread.is_spread, whole.is_spread, runs[0]["m", "isigma"].is_spread) == (True, False, False)
    assert np.median(spread.events.statistical_errors / whole.events.statistical_errors) < 0.99
    assert np.median(spread.events.shift_errors["h"] / whole.events.shift_errors["h"]) < 0.5
    np.testing.assert_allclose(spread.quality, whole.quality)
    assert np.std((spread.events.values - whole.events.values) / whole.events.errors) < 0.6
    np.testing.assert_allclose(*(result["m", "isigma"].events.covariance for result in runs))


def test_the_covariance_with_a_method_of_whole_events_is_that_of_the_events(runs):
    """Their difference is small, and its error comes out of a cancellation."""
    result = runs[0].redo(reweight=False)
    batch, moves = batch_of(result.analysis, simulated(40_000, 2)), []
    for method in ("widths", "isigma"):
        outcome, reco = result["m", method], batch.plan.bins["m"].reco
        shares = (
            matrix_of(batch, method) if outcome.is_spread else np.eye(len(reco) + 3)[batch.rows(method, "m")]
        )
        measured = outcome.response.reco
        places = reco.index(*measured.centres.T)
        np.testing.assert_allclose(shares[:, places].sum(axis=0), outcome.measured.values[1:-1], atol=3)
        moves.append(shares[:, places] @ outcome.unfolded.jacobian[outcome.reported, 1:-1].T)
    difference = result["m", "widths"].events - result["m", "isigma"].events
    ratios = difference.statistical_errors / np.linalg.norm(moves[0] - moves[1], axis=0)
    assert np.median(ratios) == pytest.approx(1, abs=0.05)
    assert (difference.statistical_errors < 0.6 * result["m", "widths"].events.statistical_errors).all()


@pytest.mark.slow
def test_tilted_data_come_out_as_with_whole_events_even_with_wrong_widths():
    """Both have the same bias from the tilt, and from the one simulation that all experiments share."""
    pool, random = simulated(400_000, 3), np.random.default_rng(1)
    chance = 0.5 + 0.3 * np.tanh(np.log(pool.truth["x"] / 0.03))
    in_phase_space = (pool.truth["y"] >= 0.05) & (pool.truth["y"] < 0.8)
    methods = [{"method": WithWidths(factor), "label": str(factor)} for factor in (1, 5)]
    pulls = {key: [] for key in (("whole", "1"), ("spread", "1"), ("spread", "5"))}
    for part in np.split(np.arange(len(pool)), 16):
        drawn = pool[part[random.random(len(part)) < chance[part]]]
        data = {"role": "data", "events": disfw.Events.from_columns(pool.beams, **drawn.measured)}
        bins = {"whole": {"truth": GRID, "spread": False, "methods": ["1"]}, "spread": {"truth": GRID}}
        result = disfw.run(described(data, count=100_000, methods=methods, measurements=bins, correlate=[]))
        for key, own in pulls.items():
            spectrum = result[key].events
            cells = spectrum.binning.index(pool.truth["x"], pool.truth["q2"])
            expected = np.bincount(cells, chance * in_phase_space, len(spectrum.values) + 2)[1:-1] / 16
            own.append((spectrum.values - expected) / spectrum.errors)
    for own in pulls.values():
        assert np.mean(own) == pytest.approx(np.mean(pulls["whole", "1"]), abs=0.1)
        assert np.sqrt(np.var(own, axis=0, ddof=1).mean()) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize(
    ("changes", "is_spread"),
    [
        ({"systematics": SCALES}, False),
        ({"projection": {"luminosity": 100}}, False),
        ({"projection": {"luminosity": 100}, "systematics": SCALES}, True),
        ({"spread": True}, True),
    ],
)
def test_a_classical_method_is_spread_on_request_or_for_a_projections_shifts(changes, is_spread):
    assert disfw.run(described(count=20_000, **changes))["m", "isigma"].is_spread == is_spread


def test_chunks_an_efficiency_and_storing_change_nothing(tmp_path):
    settings = described(count=20_000, systematics=SCALES, projection={"luminosity": 100})
    half = {"trigger": {"kind": "efficiency", "value": 0.5}}
    disfw.run(settings, chunk_size=3001).save(tmp_path / "result.npz")
    doubled = settings.replace(corrections=half, projection={"luminosity": 200})
    first, stored, halved = (
        result["m", "widths"].events
        for result in (disfw.run(settings), disfw.load_result(tmp_path / "result.npz"), disfw.run(doubled))
    )
    np.testing.assert_allclose(stored.covariance, first.covariance, rtol=1e-6)
    np.testing.assert_allclose(stored.shift_errors["e"], first.shift_errors["e"], rtol=1e-6)
    np.testing.assert_allclose(halved.statistical_errors, 2 * first.statistical_errors, rtol=1e-3)


def test_only_events_can_be_spread():
    with pytest.raises(disfw.InputError, match="spread is for counting events"):
        analysis(None, measurements={"m": {"truth": GRID, "weight": "y", "spread": True}})
