"""Pythia's two showers beside the measurements of H1 and ZEUS, each at the energy of its data."""

import argparse
import math
from itertools import pairwise
from pathlib import Path

import numpy as np
from run import histograms, joined
from tables import TABLES, d

import dis_framework as disfw

SHOWERS = {"pythia": "default", "vincia": "vincia"}
AT_820 = ("H1_1994_I372350", "H1_1997_I445116", "H1_2000_I503947", "ZEUS_2000_I524911")
BEAMS = {"27.5x820,e+": AT_820, "27.5x920,e+": [name for name in TABLES if name not in AT_820]}
SLICES = (2, 5, 20, 120, 1000, math.inf)  # in Q²


def predictions(shower, count):
    """By Rivet's paths, from so many events in each slice of Q² at each energy."""
    spectra = {}
    for beams, names in BEAMS.items():
        options = {"generator": "pythia", "events": count, "shower": shower, "isr": False, "fsr": False}
        samples = {
            f"from {low}": {"simulate": options | {"q2_min": low, "q2_max": high}}
            for low, high in pairwise(SLICES)
        }
        spectra |= histograms(disfw.run(joined(samples, names, beams=beams)), names)
    return spectra


def measured(path, reference):
    return disfw.read_yoda(reference / f"{path.split('/')[1]}.yoda.gz", f"/REF{path}")


def beside(path, predicted, reference):
    """Rows of the measured values, the predicted ones and the error of their difference, bin by bin."""
    data = measured(path, reference)
    scale = 1 / predicted.values.sum() if "H1_2006" in path else 1  # those data add up to 1
    ours, theirs = np.nonzero(
        np.isclose(predicted.binning.lower, data.binning.lower.T, rtol=1e-6, atol=1e-12)
    )
    errors = np.hypot(data.errors[theirs], scale * predicted.errors[ours])
    rows = np.array([data.values[theirs], scale * predicted.values[ours], errors])
    return rows[:, np.isfinite(rows).all(axis=0) & (rows[0] != 0) & (errors > 0)]


def summary(paths, spectra, reference):
    """The number of bins, the median of prediction over data, and χ² per bin without correlations."""
    data, predicted, errors = np.hstack([beside(path, spectra[path], reference) for path in paths])
    return len(data), np.median(predicted / data), np.mean(((predicted - data) / errors) ** 2)


def jet_cross_sections(paths, showers, reference):
    """A table of dσ/dQ² in pb/GeV², summed over the bins in p_T. The predictions' errors are statistical."""
    edges = (5.5, 8, 11, 16, 22, 30, 42, 60, 80)
    print("\n| Q² [GeV²] | H1 | `pythia` | Vincia |\n" + "|---" * 4 + "|")
    for path, (low, high) in zip(paths, pairwise(edges), strict=True):
        cells = []
        for spectrum in (measured(path, reference), *(spectra[path] for spectra in showers.values())):
            widths = spectrum.binning.sizes
            cells.append(
                f"{spectrum.values @ widths:.1f} ± {np.sqrt(widths @ spectrum.covariance @ widths):.1f}"
            )
        print(f"| {low}–{high} | {' | '.join(cells)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference", type=Path, help="the folder with Rivet's NAME.yoda.gz")
    parser.add_argument("--events", type=int, default=40_000, help="in each of ten slices, for each shower")
    parser.add_argument("-o", "--output", type=Path, default=Path(), help="for pythia.yoda and vincia.yoda")
    given = parser.parse_args()
    showers = {label: predictions(shower, given.events) for label, shower in SHOWERS.items()}
    for label, spectra in showers.items():
        disfw.export_yoda(spectra, given.output / f"{label}.yoda")

    print("| Data | Bins | `pythia` / data | χ² / bins | Vincia / data | χ² / bins |\n" + "|---" * 6 + "|")
    for name in TABLES:
        paths = [path for path in showers["pythia"] if path.startswith(f"/{name}/")]
        summaries = [summary(paths, spectra, given.reference) for spectra in showers.values()]
        cells = " | ".join(f"{ratio:.2f} | {chi2:.1f}" for _, ratio, chi2 in summaries)
        print(f"| {name} | {summaries[0][0]} | {cells} |")
    jet_cross_sections([f"/H1_2016_I1496981/{key}" for key in d(1, 8)], showers, given.reference)


if __name__ == "__main__":
    main()
