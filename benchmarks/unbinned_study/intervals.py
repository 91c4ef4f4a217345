"""Pseudo-experiments on the six observables, and one observable against the binned default."""

import hist
import numpy as np
from six_observables import chances, even_edges, pairs, table

import dis_framework as disfw

PLANE = [0, 2]  # ln Q² and τ₁ᵇ


def experiment(events, simulated, expected, random):
    """The Pythia sample stands for the whole population, from which both samples are drawn anew."""
    rates = chances(events.truth, pairs)
    rates *= expected / rates.sum()
    data = events.take(np.repeat(np.arange(len(rates)), random.poisson(rates)))
    return events.take(random.integers(len(rates), size=simulated)), data, rates


def experiment_pulls(folder, toys, simulated, expected):
    """As (experiments, bins), of the marginals and of a plane."""
    events, random, results = table(folder, "default"), np.random.default_rng(0), []
    histograms = [([axis], [even_edges(values)]) for axis, values in enumerate(events.truth.T)]
    histograms.append((PLANE, [even_edges(events.truth[:, axis], 4) for axis in PLANE]))
    for _ in range(toys):
        simulation, data, rates = experiment(events, simulated, expected, random)
        unfolded = disfw.unfold_events(
            data.reco[data.selected], *simulation[:2], selected=simulation.selected
        )
        spectra = [unfolded.spectrum(simulation.truth[:, axes], edges) for axes, edges in histograms]
        results.append(np.hstack([(spectrum.values, spectrum.errors) for spectrum in spectra]))
    true = [
        np.histogramdd(events.truth[:, axes], edges, weights=rates)[0].ravel("F")
        for axes, edges in histograms
    ]
    values, errors = np.swapaxes(results, 0, 1)
    return np.split((values - np.hstack(true)) / errors, [-16], axis=1)


def errors_over_binned(simulation, data, axis):
    """For one observable alone, in equally filled bins; the binned response has twice as many."""
    reco, truth, seen = simulation.reco[:, axis], simulation.truth[:, axis], simulation.selected
    measured, edges = data.reco[data.selected, axis], even_edges(truth)
    fine = hist.axis.Variable(even_edges(reco[seen], 16), name="reco")
    true = hist.axis.Variable(edges, name="truth")
    response = disfw.Response.from_hist(
        hist.Hist(fine, true).fill(reco[seen], truth[seen]), generated=hist.Hist(true).fill(truth)
    )
    binned = disfw.unfold(hist.Hist(fine).fill(measured), response)
    return (
        disfw.unfold_events(measured, reco, truth, selected=seen).spectrum(truth, edges).errors
        / binned.errors
    )
