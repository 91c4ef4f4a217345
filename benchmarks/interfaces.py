"""Wall seconds of each feature through Python, the command line and the executors.

There is no target: it shows where the time goes. Arguments replace the two numbers of events.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import harness  # noqa: F401
from coffea import nanoevents, processor
from coffea.util import coffea_console

import dis_framework as disfw

BEAMS, Q2_MIN = "20x250", 30
POOLS = ("futures", "dask")
MAX_PARTICLE_EVENTS, MAX_TRAINING_EVENTS = 50_000, 500_000
INCLUSIVE = """
methods = ["el", "da", "isigma"]
samples.mc.files = "events.root"
selection.y = [0.03, 0.8]
phase_space.y = [0.05, 0.75]
measurements.sigma.truth.x = {{ per_decade = {per_decade}, range = [0.002, 0.5] }}
measurements.sigma.truth.q2 = {{ per_decade = {per_decade}, range = [60, 2500] }}
"""
PROJECTION = """
projection.luminosity = 10_000
cross_section.model = "herapdf2.0"
systematics.lepton = { kind = "lepton_energy", size = 0.01 }
systematics.hadrons = { kind = "hadron_energy", size = 0.02 }
"""
PARTICLES = """
methods = ["isigma"]
samples.mc.files = "particles.root"
selection.y = [0.03, 0.8]
phase_space = { y = [0.05, 0.75], q2 = { min = 60 } }
"""
ENTRIES = """
measurements.z = { per = "hadron", truth.z = [0.05, 0.1, 0.2, 0.4, 0.8] }
measurements.pt = { per = "jet", truth.pt = [7, 10, 14, 30] }
"""
SPECIES = """
measurements.k = { per = "hadron", truth = { z = [0.05, 0.2, 0.5], species = ["pi+", "pi-", "K+", "K-"] } }
"""
ASYMMETRIES = """
polarisation = { hadron = 0.7, direction = "vertical" }
measurements.a = { per = "hadron", truth.z = [0.05, 0.1, 0.2, 0.5], asymmetries = ["UT sin(phi-phi_s)"] }
"""
CALIBRATION = """
calibrate = true
corrections.trigger = { kind = "efficiency", value = 0.95, error = 0.02 }
"""
FIXED_TARGET = """
methods = ["el"]
samples.mc.files = "fixed.root"
selection = { y = [0.2, 0.75], w = { min = 2 } }
phase_space = { y = [0.2, 0.75], w = { min = 2 } }
measurements.sigma.truth = { x = [0.1, 0.2, 0.3, 0.5], q2 = [1, 2, 4] }
"""
DESIGNS = """
beams = "20x250"
designs = { base = "zeus-gaussian", coarse = { base = "zeus-gaussian", sigma_stochastic = 0.7 } }
"""
UNBINNED = 'unbinned.shapes.truth = ["tau1b", "q2", "y"]'


def event_jobs(count):
    """A name, the number of events, a function for Python, and the same job as a command."""
    few = min(count, MAX_PARTICLE_EVENTS)

    def simulate(path, count, generator, detector):
        def job():
            options = {"generator": generator, "detector": detector}
            disfw.write(path, disfw.simulate(count, BEAMS, q2_min=Q2_MIN, **options))

        command = f"disfw simulate -n {count} --beams {BEAMS} --q2-min {Q2_MIN} --generator {generator}"
        return (
            f"simulate, {generator} and {detector}",
            count,
            job,
            f"{command} --detector {detector} -o {path}",
        )

    def reconstruct(path, *methods, **options):
        built = [disfw.load_model(m) if m.endswith(".safetensors") else m for m in methods]
        for events in disfw.iterate(path):
            for method in built:
                disfw.reconstruct(events, method, **options)

    def train(path, method, options):
        disfw.train(disfw.read(path)[:MAX_TRAINING_EVENTS], method, **options)

    yield simulate("events.root", count, "lo", "zeus-gaussian")
    yield simulate("particles.root", few, "pythia", "epic")
    table = "disfw reconstruct events.root -o table.parquet --methods"
    job = partial(reconstruct, "events.root", "el", "da", "isigma")
    yield "reconstruct, el da isigma", count, job, f"{table} el,da,isigma"
    job = partial(reconstruct, "events.root", "kf", detector="zeus-gaussian")
    yield "reconstruct, Gaussian kf", count, job, f"{table} kf --assume-detector zeus-gaussian"
    for name, method, path, size, options in (
        ("kf", "kf", "events.root", count, {}),
        ("dnn", "dnn", "events.root", count, {}),
        ("dnn on particles", "dnn", "particles.root", few, {"preset": "particles"}),
    ):
        flags = "".join(f" --option {key}={value}" for key, value in options.items())
        command = f"disfw train {path} --method {method}{flags} -o model.safetensors"
        yield f"train {name}", min(size, MAX_TRAINING_EVENTS), partial(train, path, method, options), command
        command = f"disfw reconstruct {path} -o table.parquet --model model.safetensors"
        yield f"reconstruct, trained {name}", size, partial(reconstruct, path, "model.safetensors"), command


def inclusive_analysis(count):
    return INCLUSIVE.format(per_decade=2 if count < 100_000 else 4)


def analyses(count):
    """A name, the number of events, their file, and the analysis."""
    few = min(count, MAX_PARTICLE_EVENTS)
    inclusive = inclusive_analysis(count)
    yield "hadrons and jets", few, "particles.root", PARTICLES + ENTRIES
    yield "identified hadrons", few, "particles.root", PARTICLES + SPECIES
    yield "an asymmetry", few, "particles.root", PARTICLES + ASYMMETRIES
    prediction = re.sub("selection.*", "", PARTICLES.replace('"isigma"', ""))
    yield "a prediction of hadrons and jets", few, "particles.root", prediction + ENTRIES
    disfw.write("fixed.root", disfw.simulate(count, "10.6xfixed", q2_min=0.35, detector="clas12"))
    yield "a fixed target", count, "fixed.root", FIXED_TARGET
    yield "corrections and calibration", count, "events.root", inclusive + CALIBRATION
    yield "unbinned, three observables", few, "particles.root", PARTICLES + UNBINNED
    yield "projection, two systematics, herapdf2.0", count, "events.root", inclusive + PROJECTION
    yield "σ_r by three methods and best", count, "events.root", inclusive


def stored_jobs(count):
    """Work on the last analysis's result."""

    def exported(function, path):
        function(disfw.load_result("results"), path)

    again = partial(disfw.run, "analysis.toml", "results")
    yield "a rerun that reads no events", count, again, "disfw run analysis.toml -o results"
    for name, function, subcommand, path in (
        ("report from the stored result", disfw.write_outputs, "report", "again"),
        ("a paper's figures", disfw.Paper().write, "figures", "figures"),
        ("LaTeX tables", disfw.export_latex, "export", "tables.tex"),
        ("HEPData export", disfw.export_hepdata, "export", "hepdata.tar.gz"),
    ):
        yield name, count, partial(exported, function, path), f"disfw {subcommand} results -o {path}"


