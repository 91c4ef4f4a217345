"""The classical methods on events built from four-vectors."""

import numpy as np
import pytest
import vector
from hypothesis import given
from hypothesis import strategies as st

import dis_framework as disfw

BEAMS = disfw.Beams(27.5, 920)
EXACT_UNDER_ISR = {
    "el": "",
    "jb": "",
    "da": "y",
    "sigma": "y q2",
    "esigma": "",
    "mixed": "",
    "isigma": "x y q2",
    "ida": "x y q2",
}


def scatter(x, angle, kept=1.0):
    """A massless lepton and quark, scattered by an angle in their centre of mass."""
    k = vector.obj(px=0, py=0, pz=-kept * BEAMS.e0, E=kept * BEAMS.e0)
    proton = vector.obj(px=0, py=0, pz=BEAMS.ep, E=BEAMS.ep)
    total = k + x * proton
    half = total.mass / 2
    lepton = vector.obj(px=half * np.sin(angle), py=0, pz=-half * np.cos(angle), E=half).boost(total)
    quark, q = total - lepton, k - lepton
    hadrons = {f"hfs_{name}": [getattr(quark, name)] for name in ("px", "py", "pz", "energy")}
    events = disfw.Events.from_columns(
        BEAMS, lepton_energy=[lepton.E], lepton_theta=[lepton.theta], **hadrons
    )
    return events, {"x": x, "y": proton.dot(q) / proton.dot(k), "q2": -q.dot(q)}


# `el` keeps the masses, and tests/physics/test_invariants.py has its test.
@pytest.mark.parametrize("method", [method for method in EXACT_UNDER_ISR if method != "el"])
@given(x=st.floats(1e-4, 0.9), angle=st.floats(0.1, 3))
def test_exact_kinematics_give_the_truth(method, x, angle):
    events, truth = scatter(x, angle)
    found = disfw.reconstruct(events, method)
    assert {name: getattr(found, name)[0] for name in truth} == pytest.approx(truth, rel=1e-7)


@pytest.mark.parametrize(("method", "exact"), EXACT_UNDER_ISR.items())
def test_what_is_exact_under_collinear_radiation(method, exact):
    events, truth = scatter(0.05, 1.0, kept=0.7)
    found = disfw.reconstruct(events, method)
    assert [name for name in truth if abs(getattr(found, name)[0] / truth[name] - 1) < 1e-9] == exact.split()


def test_esigma_and_mixed_combine_the_others():
    events = disfw.simulate(500, BEAMS, q2_min=400, detector="zeus-gaussian")
    el, jb, sigma, esigma, mixed = (
        disfw.reconstruct(events, m) for m in ("el", "jb", "sigma", "esigma", "mixed")
    )
    ok = el.valid & jb.valid
    np.testing.assert_allclose([esigma.x[ok], esigma.q2[ok]], [sigma.x[ok], el.q2[ok]])
    np.testing.assert_allclose([mixed.y[ok], mixed.q2[ok]], [jb.y[ok], el.q2[ok]])


@pytest.mark.parametrize("method", EXACT_UNDER_ISR)
def test_events_with_no_lepton_or_no_hadrons_are_flagged(method):
    lepton = {"lepton_energy": [25, np.nan, 25, 25], "lepton_theta": [2, np.nan, 2, 2]}
    events = disfw.Events.from_columns(BEAMS, **lepton, hfs_sigma=[18, 18, 0, -1], hfs_pt=[22, 22, 0, -1])
    expected = {"el": [True, False, True, True], "jb": [True, True, False, False]}
    assert disfw.reconstruct(events, method).valid.tolist() == expected.get(
        method, [True, False, False, False]
    )
    disfw.check_reconstruction(method)
