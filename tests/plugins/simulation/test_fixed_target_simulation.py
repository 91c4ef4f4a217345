"""The generators and the spectrometer on a target at rest."""

import awkward as ak
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import dis_framework as disfw
from dis_framework.physics.structure import allm97
from dis_plugins.particles import Particles
from dis_plugins.simulation.detectors import clas12, from_file

PROTON, ALPHA, PICOBARN = 0.938272, 1 / 137.036, 0.389379e9


class WithLongitudinal:
    def structure_functions(self, x, q2, beams, current):
        return allm97(x, q2), 0.3 * allm97(x, q2), 0 * x


def by_energy_and_angle(beams, energy, cos):
    """Q² and dσ/dE′ dcos θ, from the lepton's and the hadrons' tensors in the target's rest frame."""
    m, e0 = beams.lepton_type.mass, beams.lepton
    p0, p = np.sqrt(e0**2 - m**2), np.sqrt(energy**2 - m**2)
    q2, nu = 2 * (e0 * energy - p0 * p * cos - m**2), e0 - energy
    x = np.minimum(q2 / (2 * PROTON * nu), 1)
    f2, fl, _ = WithLongitudinal().structure_functions(x, q2, beams, "neutral")
    w1, w2 = ((1 + q2 / nu**2) * f2 - fl) / (2 * x * PROTON), f2 / nu
    tensors = (q2 - 2 * m**2) * w1 + (2 * e0 * energy - q2 / 2) * w2
    return q2, 4 * np.pi * ALPHA**2 * PICOBARN / q2**2 * p / p0 * tensors


@pytest.mark.parametrize(("text", "q2_min"), [("4xfixed", 1.0), ("10xfixed,mu+", 0.3)])
def test_born_events_against_the_cross_section_in_energy_and_angle(text, q2_min):
    beams, u = disfw.Beams.parse(text), stats.qmc.Sobol(2, seed=1).random_base2(19).T
    mass = beams.lepton_type.mass
    energy, versine = mass + u[0] * (beams.lepton - mass), 2 * np.exp(-12 * u[1])
    q2, density = by_energy_and_angle(beams, energy, 1 - versine)
    weight = density * (q2 > q2_min) * (beams.lepton - mass) * 12 * versine / len(q2)

    options = {"theory": WithLongitudinal(), "isr": False, "running_alpha": False}
    events = disfw.simulate(100_000, beams, q2_min=q2_min, **options)
    assert events.origin.cross_section == pytest.approx(weight.sum(), rel=1e-3)
    for name, values in (("lepton_energy", energy), ("lepton_theta", np.arccos(1 - versine))):
        shares = np.array([0.003, 0.05, 0.3, 0.6, 0.9, 0.997])
        cuts = np.quantile(events.measured[name], shares)
        expected = np.array([weight[values < cut].sum() / weight.sum() for cut in cuts])
        assert (abs(expected - shares) < 4 * np.sqrt(shares * (1 - shares) / len(events))).all(), name


@given(st.floats(3, 500), st.sampled_from(["e-", "mu+"]), st.integers(0, 2**32))
def test_only_radiation_parts_the_lepton_from_the_truth(energy, lepton, seed):
    beams = disfw.Beams(energy, 0, lepton_species=lepton)
    born, radiative = (disfw.simulate(300, beams, q2_min=0.3, isr=isr, seed=seed) for isr in (False, True))
    found = disfw.reconstruct(born, "el")
    np.testing.assert_allclose([found.x, found.q2], [born.truth["x"], born.truth["q2"]], rtol=1e-7)
    assert (radiative.measured["lepton_energy"] < energy).all()
    assert list(radiative.measured) == ["lepton_energy", "lepton_theta", "lepton_phi"]


def test_the_lepton_is_bare_unless_a_cone_is_given():
    usual, bare, dressed = (
        disfw.simulate(2000, "10.6xfixed", q2_min=1, **cone).measured["lepton_energy"]
        for cone in ({}, {"cone": 0}, {"cone": 0.4})
    )
    np.testing.assert_array_equal(usual, bare)
    assert (dressed - bare).max() > 1


