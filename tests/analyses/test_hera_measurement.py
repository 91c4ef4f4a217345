import runpy
import shutil

import numpy as np
import pytest
from scipy.stats import chi2

import dis_framework as disfw

SHARE = 0.25


@pytest.mark.slow
def test_the_whole_measurement_gives_the_theory_that_made_its_data(repository, tmp_path):
    folder = repository / "analyses/hera_measurement"
    runpy.run_path(str(folder / "make_files.py"))["write"](tmp_path / "files", SHARE)
    whole = disfw.Analysis.from_file(shutil.copy(folder / "analysis.toml", tmp_path))
    samples = {
        name: dict(sample) | {"luminosity": sample.luminosity and SHARE * sample.luminosity}
        for name, sample in whole.samples.items()
    }
    analysis = whole.replace(samples=samples, studies=False)
    script = runpy.run_path(str(folder / "run.py"))
    assert len(script["left_out"](analysis)) == 5

    reduced, findings = script["measure"](analysis)
    assert not findings
    assert disfw.compare(reduced, "allm97").chi2 < chi2.isf(0.001, len(reduced.values))
    assert np.median(np.sqrt(reduced.covariances["calibration"].diagonal()) / reduced.values) < 0.03
    assert 0.005 < np.median(abs(reduced.shifts["trigger"]) / reduced.values) < 0.005 / 0.85
