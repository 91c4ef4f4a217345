"""Expected results, the choice of bins to report, and one result from several methods."""

from dataclasses import replace

import numpy as np
import pytest

import dis_framework as disfw

BEAMS = disfw.Beams(27.5, 920)
Y = {"y": {"truth": {"y": {"bins": 8, "range": [0.02, 0.9], "log": True}}}}
SETTINGS = {
    "methods": ["el", "jb", "da"],
    "measurements": Y,
    "selection": {"hfs_pt": {"min": 12}},
    "reweight": False,
}


def generate(count, seed, **options):
    return disfw.simulate(count, BEAMS, **{"q2_min": 400} | options, detector="zeus-gaussian", seed=seed)


@pytest.fixture(scope="module")
def simulation():
    return generate(150_000, 1)


def test_a_projection_is_the_simulation_at_any_luminosity(describe, simulation):
    noise = {"role": "background", "events": generate(2000, 2), "cross_section": 50}
    samples = {"mc": {"events": simulation}, "noise": noise}
    result = disfw.run(describe(None, samples=samples, projection={"luminosity": 100}))
    low, high = (r["x", "da"].events for r in (result, result.redo(projection={"luminosity": 10_000})))
    true = np.histogram(simulation.truth["x"], low.binning.edges[0])[0] * simulation.origin.cross_section
    np.testing.assert_allclose(low.values, 100 * true / len(simulation), rtol=1e-9)
    np.testing.assert_allclose(high.errors / high.values, low.errors / low.values / 10, rtol=1e-3)
    assert set(low.apart) == {"response", "background"}
    np.testing.assert_allclose(high.apart["background"], 1e4 * low.apart["background"], rtol=1e-3)
    with pytest.raises(disfw.InputError, match="kept no pseudo-data"):
        result.redo(projection=None)


def test_pseudo_data_in_slices_as_samples_or_as_files(describe, simulation, tmp_path):
    slices = {"low": generate(30_000, 3, q2_max=1500), "high": generate(30_000, 4, q2_min=1000)}
    for name, events in slices.items():
        disfw.write(tmp_path / f"{name}.root", events)
    bins = {"q2": {"truth": {"q2": [400, 1000, 1500, 5000]}}}
    ways = [
        {name: {"role": "data", "events": events} for name, events in slices.items()},
        {"data": {"role": "data", "files": tmp_path / "*.root"}},
    ]
    results = [
        disfw.run(describe(None, samples={"mc": {"events": simulation}} | way, measurements=bins))
        for way in ways
    ]
    one, other = (result["q2", "da"].differential for result in results)
    np.testing.assert_allclose(one.values, other.values, rtol=1e-9)
    assert results[0].luminosity == pytest.approx(30_000 / slices["low"].origin.cross_section)
    assert (abs(one.values - one.simulation) < 4 * np.hypot(one.errors, one.simulation / 80)).all()


def test_bins_are_left_out_by_their_expected_error_and_not_by_the_data(describe, simulation):
    def run(data):
        samples = {"mc": {"events": simulation}, "data": {"role": "data", "events": data, "luminosity": 1}}
        bins = {"q2": {"truth": {"q2": [400, 1000, 3000, 20_000, 1e5]}}}
        return disfw.run(describe(None, samples=samples, measurements=bins))

    data = generate(1000, 5)
    q2 = data.truth["q2"]
    emptied, swollen = (
        run(replace(data, origin=replace(data.origin, cross_section=None))[mask])
        for mask in (q2 < 3000, q2 > 0)
    )
    for result in (emptied, swollen):
        assert result["q2", "da"].reported.tolist() == [True, True, True, False]
        assert "expected error is over 50%" in repr(result)
    assert swollen.redo(max_error=5)["q2", "da"].reported.all()
    assert swollen.redo(measurements={"q2": {"report": {"q2": [1000, 3000]}}})["q2", "da"].reported.sum() == 1
    nothing = swollen.redo(min_purity=0.9999)
    assert not nothing.measurements
    with pytest.raises(disfw.InputError, match="no bin is left to report, as purity"):
        nothing["q2", "da"]


