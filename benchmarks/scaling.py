"""Wall time and peak memory with more workers, events and files. It needs two idle cores and 2 GB of disk."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import peak_megabytes, report
from pipeline import MEASUREMENTS

import dis_framework as disfw

FILES = 500
KF = {"method": "kf", "detector": "zeus-gaussian"}
SYSTEMATICS = {kind: {"kind": kind, "size": 0.01} for kind in ("lepton_energy", "hadron_energy")}


def job(files, settings, where):
    """Runs in a process of its own, so that the peak memory is its own."""
    analysis = disfw.Analysis(samples={"mc": {"files": files}}, measurements=MEASUREMENTS, **settings)
    disfw.run(
        analysis.replace(samples={"mc": {"simulate": {"events": 1000, "q2_min": 200}}}, beams="27.6x920")
    )
    start = time.perf_counter()
    disfw.run(analysis, **where)
    print(time.perf_counter() - start, peak_megabytes())


def measure(files, settings, **where):
    command = [sys.executable, __file__, json.dumps([list(map(str, files)), settings, where])]
    return [float(number) for number in subprocess.check_output(command).split()]


def growth(what, small, large):
    report(f"{what}, time", large[0] / small[0], at_most=10, detail=f"{small[0]:.1f} s to {large[0]:.1f} s")
    report(
        f"{what}, peak memory",
        large[1] / small[1],
        at_most=1.2,
        detail=f"{small[1]:.0f} MB to {large[1]:.0f} MB",
    )


def written(path, count, seed):
    disfw.write(path, disfw.simulate(count, "27.6x920", q2_min=200, detector="zeus-gaussian", seed=seed))
    return path


def small_files(folder):
    return [written(folder / f"small{n}.root", 4000, 100 + n) for n in range(FILES)]


def two_workers(files):
    """Systematics make it a job of about a minute."""
    settings = {"methods": [KF], "systematics": SYSTEMATICS}
    one = measure(files, settings)[0]
    for executor in ("futures", "dask"):
        two = measure(files, settings, executor=executor, workers=2)[0]
        what = f"kf run of 20 million events with two systematics, two {executor} workers / one"
        report(what, one / two, at_least=1.8, detail=f"{two:.1f} s with their start, against {one:.1f} s")


def main(folder):
    big = [written(folder / f"big{n}.root", 2_000_000, n) for n in range(10)]
    kf, da = {"methods": [KF]}, {"methods": ["da"]}
    growth("kf run, 20 / 2 million events", measure(big[:1], kf), measure(big, kf))
    two_workers(big)
    small = small_files(folder)
    growth("da run, 500 / 50 files", measure(small[:50], da), measure(small, da))


if __name__ == "__main__":
    if len(sys.argv) > 1:
        job(*json.loads(sys.argv[1]))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(Path(scratch))
