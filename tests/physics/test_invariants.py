"""The kinematics with both masses, against four-vectors, for a collider and for a target at rest."""

import awkward as ak
import numpy as np
import pytest
import vector
from hypothesis import given
from hypothesis import strategies as st

import dis_framework as disfw
from dis_framework.inputs.published.remarks import beams_text
from dis_framework.physics.invariants import greatest_y, lepton_pt2
from dis_plugins.observables.hadrons import Hadrons
from dis_plugins.particles import Particles, Record, generated_events, measured_columns

BEAMS = ["10.6xfixed", "160xfixed,mu+,d", "5x41", "20x100,mu-", "27.5x920"]
PION = 0.13957039


def collision(beams, share, angle, phi):
    """k, P and k′, from the definitions alone. The lepton keeps a share of its energy."""
    lepton, nucleon, sign = beams.lepton_type.mass, beams.hadron_type.mass, 1 if beams.hadron == 0 else -1
    k = vector.obj(px=0, py=0, pz=sign * np.sqrt(beams.lepton**2 - lepton**2), mass=lepton)
    target = vector.obj(px=0, py=0, pz=np.sqrt(max(beams.hadron**2 - nucleon**2, 0)), mass=nucleon)
    p = share * beams.lepton
    scattered = vector.obj(pt=p * np.sin(angle), phi=phi, pz=sign * p * np.cos(angle), mass=lepton)
    return [each.to_xyzt() for each in (k, target, scattered)]


def invariants(k, target, scattered):
    q = k - scattered
    return {"x": -q.dot(q) / (2 * target.dot(q)), "y": target.dot(q) / target.dot(k), "q2": -q.dot(q)}


def components(*vectors):
    return np.array([[each.px, each.py, each.pz, each.E] for each in vectors]).T


def as_events(beams, scattered, **columns):
    lepton = {
        "lepton_energy": [scattered.E],
        "lepton_theta": [scattered.theta],
        "lepton_phi": [scattered.phi],
    }
    return disfw.Events.from_columns(beams, **lepton, **columns)


@pytest.mark.parametrize("text", BEAMS)
@given(share=st.floats(0.1, 0.9), angle=st.floats(0.01, 1))
def test_the_electron_method_keeps_both_masses(text, share, angle):
    beams = disfw.Beams.parse(text)
    k, target, scattered = collision(beams, share, angle, 0.0)
    truth, events = invariants(k, target, scattered), as_events(beams, scattered)
    found = disfw.reconstruct(events, "el")
    assert {name: getattr(found, name)[0] for name in truth} == pytest.approx(truth, rel=1e-8)
    assert lepton_pt2(*truth.values(), beams) == pytest.approx(scattered.pt**2, rel=1e-7)
    w2 = max((target + k - scattered).mass2, 0)
    assert disfw.observe("w", found, events.measured)[0] ** 2 == pytest.approx(w2, rel=1e-7, abs=1e-7)


@pytest.mark.parametrize("text", BEAMS[:2])
def test_the_greatest_y_is_that_of_a_lepton_along_the_beam(text):
    beams = disfw.Beams.parse(text)
    x, y, q2 = invariants(*collision(beams, 0.05, np.pi, 0.0)).values()
    assert greatest_y(x, q2, beams) == pytest.approx(y, rel=1e-9)


@pytest.mark.parametrize("text", BEAMS[:4])
@given(phi=st.floats(-3, 3), px=st.floats(0.2, 1), py=st.floats(-1, 1), pz=st.floats(-1, 5))
def test_the_hadrons_variables_are_those_of_the_targets_rest_frame(text, phi, px, py, pz):
    beams = disfw.Beams.parse(text)
    k, target, scattered = collision(beams, 0.6, 2 / beams.lepton, phi)
    pion = vector.obj(px=px, py=py, pz=pz, mass=PION).to_xyzt()
    fields = dict(zip(("px", "py", "pz", "energy"), components(pion)[:, 0], strict=True), charge=1)
    events = as_events(beams, scattered, particles=ak.Array([[fields]]))
    found = Hadrons()(disfw.reconstruct(events, "el"), events.measured)

    q, system = k - scattered, k - scattered + target
    boson, beam, hadron = (each.boostCM_of(target).to_Vector3D() for each in (q, k, pion))
    normal = boson.cross(beam).unit()
    along = pion.boostCM_of(system).to_Vector3D().dot(q.boostCM_of(system).to_Vector3D().unit())
    expected = {
        "z": target.dot(pion) / target.dot(q),
        "pt": hadron.cross(boson.unit()).mag,
        "xf": 2 * along / system.mass,
        "mx2": (system - pion).mass2,
    }
    assert {name: found[name][0] for name in expected} == pytest.approx(expected, rel=1e-6, abs=1e-7)
    trento = np.arctan2(hadron.dot(normal), hadron.dot(normal.cross(boson.unit())))
    assert abs(np.exp(1j * found["phi"][0]) - np.exp(1j * trento)) < 1e-5


