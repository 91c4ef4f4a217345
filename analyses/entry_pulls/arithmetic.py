"""Pseudo-experiments for what is made of several spectra: ratios, means, signed sums and differences.

Data and simulation are both drawn from one pool of events, by counting each a Poisson number of times.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from run import entry_products, moments, recorded, resampled
from scipy.sparse import csr_array

import dis_framework as disfw
from dis_framework.fill.binned_entries import migrations
from dis_framework.fill.entries import true_entries
from dis_framework.fill.features import feature_names, true_features
from dis_framework.fill.rows import Rows
from dis_framework.fill.slices import TRUTH
from dis_framework.measure.binned.layout import Cells
from dis_framework.measure.binned.reweighting import position
from dis_framework.results.evaluation import evaluate
from dis_framework.results.sums.measurement import Simulation
from dis_framework.results.sums.signs import flat_indices
from dis_framework.support.on_demand import OnDemand

SOURCES = {"data": "data", "simulation": "response"}  # what is drawn anew, and the error that should say so


class MigrationRecorder:
    """A filler that keeps each event's migrations, and the sum of cos φ over its true hadrons."""

    varied = False

    def declare(self, plan):
        return {}

    def fill(self, batch, sums):
        if batch.plan.slice.role == "data":
            return
        hadrons = true_entries(batch.truth, "hadron")
        cosines = np.where(hadrons["z"] > 0.05, np.cos(hadrons["phi"]), 0)
        sums.keep(("events",), Rows({"key": batch.events.key, "cosines": hadrons.entries.sum(cosines)}))
        for name, (_, truth) in batch.plan.bins.items():
            for method in batch.plan.analysis.methods_of(name):
                moves = migrations(batch, name, method)
                columns = {
                    "key": batch.events.key[moves.event],
                    "row": moves.row,
                    "column": moves.column,
                    "inside": moves.inside,
                    "size": np.ones(len(moves.row)) if moves.weight is None else moves.weight,
                }
                for axis in truth.continuous:
                    columns[truth.names[axis]] = position(truth, axis, moves.true_values[axis])
                for number, feature in enumerate(true_features(batch.truth, feature_names(batch.plan, name))):
                    columns[f"feature {number:02}"] = feature[moves.event]
                sums.keep(("moves", name, method), Rows(columns))


class Response:
    """The cells of one response, as sums over any numbers of copies of the events."""

    def __init__(self, moves, keys, bins):
        row, column = (
            flat_indices(bins.reco, moves["row"]),
            flat_indices(bins.truth, moves["column"], nearest=True),
        )
        inside = moves["inside"] & (column == flat_indices(bins.truth, moves["column"]))
        self.cells, cell = np.unique([row, column, inside], axis=1, return_inverse=True)
        places, shape = (cell, np.searchsorted(keys, moves["key"])), (self.cells.shape[1], len(keys))
        size, axes = moves["size"], [bins.truth.names[axis] for axis in bins.truth.continuous]
        features = sorted(name for name in moves if name.startswith("feature"))
        terms = [size, size**2, *(size * moves[name] for name in [*axes, *features])]
        self.axis_count = len(axes)
        self.matrices = [csr_array((term, places), shape) for term in terms]

    def simulation(self, copies):
        """The simulation, and the mean true features of its cells."""
        sums = np.array([matrix @ copies for matrix in self.matrices])
        filled = sums[0] != 0
        (row, column, inside), sums = self.cells[:, filled], sums[:, filled]
        positions, features = np.split(sums[2:] / sums[0], [self.axis_count])
        return Simulation(Cells(row, column, inside > 0, sums[:2]), list(positions), {}), features


class Pool:
    """The simulated events, with the weights that make the data differ from them."""

    def __init__(self, analysis):
        with_recorder = analysis.replace(fillers={"migrations kept": MigrationRecorder()})
        self.result, self.matrices, self.vectors, tilts = recorded(with_recorder)
        sums = self.result.sums["simulation"]["migrations kept"]["nominal"]
        events, self.responses = sums["events"].columns, {}
        order = np.argsort(events["key"])
        for name, by_method in sums["moves"].items():
            for method, moves in by_method.items():
                bins = self.result.task(name).sums[method].bins
                self.responses[name, method] = Response(moves.columns, events["key"][order], bins)
        # The data's hadrons lean towards φ = 0, and the simulation's do not.
        tilt = tilts["kinematic"] * np.exp(0.1 * events["cosines"][order])
        self.tilt = tilt / tilt.mean()

    def spectra(self, data, simulation, means):
        """By measurement and method, from these copies of the events. The data were drawn about `means`."""
        products, spectra = entry_products(self.matrices, simulation), {}

        def with_simulation(sums):
            true = means @ self.matrices[sums.level[0], TRUTH]
            columns = np.arange(len(true))
            response, features = self.responses[sums.level].simulation(simulation)
            selected = moments(self.vectors[sums.level], simulation)
            return replace(
                sums,
                simulation=response,
                further=sums.further._replace(simulation=selected, cells=features),
                products=sums.products._replace(simulation=products, expected=products),
                expected_products=products.block(sums.level, sums.level),
                true_data=Cells(0 * columns, columns, columns >= 0, np.array([true, true])),
            )

        for name, task in resampled(self.result, self.matrices, self.vectors, data).items():
            sums = OnDemand(list(task.sums), lambda method, task=task: with_simulation(task.sums[method]))
            for method, outcome in evaluate(replace(task, sums=sums), list(sums), {}).items():
                spectra[name, method] = outcome.events
        return spectra


