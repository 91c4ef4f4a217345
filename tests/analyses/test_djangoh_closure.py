import runpy

import numpy as np
import pytest

import dis_framework as disfw


@pytest.fixture
def script(repository, reference_data):
    return lambda name: runpy.run_path(str(repository / "analyses/djangoh_closure" / name))


# With 40,000 Pythia events the scale is known to 1%, so 2.5% still tells the right answer from one 5% off.
@pytest.mark.parametrize(
    ("generator", "events", "tolerance"), [("lo", 2_000_000, 0.015), ("pythia", 40_000, 0.025)]
)
def test_the_reduced_cross_section_is_the_one_that_djangoh_was_given(script, generator, events, tolerance):
    if generator == "pythia":
        pytest.importorskip("pythia8mc")
    closure = script("run.py")
    result = disfw.run(closure["describe"](generator, events).replace(studies=False))
    for method in ("isigma", "el"):
        scale, error, chi2 = closure["judge"](result["sigma_r", method].reduced)
        assert error < tolerance / 2
        assert scale == pytest.approx(1, abs=tolerance)
        assert chi2 < 2.5


def test_radiation_in_the_leptons_variables(script, reference_data):
    study = script("radiation.py")
    table = study["read_rows"](reference_data)
    for energy in (27.6, 18):
        rows = table[table["e_lepton"] == energy]
        ratios, errors = study["ratios"](rows, 400_000, widen=6)
        assert (errors < 0.012 * ratios).all()
        np.testing.assert_allclose(ratios, rows["ratio"], rtol=0.05)


def test_a_fixed_target_with_leading_logarithms(script):
    closure = script("run.py")
    reduced = disfw.run(closure["on_fixed_target"]("lo").replace(studies=False))["sigma_r", "el"].reduced
    scale, error, _ = closure["judge"](reduced)
    assert error < 0.005
    assert scale == pytest.approx(1, abs=0.02)
    allm97 = disfw.theory("allm97").reduced(*reduced.points.T, "10.6xfixed")
    assert len(allm97) == 26  # all of DJANGOH's table; 17 have their centre inside the cuts
    assert (abs(reduced.values - allm97) < 0.02 * allm97 + 3 * reduced.errors).all()


def test_a_fixed_target_with_djangohs_own_born_sample(script):
    closure = script("run.py")
    reduced = disfw.run(closure["on_fixed_target"]("djangoh").replace(studies=False))["sigma_r", "el"].reduced
    scale, error, chi2 = closure["judge"](reduced)
    assert error < 0.01
    assert scale == pytest.approx(1, abs=2 * error)
    assert chi2 < 1.5
