"""Check the projection's errors against pseudo-experiments: Poisson weights on its own simulated events.

Each pseudo-experiment draws how often every simulated event occurs, fills each method's histogram with those
same numbers, and unfolds it anew. So the methods share their events, as they would in data. The check takes
the classical methods, with each event in one bin.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import dis_framework as disfw
from dis_framework.results.steps.inputs import set_up

MEASUREMENT = "sigma_r"


def simplified(analysis, *, learned=False, spread=False, generator=False, calibrate=False):
    """The study with only some of its parts."""
    return analysis.replace(
        methods=[method for method in analysis.methods if learned or method.name not in ("kf", "dnn")],
        samples={n: s for n, s in analysis.samples.items() if generator or s.role != "alternative"},
        systematics={n: s for n, s in analysis.systematics.items() if generator or s.kind != "generator"},
        measurements={MEASUREMENT: dict(analysis.measurements[MEASUREMENT]) | {"spread": spread}},
        calibrate=calibrate,
    )


def simulated(analysis, size=1.0, seed=0):
    """Each sample's events, by name. `size` scales their number, and `seed` is added to their seeds."""
    events = {}
    for name, sample in analysis.samples.items():
        count, generator, options = sample.simulate.events, sample.simulate.generator, sample.simulate.options
        made = disfw.simulate(
            round(size * count),
            analysis.beams,
            generator=generator,
            detector=sample.detector,
            seed=sample.seed + seed,
            **options,
        )
        events[name] = made.with_columns(particles=None, true_particles=None)
    return events


def run_on(analysis, events):
    samples = {
        name: {"events": events[name], "role": sample.role} for name, sample in analysis.samples.items()
    }
    return disfw.run(analysis.replace(samples=samples), executor="iterative")


def rows_of(result, events, method):
    """Each event's bin in the method's measured histogram, or −1, with the cuts applied here afresh."""
    analysis = result.analysis
    found = {label: disfw.reconstruct(events, label) for label in analysis.labels}

    def values(quantity):
        label, _, name = quantity.rpartition(".")
        own = found[label or method]
        if name in ("x", "y", "q2"):
            return getattr(own, name)
        return events.measured[name] if name in events.measured else disfw.observe(name, own, events.measured)

    selected = found[method].valid
    for quantity, (low, high) in analysis.cuts(method, MEASUREMENT):
        selected = selected & (values(quantity) >= low) & (values(quantity) < high)
    layout = set_up(result.task(MEASUREMENT).sums[method]).layout  # it joins the sparse bins
    rows = layout.row_places[layout.reco.index(*(values(name)[selected] for name in layout.reco.names))]
    every = np.full(len(events), -1)
    every[selected] = rows
    return every


def pseudo_experiments(result, events, count=200, seed=0):
    """By method and for "best": the unfolded events in the reported bins, of shape (experiments, bins)."""
    outcomes, rng = result.outcomes(MEASUREMENT), np.random.default_rng(seed)
    rows = np.hstack([[rows_of(result, sample, method) for method in outcomes] for sample in events.values()])
    weights = [np.full(len(e), result.luminosity * e.origin.cross_section / len(e)) for e in events.values()]
    # Events that every method puts in the same bins need only one Poisson number between them.
    kinds, kind = np.unique(rows, axis=1, return_inverse=True)
    expected = np.bincount(kind, np.concatenate(weights))
    drawn, found = rng.poisson(expected, (count, len(expected))), {}
    for (method, outcome), row in zip(outcomes.items(), kinds, strict=True):
        size = len(outcome.measured.values)
        nominal, *histograms = (np.bincount(row + 1, n, size + 1)[1:] for n in (expected, *drawn))
        np.testing.assert_allclose(nominal, outcome.measured.values, rtol=1e-6)
        known = {
            name: disfw.Background(disfw.Counts(b.values, 0 * b.values))
            for name, b in outcome.backgrounds.items()
        }
        unfolded = (disfw.unfold(disfw.Counts(h, h), outcome.response, backgrounds=known) for h in histograms)
        found[method] = np.array([each.values[outcome.reported] for each in unfolded])
    best = result[MEASUREMENT, "best"]
    places = [place_of(best.events, number, outcomes[m].events) for number, m in enumerate(best.methods)]
    columns = [found[method][:, place] for method, place in zip(best.methods, places, strict=True)]
    return found | {"best": np.transpose(columns)}