def derived(spectra):
    """What is tested."""
    pions, cosine = spectra["pions", "isigma"], spectra["cosine", "isigma"]
    return {
        "π⁺/π⁻": pions.where(pdg=211) / pions.where(pdg=-211),
        "hadrons": spectra["hadrons", "isigma"],
        "p_T flow": spectra["flow", "isigma"],
        "Σ cos φ": cosine,
        "⟨cos φ⟩": cosine / spectra["hadrons", "isigma"],
        "el − isigma": spectra["events", "el"] - spectra["events", "isigma"],
    }


class Verdict(NamedTuple):
    ratios: np.ndarray  # each bin's scatter over its stated error
    pulls: np.ndarray  # each bin's mean distance from the truth, in that error
    shifts: np.ndarray  # each bin's mean shift that takes the reweighting back, in that error
    chi2: float  # per bin, about the mean of the experiments


def verdict(spectra, sources):
    values = np.array([spectrum.values for spectrum in spectra])
    covariances = np.array([sum(spectrum.covariances[name] for name in sources) for spectrum in spectra])
    errors, residuals = np.sqrt(covariances.mean(axis=0).diagonal()), values - values.mean(axis=0)
    chi2 = (residuals * np.linalg.solve(covariances, residuals[..., None])[..., 0]).sum(axis=1)
    return Verdict(
        values.std(axis=0, ddof=1) / errors,
        (values.mean(axis=0) - spectra[0].truth) / errors,
        np.mean([spectrum.shifts["reweighting"] for spectrum in spectra], axis=0) / errors,
        chi2.sum() / (len(values) - 1) / values.shape[1],
    )


def experiments(pool, drawn, count=200, share=0.5, seed=1):
    """Each `derived` spectrum of every experiment. What is not `drawn` is the same in all of them."""
    random, means, every = np.random.default_rng(seed), share * pool.tilt, {}
    data, simulation = random.poisson(means).astype(float), np.ones(len(means))
    for _ in range(count):
        if "data" in drawn:
            data = random.poisson(means).astype(float)
        if "simulation" in drawn:
            simulation = random.poisson(1, len(means)).astype(float)
        for name, spectrum in derived(pool.spectra(data, simulation, means)).items():
            # Plain matrices, so that the experiment's Jacobians and products can be freed.
            every.setdefault(name, []).append(replace(spectrum, covariances=dict(spectrum.covariances)))
    return every


def chi2_between_methods(differences):
    """Per bin, as `disfw.compare` gives it, for each experiment."""
    return np.array([(fit := disfw.compare(each, 0)).chi2 / fit.ndf for each in differences])


def report(pool, count):
    print("| Drawn | Spectrum | Bins | Scatter/error | Range | χ²/bin | Mean pull | Without |")
    for drawn in (["data"], ["simulation"], ["data", "simulation"]):
        every = experiments(pool, drawn, count)
        for name, spectra in every.items():
            ratios, pulls, shifts, chi2 = verdict(spectra, [SOURCES[each] for each in drawn])
            scatter = f"{np.median(ratios):.2f} | {ratios.min():.2f} to {ratios.max():.2f} | {chi2:.2f}"
            biases = [f"{np.median(p):+.2f}, {p[abs(p).argmax()]:+.2f}" for p in (pulls, pulls + shifts)]
            bias = " | ".join(biases if "data" in drawn else ["", ""])
            print(f"| {' and '.join(drawn)} | {name} | {len(ratios)} | {scatter} | {bias} |", flush=True)
    chi2 = chi2_between_methods(every["el − isigma"])
    print(f"χ²/bin between the methods: {chi2.mean():.3f} ± {chi2.std() / np.sqrt(count):.3f}")
    mean = every["⟨cos φ⟩"][0]
    print("⟨cos φ⟩ in the data:", mean.truth.round(3), "and in the simulation:", mean.simulation.round(3))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--file", help="stored events that have passed the detector, in place of simulating")
    parser.add_argument("--experiments", type=int, default=200)
    arguments = parser.parse_args()
    described = disfw.Analysis.from_file(Path(__file__).with_name("arithmetic.toml"))
    if arguments.file:
        described = described.replace(samples={"simulation": {"files": arguments.file}})
    report(Pool(described), arguments.experiments)