def test_the_spectrometers_acceptance_and_resolution():
    true, seen = (disfw.simulate(40_000, "10.6xfixed", q2_min=0.5, detector=d) for d in ("perfect", "clas12"))
    energy, theta, phi = (true.measured[f"lepton_{name}"] for name in ("energy", "theta", "phi"))
    from_centre = abs((np.degrees(phi) + 30) % 60 - 30)
    forward = np.degrees(theta) < 35
    inside = (np.degrees(theta) > 5) & (from_centre < 22.5) & (energy > 0.4)
    found = np.isfinite(seen.measured["lepton_energy"])
    assert not found[forward & ~inside].any()
    assert found[forward & inside].mean() == pytest.approx(0.97, abs=0.005)
    near = found & (abs(energy - 6) < 0.5)
    expected = (np.hypot(0.005, 0.006) ** -2 + 6 / 0.1**2) ** -0.5  # the track and its cluster
    assert np.std(seen.measured["lepton_energy"][near] / energy[near]) == pytest.approx(expected, rel=0.05)
    assert seen.measured.particles is None


def test_the_spectrometer_identifies_its_tracks():
    codes, masses = np.array([211, -321, 2212, 22]), np.array([0.13957039, 0.493677, 0.938272089, 0])
    momentum = np.tile([[1.0], [0], [3], [0]], 4)
    momentum[3] = np.sqrt(10 + masses**2)
    found = clas12().detect(Particles([0, 4], momentum, [1, -1, 1, 0], codes), np.array([1], np.uint64))
    np.testing.assert_array_equal(found.pdg, codes)
    np.testing.assert_allclose(
        found.momentum[3] ** 2 - (found.momentum[:3] ** 2).sum(0), masses**2, atol=1e-9
    )


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ("[[tracker]]\ndegrees = [35, 5]", "must go from low to high"),
        ("[[tracker]]\ndegrees = [0, 5]", "above 0 and below 180"),
        ("[[tracker]]\ndegrees = 5", "tracker.0.degrees: should be a valid list"),
        ("[[tracker]]\ndegrees = [5, 35]\neta = [1, 2]", "either eta or degrees"),
        ("[[tracker]]\ndegrees = [5, 35]\ngaps = 25", "not a percentage"),
        ("[[tracker]]\ndegrees = [5, 35]\n[[tracker]]\ndegrees = [30, 50]", "overlap"),
        ("identifies_hadrons = true\n[[identification]]", "takes the place of identifies_hadrons"),
    ],
)
def test_bad_spectrometer_files(tmp_path, section, message):
    (tmp_path / "mine.toml").write_text(section)
    with pytest.raises(disfw.InputError, match=message):
        from_file(tmp_path / "mine.toml")


@pytest.mark.parametrize(
    ("beams", "options", "message"),
    [
        ("10.6xfixed", {"detector": "epic"}, "detector epic: it has no meaning for a fixed target"),
        ("10.6xfixed", {"detector": "zeus-gaussian"}, "zeus-gaussian: it has no meaning.*use clas12"),
        ("18x275", {"detector": "clas12"}, "detector clas12: it is for a fixed target"),
        ("10.6xfixed", {"current": "charged"}, "charged current: it has no meaning"),
        ("0.8xfixed", {}, "no room"),
    ],
)
def test_what_does_not_go_together(beams, options, message):
    with pytest.raises(disfw.InputError, match=message):
        disfw.simulate(10, beams, q2_min=1, **options)


def test_pythia_conserves_momentum_on_a_target_at_rest():
    pytest.importorskip("pythia8mc")
    events = disfw.simulate(1500, "160xfixed,mu+", generator="pythia", q2_min=2, fsr=False)
    stable = events.truth.stable_particles
    total = [ak.sum(stable[name], axis=1).to_numpy() for name in ("px", "py", "pz", "energy")]
    np.testing.assert_allclose(np.transpose(total) - [0, 0, 160, 160 + PROTON], 0, atol=0.02)
    quiet = events.truth["e_gamma"] == 0
    assert 0.7 < quiet.mean() < 0.97
    found = disfw.reconstruct(events, "el")
    assert np.isclose(found.q2, events.truth["q2_generated"], rtol=1e-4)[quiet].mean() > 0.99
    with pytest.raises(disfw.InputError, match=r"needs a beam of 10 GeV or more.*use lo"):
        disfw.simulate(10, "6xfixed", generator="pythia", q2_min=1)
