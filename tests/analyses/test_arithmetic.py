"""A small version of the pseudo-experiments for ratios, means, signed sums and differences."""

import runpy
from types import SimpleNamespace

import numpy as np
import pytest

import dis_framework as disfw

pytest.importorskip("pythia8mc")

Z = [0.05, 0.1, 0.2, 0.5]
COARSER = {
    "pions": {
        "truth": {"z": Z, "pdg": {"values": [-211, 211]}},
        "reco": {"z": Z, "charge": {"values": [-1, 1]}},
    },
    "flow": {"truth": {"lab_eta": [-2, 0, 1, 3]}},
    "hadrons": {"truth": {"z": Z}},
    "cosine": {"truth": {"z": Z}},
    "events": {"truth": {"y": [0.1, 0.2, 0.4, 0.8], "q2": [12, 20, 100]}},
}


def test_the_errors_are_the_scatter_when_data_and_simulation_are_drawn(repository, monkeypatch):
    folder = repository / "analyses/entry_pulls"
    monkeypatch.syspath_prepend(folder)
    study = SimpleNamespace(**runpy.run_path(folder / "arithmetic.py"))
    analysis = disfw.Analysis.from_file(folder / "arithmetic.toml")
    events = disfw.simulate(6000, analysis.beams, generator="pythia", q2_min=10, detector="epic")
    measurements = {name: dict(analysis.measurements[name]) | bins for name, bins in COARSER.items()}
    pool = study.Pool(analysis.replace(samples={"simulation": {"events": events}}, measurements=measurements))
    # With as many data as simulated events, each has half of the variance.
    every = study.experiments(pool, ["data", "simulation"], count=80, share=1)
    for name, spectra in every.items():
        verdict = study.verdict(spectra, ["data", "response"])
        assert np.median(verdict.ratios) == pytest.approx(1, abs=0.2), name
    assert study.chi2_between_methods(every["el − isigma"]).mean() == pytest.approx(1, abs=0.25)
