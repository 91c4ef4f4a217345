"""φ_S, ν, ε and the depolarisation factors against epic-analysis and closed forms."""

import numpy as np
import pytest

import dis_framework as disfw


def test_they_are_those_of_epic_analysis(reference_data):
    table = np.genfromtxt(reference_data / "spin/kinematics/hadrons.csv", delimiter=",", names=True)
    events = disfw.read(reference_data / "samples/eic_18x275.hepmc3.gz")[:200]

    def ours(name):
        return disfw.observe(name, events.true_kinematics, events.truth)[table["event"].astype(int) - 1]

    assert np.abs(np.angle(np.exp(1j * (ours("phi_s") - table["phi_S"])))).max() < 1e-5
    for name in ("epsilon", *(f"depol_{letter}" for letter in "ABCVW")):
        np.testing.assert_allclose(ours(name.lower()), table[name], rtol=1e-5, err_msg=name)


def test_on_a_fixed_target_they_follow_from_the_scattered_lepton():
    events = disfw.simulate(200, "10.6xfixed", q2_min=1, isr=False, detector="perfect")
    kinematics, measured = disfw.reconstruct(events, "el"), events.measured
    nu, theta, phi = 10.6 - measured["lepton_energy"], measured["lepton_theta"], measured["lepton_phi"]
    assert disfw.observe("nu", kinematics, measured) == pytest.approx(nu, rel=1e-5)
    epsilon = 1 / (1 + 2 * (1 + nu**2 / kinematics.q2) * np.tan(theta / 2) ** 2)
    assert disfw.observe("epsilon", kinematics, measured) == pytest.approx(epsilon, abs=1e-5)

    scattered = (10.6 - nu) * np.array(
        [np.sin(theta) * np.cos(phi), np.sin(theta) * np.sin(phi), np.cos(theta)]
    )
    boson = np.array([[0], [0], [10.6]]) - scattered
    y_axis = np.cross(boson, [0, 0, 1], axis=0)
    x_axis = np.cross(y_axis, boson / np.linalg.norm(boson, axis=0), axis=0)
    turn = disfw.observe("phi_s", kinematics, measured) - np.arctan2(y_axis[1], x_axis[1])
    assert np.abs(np.angle(np.exp(1j * turn))).max() < 1e-4
