import numpy as np
import pytest
import vector
from hypothesis import given
from hypothesis import strategies as st

import dis_framework as disfw
from dis_framework.model.randomness import normal, uniform

BEAMS = disfw.Beams(27.5, 920)


def test_beams_from_text():
    assert disfw.Beams.parse("9.781 × 130") == disfw.Beams(9.781, 130)
    beams = disfw.Beams.parse("18x110, mu+, Au197, -25mrad")
    assert beams == disfw.Beams(18, 110, -0.025, "mu+", "Au197")
    assert beams.hadron_type.mass == pytest.approx(0.9313, abs=3e-4)


@pytest.mark.parametrize(
    "arguments",
    [(0, 920), (27.5, np.nan), ("27.5", 920), (10, 100, 25), (10, 100, 0, "tau-"), (10, 100, 0, "e-", "Xx")],
)
def test_impossible_beams_are_refused(arguments):
    with pytest.raises(disfw.InputError):
        disfw.Beams(*arguments)


@given(st.floats(5, 30), st.floats(40, 1000), st.floats(-0.1, 0.1))
def test_the_head_on_frame_keeps_the_invariant_mass(lepton, hadron, angle):
    beams = disfw.Beams(lepton, hadron, angle)
    mass, k = beams.hadron_type.mass, vector.obj(px=0, py=0, pz=-lepton, E=lepton)
    p = np.sqrt(hadron**2 - mass**2)
    laboratory = vector.obj(px=p * np.sin(angle), py=0, pz=p * np.cos(angle), E=hadron)
    head_on = vector.obj(px=0, py=0, pz=np.sqrt(beams.ep**2 - mass**2), E=beams.ep)
    assert k.dot(head_on) == pytest.approx(k.dot(laboratory), rel=1e-12)


def test_the_measured_side_holds_no_truth_and_cannot_be_changed():
    events = disfw.simulate(10, BEAMS, q2_min=400).with_columns(true_secret=np.ones(10))
    assert not {"x", "secret", "true_x", "true_secret"} & {*events.measured, *events.measured.record.fields}
    with pytest.raises(ValueError, match="read-only"):
        events.measured["hfs_pt"][0] = 1


def test_a_four_vector_becomes_sums_and_placeholders_become_nan():
    vectors = {"hfs_px": [3, 0], "hfs_py": [4, 0], "hfs_pz": [12, 0], "hfs_energy": [14, 0]}
    events = disfw.Events.from_columns(BEAMS, lepton_energy=[20, -1], lepton_theta=[2, 999], **vectors)
    np.testing.assert_array_equal(events.measured["hfs_sigma"], [2, 0])
    np.testing.assert_array_equal(events.measured["hfs_pt"], [5, 0])
    np.testing.assert_array_equal(events.measured["lepton_theta"], [2, np.nan])


def test_placeholders_for_the_hadrons_become_nan_and_smeared_sums_stay():
    events = disfw.Events.from_columns(BEAMS, hfs_sigma=[-999, -1, -0.3, 0], hfs_pt=[-999, -1, 5, 0])
    np.testing.assert_array_equal(events.measured["hfs_sigma"], [np.nan, np.nan, -0.3, 0])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"lepton_energy": [1, 2], "lepton_theta": [1]}, "differ in length"),
        ({"lepton_energy": [20, 21], "lepton_theta": [150, 160]}, "radians, not degrees"),
        ({"hfs_px": [1]}, "lacks hfs_py"),
        ({"hfs_pt": [1], "true_x": [0.1]}, "lacks true_y, true_q2"),
        ({"hfs_pt": [1], "weight": [np.inf]}, "must be finite"),
        ({f"c{n}": [1] for n in range(1001)}, "1,000 columns at most"),
        ({"hfs_pt": ["a"]}, "one number per event"),
    ],
)
def test_bad_columns_are_refused(columns, message):
    with pytest.raises(disfw.InputError, match=message):
        disfw.Events.from_columns(BEAMS, **columns)


def test_a_cut_drops_the_cross_section_and_a_slice_keeps_it():
    events = disfw.simulate(100, BEAMS, q2_min=400)
    assert events[events.truth["q2"] > 600].origin.cross_section is None
    joined = disfw.Events.concatenate([events[:30], events[30:]])
    assert joined.origin.cross_section == pytest.approx(events.origin.cross_section)
    np.testing.assert_array_equal(joined.key, events.key)


def test_per_event_random_numbers_are_uniform_normal_and_independent():
    from scipy import stats

    keys = disfw.Events.from_columns(BEAMS, hfs_pt=np.ones(100_000)).key
    assert stats.kstest(uniform(keys, 0), "uniform").pvalue > 0.01
    assert stats.kstest(normal(keys, 1), "norm").pvalue > 0.01
    streams = [uniform(keys, 0), uniform(keys, 1), np.roll(uniform(keys, 0), 1)]
    assert abs(np.corrcoef(streams) - np.eye(3)).max() < 0.012


def test_invalid_kinematics_are_nan_and_values_above_one_stay():
    found = disfw.Kinematics(
        [1.2, -1, 0.1, 0.1], [0.5, 0.5, np.inf, 0.5], [9] * 4, [1, 1, 1, 0], {"e": [1.0] * 4}
    )
    np.testing.assert_array_equal(found.valid, [True, False, False, False])
    np.testing.assert_array_equal([found.x, found.extras["e"]], [[1.2] + [np.nan] * 3, [1] + [np.nan] * 3])
