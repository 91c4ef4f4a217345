import runpy

import numpy as np
import pytest

import dis_framework as disfw


@pytest.fixture
def describe(repository):
    return runpy.run_path(str(repository / "analyses/epic_inclusive/run.py"))["describe"]


def test_the_script_and_the_file_describe_one_analysis(describe, repository):
    assert describe() == disfw.Analysis.from_file(repository / "analyses/epic_inclusive/analysis.toml")


def test_a_small_run_closes(describe):
    pytest.importorskip("pythia8mc")
    reduced = disfw.run(describe(size=0.08).replace(methods=["esigma"]))["sigma_r", "esigma"].reduced
    pulls = (reduced.values - reduced.simulation) / reduced.errors
    assert len(pulls) > 50
    assert abs(np.median(pulls)) < 0.4
    assert 0.6 < np.std(pulls) < 1.5
    np.testing.assert_allclose(reduced.shifts["luminosity"], -0.01 * reduced.values)
