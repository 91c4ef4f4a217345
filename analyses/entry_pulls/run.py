"""Pseudo-experiments with a tilted truth, for the per-hadron and per-jet measurements of an analysis file.

Each one counts every simulated event a Poisson number of times, and is unfolded as data are.
"""

import argparse
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.sparse import csr_array

import dis_framework as disfw
from dis_framework.fill.binned_entries import entries_at
from dis_framework.fill.rows import Rows
from dis_framework.fill.slices import TRUTH
from dis_framework.measure.binned.layout import Cells
from dis_framework.measure.spectra.entry_covariance import EntryProducts
from dis_framework.results.evaluation import evaluate
from dis_framework.results.steps.cross_sections import Conversion
from dis_framework.results.sums.signs import flat_indices
from dis_framework.support.on_demand import OnDemand


def tilts(events):
    """Steeper in x and flatter in Q²; and on top of that, harder leading hadrons and broader events."""
    truth, leading = events.truth, np.zeros(len(events))
    np.maximum.at(leading, truth.hadrons.owner, truth.hadrons["energy"] - truth.hadrons["pz"])
    kinematic = truth["x"] ** -0.1 * truth["q2"] ** 0.15
    shape = np.exp(0.8 * leading / truth["hfs_sigma"] + 0.4 * np.minimum(truth["tau1b"], 1))
    return {"kinematic": kinematic, "hadronic": kinematic * shape}


class Recorder:
    """A filler that keeps the bins in which each event has entries."""

    varied = False

    def declare(self, plan):
        return {}

    def fill(self, batch, sums):
        analysis, key = batch.plan.analysis, batch.events.key
        sums.keep(("events",), Rows({"key": key, **tilts(batch.events)}))
        for name, bins in batch.plan.bins.items():
            for label in [*analysis.methods_of(name), TRUTH]:
                entries = entries_at(batch, name, label)
                columns = {
                    "key": key[entries.event],
                    "place": entries.places(len(bins.truth if label == TRUTH else bins.reco)),
                    "size": np.ones(len(entries.event)) if entries.weight is None else abs(entries.weight),
                }
                sums.keep(("bins", name, label), Rows({n: c[entries.counted] for n, c in columns.items()}))


def entry_products(matrices, copies):
    """Σ n nᵀ over so many copies of each event. Only the blocks that a spectrum asks for are worked out."""
    pairs = [(a, b) for a in matrices for b in matrices]
    block = cache(lambda pair: matrices[pair[0]].T @ (matrices[pair[1]] * copies[:, None]))
    return EntryProducts(object(), OnDemand(pairs, block))


def resampled(result, matrices, copies):
    """Each measurement's task, with data that are the simulated events, each as often as `copies` says."""
    products = entry_products(matrices, copies)

    def with_data(sums):
        counts, level = copies @ matrices[sums.level], sums.level
        no_truth = np.full(len(counts), len(sums.bins.truth) + 2)
        data = Cells(np.arange(len(counts)), no_truth, no_truth < 0, np.array([counts, counts]))
        changes = {"products": sums.products._replace(data=products), "true_data": None, "is_absolute": False}
        return replace(sums, data=data, data_products=products.block(level, level), **changes)

    def as_data(task):
        return replace(
            task,
            sums=OnDemand(list(task.sums), lambda method: with_data(task.sums[method])),
            options=task.options._replace(is_projection=False),
            conditions=replace(task.conditions, is_projection=False, luminosity=None),
            conversion=Conversion(task.conversion.binning, task.conversion.points),
            events=task.events and as_data(task.events),
        )

    return {name: as_data(result.task(name)) for name in result.analysis.measurements}


@dataclass
class Pulls:
    values: np.ndarray  # (experiments, bins)
    chi2: np.ndarray  # per bin, of each experiment

    def __str__(self):
        count, bins = self.values.shape
        means, widths = self.values.mean(axis=0), self.values.std(axis=0, ddof=1)
        off = max(abs(means).max() * np.sqrt(count), abs(widths - 1).max() * np.sqrt(2 * count))
        pooled = f"{self.values.mean():+.2f} | {self.values.std():.2f} | {self.chi2.mean():.2f}"
        return f"{bins} | {pooled} | {off:.1f}"


