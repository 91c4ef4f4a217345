"""Runs with 10,000 particle-level bins and 20 systematics: of events, and of hadrons in four dimensions."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import harness  # isort: skip
import numpy as np

import dis_framework as disfw

KINDS = ("lepton_energy", "hadron_energy")
SYSTEMATICS = {f"scale {n}": {"kind": KINDS[n % 2], "size": 0.0005 * (n + 1)} for n in range(20)}
EVENTS = {"truth": {"y": np.geomspace(0.05, 0.9, 101), "q2": 1 / np.linspace(1 / 100, 1 / 1000, 101)}}
HADRONS = {
    "per": "hadron",
    "truth": {
        "z": np.geomspace(0.01, 0.4, 11),
        "phi": np.linspace(0, 2 * np.pi, 11),
        "y": np.geomspace(0.05, 0.9, 11),
        "q2": 1 / np.linspace(1 / 50, 1 / 500, 11),
    },
}
CASES = {
    "100 × 100 bins of events in y and Q²": (
        EVENTS,
        {"count": 2_000_000, "q2_min": 70, "detector": "zeus-gaussian", "beams": "27.6x920"},
    ),
    "10⁴ bins of hadrons in z, φ, y and Q²": (
        HADRONS,
        {"count": 200_000, "q2_min": 35, "generator": "pythia", "detector": "epic", "beams": "18x275"},
    ),
}


def analysis(path, measurement):
    return disfw.Analysis(
        samples={"mc": {"files": path}},
        methods=["isigma"],
        measurements={"m": {**measurement, "max_error": 100}},
        systematics=SYSTEMATICS,
    )


def measure(case, path):
    """Print the bins with an error, the seconds and the peak memory of this process."""
    errors = disfw.run(analysis(path, CASES[case][0]))["m", "isigma"].spectrum.errors
    print(np.count_nonzero(errors > 0), time.process_time(), harness.peak_megabytes())


if __name__ == "__main__":
    if len(sys.argv) > 1:
        measure(*sys.argv[1:])
    else:
        for case, (_, simulation) in CASES.items():
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder) / "events.root"
                disfw.write(path, disfw.simulate(**simulation))
                printed = subprocess.check_output([sys.executable, __file__, case, path])
            bins, seconds, megabytes = map(float, printed.split()[-3:])
            what = f"A run with {case} and 20 systematics: peak memory, GB"
            harness.report(what, megabytes / 1024, at_most=8, detail=f"{bins:,.0f} bins in {seconds:.0f} s")
