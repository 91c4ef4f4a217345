"""Five asymmetries of four species against the same run without them, and against iminuit in each cell."""

import runpy
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import harness  # isort: skip
import numpy as np
from iminuit import Minuit

import dis_framework as disfw
from dis_framework.plugin.registry import create

TOY = runpy.run_path(str(Path(__file__).parent.parent / "analyses/spin_pulls/toy.py"))
EVENTS = 250_000  # of the data and of the simulation, which gives each a million hadrons
POLARISATION = 0.7
SPECIES = {"pi+": 211, "pi-": -211, "K+": 321, "K-": -321}
BINS = {
    "x": [0.003, 0.008, 0.014, 0.025, 0.05, 0.2],
    "y": [0.1, 0.3, 0.9],
    "z": [0.1, 0.15, 0.22, 0.33, 0.5, 0.8],
    "pt": [0, 0.25, 0.45, 0.7, 1.5],
}
HARMONICS = {  # of φ and of φ_S
    "UT sin(phi-phi_s)": (1, -1),
    "UT sin(phi+phi_s)": (1, 1),
    "UT sin(3*phi-phi_s)": (3, -1),
    "UT sin(phi_s)": (0, 1),
    "UT sin(2*phi-phi_s)": (2, -1),
}
SYSTEMATICS = {
    "lepton energy": {"kind": "lepton_energy", "size": 0.002},
    "tracking": {"kind": "tracking_efficiency", "size": 0.02},
    "polarisation": {"kind": "polarisation", "beam": "hadron", "size": 0.02},
    "relative luminosity": {"kind": "relative_luminosity", "states": ["0+"], "size": 1e-3},
}


def write_files(folder, copies):
    """So many files of the simulation and of each spin state, each with other events."""
    for copy in range(copies):
        for seed, (name, spin) in enumerate({"mc": 0, "up": POLARISATION, "down": -POLARISATION}.items()):
            count = EVENTS // (2 if spin else 1)
            events, _ = TOY["generate"](
                count, 3 * copy + seed, lambda h, s=spin: 0.1 * s * np.sin(h.phi - h.phi_s)
            )
            disfw.write(folder / f"{name}{copy}.root", events)


def analysis(folder, copies, asymmetries):
    def files(name):
        return [folder / f"{name}{copy}.root" for copy in range(copies)]

    samples = {"mc": {"files": files("mc")}}
    for name, spin in (("up", POLARISATION), ("down", -POLARISATION)):
        polarisation = {"hadron": spin, "direction": "vertical"}
        samples[name] = {
            "files": files(name),
            "role": "data",
            "luminosity": 2.985 * copies,
            "polarisation": polarisation,
        }
    hadrons = {"per": "hadron", "truth": BINS | {"species": list(SPECIES)}, "asymmetries": asymmetries}
    cuts = {"q2": {"min": 12}, "y": [0.1, 0.9]}
    return disfw.Analysis(
        samples=samples,
        methods=["el"],
        selection=cuts,
        phase_space=cuts,
        measurements={"a": hadrons},
        systematics=SYSTEMATICS,
    )


def with_all_errors(described):
    outcome = disfw.run(described)["a", "el"]
    return [spectrum.errors for spectrum in (outcome.events, *outcome.asymmetries.values())]


def deviance(design, amplitudes):
    return -2 * np.log(np.maximum(1 + design @ amplitudes, 1e-9)).sum()


def fit_each_cell(folder):
    """An unbinned likelihood fit with its Hessian, for hadrons whose angles are in memory already."""
    cells, designs = [], []
    for name, spin in (("up", POLARISATION), ("down", -POLARISATION)):
        events = disfw.read(folder / f"{name}0.root")
        kinematics = disfw.reconstruct(events, "el")
        hadrons = create("collection", "hadron")(kinematics, events.measured)
        phi_s = hadrons.spread(disfw.observe("phi_s", kinematics, events.measured))
        values = hadrons.spread(kinematics.x), hadrons.spread(kinematics.y), hadrons["z"], hadrons["pt"]
        binning = disfw.Binning.grid(**BINS)
        cell, species = binning.index(*values), hadrons["pdg"]
        kept = (cell > 0) & (cell <= len(binning)) & np.isin(species, list(SPECIES.values()))
        cells.append((cell * 10_000 + species)[kept])
        designs.append(
            spin * np.transpose([np.sin(a * hadrons["phi"] + b * phi_s) for a, b in HARMONICS.values()])[kept]
        )
    cells, design = np.concatenate(cells), np.concatenate(designs)

    def fits():
        order = np.argsort(cells)
        for own in np.split(design[order], np.flatnonzero(np.diff(cells[order])) + 1):
            fit = Minuit(partial(deviance, own), np.zeros(len(HARMONICS)), name=list(HARMONICS))
            fit.migrad().hesse()

    return harness.cpu_seconds(fits, repeats=1)


def main(folder):
    write_files(folder, 10)
    plain, full = analysis(folder, 1, []), analysis(folder, 1, list(HARMONICS))
    bins = len(with_all_errors(full)[-1])  # which compiles the kernels
    without, own = (harness.cpu_seconds(lambda each=each: with_all_errors(each)) for each in (plain, full))
    fits = fit_each_cell(folder)
    detail = f"{own:.1f} s against {without:.1f} s, {bins} bins; iminuit in each cell takes {fits:.1f} s"
    harness.report(
        "Five asymmetries of a million hadrons, over the run without", own / without, at_most=3, detail=detail
    )
    low, high = (
        float(subprocess.check_output([sys.executable, __file__, folder, n]).split()[-1]) for n in ("1", "10")
    )
    detail = f"{low:.0f} MB and {high:.0f} MB"
    harness.report("Asymmetries: peak memory, ten times the events", high / low, at_most=1.2, detail=detail)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        with_all_errors(analysis(Path(sys.argv[1]), int(sys.argv[2]), list(HARMONICS)))
        print(harness.peak_megabytes())
    else:
        with tempfile.TemporaryDirectory() as temporary:
            main(Path(temporary))
