"""Whole runs whose data differ from the simulation in a quantity that is not unfolded."""

from dataclasses import replace

import numpy as np
import pytest
from bead_cases import Q2, U, X, analysis, with_beads

import dis_framework as disfw
from dis_framework.config import measurement
from dis_framework.model.randomness import normal, uniform

BINS = {"m": {"truth": {"q2": [300, 450, 800, 3000]}}}
CUTS = {"selection": {"y": [0.02, 0.9]}, "phase_space": {"y": [0.1, 0.6]}}


def with_depth(events):
    """The deeper an event lies, the more often it is lost."""
    depth = 2 * uniform(events.key, 11) - 1
    is_found = uniform(events.key, 12) < 0.6 - 0.35 * depth
    measured = depth + 0.2 * normal(events.key, 13)
    return events.with_columns(true_depth=depth, depth=measured, found=1.0 * is_found)


def simulated(count=20_000, seed=1, **options):
    options = {"q2_min": 200, "detector": "zeus-gaussian", "isr": False} | options
    return with_depth(disfw.simulate(count, "27.6x920", seed=seed, **options))


def tilted(events, tilt):
    return events.with_columns(weight=events.weight * tilt)


def run(events, data, more=None, **changes):
    """The data may be the simulated events with other weights, so that only a bias remains."""
    settings = {"methods": ["da"], "measurements": BINS, "accept": ["copies"], **CUTS}
    return disfw.run(analysis(events, data, more, **settings | changes))


def by_depth(events, data, **changes):
    return run(
        events, data, **{"selection": {"found": {"min": 0.5}}, "further_quantities": ["depth"]} | changes
    )


def biases(spectrum):
    """The largest relative ones, without the reweighting and with it."""
    values = spectrum.values + spectrum.shifts["reweighting"], spectrum.values
    return [abs(each / spectrum.truth - 1).max() for each in values]


@pytest.fixture(scope="module")
def events():
    return simulated()


@pytest.fixture(scope="module")
def data(events):
    return tilted(events, events.truth["y"] ** 0.15)


@pytest.fixture(scope="module")
def result(events, data):
    return run(events, data)


def test_fakes_from_beyond_the_phase_space_get_the_datas_rate(result):
    before, after = biases(result["m", "da"].events)
    assert before > 0.03
    assert after < 0.15 * before


def test_the_shift_leads_back_to_the_result_without_it(events, data, result):
    ours, plain = result["m", "da"], run(events, data, further_quantities=[])["m", "da"]
    assert not plain.events.shifts
    np.testing.assert_allclose(ours.events.values + ours.events.shifts["reweighting"], plain.events.values)
    np.testing.assert_array_equal(ours.expected_errors, plain.expected_errors)


def test_it_is_the_reweighting_of_each_event_in_a_users_quantity(events):
    data = tilted(events, 1 + 0.4 * events.truth["depth"])
    ours, by_hand = by_depth(events, data)["m", "da"].events, by_depth(data, data, further_quantities=[])
    assert biases(ours)[0] > 0.06
    np.testing.assert_allclose(ours.values, by_hand["m", "da"].events.values, rtol=0.005)


def test_other_systematics_keep_their_size(events, data):
    settings = {"systematics": {"angle": {"kind": "lepton_theta", "size": 0.003}}, "smooth_shifts": False}
    ours, plain = (run(events, data, further_quantities=f, **settings) for f in (None, []))
    np.testing.assert_allclose(ours["m", "da"].events.sides["angle"], plain["m", "da"].events.sides["angle"])


def test_a_large_measurement_takes_the_change_to_first_order(events, data, result, monkeypatch):
    refitted = result["m", "da"].events.shifts["reweighting"]
    monkeypatch.setattr(measurement, "MAX_REFITTED_BINS", 1)
    np.testing.assert_allclose(run(events, data)["m", "da"].events.shifts["reweighting"], refitted, rtol=0.1)


def test_a_quantity_may_be_a_formula_and_undefined(events):
    data = tilted(events, 1 + 0.4 * np.sqrt(events.truth["depth"].clip(0)))
    before, after = biases(by_depth(events, data, further_quantities=["sqrt(depth)"])["m", "da"].events)
    assert after < 0.3 * before


def test_slices_of_the_simulation_are_stitched():
    low, high = simulated(15_000), simulated(5000, 2, q2_min=600)
    more = {"high": {"events": high}, "high data": {"events": tilted(high, 1), "role": "data"}}
    sums = run(low, low, more).task("m").sums["da"].further
    np.testing.assert_allclose(sums.factors, 1)
    whole = run(low, low).task("m").sums["da"].further
    means = [each.simulation.products[0] / each.simulation.products[0, 0] for each in (sums, whole)]
    np.testing.assert_allclose(*means, rtol=0.01)