def test_best_is_within_five_percent_of_the_least_expected_error(describe, simulation):
    scale = {"h": {"kind": "hadron_energy", "size": 0.03}, "e": {"kind": "lepton_energy", "size": 0.002}}
    settings = SETTINGS | {"methods": ["el", "jb"], "systematics": scale}
    result = disfw.run(describe({"events": simulation}, projection={"luminosity": 20}, **settings))
    best, single = result["y", "best"], {m: o.events for m, o in result.measurements["y"].items()}
    assert result.leading("y") == "best"
    assert (best.methods[0], best.methods[-1]) == ("jb", "el")
    for row, method in enumerate(best.methods):
        own = single[method].select(single[method].binning.lower[:, 0] == best.events.binning.lower[row, 0])
        assert best.events.errors[row] == pytest.approx(own.errors[0])
        assert best.events.shifts["h"][row] == pytest.approx(own.shifts["h"][0])
    least = np.min([s.errors[-4:] for s in single.values()], axis=0)
    assert (best.events.errors[-4:] < 1.05 * least).all()


@pytest.mark.parametrize("source", ["data", "response"])
def test_the_covariance_between_methods_is_that_of_resampled_events(describe, source):
    """Alternate bins are forced on two methods, and each event's effect on them is summed by brute force."""
    from dis_framework.results.steps import best as module

    simulation, bins = generate(40_000, 6), {"y": {"truth": {"y": [0.1, 0.2, 0.35, 0.55, 0.9]}}}
    settings = SETTINGS | {"methods": ["el", "jb"], "measurements": bins}
    luminosity = len(simulation) / simulation.origin.cross_section
    result = disfw.run(describe({"events": simulation}, projection={"luminosity": luminosity}, **settings))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, "served_rows", lambda *_: [np.array([0, 2]), np.array([1, 3])])
        events = result["y", "best"].events
    effects = []
    for row in range(4):
        method = ("el", "jb")[row % 2]
        outcome, found = result["y", method], disfw.reconstruct(simulation, method)
        selected = found.valid & (simulation.measured["hfs_pt"] >= 12)
        effect = outcome.unfolded.jacobian[row, outcome.response.reco.index(found.y)] * selected
        effects.append(
            effect - (source == "response") * (events.binning.index(simulation.truth["y"]) == row + 1)
        )
    expected, found = (
        np.array(effects) @ np.transpose(effects),
        {**events.covariances, **events.apart}[source],
    )
    sizes = np.sqrt(np.outer(expected.diagonal(), expected.diagonal()))
    assert abs(expected / sizes - np.eye(4))[::2, 1::2].max() > 0.05
    np.testing.assert_allclose(found / sizes, expected / sizes, atol=0.015)


def test_a_projection_has_a_chi2_only_on_a_theory_and_its_methods_share_events(describe, simulation):
    def projected(luminosity):
        return disfw.run(describe({"events": simulation}, **SETTINGS, projection={"luminosity": luminosity}))

    result = projected(1e5)
    born = result["y", "el"].born
    with pytest.raises(disfw.InputError, match="no χ²"):
        disfw.compare(result["y", "el"].differential, born.values)
    smooth = disfw.on_theory(born, "herapdf2.0")
    assert disfw.compare(smooth, "herapdf2.0").chi2 < 1e-12
    np.testing.assert_allclose(smooth.errors / smooth.values, born.errors / born.values)
    assert (born / result["y", "da"].born).errors.all()
    with pytest.raises(disfw.InputError, match="same events"):
        born / projected(1e5)["y", "da"].born
    with pytest.raises(disfw.InputError, match="give a spectrum"):
        disfw.compare(result["y", "best"], "allm97")
    np.testing.assert_allclose((born / projected(2e5)["y", "el"].born).values, 1, rtol=1e-3)
