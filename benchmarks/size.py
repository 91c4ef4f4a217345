"""Large measurements against commit 666dc77. Name any of `hadrons`, `grid`, `checkpoints`, `unbinned`."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import peak_megabytes, python_of_666dc77, report

import numpy as np  # isort: skip

import dis_framework as disfw
from dis_framework.execute.executors import Execution
from dis_framework.execute.kept import Kept
from dis_framework.execute.running import process

METHODS = ["el", "da", "isigma"]
HADRON_BINS = {
    "x": np.geomspace(1e-3, 0.1, 6).tolist(),
    "q2": [10, 14, 20, 35, 100],
    "z": np.geomspace(0.02, 0.8, 11).tolist(),
    "pt": np.linspace(0, 1.5, 11).tolist(),
}
SAMPLES = {
    "pythia": (120_000, "18x275", {"generator": "pythia", "q2_min": 10, "detector": "epic"}),
    "flat": (2_000_000, "27.6x920", {"q2_min": 200, "detector": "zeus-gaussian"}),
    "few": (40_000, "27.6x920", {"q2_min": 200, "detector": "zeus-gaussian"}),
}


def sample(folder, name):
    """The events are generated once."""
    count, beams, options = SAMPLES[name]
    if not (path := folder / f"{name}.root").exists():
        disfw.write(path, disfw.simulate(count, beams, seed=1, **options))
    return {"mc": {"files": str(path)}}


def systematics(count):
    """Each has two sides. The scales go up to 2%, and the angle up to 2 mrad."""
    largest = {"lepton_energy": 0.02, "hadron_energy": 0.02, "lepton_theta": 0.002}
    kinds = count * list(largest)
    return {f"s{n}": {"kind": kinds[n], "size": largest[kinds[n]] * (n + 1) / count} for n in range(count)}


def job(settings, chunk_size):
    """The pass, the unfolding and the stored result. It has a process, and so a peak memory, of its own."""
    with tempfile.TemporaryDirectory() as scratch:
        checkpoints, stored = Path(scratch, "checkpoints"), Path(scratch, "result.npz")
        start = time.process_time()
        result = process(disfw.Analysis(**settings), Execution(), chunk_size, Kept(checkpoints))
        figures = {"pass": time.process_time() - start}
        try:
            repr(result)
        except disfw.InputError as error:
            figures["refusal"] = str(error)
        result.save(stored)
        figures["stored"] = stored.stat().st_size / 1e6
        print(json.dumps(figures | {"seconds": time.process_time() - start, "GB": peak_megabytes() / 1024}))


def measure(settings, chunk_size=500_000, *, earlier=False):
    python, environment = python_of_666dc77() if earlier else (sys.executable, None)
    command = [python, __file__, "job", json.dumps([settings, chunk_size])]
    figures = json.loads(subprocess.check_output(command, env=environment).splitlines()[-1])
    # 666dc77 gives up when a variation empties a bin. Its time and memory until then are lower bounds.
    if "refusal" in figures and not earlier:
        raise SystemExit(figures["refusal"])
    return figures


def per_hadron(folder, truth, count, **more):
    return {
        "samples": sample(folder, "pythia"),
        "methods": METHODS,
        "measurements": {"hadrons": {"per": "hadron", "truth": truth, **more}},
        "systematics": systematics(count),
    }


def hadrons(folder):
    """Both get today's default detector-level bins, which halve the first axis."""
    reco = HADRON_BINS | {"x": np.geomspace(1e-3, 0.1, 11).tolist()}
    settings = per_hadron(folder, HADRON_BINS, 60, reco=reco)
    then, now = measure(settings, earlier=True), measure(settings)
    what = "2,000 hadron bins, three methods, 60 systematics"
    times = [f"{each['seconds']:.0f} s (the pass {each['pass']:.0f} s)" for each in (now, then)]
    report(
        f"{what} / 666dc77, time",
        now["seconds"] / then["seconds"],
        at_most=0.333,
        detail=" against ".join(times),
    )
    report(f"{what}, peak GB", now["GB"], at_most=1.5, detail=f"{then['GB']:.2f} GB before")
    report(f"{what}, stored MB", now["stored"], at_most=200, detail=f"{then['stored']:.0f} MB before")


def grid(folder):
    truth = {
        "x": {"bins": 12, "range": [0.004, 0.5], "log": True},
        "q2": {"bins": 10, "range": [250, 10_000], "log": True},
    }
    settings = {
        "samples": sample(folder, "few"),
        "methods": METHODS,
        "measurements": {"grid": {"truth": truth}},
        "systematics": systematics(60),
    }
    now = measure(settings, 10_000)
    what = "12 × 10 bins, three methods, 60 systematics, four chunks: peak GB"
    report(what, now["GB"], at_most=0.7, detail=f"{now['seconds']:.0f} s")


def checkpoints(folder):
    """The events are in memory, since a file's own blocks would set the smallest chunk."""
    settings = per_hadron(folder, HADRON_BINS | {"pt": [0, 0.3, 0.6, 1.5]}, 3)
    events = next(iter(disfw.iterate(settings["samples"]["mc"]["files"])))[:10_000]
    analysis = disfw.Analysis(**settings | {"samples": {"mc": {"events": events}}})

    def megabytes(chunks):
        with tempfile.TemporaryDirectory() as scratch:
            process(analysis, Execution(), len(events) // chunks, Kept(Path(scratch)))
            return sum(path.stat().st_size for path in Path(scratch).rglob("*.npz")) / 1e6

    few, many = megabytes(20), megabytes(200)
    what = "600 hadron bins, three methods, three systematics: checkpoints of 200 / 20 chunks"
    report(what, many / few, at_most=1, detail=f"{many:.1f} MB against {few:.1f} MB")


def unbinned(folder):
    settings = {
        "samples": sample(folder, "flat"),
        "methods": ["isigma"],
        "unbinned": {"events": {"truth": ["x", "y", "q2"]}},
        "systematics": systematics(20),
    }
    now = measure(settings)
    what = "Unbinned, three observables, 2 million events, 20 systematics: peak GB"
    report(what, now["GB"], at_most=5, detail=f"{now['seconds']:.0f} s, {now['stored']:.0f} MB stored")


JOBS = {"hadrons": hadrons, "grid": grid, "checkpoints": checkpoints, "unbinned": unbinned}

if __name__ == "__main__":
    if sys.argv[1:2] == ["job"]:
        job(*json.loads(sys.argv[2]))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            for name in sys.argv[1:] or JOBS:
                JOBS[name](Path(scratch))