def place_of(spectrum, number, other):
    """Where another spectrum has a bin of this one, or None."""
    same = np.flatnonzero((other.binning.lower == spectrum.binning.lower[number]).all(axis=1))
    return same[0] if len(same) else None


@dataclass(frozen=True)
class Verdict:
    """Pseudo-experiments against the covariance of what they vary, which is the data."""

    spectrum: disfw.Spectrum
    values: np.ndarray

    @property
    def pulls(self):
        return (self.values - self.spectrum.values) / self.spectrum.statistical_errors

    @property
    def scatter(self):
        """Over the stated error, with all bins pooled."""
        return float(np.sqrt(self.pulls.var(axis=0, ddof=1).mean()))

    @property
    def worst(self):
        """How many standard errors the worst bin's scatter, and the worst bin's mean, are off."""
        count = len(self.values)
        width = np.abs(self.pulls.std(axis=0, ddof=1) - 1).max() * np.sqrt(2 * (count - 1))
        return float(width), float(np.abs(self.pulls.mean(axis=0)).max() * np.sqrt(count))

    @property
    def correlation(self):
        errors = self.spectrum.statistical_errors
        return self.spectrum.covariances["data"] / np.outer(errors, errors)

    @property
    def chi2_per_bin(self):
        """With the full covariance."""
        return float(np.mean(self.pulls.T * np.linalg.solve(self.correlation, self.pulls.T)))

    def between(self, methods):
        """The found correlations between bins of different methods over the stated ones, and its error.

        They are weak, so χ² hardly feels them.
        """
        pairs = np.triu(np.array(methods) != np.array(methods)[:, None])
        stated, found = self.correlation[pairs], np.corrcoef(self.values.T)[pairs]
        return float(found @ stated / (stated @ stated)), float((len(self.values) * stated @ stated) ** -0.5)


def excess_of_best(result):
    """For each bin of "best", its total error over the least of any single method."""
    best, singles = (
        result[MEASUREMENT, "best"].spectrum,
        [o.spectrum for o in result.outcomes(MEASUREMENT).values()],
    )
    least = [
        min(s.errors[place] for s in singles if (place := place_of(best, number, s)) is not None)
        for number in range(len(best.values))
    ]
    return best.errors / least


def scaling(result, factor):
    """The median bin's data error after the luminosity is multiplied, over what 1/√L would make it."""
    other = result.redo(projection={"luminosity": factor * result.luminosity})
    one, two = (each[MEASUREMENT, "best"].spectrum for each in (result, other))
    medians = [np.median(s.statistical_errors / s.values) for s in (one.matching(two), two.matching(one))]
    return float(medians[1] / medians[0] * np.sqrt(factor))


def report(result, events):
    print("| Method | Bins | Scatter/error | Worst bin: scatter, mean | χ²/bin |\n|---|---|---|---|---|")
    for method, values in pseudo_experiments(result, events).items():
        verdict = Verdict(result[MEASUREMENT, method].events, values)
        worst = ", ".join(f"{each:.1f}" for each in verdict.worst)
        cells = (
            f"`{method}`",
            values.shape[1],
            f"{verdict.scatter:.2f}",
            worst,
            f"{verdict.chi2_per_bin:.2f}",
        )
        print("|", " | ".join(map(str, cells)), "|")
    ratio, error = verdict.between(result[MEASUREMENT, "best"].methods)
    print(f"correlations between methods in best, found over stated: {ratio:.2f} ± {error:.2f}")
    print(f"best over the best single method, in the worst bin: {excess_of_best(result).max():.3f}")
    for factor in (0.01, 0.1, 10):
        print(f"data error over 1/√L at {factor:g} times the luminosity: {scaling(result, factor):.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=float, default=1.0, help="scales the number of simulated events")
    study = simplified(disfw.Analysis.from_file(Path(__file__).with_name("analysis.toml")))
    sample = simulated(study, parser.parse_args().size)
    report(run_on(study, sample), sample)
