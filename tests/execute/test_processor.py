"""A run against plain NumPy on the same events."""

from dataclasses import replace

import numpy as np
import pytest

import dis_framework as disfw
from dis_framework.fill.plan import SampleSplit

BEAMS = disfw.Beams(27.5, 920)
EDGES = np.geomspace(0.008, 0.4, 6)


@pytest.fixture(scope="module")
def data():
    return disfw.simulate(10_000, BEAMS, q2_min=400, detector="zeus-gaussian", seed=2)


def with_data(describe, simulation, data, **changes):
    samples = {"mc": {"events": simulation}, "data": {"role": "data", "events": data}}
    return disfw.run(describe(None, samples=samples, **changes))


def test_response_misses_and_fakes_match_numpy(describe, events, data):
    weight = np.random.default_rng(1).normal(1, 0.7, len(events))
    weighted = events.with_columns(weight=weight)
    result = with_data(
        describe,
        weighted,
        data,
        methods=["el"],
        selection={"lepton_energy": {"min": 15}},
        phase_space={"q2": {"min": 420}},
        measurements={"x": {"truth": {"x": EDGES}, "reco": {"x": EDGES}}},
    )
    weight = weight * events.origin.cross_section * result.luminosity / weight.sum()
    found, true = disfw.reconstruct(events, "el"), events.truth
    selected, inside = found.valid & (events.measured["lepton_energy"] >= 15), true["q2"] >= 420

    def matrix(which, power=1):
        return np.histogram2d(found.x[which], true["x"][which], [EDGES] * 2, weights=weight[which] ** power)[
            0
        ]

    response, regular = result.response("x", "el"), np.s_[1:-1, 1:-1]
    np.testing.assert_allclose(response.migrations.values[regular], matrix(selected & inside))
    np.testing.assert_allclose(response.migrations.variances[regular], matrix(selected & inside, 2))
    np.testing.assert_allclose(response.fakes.values[regular], matrix(selected & ~inside))
    missed = np.histogram(true["x"], EDGES, weights=weight * (inside & ~selected))[0]
    np.testing.assert_allclose(response.misses.values[1:-1], missed)
    assert response.selected.values.sum() == pytest.approx(weight[selected].sum())
    assert result.luminosity == pytest.approx(len(data) / data.origin.cross_section)


def test_events_that_a_method_cannot_do_are_counted_and_lower_the_efficiency(describe, events, data):
    lost = np.arange(len(events)) % 4 == 0
    damaged = events.with_columns(hfs_sigma=np.where(lost, np.nan, events.measured["hfs_sigma"]))
    result = with_data(describe, damaged, data, selection={"y": [0.05, 0.9]})
    found = disfw.reconstruct(damaged, "da")
    kept = [len(events), found.valid.sum(), ((found.y >= 0.05) & (found.y < 0.9)).sum()]
    assert [step.events for step in result.cut_flow("mc", "da")] == kept
    assert (result["x", "da"].quality.acceptance < 0.77).all()
    assert result["x", "da"].response.migrations.values.shape == (12, 7)
    assert np.isfinite(result["x", "da"].spectrum.values).all()


def test_pseudo_data_and_response_share_no_event(describe, events):
    result = disfw.run(describe({"events": events}))
    outcome, pseudo = result["x", "da"], SampleSplit(0.25).is_pseudo_data(events)
    np.testing.assert_allclose(outcome.events.truth, np.histogram(events.truth["x"][pseudo], EDGES)[0])
    rest = np.histogram(events.truth["x"][~pseudo], EDGES)[0]
    np.testing.assert_allclose(outcome.events.simulation, rest * pseudo.sum() / (~pseudo).sum())
    assert pseudo.mean() == pytest.approx(0.25, abs=0.01)
    assert "pseudo-data" in repr(result)


def test_detector_and_particle_level_may_use_other_observables(describe, events, data):
    def log_w(kinematics, side):
        return np.log10(kinematics.q2 * (1 - kinematics.x) / kinematics.x) / 2

    bins = {
        "truth": {"w": [80, 140, 200, 280]},
        "reco": {"log_w": np.linspace(1.8, 2.5, 9), "q2": [300, 800, 1e5]},
    }
    outcome = with_data(describe, events, data, measurements={"w": bins}, observables={"log_w": log_w})[
        "w", "da"
    ]
    true = data.truth
    expected = np.histogram(np.sqrt(0.93827**2 + true["q2"] * (1 / true["x"] - 1)), [80, 140, 200, 280])[0]
    np.testing.assert_allclose(outcome.events.truth, expected)
    assert (abs(outcome.events.values - expected) < 3 * outcome.events.errors).all()
    assert outcome.differential.unit == outcome.born.unit == "pb/GeV"


