import awkward as ak
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from particle_files import PROTON, Row, dis_event, dot, record_of, vector

import dis_framework as disfw
from dis_framework.plugin.registry import create
from dis_plugins.observables.breit import breit_particles, current_hemisphere
from dis_plugins.particles import generated_events

BEAMS = disfw.Beams(18, 275)
tau1b = create("observable", "tau1b")
HADRONS = st.lists(
    st.tuples(st.floats(0.1, 10), st.floats(-2, 4), st.floats(-3, 3), st.floats(0, 1)), min_size=1, max_size=6
)


def side_with(hadrons, phi):
    particles = ak.Array([[dict(zip(("px", "py", "pz", "energy"), p, strict=True)) for p in hadrons]])
    return disfw.Events.from_columns(BEAMS, lepton_phi=[phi], hfs_phi=[0.0], particles=particles).measured


def boson(x, y, q2, phi):
    energy, pt = q2 / (4 * 275 * x * y), np.sqrt(q2 * (1 - y))
    lepton = vector(pt, np.log(pt / (2 * (1 - y) * energy)), phi)
    return energy * np.array([0, 0, -1, 1]) - lepton, lepton


@given(HADRONS, st.floats(0.005, 0.8), st.floats(0.02, 0.95), st.floats(10, 1000), st.floats(-3, 3))
def test_tau1b_is_its_covariant_definition(hadrons, x, y, q2, phi):
    hadrons, (q, _) = [vector(*each) for each in hadrons], boson(x, y, q2, phi)
    target = np.array([0, 0, 275 - PROTON**2 / 1100, 275 + PROTON**2 / 1100])
    expected = 2 / q2 * sum(min(dot(x * target, p), dot(q + x * target, p)) for p in hadrons)
    assert tau1b(disfw.Kinematics([x], [y], [q2]), side_with(hadrons, phi)) == pytest.approx(
        [expected], rel=1e-8
    )


def test_the_breit_frame_puts_the_boson_along_minus_z_and_the_lepton_along_x():
    q, lepton = boson(0.05, 0.4, 400, 2.0)
    found = breit_particles(
        disfw.Kinematics([0.05], [0.4], [400]), side_with([q, lepton, [0, 0, 13.75, 13.75]], 2.0)
    )
    expected = [[0, 0, -20, 0], [20 * np.sqrt(0.6) / 0.4, 0, 10, 20 * 1.6 / 0.8], [0, 0, 10, 10]]
    assert np.array([list(p.values()) for p in found.tolist()[0]]) == pytest.approx(
        np.array(expected), abs=1e-9
    )


@given(HADRONS)
def test_the_current_hemisphere_sums_the_particles_behind_the_boson(hadrons):
    kinematics, side = disfw.Kinematics([0.05], [0.4], [400]), side_with([vector(*h) for h in hadrons], 1.0)
    p = np.array([list(each.values()) for each in breit_particles(kinematics, side).tolist()[0]])
    p = p[p[:, 2] < 0]
    total, units = p.sum(axis=0), p[:, :3] / np.linalg.norm(p[:, :3], axis=1, keepdims=True)
    mean = np.average(units, axis=0, weights=p[:, 3]) if len(p) else 0
    expected = {
        "count": len(p),
        "e_minus_pz": total[3] - total[2],
        "e_plus_pz": total[3] + total[2],
        "pt": np.hypot(*total[:2]),
        "scalar_pt": np.hypot(p[:, 0], p[:, 1]).sum(),
        "mass": np.sqrt(max(dot(total, total), 0)),
        "spread": np.sqrt(np.average(((units - mean) ** 2).sum(axis=1), weights=p[:, 3])) if len(p) else 0,
    }
    found = current_hemisphere(kinematics, side)
    assert {name: found[name][0] for name in expected} == pytest.approx(expected, abs=1e-4)


def two_jets(**details):
    rows = dis_event(**details)
    part = vector(4.0, 1.5, -2.0)
    return [*rows[:5], Row(211, 1, part, (2, 3)), Row(211, 1, rows[5].p - part, (2, 3)), *rows[6:]]


@pytest.mark.parametrize("method", ["el", "jb", "da", "sigma", "esigma", "isigma", "ida", "mixed"])
def test_every_method_gives_the_true_tau1b_on_exact_events(method):
    events = generated_events(
        record_of([two_jets(angle=-0.025)]), disfw.Beams(18, 275, -0.025), disfw.Origin()
    )
    assert tau1b(events.true_kinematics, events.truth) == events.truth["tau1b"]
    assert abs(events.truth["tau1b"]) > 0.01
    assert tau1b(disfw.reconstruct(events, method), events.measured) == pytest.approx(
        events.truth["tau1b"], abs=5e-4
    )


def test_charged_current_takes_the_azimuth_from_the_hadrons():
    events = generated_events(record_of([two_jets(outgoing=12)] * 2), BEAMS, disfw.Origin())
    assert tau1b(disfw.reconstruct(events, "jb"), events.measured) == pytest.approx(
        events.truth["tau1b"], abs=5e-4
    )
    assert np.isnan(tau1b(disfw.reconstruct(events, "el"), events.measured)).all()


def test_no_hadrons_give_no_value():
    events = generated_events(record_of([dis_event()[:5], dis_event()]), BEAMS, disfw.Origin())
    assert np.isnan(tau1b(disfw.reconstruct(events, "el"), events.measured)).tolist() == [True, False]


def test_events_without_particles_are_refused():
    events = disfw.simulate(10, BEAMS, q2_min=100)
    with pytest.raises(disfw.InputError, match="needs the measured particles"):
        tau1b(disfw.reconstruct(events, "el"), events.measured)
