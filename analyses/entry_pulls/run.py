"""Pseudo-experiments with a tilted truth, for the per-hadron and per-jet measurements of an analysis file.

Each one counts every simulated event a Poisson number of times, and is unfolded as data are.
"""

import argparse
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

import dis_framework as disfw
from dis_framework.fill.binned_entries import entries_at
from dis_framework.fill.features import feature_names, measured_features, true_features
from dis_framework.fill.rows import Rows
from dis_framework.fill.slices import TRUTH
from dis_framework.measure.binned.further import Moments
from dis_framework.measure.binned.layout import Cells
from dis_framework.measure.spectra.entry_covariance import EntryProducts
from dis_framework.results.evaluation import evaluate
from dis_framework.results.steps.cross_sections import Conversion
from dis_framework.results.sums.signs import flat_indices
from dis_framework.support.on_demand import OnDemand


def tilts(events):
    """Steeper in x and flatter in Q²; and on top of that, other shapes or other kinds of hadrons."""
    truth, leading = events.truth, np.zeros(len(events))
    np.maximum.at(leading, truth.hadrons.owner, truth.hadrons["energy"] - truth.hadrons["pz"])
    kinematic = truth["x"] ** -0.1 * truth["q2"] ** 0.15
    shape = np.exp(0.8 * leading / truth["hfs_sigma"] + 0.4 * np.minimum(truth["tau1b"], 1))
    hadrons = truth.hadrons
    charged = hadrons.sum((hadrons["energy"] - hadrons["pz"]) * (hadrons["charge"] != 0)) / truth["hfs_sigma"]
    return {
        "none": np.ones(len(events)),
        "kinematic": kinematic,
        "hadronic": kinematic * shape,
        "charge": kinematic * np.exp(0.6 * charged),  # which is none of the reweighting's features
    }


class Recorder:
    """A filler that keeps the bins in which each simulated event has entries, and its features."""

    varied = False

    def declare(self, plan):
        return {}

    def fill(self, batch, sums):
        if batch.plan.slice.role == "data":
            return
        analysis, key = batch.plan.analysis, batch.events.key
        sums.keep(("events",), Rows({"key": key, **tilts(batch.events)}))
        for name, bins in batch.plan.bins.items():
            for label in [*analysis.methods_of(name), TRUTH]:
                entries = entries_at(batch, name, label)
                columns = {
                    "key": key[entries.event],
                    "place": entries.places(bins.truth if label == TRUTH else bins.reco),
                    "size": np.ones(len(entries.event)) if entries.weight is None else abs(entries.weight),
                }
                sums.keep(("bins", name, label), Rows({n: c[entries.counted] for n, c in columns.items()}))
            for method in analysis.methods_of(name):
                names, selected = feature_names(batch.plan, name), batch.selected(method, name)
                features = [*measured_features(batch, method, names), *true_features(batch.truth, names)]
                columns = {f"{n:02}": row[selected] for n, row in enumerate([np.ones(len(key)), *features])}
                sums.keep(("features", name, method), Rows({"key": key[selected], **columns}))


def entry_products(matrices, copies):
    """Σ n nᵀ over so many copies of each event. Only the blocks that a spectrum asks for are worked out."""
    pairs = [(a, b) for a in matrices for b in matrices]
    block = cache(lambda pair: matrices[pair[0]].T @ (matrices[pair[1]] * copies[:, None]))
    return EntryProducts(object(), OnDemand(pairs, block))


def moments(vectors, copies):
    """Of so many copies of each event. One that is not selected has a vector of zeros."""
    return Moments(vectors * copies @ vectors.T, copies @ vectors[0])


def resampled(result, matrices, vectors, copies):
    """Each measurement's task, with data that are the simulated events, each as often as `copies` says."""
    products = entry_products(matrices, copies)

    def with_data(sums):
        counts, level = copies @ matrices[sums.level], sums.level
        no_truth = np.full(len(counts), len(sums.bins.truth) + 2)
        data = Cells(np.arange(len(counts)), no_truth, no_truth < 0, np.array([counts, counts]))
        changes = {"products": sums.products._replace(data=products), "true_data": None, "is_absolute": False}
        measured = vectors[level][: len(sums.further.data.products)]
        changes["further"] = sums.further._replace(data=moments(measured, copies))
        return replace(sums, data=data, data_products=products.block(level, level), **changes)

    def as_data(task):
        return replace(
            task,
            sums=OnDemand(list(task.sums), lambda method: with_data(task.sums[method])),
            conditions=replace(task.conditions, luminosity=None),
            conversion=Conversion(task.conversion.binning, task.conversion.points),
            events=task.events and as_data(task.events),
        )

    return {name: as_data(result.task(name)) for name in result.analysis.measurements}


class Pulls(NamedTuple):
    values: np.ndarray  # (experiments, bins)
    chi2: np.ndarray  # per bin, of each experiment

    @classmethod
    def of(cls, residuals, covariances):
        chi2 = (residuals * np.linalg.solve(covariances, residuals[..., None])[..., 0]).mean(axis=1)
        return cls(residuals / np.sqrt(covariances.diagonal(axis1=1, axis2=2)), chi2)

    def __str__(self):
        return f"{abs(self.values.mean(axis=0)).max():.2f}, {self.chi2.mean():.2f}"


