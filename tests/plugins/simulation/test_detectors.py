import pickle

import awkward as ak
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

import dis_framework as disfw
from dis_framework.model.randomness import mix
from dis_plugins.particles import Particles
from dis_plugins.particles.lists import SOME_HADRON
from dis_plugins.simulation import detectors
from dis_plugins.simulation.detectors.readout import Arrivals, tracks_and_clusters

N = 20_000
KEYS = mix(np.arange(N, dtype=np.uint64), 0)
CHARGES = {11: -1, 13: -1, 211: 1, 2212: 1}
ZEUS = detectors.zeus()


def gun(pdg, energy, eta, count=N):
    """One massless particle per event."""
    momentum = energy * np.array([1 / np.cosh(eta), 0, np.tanh(eta), 1])
    charge = np.full(count, CHARGES.get(pdg, 0))
    return Particles(np.arange(count + 1), np.outer(momentum, np.ones(count)), charge, np.full(count, pdg))


def events_of(*particles, beams="27.6x920"):
    """One event with these (pdg, energy, eta)."""
    array = ak.concatenate([gun(*particle, count=1).to_awkward() for particle in particles], axis=1)
    truth = {"true_x": [0.1], "true_y": [0.1], "true_q2": [1.0], "true_particles": array}
    return disfw.Events.from_columns(disfw.Beams.parse(beams), **truth)


def best(*widths):
    return sum(width**-2 for width in widths) ** -0.5


@pytest.mark.parametrize(
    ("name", "pdg", "energy", "eta", "share", "width", "identity"),
    [
        ("h1", 22, 4, 0.5, 1, np.hypot(0.11 / 2, 0.025), 22),
        ("h1", 130, 25, 3.0, 1, np.hypot(0.5 / 5, 0.2), SOME_HADRON),
        ("h1", 13, 10, 1.5, 1, np.hypot(0.1, 0.1), 13),
        ("h1", 11, 25, 0.0, 1, best(np.hypot(0.02, 0.125), np.hypot(0.022, 0.025)), 11),
        ("zeus", 13, 10, 0.0, 1, 0.0085 + 0.025, 13),
        ("zeus", 2212, 4, 0.0, 1, best(0.0185, 0.175), SOME_HADRON),
        ("zeus", 211, 100, 3.9, 1, 0.035, SOME_HADRON),
        ("zeus", 11, 9, 3.0, 1, 0.06, 22),
        ("epic", 13, 10, -3.0, 0.95, 0.03, 13),
        ("epic", 22, 16, -2.5, 1, np.hypot(0.025 / 4, 0.01), 22),
        ("epic", 2112, 25, 0.0, 1, np.hypot(0.2, 0.1), SOME_HADRON),
    ],
)
def test_efficiency_and_resolution(name, pdg, energy, eta, share, width, identity):
    description = getattr(detectors, name)().description
    description = description.model_copy(update={"noise": 0, "hadron_response": None})
    found = detectors.ParticleDetector(description).detect(gun(pdg, energy, eta), KEYS)
    response = np.linalg.norm(found.momentum[:3], axis=0) / energy
    assert len(response) / N == pytest.approx(share, abs=0.005)
    assert response.mean() == pytest.approx(1, abs=4 * width / np.sqrt(N))
    assert response.std() == pytest.approx(width, rel=0.025)
    assert set(found.pdg) == {identity}


def test_epic_measures_an_electron_twice_and_does_not_name_it():
    found = detectors.epic().detect(gun(11, 4, -1.5), KEYS)
    tracks, lost = found.select(found.charge != 0), found.select(found.charge == 0)
    assert (set(tracks.pdg), set(lost.pdg)) == ({0}, {22})
    assert (len(found.pdg), len(tracks.pdg) / N) == (N, pytest.approx(0.95, abs=0.005))
    p = np.linalg.norm(tracks.momentum[:3], axis=0) / 4
    np.testing.assert_allclose(
        np.cov(p, p * tracks.e_over_p), np.diag([0.012**2, 0.04**2 + 0.02**2]), rtol=0.04, atol=1.5e-5
    )