def test_resolution_matches_numpy(describe, events, data):
    spread = with_data(describe, events, data, measurements={}).resolution("da", "x").overall
    ratio = disfw.reconstruct(events, "da").x / events.truth["x"]
    low, median, high = np.nanquantile(ratio, [0.16, 0.5, 0.84])
    expected = median, (high - low) / 2, ratio[ratio < 2].mean(), ratio[ratio < 2].std()
    np.testing.assert_allclose(spread, expected, rtol=2e-3)


def test_data_where_the_simulation_has_none_is_an_error(describe):
    events = disfw.simulate(30_000, BEAMS, q2_min=400, detector="zeus-gaussian", seed=1, collinear=True)
    lower = disfw.simulate(5000, BEAMS, q2_min=150, detector="zeus-gaussian")
    lower = replace(lower, origin=events.origin)  # said to have the simulation's cut
    bins = {"q2": {"truth": {"q2": [400, 800, 5000]}, "reco": {"q2": [150, 200, 400, 600, 800, 5000]}}}
    with pytest.raises(disfw.InputError, match=r"150 ≤ q2 < 200.*simulation never"):
        with_data(describe, events, lower, measurements=bins, methods=["el"])["q2", "el"]


def test_sparse_bins_are_named_and_lose_no_data(describe, events, data):
    bins = {"q2": {"truth": {"q2": [400, 1000, 5000, 80_000, 100_000]}}}
    weighted = events[events.truth["q2"] < 85_000]
    outcome = with_data(describe, weighted, data, measurements=bins)["q2", "da"]
    assert outcome.measured.values.sum() == disfw.reconstruct(data, "da").valid.sum()
    assert len(outcome.events.values) == 3


def test_without_a_luminosity_there_are_only_events(describe, events, data):
    bare = replace(data, origin=disfw.Origin(q2_range=data.origin.q2_range)).with_columns(
        **dict.fromkeys(f"true_{n}" for n in data.truth)
    )
    outcome = with_data(describe, events, bare)["x", "da"]
    assert outcome.differential is outcome.events.truth is None
    assert outcome.events.simulation.sum() == pytest.approx(outcome.events.values.sum())


class Shift:
    """Learns one factor on the Σ method's x, and notes each training."""

    def __init__(self, log):
        self.log = log  # without the ending, since a file that a plugin names counts among its settings

    def learn(self, simulation, seed, progress):
        with self.log.with_suffix(".txt").open("a") as file:
            print(*simulation.event, file=file)
        ratio = simulation.truth["x"] / disfw.reconstruct(simulation, "sigma").x
        return disfw.Learned(("hfs_sigma",), {"factor": np.array([np.nanmedian(ratio)])})

    def restore(self, learned, beams):
        def method(measured):
            from dis_plugins.reconstruction.classical import Sigma

            found = Sigma()(measured)
            return disfw.Kinematics(found.x * learned.parameters["factor"], found.y, found.q2)

        return method


def test_training_events_fill_nothing_and_the_model_is_reused(
    describe, files, tmp_path, monkeypatch, assert_same
):
    monkeypatch.setattr("dis_framework.output.folder.write_report", lambda *_: None)
    log, seen = tmp_path / "log.txt", []

    def spy(kinematics, side):
        seen.append(side.count)
        return kinematics.y

    def run(limit=4000, **options):
        cuts = {"delta": [40, 70], "spy": [0, 9]}
        settings = {
            "methods": [Shift(tmp_path / "log")],
            "split": {"max_training_events": limit},
            "selection": cuts,
        }
        return disfw.run(
            describe({"files": files}, observables={"spy": spy}, **settings), tmp_path / "out", **options
        )

    first = run()
    trained = np.array(log.read_text().split(), dtype=int)
    assert 3000 < len(trained) <= 4000
    assert trained.max() < 20_000  # the third file was never needed
    read, spare, *_ = first.cut_flow("mc", "Shift")
    assert read.events == 30_000
    assert spare.events == 26_000
    assert_same(run(chunk_size=3000), first)
    assert len(log.read_text().splitlines()) == 1
    run(limit=3000)
    assert len(log.read_text().splitlines()) == 2


def test_a_model_trained_on_the_same_events_is_refused(describe, events, tmp_path):
    model = disfw.train(events[:5000], Shift(tmp_path / "log"))
    with pytest.raises(disfw.InputError, match="trained on these events"):
        disfw.run(describe({"events": events}, methods=[model]))
    assert (
        len(disfw.run(describe({"events": events[5000:]}, methods=[model]))["x", "Shift"].events.values) == 5
    )
