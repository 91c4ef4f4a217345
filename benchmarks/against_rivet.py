"""The twelve analyses of analyses/hera_final_states against Rivet, each as one command on the same file."""

import gzip
import itertools
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import harness  # isort: skip

FOLDER = Path(__file__).parents[1] / "analyses/hera_final_states"
COPIES = 12  # of the 8,450 reference events


def copies(original, path, count):
    """The same events again and again, with new numbers. Neither program gains by that."""
    text, numbers = gzip.decompress(original.read_bytes()), itertools.count()
    start, stop = text.index(b"\nE ") + 1, text.index(b"HepMC::Asciiv3-END")
    with gzip.open(path, "wb", compresslevel=1) as file:
        file.write(text[:start])
        for _ in range(count):
            file.write(re.sub(rb"(?m)^E \d+", lambda _: b"E %d" % next(numbers), text[start:stop]))
        file.write(text[stop:])
    return path


def usage(*command, environment=None):
    """A command's CPU time in seconds, with its start and its children, and its peak memory in MB."""
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=environment
    ) as job:
        _, status, used = os.wait4(job.pid, 0)
    if status:
        raise SystemExit(f"this failed: {' '.join(map(str, command))}")
    return used.ru_utime + used.ru_stime, used.ru_maxrss / 1024


def ours(events):
    output = events.with_suffix(".yoda")
    return usage(sys.executable, FOLDER / "run.py", events, "-o", output, "--accept", "copies")


def theirs(rivet, events):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment["PATH"] = f"{Path(rivet).parent}{os.pathsep}{environment['PATH']}"
    names = ",".join(path.stem for path in FOLDER.glob("*.toml"))
    output = events.with_suffix(".rivet.yoda")
    return usage(rivet, "--ignore-beams", "-a", names, events, "-o", output, environment=environment)


if __name__ == "__main__":
    if not (rivet := shutil.which(os.environ.get("DISFW_RIVET", "rivet"))):
        raise SystemExit("this benchmark needs Rivet 4, on the PATH or named in DISFW_RIVET")
    original = harness.reference_data() / "rivet/events.hepmc3.gz"
    with tempfile.TemporaryDirectory() as scratch:
        files = {n: copies(original, Path(scratch, f"{n}.hepmc3.gz"), n) for n in (1, 10, COPIES)}
        ours(files[1])  # compiles the kernels
        own, peer = ours(files[COPIES])[0], theirs(rivet, files[COPIES])[0]
        low, high = ours(files[1])[1], ours(files[10])[1]
    what, detail = (
        "Twelve HERA analyses on 101,400 events: CPU time over Rivet's",
        f"{own:.1f} s against {peer:.1f} s",
    )
    harness.report(what, own / peer, at_most=0.333, detail=detail)
    what, detail = "The same: peak memory, 84,500 / 8,450 events", f"{low:.0f} MB and {high:.0f} MB"
    harness.report(what, high / low, at_most=1.2, detail=detail)
