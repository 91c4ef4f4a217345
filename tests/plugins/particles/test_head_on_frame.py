import numpy as np
import pytest
import vector
from hypothesis import given
from hypothesis import strategies as st
from particle_files import PROTON, dis_event, record_of

import dis_framework as disfw
from dis_plugins.particles import generated_events, to_head_on


def by_three_steps(p, beams):
    """Boost to the centre of mass, turn the hadron onto +z, and give the lepton its energy back."""
    lepton = vector.obj(px=0, py=0, pz=-beams.lepton, E=beams.lepton)
    size, angle = np.sqrt(beams.hadron**2 - PROTON**2), beams.crossing_angle
    hadron = vector.obj(px=size * np.sin(angle), py=0, pz=size * np.cos(angle), E=beams.hadron)
    at_rest = hadron.boostCM_of_p4(lepton + hadron)
    gain = beams.lepton / lepton.boostCM_of_p4(lepton + hadron).E
    p = vector.obj(px=p[0], py=p[1], pz=p[2], E=p[3]).boostCM_of_p4(lepton + hadron)
    p = p.rotateY(-np.arctan2(at_rest.px, at_rest.pz)).boostZ(beta=(1 - gain**2) / (1 + gain**2))
    return [p.px, p.py, p.pz, p.E]


@given(st.tuples(*[st.floats(-50, 50)] * 3), st.floats(-0.1, 0.1), st.floats(5, 30), st.floats(41, 920))
def test_the_frame_is_the_boost_rotation_and_boost(p, angle, lepton, hadron):
    beams, p = disfw.Beams(lepton, hadron, angle), np.array([*p, np.hypot(np.linalg.norm(p), 0.5)])
    assert to_head_on(p, beams) == pytest.approx(by_three_steps(p, beams), abs=1e-8)


def test_the_hadron_beam_ends_on_the_axis_with_the_energy_that_the_methods_use():
    beams = disfw.Beams(18, 275, -0.025)
    px, py, _, energy = to_head_on(dis_event(angle=-0.025)[1].p, beams)
    assert (px, py, energy) == pytest.approx((0, 0, beams.ep), abs=1e-11)


def test_the_boost_has_an_effect():
    """In the laboratory the remnant's 6.5 GeV of p_x would swamp the hadronic p_T."""
    events = generated_events(
        record_of([dis_event(angle=-0.025)]), disfw.Beams(18, 275, -0.025), disfw.Origin()
    )
    assert disfw.reconstruct(events, "jb").q2 == pytest.approx(events.truth["q2"], rel=1e-3)
    assert events.measured["hfs_pt"] == pytest.approx(
        events.measured["lepton_energy"] * np.sin(events.measured["lepton_theta"])
    )


def test_a_laboratory_table_has_its_true_lepton_moved_like_the_measured_one():
    beams, lepton = disfw.Beams(18, 275, -0.025), {"px": [30.0], "py": [40.0], "pz": [120.0]}
    columns = {f"{side}lepton_{name}": lepton[name] for side in ("", "true_") for name in lepton}
    columns |= {"true_x": [0.5], "true_y": [0.7], "true_q2": [7000.0]}
    truth = disfw.Events.from_awkward(columns, beams, frame="lab").truth
    px, py, pz, energy = by_three_steps([30, 40, 120, 130], beams)
    found = [truth[f"lepton_{name}"][0] for name in ("energy", "theta", "phi")]
    assert found == pytest.approx([energy, np.arctan2(np.hypot(px, py), pz), np.arctan2(py, px)])


def test_events_whose_beams_cross_on_opposite_sides_are_not_joined(tmp_path):
    """Their true particles are kept in the laboratory, and would be moved the wrong way."""
    parts = [
        generated_events(record_of([dis_event(angle=angle)]), disfw.Beams(18, 275, angle), disfw.Origin())
        for angle in (-0.025, 0.025)
    ]
    for join in (disfw.Events.concatenate, lambda parts: disfw.write(tmp_path / "both.root", parts)):
        with pytest.raises(disfw.InputError, match=r"-25 mrad and .* 25 mrad"):
            join(parts)
