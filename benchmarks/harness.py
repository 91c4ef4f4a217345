"""Timing and reporting for the benchmarks. Import it first: it holds the libraries to one thread."""

import os
import re
import resource
import subprocess
import sys
import time
from pathlib import Path

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"):
    os.environ[variable] = "1"


sys.path.append(str(Path(__file__).parents[1] / "tests"))  # the references are shared with the tests

# Commands are timed with compiled bytecode, as pip installs them.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def cpu_seconds(job, repeats=3):
    """The least CPU time of several runs, summed over threads."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


def peak_megabytes():
    """Of this process, on Linux. `ru_maxrss` would start from the memory of the parent."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def report(what, ratio, *, at_least=None, at_most=None, detail=""):
    """Print a row of the results table."""
    target = f"≥ {at_least:g}" if at_least is not None else f"≤ {at_most:g}"
    met = ratio >= at_least if at_least is not None else ratio <= at_most
    shown = f"{ratio:,.0f}" if ratio >= 100 else f"{ratio:.3g}"
    print(f"| {what} | {shown} | {target} | {'met' if met else 'MISSED'} | {detail} |", flush=True)


def reference_data():
    if "DISFW_REFERENCE_DATA" not in os.environ:
        raise SystemExit("this benchmark needs DISFW_REFERENCE_DATA")
    return Path(os.environ["DISFW_REFERENCE_DATA"])


def python_of_666dc77():
    """The interpreter that has commit 666dc77 installed, and the environment to start it in."""
    if "DISFW_666DC77" not in os.environ:
        raise SystemExit("this benchmark needs DISFW_666DC77, a Python with commit 666dc77 installed")
    return os.environ["DISFW_666DC77"], {name: v for name, v in os.environ.items() if name != "PYTHONPATH"}


def command_seconds(*arguments):
    """The CPU time of a fresh Python, with its workers."""
    start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([sys.executable, "-P", *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start