def test_a_pion_in_epics_calorimeters():
    parts = detectors.epic().description
    tracks, hadronic = tracks_and_clusters(Arrivals.of(gun(211, 20, -3.0), KEYS, parts), parts, [])
    e_over_p = tracks.e_over_p[tracks.charge != 0]
    assert np.mean(np.abs(e_over_p - 0.25 / 20) < 0.003) == pytest.approx(0.4, abs=0.015)
    assert np.mean(e_over_p > 0.8) == pytest.approx(0.6 * 0.03, abs=0.005)
    size = np.linalg.norm(tracks.momentum[:3], axis=0)
    first = np.where(tracks.charge != 0, tracks.e_over_p * size, size)
    assert (first.sum() + hadronic.momentum[3].sum()) / N == pytest.approx(20, rel=0.005)
    # Its tracks and clusters together count it about once, though 5% have no track.
    assert detectors.epic().detect(gun(211, 20, -3.0), KEYS).momentum[3].sum() / N == pytest.approx(
        20, rel=0.02
    )


def test_a_file_of_format_1_means_what_it_meant():
    """The numbers are those of the release that wrote format 1."""
    found = detectors.h1()(events_of((11, 25, -0.5), (211, 9, 1.5), (22, 3, 0.2), (2112, 7, 2.5)), 1).measured
    names = ("lepton_energy", "lepton_theta", "hfs_sigma", "hfs_pt", "hfs_energy")
    released = [24.4026968629, 2.0497432889, 3.4212491659, 7.3830704742, 18.4527880873]
    assert [found[name][0] for name in names] == pytest.approx(released, rel=1e-9)


def test_angles_are_smeared_independently():
    px, py, pz, _ = ZEUS.detect(gun(22, 10, 1.5), KEYS).momentum
    pulls = np.array([np.arcsinh(pz / np.hypot(px, py)) - 1.5, np.arctan2(py, px)]) / 0.02
    np.testing.assert_allclose(pulls @ pulls.T / N, np.eye(2), atol=0.04)


@pytest.mark.parametrize(
    "particle", [(12, 50, 0), (-14, 50, 0), (22, 50, 4.01), (211, 50, -4.01), (13, 50, 2.5), (13, 0.14, 0)]
)
def test_what_is_not_seen(particle):
    assert ZEUS.detect(gun(*particle), KEYS).offsets[-1] == 0


def test_the_threshold_acts_on_the_measured_energy():
    energy = ZEUS.detect(gun(130, 0.2, 0), KEYS).momentum[3]
    assert energy.min() > 0.2
    assert len(energy) / N == pytest.approx(stats.norm.sf(np.sqrt(np.log1p(0.35**2 / 0.2)) / 2), abs=0.01)


def test_noise_is_one_massless_landau_vector():
    found = detectors.h1().detect(gun(12, 1, 0), KEYS)
    np.testing.assert_array_equal(found.offsets, np.arange(N + 1))
    np.testing.assert_allclose(np.linalg.norm(found.momentum[:3], axis=0), found.momentum[3])

    def tail(x):  # P(X > x), from Landau's own integral for the density
        return integrate.quad(lambda t: np.exp(-t * np.log(t) - x * t) * np.sinc(t), 0, 50, limit=200)[0]

    for cut in (0.5, 2, 20):
        expected = (tail(cut) + 1 - tail(-min(cut, 3))) / 2  # the sign is random
        for sign in (1, -1):
            share = (sign * found.momentum[:3] > 0.05 * cut).mean()
            assert share == pytest.approx(expected, abs=4 * np.sqrt(expected / (3 * N)))


def test_an_electron_behind_the_tracker_is_found_but_a_photon_there_stays_one():
    behind = ZEUS(events_of((11, 25, -3.0), (22, 1, -2.2)), 1).measured
    assert behind["lepton_energy"] == pytest.approx(25, rel=0.15)
    assert behind["hfs_count"] == 1
    beside = ZEUS(events_of((11, 15, -1.0), (22, 12, -3.0)), 1).measured
    assert beside["lepton_energy"] == pytest.approx(15, rel=0.15)
    assert beside["photon_energy"] == pytest.approx(12, rel=0.15)
    assert np.isnan(ZEUS(events_of((22, 25, -3.0), beams="27.6x920,mu-"), 1).measured["lepton_energy"])


