"""A detector that is given or changed by keys is the one that a file with those keys gives."""

import tomllib
from pathlib import Path
from types import MappingProxyType

import numpy as np
import pytest

import dis_framework as disfw
from dis_framework.model.randomness import mix
from dis_framework.plugin.detectors import create_detector
from dis_plugins.particles import Particles
from dis_plugins.simulation import detectors
from dis_plugins.simulation.gaussian import GaussianDetector

FOLDER = Path(detectors.__file__).parent
N = 20_000


def photon_energies(detector, eta):
    """As measured, of photons with 16 GeV."""
    momentum = np.outer(16 * np.array([1 / np.cosh(eta), 0, np.tanh(eta), 1]), np.ones(N))
    photons = Particles(np.arange(N + 1), momentum, np.zeros(N), np.full(N, 22))
    return create_detector(detector).detect(photons, mix(np.arange(N, dtype=np.uint64), 0)).momentum[3]


@pytest.mark.parametrize("file", sorted(FOLDER.glob("*.toml")), ids=lambda file: file.stem)
def test_every_built_in_file_can_be_given_or_changed_by_keys(file):
    built_in, keys = create_detector(file.stem), tomllib.loads(file.read_text(encoding="utf-8"))
    assert create_detector(keys) == create_detector({"base": file}) == built_in
    assert create_detector({"base": file.stem} | keys) == built_in
    assert create_detector({"base": file.stem, "noise": 0.7}) == create_detector(keys | {"noise": 0.7})


@pytest.mark.parametrize(
    ("keys", "old", "new"),
    [
        ({"electromagnetic": {"eta": (-2, -1), "stochastic": 0.2}}, "stochastic = 0.08", "stochastic = 0.2"),
        ({"tracker": MappingProxyType({"efficiency": np.float32(0.5)})}, "= 0.95", "= 0.5"),
        ({"hadron_response": {"tail": 0.01}}, "tail = 0.03", "tail = 0.01"),
        (
            {"hadronic": [{"stochastic": 0.7}, {"eta": [-1, 1], "stochastic": 1.0}]},
            "stochastic = 0.5",
            "stochastic = 0.7",
        ),
    ],
)
def test_changed_keys_equal_the_same_change_in_the_file(keys, old, new, tmp_path):
    text = (FOLDER / "epic.toml").read_text(encoding="utf-8")
    (tmp_path / "edited.toml").write_text(text.replace(old, new), encoding="utf-8")
    edited = create_detector(tmp_path / "edited.toml")
    assert create_detector({"base": "epic"} | keys) == edited != create_detector("epic")


def test_a_range_inside_a_region_gets_its_width_and_the_rest_stays():
    worse = {"base": "epic", "electromagnetic": {"eta": [0, 1.5], "stochastic": 0.4}}
    for eta, constant in ((0.5, 0.03), (1.2, 0.02)):
        energies = photon_energies(worse, eta)
        assert energies.std() / 16 == pytest.approx(np.hypot(0.4 / 4, constant), rel=0.02)
        assert np.corrcoef(energies, photon_energies("epic", eta))[0, 1] > 0.99  # the same random numbers
    for eta in (-0.5, 2.0):
        assert np.array_equal(photon_energies(worse, eta), photon_energies("epic", eta))


def test_a_region_is_added_and_a_part_removed():
    longer = {"base": "epic", "electromagnetic": {"eta": [3.5, 4], "constant": 0.05}}
    assert not len(photon_energies("epic", 3.8))
    assert photon_energies(longer, 3.8).std() / 16 == pytest.approx(0.05, rel=0.02)
    assert not len(photon_energies({"base": "epic", "electromagnetic": [], "hadron_response": None}, 0.0))


def test_a_gaussian_detector_is_changed_for_the_simulation_and_for_the_fit():
    keys = {"base": "zeus-gaussian", "energy_stochastic": 0.01, "energy_constant": 0.05}
    exact, seen = (disfw.simulate(5000, "27.6x920", q2_min=400, detector=each) for each in ("perfect", keys))
    ratios = seen.measured["lepton_energy"] / exact.measured["lepton_energy"]
    assert np.nanstd(ratios) == pytest.approx(0.05, rel=0.04)
    assert "zeus-gaussian with other energy_stochastic, energy_constant" in seen.origin.description
    by_keys, by_object = (
        disfw.reconstruct(seen[:5], "kf", detector=each) for each in (keys, GaussianDetector(0.01, 0.05))
    )
    assert np.array_equal(by_keys.x, by_object.x)


@pytest.mark.parametrize(
    ("detector", "message"),
    [
        ({"base": "epic", "traker": {}}, "unknown key 'traker'"),
        ({"base": "epic", "tracker": {"slop": 0.1}}, "tracker: unknown key 'slop'"),
        ({"base": "epic", "hadron_response": {"tale": 0.1}}, "unknown key 'tale'"),
        ({"base": "epic", "tracker": {"efficiency": 95}}, "tracker: efficiency: should be 1 at most"),
        ({"base": "epic", "tracker": {"eta": [3, 4], "slope": 0.1}}, "covers only a part of eta"),
        ({"base": "epic", "tracker": 0.1}, "write a change as"),
        ({"base": "zeus-gaussian", "noise": 1}, "unknown option 'noise'"),
        ({"base": "epik"}, "unknown detector 'epik'"),
        ({"base": 3}, "a detector is a name"),
        ({"base": GaussianDetector(), "pt_stochastic": 1}, "not with an object"),
        ({"bass": "epic"}, "unknown key 'bass'"),
        ({"path": "mine.toml"}, "as its base"),
        ({"tracker": [{"eta": [0, 2]}, {"eta": [1, 3]}]}, "overlap"),
    ],
)
def test_a_mistake_is_named(detector, message):
    with pytest.raises(disfw.InputError, match=message):
        disfw.simulate(5, "27.6x920", q2_min=400, detector=detector)