def test_a_background_is_not_taken_for_other_physics(events):
    noise = simulated(1000, 3, q2_min=1000)
    # Both have the luminosity of the data.
    luminosity = len(events) / events.origin.cross_section
    more = {"noise": {"events": noise, "role": "background", "cross_section": len(noise) / luminosity}}
    both = disfw.Events.concatenate([events, replace(noise, origin=events.origin)])
    more |= {"data": {"events": both, "role": "data", "luminosity": luminosity}}
    np.testing.assert_allclose(run(events, None, more).task("m").sums["da"].further.factors, 1)


def test_events_need_no_lepton():
    blind = simulated(current="charged")
    before, after = biases(
        run(blind, tilted(blind, blind.truth["y"] ** 0.15), methods=["jb"])["m", "jb"].events
    )
    assert after < 0.15 * before


def test_it_cancels_between_entries_and_their_events_and_follows_signed_weights():
    events = with_beads(10_000, 1, blur=0.03, loss=0.1, lean=0.5, detector="zeus-gaussian")
    measurements = {
        "events": {"truth": {"q2": Q2}},
        "beads": {"per": "bead", "per_event": "events", "truth": {"u": U, "q2": Q2}},
        "v": {"per": "bead", "weight": "v", "truth": {"q2": Q2, "charge": {"values": [-1, 1]}}},
    }
    result = run(events, tilted(events, events.truth["y"] ** 0.15), measurements=measurements)
    for name in measurements:
        before, after = biases(result[name, "da"].events)
        assert after < 0.3 * before, name
    assert biases(result["beads", "da"].multiplicity)[0] < 0.3 * biases(result["beads", "da"].events)[0]


def test_a_miscalibrated_detector_is_not_hidden(events):
    wrong = events.with_columns(lepton_energy=0.97 * events.measured["lepton_energy"])
    bins = {"m": {"truth": {"x": X, "q2": Q2}}}
    spectrum = run(events, wrong, methods=["el"], measurements=bins, accept=["copies", "balances", "inputs"])[
        "m", "el"
    ].events
    assert abs(spectrum.shifts["reweighting"]).max() < 0.5 * abs(spectrum.values - spectrum.truth).max()


def test_a_users_systematic_keeps_its_name(events, data, result):
    systematics = {"reweighting": {"kind": "lepton_theta", "size": 0.003}}
    spectrum = run(events, data, systematics=systematics)["m", "da"].events
    assert spectrum.sides.keys() == {"reweighting"}
    expected = result["m", "da"].events.shifts["reweighting"]
    np.testing.assert_allclose(spectrum.shifts["further reweighting"], expected)


def test_it_is_stored_and_goes_with_the_other_reweighting(result, tmp_path):
    result.save(tmp_path / "result.npz")
    loaded = disfw.load_result(tmp_path / "result.npz")
    np.testing.assert_array_equal(loaded["m", "da"].events.covariance, result["m", "da"].events.covariance)
    assert not loaded.redo(reweight=False)["m", "da"].events.shifts
    assert "reweighting" in loaded.redo(unfolding="bayes")["m", "da"].events.shifts


def test_the_exports_have_it(result, tmp_path):
    spectrum = result["m", "da"].differential
    disfw.export_csv({"m": spectrum}, tmp_path)
    disfw.export_xfitter(spectrum, tmp_path / "m.dat", theory=False)
    table = np.genfromtxt(tmp_path / "m.csv", delimiter=",", names=True)
    for shift in (table["shift_reweighting"], disfw.read_xfitter(tmp_path / "m.dat").shifts["reweighting"]):
        np.testing.assert_allclose(shift, spectrum.shifts["reweighting"], rtol=1e-6)


@pytest.mark.parametrize("changes", [{}, {"projection": {"luminosity": 10}}])
def test_there_is_none_without_data(events, changes):
    assert not run(events, None, **changes)["m", "da"].events.shifts


def test_an_unbinned_measurement_has_none(events):
    unbinned = {"all": {"truth": ["q2"], "spectra": {"q2": {"q2": Q2}}}}
    result = run(events[:3000], events[3000:5000], unbinned=unbinned)
    assert not result["all"].spectra["q2"].shifts
    assert "reweighting" in result["m", "da"].events.shifts


def test_a_quantity_must_be_known_at_both_levels(events, data):
    with pytest.raises(disfw.InputError, match=r"particle level: further_quantities: .*'found'"):
        run(events, data, further_quantities=["found"])


@pytest.mark.parametrize("refit", [True, False])
def test_another_structure_function_is_not_tilted_twice(monkeypatch, refit):
    """The slopes inside the bins answer for it already, so there is next to nothing left to change."""
    monkeypatch.setattr(measurement.Measurement, "refits_variations", refit)
    events = simulated(60_000, isr=True, q2_min=100)
    data = tilted(events, events.truth["x"] ** -0.15 * events.truth["q2"] ** 0.2)
    bins = {"m": {"truth": {"x": [0.005, 0.015, 0.04, 0.1], "q2": [200, 400, 1200]}}}
    cuts = {"selection": {"y": [0.02, 0.9], "delta": [44, 66]}, "phase_space": {"y": [0.03, 0.8]}}
    result = run(events, data, measurements=bins, methods=["isigma"], **cuts)
    assert max(biases(result["m", "isigma"].events)) < 0.003
