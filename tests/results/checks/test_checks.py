"""Inputs that would give a wrong cross section with no sign of it."""

from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

import dis_framework as disfw
from dis_framework.cli import app
from dis_framework.measure.q2_reach import missing_share, sharp_start

BEAMS = disfw.Beams(27.5, 920)


def generate(count, q2_min, seed, **options):
    return disfw.simulate(count, BEAMS, q2_min=q2_min, detector="zeus-gaussian", seed=seed, **options)


def as_data(events):
    bare = events.with_columns(**dict.fromkeys(f"true_{name}" for name in events.truth))
    return replace(bare, origin=disfw.Origin())


@pytest.fixture(scope="module")
def unbiased():
    """Events that reach far below the simulation's cut at Q² = 400."""
    return generate(400_000, 50, seed=5)


def measure(describe, simulation, data, luminosity=100, **changes):
    samples = {
        "mc": {"events": simulation},
        "data": {"role": "data", "events": data, "luminosity": luminosity},
    }
    return disfw.run(describe(None, samples=samples, **changes))


@pytest.mark.parametrize("selection", [{}, {"q2": {"min": 600}}, {"delta": [44, 66]}])
def test_data_from_below_the_generators_cut_are_refused(describe, events, unbiased, selection):
    with pytest.raises(
        disfw.InputError, match=r"starts at Q² = 400 GeV².*q2 = \{ min = 800 \} and delta = \[44, 66\]"
    ):
        measure(describe, events, as_data(unbiased), selection=selection)


def test_the_share_from_below_is_estimated_within_a_factor_of_two(describe, events, unbiased):
    result = disfw.run(describe({"events": events}, selection={"q2": {"min": 600}}))
    selected = disfw.reconstruct(unbiased, "da").q2 > 600
    share = missing_share(result.resolution("da", "q2").migration, 400, 600)
    assert 0.5 < share / (unbiased.truth["q2"][selected] < 400).mean() < 2


@pytest.mark.slow
def test_init_guards_data_and_every_method_then_finds_the_truth(events, unbiased, tmp_path):
    disfw.write(tmp_path / "mc.root", events)
    disfw.write(tmp_path / "data.root", as_data(unbiased))
    CliRunner().invoke(app, ["init", str(tmp_path / "*.root"), "-o", str(tmp_path)], catch_exceptions=False)
    result = disfw.run(tmp_path / "analysis.toml")
    assert {"da", "kf", "dnn"} <= result.measurements["x"].keys()
    inside = unbiased.truth["q2"] >= result.analysis.phase_space["q2"][0]
    inside &= unbiased.truth["y"] <= result.analysis.phase_space["y"][1]
    for method, outcome in result.measurements["x"].items():
        true = np.histogram(unbiased.truth["x"][inside], outcome.events.binning.edges[0])[0]
        assert abs((outcome.events.values - true) / outcome.events.errors).max() < 3, method


class Extrapolating:
    """As a network may: right where it was trained, and far too high well below."""

    def has_seen(self, keys):
        return False

    def __call__(self, measured):
        found = disfw.reconstruct(disfw.Events.from_columns(measured.beams, **measured), "isigma")
        return disfw.Kinematics(found.x, found.y, np.where(found.q2 < 52, 1000, found.q2))


def test_a_trained_method_that_lifts_data_from_far_below_is_refused(describe, events, unbiased):
    cuts, data = {"q2": {"min": 800}, "delta": [44, 66], "y": {"max": 0.8}}, as_data(unbiased)
    with pytest.raises(disfw.InputError, match=r"where its training starts.*sigma.q2 = \{ min = 400 \}"):
        measure(describe, events, data, methods=[Extrapolating()], selection=cuts)
    cuts["sigma.q2"] = {"min": 400}
    result = measure(describe, events, data, methods=["sigma", Extrapolating()], selection=cuts)
    found, expected = (result["x", method].events.values for method in ("Extrapolating", "sigma"))
    np.testing.assert_allclose(found.sum(), expected.sum(), rtol=0.05)


def test_data_beyond_an_upper_cut_are_refused(describe, events):
    with pytest.raises(disfw.InputError, match=r"ends at Q² = 1200 GeV².*max = 1000"):
        measure(describe, generate(5000, 400, 3, q2_max=1200), events)


def test_a_cut_that_the_file_does_not_state_is_found(describe, events):
    silent = {"events": replace(events, origin=disfw.Origin(cross_section=900))}
    with pytest.raises(disfw.InputError, match="starts at Q² = 300 GeV², the simulation only at 400"):
        disfw.run(describe(silent, measurements={"q2": {"truth": {"q2": [300, 1000, 5000]}}}))
    stated = disfw.run(describe({"events": events, "cross_section": 900}))["x", "da"].born
    np.testing.assert_allclose(disfw.run(describe(silent))["x", "da"].born.values, stated.values)


@pytest.mark.parametrize("cut", [1, 3.7, 10, 25, 220, 1000])
def test_the_start_of_a_falling_spectrum(cut):
    rng, edges = np.random.default_rng(1), np.geomspace(0.1, 1e7, 801)
    q2 = np.append(cut / rng.random(20_000), cut * rng.uniform(0.2, 1, 200))  # recoil leaves a tail
    assert sharp_start(np.histogram(q2, edges)[0], edges) == pytest.approx(cut, rel=0.012)
    assert sharp_start(np.histogram(np.exp(rng.normal(6, 1.5, 200_000)), edges)[0], edges) < 10


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda e: replace(e, beams=disfw.Beams(18, 275)), r"Q²/\(x y s\) is typically .* check the beams"),
        (lambda e: e.with_columns(true_x=e.truth["y"], true_y=e.truth["x"]), "swapped"),
        (lambda e: e.with_columns(lepton_theta=np.pi - e.measured["lepton_theta"]), "from the hadron beam"),
        (lambda e: e.with_columns(lepton_energy=1000 * e.measured["lepton_energy"]), "in GeV"),
    ],
)
def test_a_simulation_that_contradicts_itself_is_refused(describe, events, mistake, message):
    with pytest.raises(disfw.InputError, match=message):
        disfw.run(describe({"events": mistake(events)}))


def test_a_wrong_luminosity_is_refused_or_named(describe, events):
    data = generate(20_000, 400, seed=9)
    own = len(data) / data.origin.cross_section
    with pytest.raises(disfw.InputError, match=rf"amount to {own:.4g} pb⁻¹, not 25"):
        measure(describe, events, data, luminosity=25)
    real = replace(as_data(data), origin=disfw.Origin(q2_range=data.origin.q2_range))
    with pytest.raises(disfw.InputError, match="times the simulation; give the luminosity in pb⁻¹"):
        measure(describe, events, real, luminosity=own / 10)
    assert "times the simulation" in repr(measure(describe, events, real, luminosity=own / 3))
    assert "Caution" not in repr(measure(describe, events, real, luminosity=own))


def test_a_poor_fit_is_named(describe, events):
    data = generate(20_000, 400, seed=9)
    comb = data[np.sin(np.log(disfw.reconstruct(data, "da").x / 0.008) * 2 * np.pi / np.log(50**0.2)) > -0.5]
    with pytest.raises(disfw.InputError, match="the data differ") as stop:
        measure(describe, events, comb, 15)
    assert "does not describe the data for da" in repr(stop.value.result.redo(accept=["inputs"]))
