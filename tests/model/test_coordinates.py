import awkward as ak
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ntuple_cases import BEAMS, particle

import dis_framework as disfw
from dis_framework.model.coordinates import SYSTEMS


@given(st.floats(0.2, 200), st.floats(0.002, 3.1), st.floats(-3.1, 3.1), st.sampled_from(SYSTEMS))
def test_every_system_gives_the_same_muon(p, theta, phi, system):
    energy = np.hypot(p, 0.1056583755)
    muon = particle(11, p, theta, phi) | {"energy": energy}
    events = disfw.Events.from_columns("160xfixed,mu+", **{f"lepton_{name}": [muon[name]] for name in system})
    assert events.measured.fields == ["lepton_energy", "lepton_theta", "lepton_phi"]
    np.testing.assert_allclose(list(events.measured.values()), [[energy], [theta], [phi]], 1e-9, 1e-12)


def test_an_inclusive_table_needs_no_azimuth():
    measured = disfw.Events.from_columns(BEAMS, lepton_p=[4.0], lepton_theta=[0.2]).measured
    assert dict(measured) == pytest.approx({"lepton_energy": 4, "lepton_theta": 0.2})


@pytest.mark.parametrize(
    "columns",
    [
        dict.fromkeys(("lepton_px", "lepton_py", "lepton_pz"), (0, -1, -999, 999, np.nan)),
        {"lepton_pt": (0, -1, -999, np.nan), "lepton_eta": (0, -1, -999, 1), "lepton_phi": (0, -1, -999, 1)},
        {"lepton_p": (0, -1, 999), "lepton_theta": (0, -1, 999), "lepton_phi": (0, -1, 999)},
    ],
)
def test_placeholders_are_no_lepton(columns):
    assert np.isnan(list(disfw.Events.from_columns(BEAMS, **columns).measured.values())).all()


@pytest.mark.parametrize(("theta", "phi", "name"), [(15.0, 1.0, "theta"), (0.2, -120.0, "phi")])
def test_degrees_are_refused(theta, phi, name):
    with pytest.raises(disfw.InputError, match=f"the lepton: {name} must be in radians"):
        disfw.Events.from_columns(BEAMS, lepton_p=[4.0], lepton_theta=[theta], lepton_phi=[phi])


def test_beside_a_standard_lepton_other_coordinates_are_further_columns():
    columns = {"lepton_energy": [25.0], "lepton_theta": [2.5], "lepton_pt": [1.0], "lepton_eta": [2.0]}
    np.testing.assert_equal(dict(disfw.Events.from_columns("27.6x920", **columns).measured), columns)


def test_the_hadrons_sum_by_its_mass():
    columns = {
        "hfs_pt": [3.0],
        "hfs_eta": [np.log(3)],
        "hfs_phi": [1.0],
        "hfs_mass": [12.0],
    }  # p_z = 4, p = 5
    measured = disfw.Events.from_columns("27.6x920", **columns).measured
    assert dict(measured) == pytest.approx({"hfs_sigma": 9, "hfs_pt": 3, "hfs_phi": 1, "hfs_energy": 13})


def test_an_awkward_array_takes_the_same_map():
    array = ak.Array({"px": [0.6, None], "py": [0.8, None], "pz": [4.0, None]})
    columns = {"lepton_px": "px", "lepton_py": "py", "lepton_pz": "pz"}
    found = disfw.reconstruct(array, "el", beams=BEAMS, columns=columns)
    np.testing.assert_allclose(found.q2, [2 * 10.6 * (17**0.5 - 4), np.nan], 1e-6)
