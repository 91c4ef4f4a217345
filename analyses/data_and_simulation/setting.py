"""What the studies share: Pythia events through `h1`, and a measurement of σ_r with them."""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import dis_framework as disfw
from dis_framework.execute import CHUNK_SIZE
from dis_framework.execute.executors import Execution
from dis_framework.execute.kept import Kept
from dis_framework.execute.running import process

BEAMS = "27.6x920"
MODELS = tempfile.TemporaryDirectory()  # so that runs on one simulation share their training
POOLS = {"mc": (1_000_000, 101), "pool": (1_600_000, 102)}  # events and seed
SYSTEMATICS = {
    "lepton energy": {"kind": "lepton_energy", "size": 0.005},
    "lepton angle": {"kind": "lepton_theta", "size": 0.001},
    "hadron energy": {"kind": "hadron_energy", "size": 0.01},
}


def arguments(description, studies):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("study", choices=studies)
    parser.add_argument(
        "--folder", type=Path, default=Path(__file__).parent / "files", help="keeps the events"
    )
    parser.add_argument("--seed", type=int, default=1)
    return parser.parse_args()


def pool(folder, name):
    """The events, which are generated once. Their particles are left out."""
    count, seed = POOLS[name]
    if not (path := folder / f"{name}.root").exists():
        events = disfw.simulate(count, BEAMS, generator="pythia", q2_min=120, detector="h1", seed=seed)
        folder.mkdir(exist_ok=True)
        disfw.write(path, events.with_columns(particles=None, true_particles=None))
    return disfw.read(path)


def drawn(events, chance, random):
    """Each event with its chance. They stand for a generator that made just these."""
    kept = events[random.random(len(events)) < chance]
    return kept.with_origin(generated=len(kept), cross_section=events.origin.cross_section)


def as_data(events, kept=slice(None), **changed):
    """A sample of recorded events: with no truth, perhaps with other columns and with some events lost."""
    columns = {name: changed.get(name, events.measured[name])[kept] for name in events.measured}
    luminosity = len(events) / events.origin.cross_section
    return {"role": "data", "luminosity": luminosity, "events": disfw.Events.from_columns(BEAMS, **columns)}


def analysis(simulation, data, **changes):
    truth = {"x": {"per_decade": 4, "range": [0.0032, 0.32]}, "q2": [250, 400, 700, 1500, 5000]}
    settings = {
        "methods": ["el", "da", "isigma"],
        "samples": {"mc": {"events": simulation}, "data": data},
        "selection": {"q2": {"min": 220}, "y": [0.03, 0.8], "delta": [45, 65]},
        "phase_space": {"y": [0.05, 0.8]},
        "measurements": {"sigma_r": {"truth": truth}},
        "systematics": SYSTEMATICS,
        "studies": False,
    }
    return disfw.Analysis(**settings | changes)


def judged(described):
    """The result with its findings accepted, and their names."""
    result = process(described, Execution(), CHUNK_SIZE, Kept(models=Path(MODELS.name)))
    names = [finding.name for finding in result.open_findings]
    return result.redo(accept=[*described.accept, *names]) if names else result, names


def common_bins(one, other):
    """Both spectra in the bins that both report."""
    keys = [[tuple(corner) for corner in each.binning.lower] for each in (one, other)]
    shared = [key for key in keys[0] if key in keys[1]]
    return (
        each.select(np.array([own.index(key) for key in shared]))
        for each, own in zip((one, other), keys, strict=True)
    )