def test_the_hadrons_have_their_charge_and_a_kind_only_where_the_detector_knows_it():
    found = ZEUS(events_of((11, 15, -1.0), (2212, 5, 1.0), (130, 9, 2.5), (22, 3, 3.0), (13, 4, 0.0)), 1)
    assert found.measured.particles.pdg.tolist() == [[0, 0, 22, 13]]
    assert found.measured.particles.charge.tolist() == [[1, 0, 0, -1]]


def test_acceptance_is_that_of_the_laboratory():
    # At η = 3.55 on the far side of the hadron beam it would be inside |η| < 3.5 in the head-on frame.
    for eta, count in ((3.55, 0), (3.45, 1)):
        assert (
            detectors.epic()(events_of((22, 50, eta), beams="18x275,-25mrad"), 0).measured["hfs_count"]
            == count
        )


@pytest.fixture(scope="module")
def generated(reference_data):
    return disfw.read(reference_data / "samples" / "hera_27.6x920.hepmc3.gz")


@given(st.lists(st.integers(0, 499), min_size=1, max_size=9), st.sampled_from(["h1", "zeus", "epic"]))
def test_an_event_is_measured_alike_in_any_chunk(generated, rows, name):
    detector = pickle.loads(pickle.dumps(getattr(detectors, name)()))
    part, whole = detector(generated[np.array(rows)], 4), detector(generated, 4)[np.array(rows)]
    np.testing.assert_equal(dict(part.measured), dict(whole.measured))
    assert ak.array_equal(part.measured.particles, whole.measured.particles)
    assert (detector(generated, 5).measured["hfs_energy"][rows] != part.measured["hfs_energy"]).any()


def test_a_file_and_a_finder_by_name(reference_data, generated, tmp_path):
    (tmp_path / "ideal.toml").write_text("\ufeff[[tracker]]\r\neta = [-4, 4]\r\n", encoding="utf-8")
    path = reference_data / "samples" / "hera_27.6x920.hepmc3.gz"
    events = disfw.read(path, detector=tmp_path / "ideal.toml", lepton_finder="truth")
    np.testing.assert_allclose(events.measured["lepton_energy"], generated.truth["lepton_energy"], rtol=1e-6)
    assert events.origin.description.endswith("detector ideal.toml")


def test_events_without_particles_are_refused():
    with pytest.raises(disfw.InputError, match="acts on particles, and these events have none"):
        disfw.simulate(10, "27.6x920", q2_min=100, detector="h1")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "No such file"),
        ("", "needs a .*section"),
        ("format = 5", "format 5; upgrade"),
        ("[[tracker]\n", "not valid TOML"),
        ("[tracker]\neta = [0, 1]", r"\[\[tracker\]\]"),
        ("[[tracker]]\nslope = 0.1", "tracker.0.eta: is required"),
        ("[[tracker]]\neta = [1, 0]", "from low to high"),
        ("[[tracker]]\neta = [0, 1]\nptmin = 1", "unknown key 'ptmin'. Did you mean 'pt_min'"),
        ("[[hadronic]]\neta = [0, 1]\nstochastic = 50", "hadronic.0.stochastic.*not a percentage"),
        ("[[hadronic]]\neta = [0, 1]\nthreshold = nan", "finite"),
        ("[hadron_response]\n[[tracker]]\neta = [0, 1]", "needs an .*electromagnetic"),
        ("[hadron_response]\ntail = 0", "hadron_response.tail: should be greater than 0"),
        ("[[hadronic]]\neta = [0, 2]\n[[hadronic]]\neta = [1, 3]", "overlap"),
    ],
)
def test_a_bad_file_gets_one_clear_error(tmp_path, text, message):
    if text is not None:
        (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(disfw.InputError, match=f"mine.toml: .*{message}"):
        disfw.simulate(1, "27.6x920", q2_min=100, detector=tmp_path / "mine.toml")
