"""The particle readers against bare uproot and Python loops, and their memory on larger files."""

import gzip
import subprocess
import sys
import tempfile
from itertools import islice
from pathlib import Path
from unittest import mock

import harness
import pyhepmc
import uproot

import dis_framework as disfw
from dis_plugins.readers.eictree import EICTree
from dis_plugins.readers.trees import Window

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from particle_files import (
    delphes_columns,
    edm4eic_columns,
    events_of,
    fortran_text,
    write_rntuple,
    write_tree,
)

# The kernel's own high-water mark: ru_maxrss would start from the memory of this process.
PEAK = """
import re, sys, dis_framework
for events in dis_framework.iterate(sys.argv[1], beams=sys.argv[2] or None):
    pass
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def to_events(path, beams=None):
    return sum(len(events) for events in disfw.iterate(path, beams=beams))


def bare_uproot(path, tree, branches):
    with uproot.open(path) as file:
        file[tree].arrays(filter_name=branches)


def branches_read(path):
    with mock.patch.object(Window, "array", autospec=True, side_effect=Window.array) as spy:
        to_events(path)
    return sorted({call.args[1] for call in spy.call_args_list})


def particle_loop(path):
    """The least that an analysis does: sum the final state."""
    with pyhepmc.open(path) as file:
        for event in file:
            px = py = pz = energy = 0.0
            for particle in event.particles:
                if particle.status == 1:
                    p = particle.momentum
                    px, py, pz, energy = px + p.px, py + p.py, pz + p.pz, energy + p.e


def line_loop(path):
    """Each event's particles as numbers, and the sum of its final state."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
        for line in islice(file, 6, None):
            words = line.split()
            if words[0] == "0":
                particles, px, py, pz, energy = [], 0.0, 0.0, 0.0, 0.0
            elif len(words) == 14:
                particle = (*map(int, words[:6]), *map(float, words[6:]))
                particles.append(particle)
                if particle[1] == 1:
                    px, py, pz = px + particle[6], py + particle[7], pz + particle[8]
                    energy += particle[9]


def compare(what, path, peer, target, beams=None):
    count = to_events(path, beams)  # compiles the kernels
    ours, theirs = harness.cpu_seconds(lambda: to_events(path, beams)), harness.cpu_seconds(peer)
    detail = f"{count:,} events: {ours:.3f} s against {theirs:.3f} s"
    harness.report(what, theirs / ours, at_least=target, detail=detail)


def compare_memory(what, small, large, beams=""):
    low, high = (
        int(subprocess.check_output([sys.executable, "-c", PEAK, path, beams])) / 1024
        for path in (small, large)
    )
    detail = f"{low:.0f} MB and {high:.0f} MB"
    harness.report(f"{what}: peak memory, ten times the events", high / low, at_most=1.2, detail=detail)


def root_files(data, folder):
    original = data / "samples/eic_18x275_delphes_athena.root"
    delphes = delphes_columns(original)
    edm4eic = edm4eic_columns(delphes, 2026)
    for path in (original, data / "samples/hera_27.6x920_delphes_h1.root"):
        compare(
            f"{path.name}: rate over uproot's",
            path,
            lambda p=path: bare_uproot(p, "Delphes", list(delphes)),
            0.5,
        )
    epic = data / "public/epic_2024_10x100.edm4eic.root"
    read = branches_read(epic)
    compare(f"{epic.name}: rate over uproot's", epic, lambda: bare_uproot(epic, "events", read), 0.5)
    for what, tree, columns, write in (
        ("Delphes", "Delphes", delphes, lambda path, n: write_tree(path, "Delphes", delphes, n)),
        ("EDM4eic TTree", "events", edm4eic, lambda path, n: write_tree(path, "events", edm4eic, n)),
        ("EDM4eic RNTuple", "events", edm4eic, lambda path, n: write_rntuple(path, edm4eic, n)),
    ):
        small, large = write(folder / "small.root", 1), write(folder / "large.root", 10)
        compare(
            f"{what}: rate over uproot's", large, lambda a=(large, tree, list(columns)): bare_uproot(*a), 0.5
        )
        compare_memory(what, small, large)


def text_files(data, folder):
    text = gzip.decompress((data / "samples/hera_27.6x920.hepmc3.gz").read_bytes())
    start, stop = text.index(b"\nE ") + 1, text.rindex(b"HepMC::")
    for what, suffix, pack in (
        ("HepMC3", "", bytes),
        ("HepMC3 gzipped", ".gz", lambda b: gzip.compress(b, 1)),
    ):
        small, large = folder / f"small.hepmc3{suffix}", folder / f"large.hepmc3{suffix}"
        for path, copies in ((small, 2), (large, 20)):
            path.write_bytes(pack(text[:start]) + pack(text[start:stop]) * copies + pack(text[stop:]))
        compare(f"{what}: rate over a pyhepmc loop's", small, lambda path=small: particle_loop(path), 2)
        compare_memory(what, small, large)
    second = folder / "small.hepmc2"
    with pyhepmc.open(folder / "small.hepmc3") as source, pyhepmc.open(second, "w", format="hepmc2") as file:
        for event in source:
            file.write(event)
    compare("HepMC2: rate over a pyhepmc loop's", second, lambda: particle_loop(second), 2)


def compare_text(name, text, folder, extension, copies, loop):
    """A text format against a line loop, plain and gzipped, with so many copies and ten times as many."""
    for what, suffix, packed in ((name, "", text), (f"{name} gzipped", ".gz", gzip.compress(text, 6))):
        few, many = folder / f"small.{extension}{suffix}", folder / f"large.{extension}{suffix}"
        few.write_bytes(packed * copies)
        many.write_bytes(packed * copies * 10)
        compare(f"{what}: rate over a line loop's", many, lambda path=many: loop(path), 5)
        compare_memory(what, few, many)


def fortran_files(data, folder):
    """Pythia 6 events: eic-smear's tree, and the same events printed in the generator's own format."""
    original = data / "public/pythia6_radgen_10x100.eictree.root"
    branches = ["number"] + [f"particles.{n}" for n in ["KS", "id", "orig", "orig1", "px", "py", "pz", "m"]]
    with uproot.open(original) as file:
        columns = {name: file["EICTree"][name].array() for name in branches}
        text = fortran_text(events_of(EICTree((), "").record(Window.whole(file["EICTree"]))))
    small, large = (write_tree(folder / f"{n}.root", "EICTree", columns, n) for n in (3, 30))
    for what, path in ((original.name, original), ("EICTree", large)):
        compare(f"{what}: rate over uproot's", path, lambda p=path: bare_uproot(p, "EICTree", branches), 0.5)
    compare_memory("EICTree", small, large)
    compare_text("Fortran text", text, folder, "txt", 2, line_loop)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        root_files(harness.reference_data(), Path(scratch))
        text_files(harness.reference_data(), Path(scratch))
        fortran_files(harness.reference_data(), Path(scratch))
