"""Files that a release wrote must open for ever. Never rewrite them; a new format gets a new folder."""

import json
from pathlib import Path

import numpy as np
import pytest

import dis_framework as disfw

FOLDERS = sorted(Path(__file__).parent.glob("format-*"))


def numbers(folder):
    """What `expected.json` recorded when the files were written."""
    events, result = disfw.read(folder / "events.dat"), disfw.load_result(folder / "result.npz")
    found = {
        name: disfw.reconstruct(events, disfw.load_model(folder / f"{name}.model")) for name in ("kf", "dnn")
    }
    return {
        "cross section": events.origin.cross_section,
        "tau1b": disfw.observe("tau1b", disfw.reconstruct(events, "da"), events.measured),
        **{name: [kinematics.x, kinematics.extras["sigma_ln_x"]] for name, kinematics in found.items()},
        "luminosity": result.luminosity,
        "response": result.response("x", "da").migrations,
        "measured": result["x", "da"].measured,
    }


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_stored_files_give_the_same_numbers(folder):
    expected = json.loads((folder / "expected.json").read_text())
    for name, values in numbers(folder).items():
        np.testing.assert_allclose(values, expected[name], rtol=1e-4, err_msg=name)


@pytest.mark.parametrize("data", ["real", "simulated"])
def test_of_a_whole_analysis_only_the_born_level_of_real_data_moves(data):
    """Slices, a background, a second generator and four systematics. The simulated data have a fixed α."""
    folder = Path(__file__).parent / "format-1"
    expected = json.loads((folder / "expected-data.json").read_text())[data]
    result = disfw.load_result(folder / f"{data}-data.npz")
    outcome = result["sigma", "el"]
    found = {
        "events": outcome.events.values,
        # The spectrum's own now also has the reweighting's part, as the changelog says.
        "covariance": outcome.unfolded.covariance[np.ix_(outcome.reported, outcome.reported)],
        "shifts": [outcome.events.shifts[name] for name in ("e", "g")],
        "simulation": outcome.events.simulation,
        "w": result["w", "el"].differential.values,
        "cut flow": [step.events for step in result.cut_flow("high", "el")],
        "width": result.resolution("el", "q2").overall.width,
        "control": result.controls("el")["delta"].simulation.values().sum(),
    }
    for name, values in found.items():
        np.testing.assert_allclose(values, expected[name], rtol=1e-9, err_msg=name)
    # The response is now reweighted anew for a rescaled background, as for every other variation.
    rescaled = np.array([outcome.events.shifts[name] for name in ("l", "b")])
    assert abs((rescaled - expected["background shifts"]) / outcome.events.errors).max() < 0.01
    assert result["w", "el"].differential.unit == "pb/GeV"
    # In DJANGOH, α²(Q²)/α²(0) is 1.081 at 150 GeV² and 1.108 at 1500. A wide bin's mean lies a little lower.
    running = 1.081 + 0.027 * np.log10(np.array(expected["q2"]) / 150) if data == "real" else 1
    np.testing.assert_allclose(outcome.reduced.values * running, expected["reduced"], rtol=5e-3)
    assert "Unfolding" in repr(result)


def whole_analysis(folder):
    """Every kind of measurement in format 2, and the particles of its event file."""
    result, events = disfw.load_result(folder / "result.npz"), disfw.read(folder / "events.dat")
    spectra = {
        "best": result["x", "best"].differential,
        "hadrons": result["hadrons", "da"].events,
        "unbinned": result["shapes"].spectrum({"tau1b": [0, 0.2, 0.5, 1]}),
    }
    return {name: [each.values, each.errors, each.shifts["energy"]] for name, each in spectra.items()} | {
        "hadrons' charge": np.sum(events.measured.particles.charge, axis=1),
        "true hadrons": np.sum(events.truth.particles.energy, axis=1),
    }


def test_a_whole_analysis_in_format_2_gives_the_same_numbers():
    folder = Path(__file__).parent / "format-2"
    expected = json.loads((folder / "expected-analysis.json").read_text())
    for name, values in whole_analysis(folder).items():
        # The response's share of the errors now follows the one rule, as the changelog says.
        tolerance = np.array([[1e-4], [0.01], [1e-4]]) if name in ("best", "hadrons") else 1e-4
        assert (abs(np.array(values) - expected[name]) <= tolerance * np.abs(expected[name])).all(), name
