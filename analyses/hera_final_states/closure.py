"""One of the twelve files with only a detector and methods added, unfolded and set beside its truth."""

from pathlib import Path

import numpy as np

import dis_framework as disfw

FILE = Path(__file__).with_name("H1_2013_I1217865.toml")


def with_detector(events=None, data=None):
    """The data are a quarter of the simulation, or as many events with other options of the generator."""
    analysis = disfw.Analysis.from_file(FILE)
    simulate = dict(analysis.samples["pythia"].simulate) | ({"events": events} if events else {})
    samples = {"pythia": {"simulate": simulate, "detector": "h1"}}
    if data:
        samples["data"] = {"simulate": simulate | data, "detector": "h1", "role": "data"}
        analysis = analysis.replace(accept=["balances"])  # other hadrons show in them, and would stop the run
    return analysis.replace(samples=samples, methods=["el"])


def pulls(result):
    """Of every reported bin, as (unfolded − true) / error."""
    spectra = [result[name, "el"].spectrum for name in result.analysis.measurements]
    return np.concatenate([(each.values - each.truth) / each.errors for each in spectra])


if __name__ == "__main__":
    print("| Data | Bins | Mean pull | R.m.s. | Largest |\n|---|---|---|---|---|")
    for label, data in (("A quarter of the simulation", None), ("Vincia", {"shower": "vincia"})):
        own = pulls(disfw.run(with_detector(data=data)))
        rms = np.sqrt(np.mean(own**2))
        print(f"| {label} | {len(own)} | {own.mean():.2f} | {rms:.2f} | {abs(own).max():.1f} |")