class Experiments(NamedTuple):
    """Each field has one row for each experiment."""

    residuals: np.ndarray  # from the truth
    shifts: np.ndarray  # which take the reweighting back
    statistical: np.ndarray  # the data's covariance

    @property
    def total(self):
        return self.statistical + self.shifts[:, :, None] * self.shifts[:, None, :]

    @property
    def pulls(self):
        return Pulls.of(self.residuals, self.total)

    def __str__(self):
        pulls, plain = self.pulls, self.residuals + self.shifts
        others = f"{Pulls.of(plain, self.statistical)} | {Pulls.of(plain, self.total)}"
        pooled = f"{pulls.values.mean():+.2f} | {pulls.values.std():.2f}"
        growth = np.sqrt(1 + self.shifts**2 / self.statistical.diagonal(axis1=1, axis2=2)).mean(axis=0) - 1
        return f"{plain.shape[1]} | {others} | {pulls} | {pooled} | {growth.mean():.0%}, {growth.max():.0%}"


def recorded(analysis):
    """The result, each level's counts as a matrix of events by bins, and each event's features and tilts."""
    fillers = {"kept": Recorder(), **analysis.fillers}
    # Only a run with data is reweighted. Each experiment puts its own in their place.
    samples = {**analysis.samples, "data": dict(analysis.samples["simulation"]) | {"role": "data"}}
    accepted = ["copies", *analysis.accept]
    result = disfw.run(analysis.replace(samples=samples, systematics={}, fillers=fillers, accept=accepted))
    sums = result.sums["simulation"]["kept"]["nominal"]
    events = sums["events"].columns
    order, matrices, vectors = np.argsort(events["key"]), {}, {}
    for name in analysis.measurements:
        bins = result.task(name).sums[analysis.methods_of(name)[0]].bins
        for label in [*analysis.methods_of(name), TRUTH]:
            rows, binning = sums["bins"][name][label].columns, bins.truth if label == TRUTH else bins.reco
            event = np.searchsorted(events["key"][order], rows["key"])
            cells = event, flat_indices(binning, rows["place"])
            matrices[name, label] = csr_array((rows["size"], cells), (len(order), len(binning) + 3))
        for method in analysis.methods_of(name):
            rows = dict(sorted(sums["features"][name][method].columns.items()))
            selected = np.searchsorted(events["key"][order], rows.pop("key"))
            vectors[name, method] = np.zeros((len(rows), len(order)))
            vectors[name, method][:, selected] = list(rows.values())
    weights = {name: column[order] for name, column in events.items() if name != "key"}
    return result, matrices, vectors, weights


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


def experiments(result, matrices, vectors, tilt, methods, count=200, share=0.25, seed=1):
    """By measurement and method. The data have `share` times the simulation's events."""
    means, random, rows = share * tilt / tilt.mean(), np.random.default_rng(seed), {}
    for _ in range(count):
        tasks = resampled(result, matrices, vectors, random.poisson(means).astype(float))
        for name in (name for name, m in result.analysis.measurements.items() if m.counts_entries):
            wanted = [*tasks[name].sums, "best"] if "best" in methods else methods
            outcomes = evaluate(tasks[name], wanted, {})
            for method in methods:
                spectrum = outcomes[method].spectrum
                residuals = spectrum.values - true_values(result, matrices, means, name, spectrum)
                row = residuals, spectrum.shifts["reweighting"], spectrum.covariances["data"]
                rows.setdefault((name, method), []).append(row)
    return {key: Experiments(*map(np.array, zip(*each, strict=True))) for key, each in rows.items()}


def report_tilts(analysis, methods, count):
    *sums, tilted = recorded(analysis)
    print("| Tilt | Measurement | Method | Bins | Without | Error only | Default | Mean | Width | Growth |")
    for kind, weight in tilted.items():
        for key, outcome in experiments(*sums, weight, methods, count).items():
            print(f"| {kind} | {' | '.join(key)} | {outcome} |", flush=True)


def report_vincia(analysis, methods):
    """One run whose data come from another shower, against their own truth."""
    sample = analysis.samples["simulation"]
    simulate = {"generator": "pythia", "events": sample.simulate.events, **sample.simulate.options}
    data = {"role": "data", "simulate": simulate | {"shower": "vincia"}, "detector": sample.detector}
    result = disfw.run(analysis.replace(samples={"simulation": sample, "data": data}, systematics={}))
    print("| Measurement | Method | Bins | Without | Default | Shift |")
    for name in (name for name, m in analysis.measurements.items() if m.counts_entries):
        for method in methods:
            spectrum = result[name, method].spectrum
            residuals, shift = spectrum.values - spectrum.truth, spectrum.shifts["reweighting"]
            sizes = [
                np.sqrt(np.mean((d / spectrum.truth) ** 2)) for d in (residuals + shift, residuals, shift)
            ]
            print(f"| {name} | {method} | {len(shift)} | {' | '.join(f'{size:.2%}' for size in sizes)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("analysis")
    parser.add_argument("--file", help="stored generator-level events, in place of simulating them")
    parser.add_argument("--experiments", type=int, default=200)
    parser.add_argument("--methods", nargs="+", default=["isigma", "best"])
    parser.add_argument("--vincia", action="store_true", help="take data from that shower, in place of tilts")
    arguments = parser.parse_args()
    described = disfw.Analysis.from_file(arguments.analysis)
    if arguments.vincia and arguments.file:
        parser.error("--vincia simulates both samples; leave out --file")
    if arguments.file:
        detector = described.samples["simulation"].detector
        described = described.replace(samples={"simulation": {"files": arguments.file, "detector": detector}})
    if arguments.vincia:
        report_vincia(described, arguments.methods)
    else:
        report_tilts(described, arguments.methods, arguments.experiments)
