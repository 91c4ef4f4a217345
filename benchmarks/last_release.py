"""The first quickstart and many small files, against commit 666dc77. It needs two idle cores."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import python_of_666dc77, report
from scaling import small_files

QUICKSTART = Path(__file__).parents[1] / "analyses/quickstart/analysis.toml"
SMALL_FILES = """
import sys, time, dis_framework as disfw
bins = {name: {"truth": {name: {"bins": 10, "range": ends, "log": True}}}
        for name, ends in (("x", [0.004, 0.5]), ("y", [0.01, 0.8]))}
def run(files):
    disfw.run(disfw.Analysis(samples={"mc": {"files": files}}, methods=["da"], measurements=bins))
run(sys.argv[1:3])
start = time.perf_counter()
run(sys.argv[1:])
print(time.perf_counter() - start)
"""


def first_quickstart(python, environment):
    """As after installing: numba has compiled nothing, and the libraries may use both cores."""
    with tempfile.TemporaryDirectory() as scratch:
        usual = {name: value for name, value in environment.items() if not name.endswith("_NUM_THREADS")}
        command = [python, "-P", "-m", "dis_framework.cli", "run", QUICKSTART, "-o", Path(scratch, "out")]
        start = time.perf_counter()
        subprocess.run(command, env=usual | {"NUMBA_CACHE_DIR": scratch}, check=True, stdout=subprocess.PIPE)
        return time.perf_counter() - start


def compare(what, seconds, limit):
    pythons = python_of_666dc77(), (sys.executable, dict(os.environ))
    turns = [[seconds(*each) for each in pythons] for _ in range(3)]
    then, now = map(min, zip(*turns, strict=True))
    report(f"{what} / 666dc77, time", now / then, at_most=limit, detail=f"{now:.1f} s against {then:.1f} s")


if __name__ == "__main__":
    compare("The quickstart, first run after installing", first_quickstart, 0.667)
    with tempfile.TemporaryDirectory() as folder:
        files = small_files(Path(folder))

        def run_of_small_files(python, environment):
            return float(subprocess.check_output([python, "-P", "-c", SMALL_FILES, *files], env=environment))

        compare("500 small files", run_of_small_files, 0.5)
