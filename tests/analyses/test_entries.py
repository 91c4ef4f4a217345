"""Small versions of the per-hadron and per-jet analyses, with their pseudo-experiments."""

import runpy

import numpy as np
import pytest

import dis_framework as disfw

pytest.importorskip("pythia8mc")
pytest.importorskip("fastjet")

X, Q2 = [0.001, 0.004, 0.012, 0.04], [15, 100]
COARSER = {
    "epic_multiplicities": {
        "events": {"x": X, "q2": Q2},
        "hadrons": {"z": [0.05, 0.1, 0.25, 0.8], "x": X, "q2": Q2},
    },
    "hera_lepton_jet": {"imbalance": {"qt_over_q": [0, 0.12, 0.25, 0.5, 3], "q2": [200, 5000]}},
}


@pytest.mark.parametrize("name", COARSER)
def test_the_file_closes_and_its_pulls_are_normal(repository, name):
    analysis = disfw.Analysis.from_file(repository / "analyses" / name / "analysis.toml")
    sample, bins = analysis.samples["simulation"], COARSER[name]
    options = {"generator": "pythia", "detector": sample.detector, **sample.simulate.options}
    analysis = analysis.replace(
        samples={"simulation": {"events": disfw.simulate(8000, analysis.beams, **options)}},
        measurements={m: dict(analysis.measurements[m]) | {"truth": edges} for m, edges in bins.items()},
        methods=["isigma"],
        studies=False,
    )
    key = (list(bins)[-1], "isigma")
    spectrum = disfw.run(analysis)[key].spectrum
    assert (abs(spectrum.values - spectrum.truth) < 3.5 * spectrum.errors).all()

    study = runpy.run_path(repository / "analyses/entry_pulls/run.py")
    *sums, tilts = study["recorded"](analysis)
    pulls = study["experiments"](*sums, tilts["hadronic"], ["isigma"], count=200, share=1)[key].pulls
    assert pulls.values.shape == (200, len(spectrum.values))
    assert abs(pulls.values.mean()) < 0.2
    assert pulls.values.std() == pytest.approx(1, abs=0.15)
    assert pulls.chi2.mean() == pytest.approx(1, abs=0.1)
    assert abs(pulls.values.mean(axis=0)).max() < 4 / np.sqrt(200)
