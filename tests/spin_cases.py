"""Polarised samples whose asymmetries do not come from our own injection."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from scipy import stats

import dis_framework as disfw

toy = SimpleNamespace(**runpy.run_path(str(Path(__file__).parent.parent / "analyses/spin_pulls/toy.py")))
SIVERS, COLLINS, CAHN = "UT sin(phi-phi_s)", "UT sin(phi+phi_s)", "UU cos(phi)"
CUTS = {"y": [0.1, 0.9], "q2": {"min": 12}}
X = [0.003, 0.02, 0.1, 0.6]


def analysis_of(samples, measurements, **settings):
    defaults = {"methods": ["el"], "selection": CUTS, "phase_space": CUTS, "studies": False}
    return disfw.Analysis(samples=samples, measurements=measurements, **defaults | settings)


def data(events, luminosity, **polarisation):
    return {"events": events, "role": "data", "luminosity": luminosity, "polarisation": polarisation}


def inclusive(count, seed, **options):
    return disfw.simulate(count, toy.BEAMS, q2_min=10, isr=False, detector="perfect", seed=seed, **options)


def helicity_state(count, seed, asymmetry):
    """Events with 1 + asymmetry(x, y) times the cross section, and their luminosity."""
    events = inclusive(2 * count, seed)
    chance = (1 + asymmetry(events.truth["x"], events.truth["y"])) / 2
    kept = np.random.default_rng(seed).random(len(events)) < chance
    return events[np.flatnonzero(kept)], count / events.origin.cross_section


def p_value(spectrum, expected):
    residuals = spectrum.values - expected
    covariance = sum(spectrum.covariances.values())
    return stats.chi2.sf(residuals @ np.linalg.solve(covariance, residuals), len(residuals))
