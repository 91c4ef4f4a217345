"""Step 6, against the error of a mean over events."""

import numpy as np
from step_cases import counts

import dis_framework as disfw
from dis_framework.measure.spectra.derivation import linear
from dis_framework.results.steps.ratios import has_all_events, multiplicity

EVENTS, ENTRIES = disfw.Binning.grid(x=[0.1, 0.2, 0.4]), disfw.Binning.grid(z=[0, 0.25, 0.75], x=[0.1, 0.4])


def test_a_multiplicity_is_a_mean_over_the_events_of_all_bins_that_it_spans():
    random = np.random.default_rng(1)
    entries = random.poisson(random.gamma(2, size=(500, 1)) * [2, 1])
    n = np.hstack([entries, np.eye(2)[random.integers(2, size=500)]])
    sums, bins = n.sum(axis=0), disfw.Binning.grid(row=range(5))
    shifts = {"luminosity": 0.02 * sums, "tracks": sums * [0.1, 0.1, 0, 0]}
    both = counts(bins, sums, n.T @ n, shifts=shifts)
    numerator = linear([(both, np.eye(4)[:2])], binning=ENTRIES, points=ENTRIES.centres)
    ratio = multiplicity(numerator, linear([(both, np.eye(4)[2:])], binning=EVENTS, points=EVENTS.centres))

    densities = entries / [0.25, 0.5]
    np.testing.assert_allclose(ratio.values, densities.mean(axis=0))
    np.testing.assert_allclose(ratio.covariances["data"], np.cov(densities.T, ddof=0) / 500)
    np.testing.assert_allclose(ratio.shifts["luminosity"], 0, atol=1e-12)
    np.testing.assert_allclose(ratio.shifts["tracks"], 0.1 * ratio.values)
    np.testing.assert_allclose(ratio.integrate("z").values, entries.sum(axis=1).mean())


def test_a_bin_needs_all_its_events():
    entries = disfw.Binning.ragged("x", [[0.1, 0.2, 0.4], [0.1, 0.4]], "z", [0, 0.5, 1])
    assert has_all_events(entries, EVENTS, None).all()
    assert has_all_events(entries, EVENTS.select([0]), EVENTS.select([1])).tolist() == [True, False, False]