def scan_job(count):
    """As `event_jobs` gives them, and then on the executors."""
    generated = f"simulate = {{ events = {count}, q2_min = {Q2_MIN} }}"
    text = inclusive_analysis(count).replace('files = "events.root"', generated) + DESIGNS
    Path("designs.toml").write_text(text, encoding="utf-8")

    def scan(**options):
        return str(disfw.scan("designs.toml", **options))

    pools = [partial(scan, executor=kind, workers=2) for kind in POOLS]
    return "scan of two designs", count, scan, "disfw scan designs.toml", *pools


def evaluated(result):
    return list(result.measurements.values()), list(result.unbinned.values())


def under_runner(path):
    ours = disfw.DISProcessor(disfw.Analysis.from_file("analysis.toml"))
    coffea_console.quiet = True
    runner = processor.Runner(processor.IterativeExecutor(), schema=nanoevents.BaseSchema, metadata_cache={})
    return evaluated(ours.result(runner({"mc": [path]}, ours, treename="events")))


def run(**options):
    return evaluated(disfw.run("analysis.toml", **options))


def seconds(job):
    start = time.perf_counter()
    job()
    return f"{time.perf_counter() - start:.2f}"


def command(line, **environment):
    program, *arguments = line.split()
    if "-o" not in arguments:  # else it would be a rerun
        shutil.rmtree({"run": "results", "scan": "scan"}[arguments[0]], ignore_errors=True)
    words = [Path(sys.executable).with_name(program), *arguments]
    subprocess.run(words, check=True, stdout=subprocess.DEVNULL, env=os.environ | environment)


def row(name, count, function, line, *executors, small):
    """Only at the small size do warming up and compiling show."""
    cold = seconds(partial(command, line, NUMBA_CACHE_DIR=tempfile.mkdtemp(dir="."))) if small else ""
    if small:
        function()
    times = [seconds(job) for job in (function, partial(command, line), *executors)]
    cells = [name, f"{count:,}", *times[:2], cold, *times[2:], *[""] * (3 - len(executors))]
    print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    sizes = [int(size) for size in sys.argv[1:]] or [10_000, 3_000_000]
    print("\n| Job | Events | Python | Command | Cold | futures | dask | Runner |\n" + "|---" * 8 + "|")
    for count in sizes:
        with tempfile.TemporaryDirectory() as scratch:
            os.chdir(scratch)
            timed = partial(row, small=count <= MAX_PARTICLE_EVENTS)
            for job in event_jobs(count):
                timed(*job)
            for name, size, path, text in analyses(count):
                Path("analysis.toml").write_text(text, encoding="utf-8")
                pools = [partial(run, executor=kind, workers=2) for kind in POOLS]
                line = "disfw run analysis.toml"
                timed(f"run, {name}", size, run, line, *pools, partial(under_runner, path))
            for job in stored_jobs(count):
                timed(*job)
            timed(*scan_job(count))
