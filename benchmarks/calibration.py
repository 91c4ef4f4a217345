"""What the verdict and the calibration add to a run with data, and whether executors agree on the curves."""

import json
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

from harness import cpu_seconds, peak_megabytes, report

import numpy as np  # isort: skip

import dis_framework as disfw

BEAMS, SIMULATED, RECORDED = "27.6x920", 2_000_000, 500_000
SYSTEMATICS = {
    "lepton energy": {"kind": "lepton_energy", "size": 0.01},
    "lepton angle": {"kind": "lepton_theta", "size": 0.001},
    "hadron energy": {"kind": "hadron_energy", "size": 0.02},
    "luminosity": {"kind": "luminosity", "size": 0.02},
}


def write_samples(folder):
    """The data's scales are a little off, so that the verdict and the fit both have work to do."""
    options = {"q2_min": 100, "detector": "zeus-gaussian"}
    disfw.write(folder / "mc.root", disfw.simulate(SIMULATED, BEAMS, seed=1, **options))
    events = disfw.simulate(RECORDED, BEAMS, seed=2, **options)
    scales = {"lepton_energy": 1.005, "hfs_sigma": 0.985, "hfs_pt": 0.99}
    columns = {name: events.measured[name] * scales.get(name, 1) for name in events.measured}
    disfw.write(folder / "data.root", disfw.Events.from_columns(BEAMS, **columns))
    (folder / "luminosity").write_text(str(RECORDED / events.origin.cross_section))


def described(folder, **changes):
    luminosity = float((folder / "luminosity").read_text())
    data = {"role": "data", "files": folder / "data.root", "luminosity": luminosity}
    truth = {"x": {"per_decade": 4, "range": [0.0056, 0.32]}, "q2": [250, 400, 700, 1500, 5000]}
    settings = {
        "methods": ["el", "da", "isigma"],
        "samples": {"mc": {"files": folder / "mc.root"}, "data": data},
        "selection": {"q2": {"min": 200}, "delta": [44, 66], "y": [0.02, 0.8]},
        "phase_space": {"y": [0.05, 0.8]},
        "measurements": {"sigma_r": {"truth": truth}},
        "systematics": SYSTEMATICS,
        "accept": ["balances", "inputs", "methods"],
    }
    return disfw.Analysis(**settings | changes)


def job(folder, changes, has_verdict):
    """From the files to the unfolded results. It has a process, and so a peak memory, of its own."""
    analysis = described(folder, **changes)
    with ExitStack() as stack:
        if not has_verdict:  # which no user can switch off
            for filler in ("balances", "inputs", "slopes"):
                stack.enter_context(patch(f"dis_framework.fill.fillers.{filler}.compares", lambda _: False))
            stack.enter_context(patch("dis_framework.execute.processor.verdict", lambda _: ([], [])))
        print(json.dumps([cpu_seconds(lambda: repr(disfw.run(analysis))), peak_megabytes()]))


def measure(folder, changes, has_verdict=True):
    command = [sys.executable, __file__, str(folder), json.dumps([changes, has_verdict])]
    return json.loads(subprocess.check_output(command))


def costs(folder, what, changes):
    (bare, _), (plain, memory) = measure(folder, changes, has_verdict=False), measure(folder, changes)
    calibrated, peak = measure(folder, changes | {"calibrate": True})
    detail = f"{plain:.1f} s against {bare:.1f} s"
    report(f"{what}: with / without the verdict, time", plain / bare, at_most=1.25, detail=detail)
    report(f"{what}: calibrated / plain, time", calibrated / plain, at_most=3, detail=f"{calibrated:.1f} s")
    detail = f"{peak:.0f} MB against {memory:.0f} MB"
    report(f"{what}: calibrated / plain, peak memory", peak / memory, at_most=1.1, detail=detail)


def executors(folder):
    analysis = described(folder, calibrate=True)
    settings = [
        {},
        {"executor": "futures", "workers": 2},
        {"executor": "dask", "workers": 2, "chunk_size": 99_999},
    ]
    first, *others = (disfw.run(analysis, **each)["sigma_r", "best"].reduced for each in settings)
    apart = max(abs(np.r_[o.values / first.values, o.errors / first.errors] - 1).max() for o in others)
    report("Calibrated values and errors, futures and dask against one process", apart, at_most=1e-9)


if __name__ == "__main__":
    if sys.argv[1:]:
        job(Path(sys.argv[1]), *json.loads(sys.argv[2]))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            write_samples(Path(scratch))
            costs(Path(scratch), "el, da and isigma, four systematics", {})
            costs(Path(scratch), "isigma, kf and dnn, four systematics", {"methods": ["isigma", "kf", "dnn"]})
            costs(Path(scratch), "isigma alone, no systematics", {"methods": ["isigma"], "systematics": {}})
            executors(Path(scratch))
