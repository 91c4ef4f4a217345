"""The processor against the bare readers, and the cost of systematics and of slices."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import cpu_seconds, python_of_666dc77, report

import numpy as np  # isort: skip
import pyarrow
import pyarrow.parquet
import uproot

import dis_framework as disfw

COLUMNS = ["lepton_energy", "lepton_theta", "hfs_sigma", "hfs_pt", "true_x", "true_y", "true_q2", "weight"]
MEASUREMENTS = {
    "x": {"truth": {"x": {"bins": 10, "range": [0.004, 0.5], "log": True}}},
    "y": {"truth": {"y": {"bins": 10, "range": [0.01, 0.8], "log": True}}},
}
STEP = 500_000


def columns(count):
    every = disfw.simulate(count, "27.6x920", q2_min=200, detector="zeus-gaussian", seed=5).columns()
    return {name: every[name] for name in COLUMNS}


def described(path, **changes):
    settings = {"beams": "27.6x920", "methods": ["da"], "measurements": MEASUREMENTS}
    return disfw.Analysis(samples={"mc": {"files": path}}, **settings | changes)


def against_readers(folder, count=4_000_000):
    table, root, parquet = columns(count), folder / "events.root", folder / "events.parquet"
    disfw.write(root, disfw.Events.from_columns("27.6x920", **table))
    pyarrow.parquet.write_table(pyarrow.table(table), parquet, row_group_size=STEP)

    def by_uproot():
        with uproot.open(root, array_cache=None) as file:
            for _ in file["events"].iterate(step_size=STEP, library="np"):
                pass

    def into_numpy():
        return [column.to_numpy() for column in pyarrow.parquet.read_table(parquet).columns]

    def streamed():
        for _ in pyarrow.parquet.ParquetFile(parquet).iter_batches(STEP):
            pass

    ours = {path: cpu_seconds(lambda path=path: disfw.run(described(path))) for path in (root, parquet)}
    for peer, read, path, target in (
        ("uproot", by_uproot, root, 0.7),
        ("pyarrow, into NumPy", into_numpy, parquet, 0.3),
        ("pyarrow, streaming batches", streamed, parquet, 0.3),
    ):
        bare = cpu_seconds(read)
        detail = f"{count / ours[path] / 1e6:.1f} against {count / bare / 1e6:.1f} million events/s"
        report(
            f"da with x and y responses / bare {peer}, rate",
            bare / ours[path],
            at_least=target,
            detail=detail,
        )


def run_seconds(path, methods, systematics):
    """From the file to the unfolded results."""
    analysis = described(path, methods=methods, systematics=systematics)
    return cpu_seconds(lambda: disfw.run(analysis).measurements)


def seconds_at_666dc77(*arguments):
    python, environment = python_of_666dc77()
    return float(subprocess.check_output([python, __file__, json.dumps(arguments)], env=environment))


def variations(folder, count=500_000):
    """The runs take turns, so that a busy machine slows them all."""
    disfw.write(path := str(folder / "flat.root"), disfw.Events.from_columns("27.6x920", **columns(count)))
    kinds = 3 * ["lepton_energy", "hadron_energy", "lepton_theta"] + ["hadron_energy"]
    systematics = {f"s{n}": {"kind": kind, "size": 0.001 * (n + 1)} for n, kind in enumerate(kinds)}
    for methods in (["da"], ["el", "da", "isigma"]):
        jobs = (seconds_at_666dc77, {}), (run_seconds, {}), (run_seconds, systematics)
        then, plain, varied = np.min([[job(path, methods, some) for job, some in jobs] for _ in range(3)], 0)
        detail = (
            f"both sides, {count:,} flat events, with unfolding: {varied:.2f} s against {then:.2f} s; "
            f"our nominal run takes {plain:.2f} s"
        )
        what = f"ten systematics / 666dc77's nominal run, {', '.join(methods)}"
        report(what, varied / then, at_most=2.5, detail=detail)


def slices():
    def evaluating(count):
        edges = np.geomspace(200, 20_000, count + 1)
        samples = {
            f"s{n}": {"simulate": {"events": 2000, "q2_min": edges[n], "q2_max": edges[n + 1]}}
            for n in range(count)
        }
        result = disfw.run(
            disfw.Analysis(beams="27.6x920", methods=["da"], samples=samples, measurements=MEASUREMENTS)
        )
        return cpu_seconds(lambda: repr(result.redo()))

    few, many = evaluating(10), evaluating(100)
    report(
        "evaluation of 100 / 10 slices in Q², time",
        many / few,
        at_most=10,
        detail=f"{many:.3f} s against {few:.3f} s",
    )


if __name__ == "__main__" and sys.argv[1:]:
    print(run_seconds(*json.loads(sys.argv[1])))
elif __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        against_readers(Path(scratch))
        variations(Path(scratch))
    slices()
