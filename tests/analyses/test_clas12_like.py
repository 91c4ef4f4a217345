import numpy as np
import pytest
from scipy import stats

import dis_framework as disfw

pytest.importorskip("pythia8mc")


def p_value(values, spectrum):
    residuals = values - spectrum.truth
    return stats.chi2.sf(residuals @ np.linalg.solve(spectrum.covariance, residuals), len(residuals))


def test_a_small_version_closes_where_the_simulation_would_not(repository):
    analysis = disfw.Analysis.from_file(repository / "analyses/clas12_like/analysis.toml")
    samples = {}
    for name, sample in analysis.samples.items():
        simulate = sample.simulate.options | {"generator": "pythia", "events": 20_000, "q2_min": 1.1}
        samples[name] = dict(sample) | {"simulate": simulate}
    x = [0.09, 0.25, 0.6]
    bins = {"sigma_r": {"x": x, "q2": [1.4, 2.5, 9]}, "events": {"x": x}}
    bins["pions"] = {"z": [0.1, 0.2, 0.45, 0.8, 1], "x": x}
    measurements = {name: dict(analysis.measurements[name]) | {"truth": bins[name]} for name in bins}
    result = disfw.run(analysis.replace(samples=samples, measurements=measurements, studies=False))
    for spectrum in (result["sigma_r", "el"].reduced, result["pions", "el"].multiplicity):
        assert p_value(spectrum.values, spectrum) > 0.01
        assert p_value(spectrum.simulation, spectrum) < 0.01
