from functools import partial

import numpy as np
import pytest

import dis_framework as disfw
from dis_framework import theory
from dis_framework.physics.couplings import running
from dis_framework.physics.structure import allm97


class Constant:
    def structure_functions(self, x, q2, beams, current):
        return 1.0, 0.2, 0.1


def test_alpha_at_the_z_mass():
    """The Particle Data Group's on-shell value is 1/128.94; two loops, left out here, make 0.01 of that."""
    assert 137.036 / np.sqrt(running(np.array(91.1876**2))) == pytest.approx(128.94, abs=0.03)
    assert running(np.array(1e-12)) == pytest.approx(1)


def test_the_running_is_djangohs(reference_data):
    """At low y the photon's Q² is near the lepton's, in which the table is binned."""
    rows = np.genfromtxt(
        reference_data / "theory/qed/djangoh_electron_variables.csv", delimiter=",", names=True
    )
    rows = rows[rows["y"] <= 0.3]
    q2 = 4 * rows["e_lepton"] * rows["e_proton"] * rows["x"] * rows["y"]
    np.testing.assert_allclose(running(q2), rows["ratio_running_alpha"] / rows["ratio"], rtol=3e-3)


def test_the_reduced_cross_sections_by_hand():
    constant, point = theory(Constant()), (0.1, 200)  # y is a half at 10 × 100
    massless = partial(pytest.approx, rel=3e-5)  # M²/(4Eₚ²) is 2 × 10⁻⁵
    assert constant.reduced(*point, "10x100,e-") == massless(1 + (0.075 - 0.05) / 1.25)
    assert constant.reduced(*point, "10x100,mu+") == massless(1 - (0.075 + 0.05) / 1.25)
    assert constant.reduced(*point, "10x100,e+", "charged") == massless((1.25 - 0.075 - 0.05) / 2)
    expected = 2 * np.pi / 137.036**2 * 0.389379e9 / (0.1 * 200**2) * (1.25 + 0.075 - 0.05)
    assert constant.differential(*point, "10x100") == massless(expected)


@pytest.mark.parametrize("current", ["neutral", "charged"])
def test_a_function_is_the_reduced_cross_section(current):
    x, q2 = np.array([[0.01], [0.1]]), np.array([10.0, 100, 500])
    np.testing.assert_allclose(theory(allm97).reduced(x, q2, "27.5x920", current), allm97(x, q2))


def test_unphysical_points_are_nan():
    x, q2 = [0.1, 0, -1, 1.1, np.nan, 1e-5, 0.1, 0.1], [10, 10, 10, 10, 10, 10, 0, np.inf]
    for method in (theory("allm97").reduced, theory("allm97").differential):
        np.testing.assert_array_equal(np.isfinite(method(x, q2, "27.5x920")), [True] + 7 * [False])
    assert theory("herapdf2.0").reduced([], [], "27.5x920").shape == (0,)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory("herapdf2"), "Did you mean 'herapdf2.0'"),
        (lambda: theory("allm97", member=1), "unknown option 'member'"),
        (lambda: theory("lhapdf"), "'folder' is required"),
        (lambda: theory({"folder": "x"}), "needs its name"),
        (lambda: theory(3), "a theory is a name"),
        (
            lambda: theory("allm97").reduced(0.1, 10, "27.5x920", "charged"),
            "no charged current; use herapdf2.0",
        ),
        (lambda: theory("allm97").reduced(0.1, 10, "27.5x920", "nc"), "unknown current"),
        (lambda: theory("allm97").reduced(0.1, 10, None), "needs the beams"),
        (lambda: theory("allm97").reduced([0.1, 0.2], [1, 2, 3], "27.5x920"), "arrays of one shape"),
    ],
)
def test_mistakes(call, message):
    with pytest.raises(disfw.InputError, match=message):
        call()
