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
        events = 20_000 if sample.luminosity is None else round(20_000 * sample.luminosity / 2.25)
        simulate = sample.simulate.options | {"generator": "pythia", "events": events, "q2_min": 1.1}
        samples[name] = dict(sample) | {"simulate": simulate}
        if sample.luminosity is not None:  # about 60 nb lie above this Q²
            samples[name]["luminosity"] = events / 60_000
    x = [0.09, 0.25, 0.6]
    bins = {"sigma_r": {"x": x, "q2": [1.4, 2.5, 9]}, "events": {"x": x}}
    bins["pions"] = {"z": [0.1, 0.2, 0.45, 0.8, 1], "x": x}
    measurements = {name: dict(analysis.measurements[name]) | {"truth": bins[name]} for name in bins}
    spin = {"truth": {"z": [0.1, 0.2, 0.8, 1]}, "inject": {"LU sin(phi)": 0.8}}
    measurements["beam_spin"] = dict(analysis.measurements["beam_spin"]) | spin
    result = disfw.run(analysis.replace(samples=samples, measurements=measurements, studies=False))
    for spectrum in (result["sigma_r", "el"].reduced, result["pions", "el"].multiplicity):
        assert p_value(spectrum.values, spectrum) > 0.01
        assert p_value(spectrum.simulation, spectrum) < 0.01
    amplitude = result["beam_spin", "el"].asymmetries["LU sin(phi)"]
    assert p_value(amplitude.values, amplitude) > 0.01
    assert p_value(0 * amplitude.values, amplitude) < 1e-6
