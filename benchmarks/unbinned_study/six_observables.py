"""The test of six observables: Pythia at 27.6 × 920 GeV and Q² > 150 GeV², through `h1`, by `isigma`."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import expit

import dis_framework as disfw
from dis_plugins.observables.breit import current_hemisphere

NAMES = "ln Q²", "ln y", "τ₁ᵇ", "multiplicity", "mass/Q", "scalar pT/Q"
SIMULATED, DATA, BINS = 110_000, 39_000, 8
SAMPLES = {
    "default": ("pythia_27.6x920_e+_q2_120_250k_generator.root", 250_000, {"q2_min": 120, "seed": 1}),
    "vincia": ("pythia_27.6x920_e+_q2_150_41k_vincia_generator.root", 41_000, {"q2_min": 150, "seed": 2}),
}


class Table(NamedTuple):
    reco: np.ndarray
    truth: np.ndarray
    selected: np.ndarray

    def take(self, rows):
        return Table(*(array[rows] for array in self))


def observables(kinematics, side):
    """ln Q², ln y, τ₁ᵇ, and the current hemisphere's multiplicity, mass/Q and scalar pT/Q."""
    current, q = current_hemisphere(kinematics, side), np.sqrt(kinematics.q2)
    tau = disfw.observe("tau1b", kinematics, side)
    shapes = current["count"], current["mass"] / q, current["scalar_pt"] / q
    return np.column_stack([np.log(kinematics.q2), np.log(kinematics.y), tau, *shapes])


def table(folder: Path, shower: str) -> Table:
    """Events and their table are made once and kept in the folder."""
    name, count, options = SAMPLES[shower]
    file, kept = folder / name, (folder / name).with_suffix(".six.npz")
    if not kept.exists():
        if not file.exists():
            disfw.write(
                file, disfw.simulate(count, "27.6x920,e+", generator="pythia", shower=shower, **options)
            )
        parts = []
        for events in disfw.iterate(file, detector="h1"):
            kinematics = disfw.reconstruct(events, "isigma")
            with np.errstate(all="ignore"):
                reco = observables(kinematics, events.measured)
                truth = observables(events.true_kinematics, events.truth)
            delta = disfw.observe("delta", kinematics, events.measured)
            selected = np.isfinite(reco).all(axis=1) & (delta > 45) & (delta < 65)
            parts.append(
                Table(reco, truth, selected).take((events.truth["q2"] > 150) & np.isfinite(truth).all(axis=1))
            )
        np.savez(kept, *map(np.concatenate, zip(*parts, strict=True)))
    return Table(*np.load(kept).values())


def pairs(q2, y, tau, count, mass, pt):
    return expit(0.45 + 0.85 * q2 - 0.6 * y + 1.0 * tau - 0.35 * count + 0.55 * q2 * tau - 0.55 * y * count)


def three_way(q2, y, tau, count, mass, pt):
    return expit(0.4 - 0.6 * q2 + 0.6 * mass + 0.6 * np.sin(2 * y) + 1.0 * y * tau * count)


def chances(truth, distortion):
    """With which each event is kept. The distortions are functions of the standardised true values."""
    return distortion(*((truth - truth.mean(axis=0)) / truth.std(axis=0)).T)


def case(folder: Path, name: str, seed: int = 0) -> tuple[Table, Table]:
    """The simulation and the data, which share no event."""
    events, random = table(folder, "default"), np.random.default_rng(seed)
    order = random.permutation(len(events.truth))
    simulation, rest = events.take(order[:SIMULATED]), events.take(order[SIMULATED:])
    if name == "vincia":
        return simulation, table(folder, "vincia").take(slice(DATA))
    kept = random.random(len(rest.truth)) < chances(
        rest.truth, {"pairs": pairs, "three-way": three_way}[name]
    )
    return simulation, rest.take(np.flatnonzero(kept)[:DATA])


def even_edges(values, bins=BINS):
    """Of equally filled bins, or fewer where values repeat."""
    edges = np.unique(np.quantile(values, np.linspace(0, 1, bins + 1)))
    return np.r_[edges[0] - 1, edges[1:-1], edges[-1] + 1]


def rms(simulation: Table, weights, data: Table) -> float:
    """Of unfolded/true − 1 over the bins of all six, with the weights scaled to the selected data."""
    weights = weights * data.selected.sum() / weights[simulation.selected].sum()
    ratios = []
    for simulated, true in zip(simulation.truth.T, data.truth.T, strict=True):
        edges = even_edges(simulated)
        ratios.extend(np.histogram(simulated, edges, weights=weights)[0] / np.histogram(true, edges)[0])
    return float(np.sqrt(np.mean((np.array(ratios) - 1) ** 2)))


def pulls(simulation: Table, unfolded, data: Table):
    """(unfolded − true)/error in the bins of all six. The truth is that of the data's own events."""
    rows = []
    for simulated, true in zip(simulation.truth.T, data.truth.T, strict=True):
        edges = even_edges(simulated)
        spectrum = unfolded.spectrum(simulated, edges)
        rows.extend((spectrum.values - np.histogram(true, edges)[0]) / spectrum.errors)
    return np.array(rows)
