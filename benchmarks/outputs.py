"""What is made of a stored result, in CPU time, and the memory of large reports."""

import contextlib
import tempfile
from pathlib import Path

from harness import command_seconds, report

ANALYSIS = """
beams = "10x130"
methods = ["el", "da", "esigma"]
selection = { y = [0.01, 0.95] }
phase_space = { y = [0.01, 0.95] }

[samples]
low = { simulate = { events = 200_000, q2_min = 1.5, q2_max = 10 }, detector = "zeus-gaussian" }
middle = { simulate = { events = 200_000, q2_min = 10, q2_max = 100 }, detector = "zeus-gaussian" }
high = { simulate = { events = 200_000, q2_min = 100 }, detector = "zeus-gaussian" }

[measurements.sigma_r.truth]
x = { per_decade = 5, range = [3.981e-4, 0.631] }
q2 = { per_decade = 5, range = [2.512, 2512] }

[systematics]
lepton = { kind = "lepton_energy", size = 0.005 }
hadrons = { kind = "hadron_energy", size = 0.01 }
angle = { kind = "lepton_theta", size = 0.001 }
linearity = { kind = "lepton_energy", size = 0.002 }
luminosity = { kind = "luminosity", size = 0.01 }
"""
GRID = """
beams = "27.5x920"
methods = ["el"]
samples.mc = { simulate = { events = 2_000_000, q2_min = 100, q2_max = 1200 }, detector = "zeus-gaussian" }

[measurements.sigma_r]
truth.x = { bins = BINS, range = [0.012, 0.2], log = true }
truth.q2 = { bins = BINS, range = [150, 900], log = true }
"""
# The command line, which leaves its peak memory in a file.
DISFW = """
import pathlib, dis_framework.cli
try:
    dis_framework.cli.main()
finally:
    pathlib.Path("status").write_text(pathlib.Path("/proc/self/status").read_text())
"""


def disfw(line):
    """CPU seconds and peak gigabytes."""
    seconds = command_seconds("-c", DISFW, *line.split())
    return seconds, int(Path("status").read_text().partition("VmHWM:")[2].split()[0]) / 2**20


def run(text, folder):
    Path("analysis.toml").write_text(text, encoding="utf-8")
    return disfw(f"run analysis.toml -o {folder}")


def from_a_stored_result():
    run(ANALYSIS, "results")
    bare = min(command_seconds("-c", "import matplotlib.pyplot, scipy.stats") for _ in range(3))
    for what, line, limit in (
        ("disfw report", "report results -o again", 5),
        ("disfw figures", "figures results -o figures", 5),
        ("disfw export to HEPData", "export results -o submission.tar.gz", 2),
        ("disfw export to LaTeX", "export results -o tables.tex", 2),
    ):
        seconds = min(disfw(line)[0] for _ in range(2))
        detail = f"{seconds:.1f} s against {bare:.1f} s"
        report(
            f"{what} / importing pyplot and scipy.stats, time", seconds / bare, at_most=limit, detail=detail
        )


def large_grids():
    """The larger has a detector that is good enough for default settings to report every bin."""
    for bins, text, limit in (
        (35, GRID + "max_error = 1e6", 1),
        (50, GRID.replace("zeus-gaussian", "perfect"), 4),
    ):
        seconds, memory = run(text.replace("BINS", str(bins)), f"grid{bins}")
        what = f"A run with its report at {bins} × {bins} bins, peak GB"
        report(what, memory, at_most=limit, detail=f"{seconds:.0f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        from_a_stored_result()
        large_grids()
