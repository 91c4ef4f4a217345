"""Wall seconds of each feature through Python and the command line, with a cold and a warm numba cache.

There is no target: it shows where the time goes. Arguments replace the three numbers of events.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import harness  # noqa: F401

import dis_framework as disfw

BEAMS, Q2_MIN = "20x250,mu+", 30
MAX_PARTICLE_EVENTS = 100_000
ANALYSIS = """
methods = {methods}
[samples.mc]
files = "events.root"
[selection]
y = [0.03, 0.9]
[measurements.sigma]
truth.x = {{ per_decade = {per_decade}, range = [0.002, 0.5] }}
truth.q2 = {{ per_decade = {per_decade}, range = [40, 2500] }}
"""


def jobs(count):
    """A name, a function for Python, and the same job as a command."""
    simulation = f"disfw simulate -n {count} --beams {BEAMS} --q2-min {Q2_MIN}"

    def simulate(path, **options):
        return lambda: disfw.write(path, disfw.simulate(count, BEAMS, q2_min=Q2_MIN, **options))

    def reconstruct(*methods, **options):
        def job():
            built = [disfw.load_model(m) if m.endswith(".safetensors") else m for m in methods]
            for events in disfw.iterate("events.root"):
                for method in built:
                    disfw.reconstruct(events, method, **options)

        return job

    def train(method):
        return lambda: disfw.train(disfw.read("events.root")[:500_000], method)

    table = "disfw reconstruct events.root -o table.parquet"
    gaussian = {"detector": "zeus-gaussian"}
    yield (
        "simulate, lo",
        simulate("events.root", **gaussian),
        f"{simulation} --detector zeus-gaussian -o events.root",
    )
    if count <= MAX_PARTICLE_EVENTS:
        command = f"{simulation} --generator pythia --detector zeus -o particles.root"
        yield (
            "simulate, pythia and zeus",
            simulate("particles.root", generator="pythia", detector="zeus"),
            command,
        )
    yield "reconstruct, el da isigma", reconstruct("el", "da", "isigma"), f"{table} --methods el,da,isigma"
    yield (
        "reconstruct, Gaussian kf",
        reconstruct("kf", **gaussian),
        f"{table} --methods kf --assume-detector zeus-gaussian",
    )
    for method in ("kf", "dnn") if count > 2000 else ("dnn",):
        model = f"{method}.safetensors"
        yield f"train {method}", train(method), f"disfw train events.root --method {method} -o {model}"
        yield f"reconstruct, trained {method}", reconstruct(model), f"{table} --model {model}"
    text = ANALYSIS.format(methods=["el", "da", "isigma"], per_decade=1 if count < 10_000 else 4)
    Path("analysis.toml").write_text(text)
    for label, options in (("run", {}), ("run, two workers", {"workers": 2})):
        command = "disfw run analysis.toml" + "".join(f" --{key} {value}" for key, value in options.items())
        yield label, lambda options=options: disfw.run("analysis.toml", **options).measurements, command
    yield (
        "report from the stored result",
        lambda: disfw.write_outputs(disfw.load_result("results"), "again"),
        "disfw report results -o again",
    )


def seconds(job):
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def command_seconds(line, **environment):
    program, *arguments = line.split()
    command = [Path(sys.executable).with_name(program), *arguments]
    return seconds(
        lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=os.environ | environment)
    )


if __name__ == "__main__":
    sizes = [int(size) for size in sys.argv[1:]] or [1000, 100_000, 10_000_000]
    print("\n| Job | Events | Python | Command | Command, cold cache |\n|---|---|---|---|---|")
    for count in sizes:
        with tempfile.TemporaryDirectory() as scratch:
            os.chdir(scratch)
            for name, function, line in jobs(count):
                small = count <= 100_000  # at 10 million events neither warming up nor compiling shows
                cold = (
                    f"{command_seconds(line, NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=scratch)):.1f}"
                    if small
                    else ""
                )
                if count == sizes[0]:
                    function()
                python, command = seconds(function), command_seconds(line)
                print(f"| {name} | {count:,} | {python:.3g} | {command:.1f} | {cold} |", flush=True)
