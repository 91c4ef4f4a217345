import numpy as np
from scipy import stats

import dis_framework as disfw
from dis_plugins.simulation.gaussian import GaussianDetector

EXACT = disfw.simulate(40_000, "27.5x920", q2_min=400, seed=1)


def test_pulls_are_independent_standard_normals():
    true, found = EXACT.measured, GaussianDetector()(EXACT, 5).measured
    energy = true["lepton_energy"]
    widths = {
        "lepton_energy": energy * np.hypot(0.1959 / np.sqrt(energy), 0.00825),
        "lepton_theta": 0.0025 * np.sqrt(true["lepton_theta"]),
        "hfs_sigma": 0.35 * np.sqrt(true["hfs_sigma"]),
        "hfs_pt": 0.35 * np.sqrt(true["hfs_pt"]),
    }
    pulls = np.array([(found[name] - true[name]) / width for name, width in widths.items()])[:, energy > 5]
    np.testing.assert_allclose(np.cov(pulls), np.eye(4), atol=0.025)
    assert min(stats.kstest(pull, "norm").pvalue for pull in pulls) > 0.001


def test_an_event_is_smeared_alike_in_any_chunk_but_not_with_any_seed():
    detector, rows = GaussianDetector(), np.array([900, 3, 77])
    whole = detector(EXACT, 5).measured["hfs_pt"][rows]
    np.testing.assert_array_equal(detector(EXACT[rows], 5).measured["hfs_pt"], whole)
    assert (detector(EXACT[rows], 6).measured["hfs_pt"] != whole).all()


def test_no_unsmeared_column_leaks():
    events = EXACT.with_columns(photon_energy=EXACT.truth["e_gamma"])
    assert "photon_energy" not in GaussianDetector()(events, 0).measured