def test_the_truth_of_a_record_with_a_photon_along_the_beam():
    beams = disfw.Beams.parse("10.6xfixed")
    k, target, scattered = collision(beams, 0.4, 0.3, 1.0)
    photon = vector.obj(px=0, py=0, pz=2, E=2)
    rest = k + target - scattered - photon
    momentum = components(k, target, photon, scattered, rest)
    pdg, status = [11, 2212, 22, 11, 2212], [4, 4, 1, 1, 1]
    record = Record([0, 5], momentum, pdg, status, [-1, -1, 0, 0, 1], [-1, -1, -1, 1, -1])
    events = generated_events(record, beams, disfw.Origin())
    expected = invariants(k - photon, target, scattered) | {"e_gamma": 2, "lepton_theta": 0.3}
    assert {name: events.truth[name][0] for name in expected} == pytest.approx(expected)
    assert events.measured.particles.pdg.tolist() == [[2212]]  # the photon has left down the pipe
    with pytest.raises(disfw.InputError, match="isigma: it has no meaning for a fixed target"):
        generated_events(record, beams, disfw.Origin(truth_definition="isigma"))


def test_a_spectrometers_lepton_is_the_most_energetic_and_is_bare():
    forward, wide, photon = (
        vector.obj(pt=pt, phi=0, pz=pz, mass=0).to_xyzt() for pt, pz in ((1, 6), (2, 2), (0.1, 0.6))
    )
    particles = Particles([0, 3], components(wide, forward, photon), [-1, -1, 0], [11, 11, 22])
    columns = measured_columns(particles, disfw.Beams.parse("10.6xfixed"))
    assert [columns["lepton_energy"][0], columns["lepton_theta"][0]] == pytest.approx(
        [forward.E, forward.theta]
    )
    assert columns["particles"].pdg.tolist() == [[11, 22]]


@pytest.mark.parametrize("method", ["jb", "da", "sigma", "esigma", "mixed", "isigma", "ida", "kf", "dnn"])
def test_a_method_that_reads_the_hadronic_sums_is_refused_by_name(method):
    truth = {"true_x": [0.2], "true_y": [0.5], "true_q2": [2.0]}
    events = disfw.Events.from_columns("10.6xfixed", lepton_energy=[5], lepton_theta=[0.2], **truth)
    with pytest.raises(disfw.InputError, match=f"{method}: it has no meaning for a fixed target.*use el"):
        (disfw.train if method in ("kf", "dnn") else disfw.reconstruct)(events, method)


@pytest.mark.parametrize("text", BEAMS)
def test_beams_survive_their_text_and_an_event_file(tmp_path, text):
    beams = disfw.Beams.parse(text)
    disfw.write(tmp_path / "events.root", disfw.Events.from_columns(beams, lepton_energy=[5.0]))
    assert disfw.Beams.parse(beams_text(beams)) == disfw.read(tmp_path / "events.root").beams == beams
    assert [other for other in BEAMS if beams.agrees_with(disfw.Beams.parse(other))] == [text]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("10.6x0.938", "For a fixed target write 10.6xfixed"),
        ("10.6xfixed,5mrad", "no crossing angle"),
        ("fixedx10.6", "cannot read the beams"),
        ("0xfixed", "lepton beam of 0 GeV is too slow"),
    ],
)
def test_odd_beams_are_refused(text, message):
    with pytest.raises(disfw.InputError, match=message):
        disfw.Beams.parse(text)
