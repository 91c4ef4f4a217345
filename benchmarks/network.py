"""The small network against the `paper` preset: resolution for the CPU time spent, and events per second."""

import importlib
import math
import tempfile
import time
from pathlib import Path

from harness import cpu_seconds, reference_data, report

import dis_framework as disfw

TRAINING_EVENTS = 120_000


def selected_events():
    import numpy as np

    path = reference_data() / "samples/hera_27.6x920_h1_flat.parquet"
    from network_cases import FLAT_COLUMNS

    events = disfw.read(path, beams="27.6x920", columns=FLAT_COLUMNS)
    measured = events.measured
    delta = measured["hfs_sigma"] + measured["lepton_energy"] * (1 - np.cos(measured["lepton_theta"]))
    return events[(events.truth["q2"] > 220) & (delta > 45) & (delta < 62)]


def timed_training(events, **options):
    """The model, and the CPU time with its compilation."""
    start = time.process_time()
    model = disfw.train(events, "dnn", seed=1, **options)
    return model, time.process_time() - start


def paper_epoch_seconds(events):
    """From the second epoch, which compiles nothing, on a third of the events."""
    clock = []
    disfw.train(
        events[::3], "dnn", preset="paper", epochs=2, progress=lambda *_: clock.append(time.process_time())
    )
    return 3 * (clock[2] - clock[1])


def resolutions(events, model):
    """The RMS of measured/true within (0, 2)."""
    found = disfw.reconstruct(events, model)
    ratios = {name: getattr(found, name) / events.truth[name] for name in ("x", "y", "q2")}
    return {name: ratio[ratio < 2].std() for name, ratio in ratios.items()}


def seconds_per_event(events, method, **options):
    return cpu_seconds(lambda: disfw.reconstruct(events, method, **options)) / len(events)


def main():
    events = selected_events()
    training, unseen = events[1::2][:TRAINING_EVENTS], events[::2]
    importlib.import_module("optax")  # so that neither preset pays for importing JAX
    small, small_time = timed_training(training)
    epochs = math.ceil(10 * small_time / paper_epoch_seconds(training))
    paper, paper_time = timed_training(training, preset="paper", epochs=epochs)

    ours, theirs = resolutions(unseen, small), resolutions(unseen, paper)
    for name in ours:
        detail = f"{ours[name]:.4f} after {small_time:.1f} s, {theirs[name]:.4f} after {paper_time:.0f} s"
        report(f"dnn RMS of {name} / paper preset's", ours[name] / theirs[name], at_most=1, detail=detail)

    # Each try compiles anew, as a user's first training does.
    for brief_epochs in (1, 2, 4, 8, 20):
        importlib.import_module("jax").clear_caches()
        brief, brief_time = timed_training(training, epochs=brief_epochs)
        if reached := all(value <= theirs[name] for name, value in resolutions(unseen, brief).items()):
            break
    report(
        "dnn training time / paper preset's, to the same resolution",
        brief_time / paper_time if reached else math.inf,
        at_most=0.1,
        detail=f"{brief_epochs} against {epochs} epochs of {len(training):,} events",
    )

    ours = seconds_per_event(unseen, small)
    detail = f"{1 / ours:,.0f} events/s"
    report(
        "dnn speed / paper preset's",
        seconds_per_event(unseen[:10_000], paper) / ours,
        at_least=15,
        detail=detail,
    )
    with tempfile.TemporaryDirectory() as folder:
        paper.export_onnx(path := Path(folder) / "paper.onnx")
        runtime = seconds_per_event(unseen[:15_000], "onnx", path=path)
    report("dnn speed / paper preset's in ONNX Runtime", runtime / ours, at_least=15, detail=detail)


if __name__ == "__main__":
    main()
