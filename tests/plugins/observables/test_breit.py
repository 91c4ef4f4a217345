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
    """q, the scattered lepton and the proton, for a lepton beam of whatever energy gives this Q²."""
    energy = q2 / (2 * x * y * (275 + np.sqrt(275**2 - PROTON**2)))
    rows = dis_event(x, y, energies=(energy, 275.0), phi=phi)
    return rows[0].p - rows[4].p, rows[4].p, rows[1].p


@given(HADRONS, st.floats(0.005, 0.8), st.floats(0.02, 0.9), st.floats(10, 1000), st.floats(-3, 3))
def test_tau1b_is_its_covariant_definition(hadrons, x, y, q2, phi):
    q, _, target = boson(x, y, q2, phi)
    hadrons = [vector(*each) for each in hadrons]
    scale = q2 / (4 * x * sum(dot(target, p) for p in hadrons))  # so that τ stays below 1
    hadrons = [scale * p for p in hadrons] + [(q + x * target) / 10]
    expected = 2 / q2 * sum(min(dot(x * target, p), dot(q + x * target, p)) for p in hadrons)
    assert tau1b(disfw.Kinematics([x], [y], [q2]), side_with(hadrons, phi)) == pytest.approx(
        [expected], rel=1e-7
    )


def test_an_empty_current_hemisphere_is_the_peak_at_one():
    side = side_with([vector(0.3, 4.0, 0.0)], 0.0)
    assert current_hemisphere(disfw.Kinematics([0.05], [0.4], [400]), side)["count"] == 0
    assert tau1b(disfw.Kinematics([0.05], [0.4], [400]), side) == 1


def test_the_breit_frame_puts_the_boson_along_minus_z_and_the_lepton_along_x():
    found = breit_particles(disfw.Kinematics([0.5], [0.4], [4]), side_with(boson(0.5, 0.4, 4, 2.0), 2.0))
    q, lepton, target = (np.array(list(p.values())) for p in found.tolist()[0])
    assert q == pytest.approx([0, 0, -2, 0], abs=1e-7)  # this lepton lacks its mass
    assert target == pytest.approx([0, 0, 2, np.hypot(2, PROTON)], abs=1e-9)
    assert lepton[1:3] == pytest.approx([0, 1], abs=1e-7)
    assert lepton[0] == pytest.approx(np.sqrt(lepton[3] ** 2 - 1))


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
        "scalar_p": np.linalg.norm(p[:, :3], axis=1).sum(),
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