def recorded(analysis):
    """The result, each level's counts as a matrix of events by bins, and each event's tilts."""
    fillers = {"kept": Recorder(), **analysis.fillers}
    result = disfw.run(analysis.replace(systematics={}, fillers=fillers, projection={"luminosity": 1}))
    (sums,) = (own["kept"]["nominal"] for own in result.sums.values())
    events = sums["events"].columns
    order, matrices = np.argsort(events["key"]), {}
    for name in analysis.measurements:
        bins = result.task(name).sums[analysis.methods_of(name)[0]].bins
        for label in [*analysis.methods_of(name), TRUTH]:
            rows, binning = sums["bins"][name][label].columns, bins.truth if label == TRUTH else bins.reco
            event = np.searchsorted(events["key"][order], rows["key"])
            cells = event, flat_indices(binning, rows["place"])
            matrices[name, label] = csr_array((rows["size"], cells), (len(order), len(binning) + 3))
    weights = {name: column[order] for name, column in events.items() if name != "key"}
    return result, matrices, weights


def true_values(result, matrices, means, name, spectrum):
    """In the bins of a spectrum, by plain sums over the tilted events."""

    def counts(measurement):
        binning = result.analysis.measurements[measurement].truth
        centres = spectrum.binning.centres[:, [spectrum.binning.names.index(n) for n in binning.names]]
        return (means @ matrices[measurement, TRUTH])[binning.index(*centres.T)]

    if (other := result.analysis.measurements[name].per_event) is None:
        return counts(name)
    shared = result.analysis.measurements[other].truth.names
    own = [axis for axis, quantity in enumerate(spectrum.binning.names) if quantity not in shared]
    return (
        counts(name) / counts(other) / (spectrum.binning.upper - spectrum.binning.lower)[:, own].prod(axis=1)
    )


def pulls(result, matrices, tilt, methods, experiments=200, share=0.25, seed=1):
    """By measurement and method. The data have `share` times the simulation's events."""
    means, random, rows = share * tilt / tilt.mean(), np.random.default_rng(seed), {}
    for _ in range(experiments):
        tasks = resampled(result, matrices, random.poisson(means).astype(float))
        for name in (name for name, m in result.analysis.measurements.items() if m.counts_entries):
            wanted = [*tasks[name].sums, "best"] if "best" in methods else methods
            outcomes = evaluate(tasks[name], wanted, {})
            for method in methods:
                spectrum = outcomes[method].spectrum
                covariance = spectrum.covariances["data"]
                residuals = spectrum.values - true_values(result, matrices, means, name, spectrum)
                chi2 = residuals @ np.linalg.solve(covariance, residuals) / len(residuals)
                rows.setdefault((name, method), []).append((residuals / np.sqrt(covariance.diagonal()), chi2))
    return {key: Pulls(*map(np.array, zip(*each, strict=True))) for key, each in rows.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("analysis")
    parser.add_argument("--file", help="stored generator-level events, in place of simulating them")
    parser.add_argument("--experiments", type=int, default=200)
    parser.add_argument("--methods", nargs="+", default=["isigma", "best"])
    arguments = parser.parse_args()
    described = disfw.Analysis.from_file(arguments.analysis)
    if arguments.file:
        detector = described.samples["simulation"].detector
        described = described.replace(samples={"simulation": {"files": arguments.file, "detector": detector}})
    *sums, tilted = recorded(described)
    print("| Tilt | Measurement | Method | Bins | Mean pull | Width | χ²/bin | Worst bin |")
    for kind, weight in tilted.items():
        for key, outcome in pulls(*sums, weight, arguments.methods, arguments.experiments).items():
            print(f"| {kind} | {' | '.join(key)} | {outcome} |", flush=True)
