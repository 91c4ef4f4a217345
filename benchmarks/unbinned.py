"""Unbinned unfolding: memory and scaling, and on request accuracy, speed and coverage on Pythia events.

    python -m venv peer && peer/bin/pip install omnifold==0.1.36
    python benchmarks/unbinned.py --samples FOLDER --package peer/bin/python    # about 10 CPU-minutes
    python benchmarks/unbinned.py --samples FOLDER --coverage                   # about 5

The Pythia events are generated once and kept in FOLDER.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import peak_megabytes, report

# isort: split
import numpy as np
from unbinned_cases import gaussians

import dis_framework as disfw

STUDY = Path(__file__).parent / "unbinned_study"
sys.path.append(str(STUDY))
FRESH_SEEDS = {"pairs": (10, 11, 12), "three-way": (13,), "vincia": (14,)}  # the method was tuned on others


def timed(job, *arguments):
    start = time.process_time()
    return job(*arguments), time.process_time() - start


def unfold(simulation, data, method="smooth"):
    return disfw.unfold_events(
        data.reco[data.selected], *simulation[:2], method, selected=simulation.selected
    )


def with_errors(simulation, data):
    """The weights, and the full covariance of eight bins of every observable."""
    unfolded = unfold(simulation, data)
    for values in simulation.truth.T[:6]:
        unfolded.spectrum(values, np.quantile(values, np.linspace(0, 1, 9)))
    return unfolded.weights


def scaling():
    random, seconds = np.random.default_rng(0), []
    for count in (100_000, 1_000_000):
        samples = (
            gaussians(random, count, np.zeros(20), 0.2),
            gaussians(random, count // 3, np.full(20, 0.1), 0.2),
        )
        seconds.append(timed(with_errors, *samples)[1])
    detail = f"20 Gaussian observables: {seconds[1]:.0f} s for 1,000,000 simulated events"
    report("Unbinned: time for ten times the events", seconds[1] / seconds[0], at_most=12, detail=detail)
    report("Unbinned: GB at the peak", peak_megabytes() / 1024, at_most=4, detail="the same, inputs included")


def run_package(python, simulation, data):
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "arrays.npz"), Path(folder, "result.npz")
        np.savez(files[0], data.reco[data.selected], *simulation)
        subprocess.run([python, "-E", STUDY / "run_package.py", *files], check=True, capture_output=True)
        return tuple(np.load(files[1]).values())


def against_package(folder, python):
    from six_observables import case, rms

    unfold(*case(folder, "pairs"), "omnifold")  # imports and compilation, as the package's are left out
    for name, seeds in FRESH_SEEDS.items():
        rows = []
        for seed in seeds:
            samples = simulation, data = case(folder, name, seed)
            runs = [run_package(python, *samples), timed(with_errors, *samples)]
            runs.append(timed(lambda *events: unfold(*events, "omnifold").weights, *samples))
            rows.append(
                [(rms(simulation, w, data), s) for w, s in (*runs, (np.ones(len(simulation.truth)), 0))]
            )
            print(name, seed, np.round(rows[-1], 4).tolist(), file=sys.stderr)
        (theirs, slow), *ours, (before, _) = np.mean(rows, axis=0)
        targets = ("smooth", 0.6 if name == "pairs" else 1, 20), ("omnifold", 1, 5)
        for (method, accuracy, speed), (error, seconds) in zip(targets, ours, strict=True):
            what = f"`{method}` against the omnifold package, {name}"
            detail = f"{error:.1%} against {theirs:.1%}; {before:.1%} before"
            report(f"{what}: RMS", error / theirs, at_most=accuracy, detail=detail)
            report(
                f"{what}: speed",
                slow / seconds,
                at_least=speed,
                detail=f"{seconds:.1f} s against {slow:.0f} s",
            )


def accuracy(folder):
    from six_observables import case, pulls, rms

    for name, seeds in FRESH_SEEDS.items():
        errors, squares = [], []
        for seed in seeds:
            simulation, data = case(folder, name, seed)
            unfolded = unfold(simulation, data)
            errors.append(rms(simulation, unfolded.weights, data))
            squares.append(pulls(simulation, unfolded, data) ** 2)
        detail = f"the RMS of unfolded/true − 1 is {np.mean(errors):.2%}"
        report(f"Unbinned: RMS of the pulls, {name}", np.mean(squares) ** 0.5, at_least=0.6, detail=detail)


def intervals(folder):
    from intervals import errors_over_binned, experiment_pulls
    from six_observables import NAMES, case

    for what, pulls in zip(("marginals", "plane"), experiment_pulls(folder, 200, 20_000, 7_000), strict=True):
        shares = (abs(pulls) < 1).mean(axis=0)
        report(f"Unbinned: RMS of the pulls, {what}", np.mean(pulls**2) ** 0.5, at_least=0.6)
        report(
            f"Unbinned: mean coverage, {what}", shares.mean(), at_least=0.65, detail="200 pseudo-experiments"
        )
        report(f"Unbinned: least coverage, {what}", shares.min(), at_least=0.56)
    for axis, name in enumerate(NAMES):
        ratios = errors_over_binned(*case(folder, "pairs", 10), axis)
        detail = f"ratios from {ratios.min():.2f} to {ratios.max():.2f}"
        report(
            f"Unbinned: errors' distance from binned, {name}",
            abs(ratios.mean() - 1),
            at_most=0.2,
            detail=detail,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--samples", type=Path, default=Path(tempfile.gettempdir()))
    parser.add_argument("--package", help="a Python that has the omnifold package")
    parser.add_argument("--coverage", action="store_true")
    options = parser.parse_args()
    if options.package:
        against_package(options.samples, options.package)
    if options.coverage:
        accuracy(options.samples)
        intervals(options.samples)
    if not (options.package or options.coverage):
        scaling()
