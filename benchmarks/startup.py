"""How soon the command line answers, against importing its libraries."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import report

DISFW = [Path(sys.executable).with_name("disfw")]


def wall_seconds(command, repeats=5):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return min(times)


def compare(what, command, module):
    ours, bare = wall_seconds(command), wall_seconds([sys.executable, "-c", f"import {module}"])
    report(
        f"{what} / import {module}, time", ours / bare, at_most=2, detail=f"{ours:.2f} s against {bare:.2f} s"
    )


if __name__ == "__main__":
    compare("disfw --help", [*DISFW, "--help"], "numpy")
    with tempfile.TemporaryDirectory() as scratch:
        import dis_framework as disfw

        events = Path(scratch, "events.root")
        disfw.write(events, disfw.simulate(1000, "27.6x920", q2_min=200, detector="zeus-gaussian"))
        options = [
            "--methods",
            "kf",
            "--assume-detector",
            "zeus-gaussian",
            "-o",
            Path(scratch, "out.parquet"),
        ]
        compare(
            "disfw reconstruct of 1,000 events by kf",
            [*DISFW, "reconstruct", events, *options],
            "coffea.processor",
        )
