"""Pseudo-experiments for the multiplicities and asymmetries of identified hadrons."""

import argparse
import runpy
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from iminuit import Minuit

import dis_framework as disfw

toy = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("toy.py"))))

SIVERS, COLLINS, CAHN = "UT sin(phi-phi_s)", "UT sin(phi+phi_s)", "UU cos(phi)"
KAONS = 0.5  # in the data, over the simulation
HOLE = (0.3, 1.8)
CUTS = {"y": [0.1, 0.9], "q2": {"min": 12}}
X = [0.003, 0.015, 0.3]
BINS = {"z": [0.1, 0.2, 0.4, 0.8], "x": X, "species": ["pi+", "pi-", "K+", "K-"]}


def amplitudes(pdg, z):
    sign = np.where(abs(pdg) == 211, 1, -1)
    return {SIVERS: 0.4 * z * sign, COLLINS: 0.15 * sign * np.sign(pdg), CAHN: np.full(len(z), -0.2)}


def modulation(spin, hadrons):
    a, phi, phi_s = amplitudes(hadrons.pdg, hadrons.z), hadrons.phi, hadrons.phi_s
    return a[CAHN] * np.cos(phi) + spin * (a[SIVERS] * np.sin(phi - phi_s) + a[COLLINS] * np.sin(phi + phi_s))


def experiment(seed, states, asymmetries, modulation=modulation, **detector):
    """The outcome for new data and a new simulation, and the true hadrons of each spin state."""
    events = sum(states.values())
    samples, hadrons = {"mc": {"events": toy.generate(2 * events, 3 * seed, **detector)[0]}}, {}
    for number, (spin, mean) in enumerate(states.items(), 1):
        count = np.random.default_rng([seed, number]).poisson(mean)
        data, hadrons[spin] = toy.generate(
            count, 3 * seed + number, partial(modulation, spin), KAONS, **detector
        )
        samples[f"data{number}"] = {
            "events": data,
            "role": "data",
            "luminosity": mean / data.origin.cross_section,
            "polarisation": {"hadron": spin, "direction": "vertical"},
        }
    measurements = {
        "events": {"truth": {"x": X}},
        "hadrons": {"per": "hadron", "per_event": "events", "truth": BINS, "asymmetries": asymmetries},
    }
    settings = {"selection": CUTS, "phase_space": CUTS, "measurements": measurements, "studies": False}
    return disfw.run(disfw.Analysis(methods=["el"], samples=samples, **settings))["hadrons", "el"], hadrons


def pulls_of(outcome):
    """Against the toy's own formulas, by quantity and bin."""
    binning = outcome.events.binning
    low, high, pdg = binning.lower[:, 0], binning.upper[:, 0], outcome.events.at("species")
    rates = np.array([toy.RATES[code] * (KAONS if abs(code) == 321 else 1) for code in pdg])
    expected = amplitudes(pdg, (high - low) / np.log(high / low))
    expected["multiplicity"] = rates * np.log(high / low) / np.log(toy.Z[1] / toy.Z[0]) / (high - low)
    spectra = {"multiplicity": outcome.multiplicity, **outcome.asymmetries}
    return {
        name: dict(zip(map(tuple, binning.lower), (each.values - expected[name]) / each.errors, strict=True))
        for name, each in spectra.items()
    }


def report_pulls(count, asymmetries):
    states = {0.75: 18_000, -0.65: 12_000}
    pulls = [pulls_of(experiment(seed, states, asymmetries, hole=HOLE)[0]) for seed in range(count)]
    print("| Quantity | Bins | Mean pull | Width | Widths by bin | Largest mean, in standard errors |")
    for name in pulls[0]:
        bins = {place for each in pulls for place in each[name]}
        table = np.array([[each[name].get(place, np.nan) for place in bins] for each in pulls])
        means, widths = np.nanmean(table, axis=0), np.nanstd(table, axis=0, ddof=1)
        worst = np.argmax(distances := abs(means) / widths * np.sqrt(np.isfinite(table).sum(axis=0)))
        pooled = (
            f"{np.nanmean(table):+.2f} | {np.nanstd(table):.2f} | {widths.min():.2f} to {widths.max():.2f}"
        )
        print(f"| {name} | {len(bins)} | {pooled} | {means[worst]:+.2f}, {distances[worst]:.1f} |")
        if missing := np.isnan(table).sum():
            print(f"{missing} bins in all were not reported")


def deviance(design, amplitudes):
    return -2 * np.log(1 + design @ amplitudes).sum()


def report_likelihood():
    def flat(spin, hadrons):
        return modulation(spin, hadrons) - modulation(0, hadrons)

    perfect = {"seen_by": toy.detector(**toy.PERFECT), "smeared": False}
    outcome, hadrons = experiment(0, {0.7: 100_000, -0.7: 100_000}, [SIVERS, COLLINS], flat, **perfect)
    binning, fits = outcome.events.binning, []
    for number in range(1, len(binning) + 1):
        design = []
        for spin, h in hadrons.items():
            is_selected = (h.y >= 0.1) & (h.y < 0.9) & (h.x * h.y * toy.BEAMS.s >= 12)
            own = is_selected & (binning.index(h.z, h.x, 1.0 * h.pdg) == number)
            design.append(spin * np.sin([h.phi - h.phi_s, h.phi + h.phi_s]).T[own])
        fit = Minuit(partial(deviance, np.concatenate(design)), np.zeros(2), name="ab")
        fit.limits = (-0.7, 0.7)
        fits.append([fit.migrad().hesse().values, fit.errors])
    values, errors = np.transpose(fits, (1, 2, 0))
    ours = outcome.asymmetries.values()
    ratios, apart = (
        [each.errors for each in ours] / errors,
        ([each.values for each in ours] - values) / errors,
    )
    print(f"{ratios.size} errors are {ratios.min():.3f} to {ratios.max():.3f} times the likelihood fit's.")
    print(f"The values differ by {np.sqrt(np.mean(apart**2)):.2f} errors, as a root mean square.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--experiments", type=int, default=200)
    parser.add_argument("--without-cos", action="store_true", help="do not list the unpolarised cos φ")
    arguments = parser.parse_args()
    report_likelihood()
    report_pulls(arguments.experiments, [SIVERS, COLLINS, *[CAHN] * (not arguments.without_cos)])
