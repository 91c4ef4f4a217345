"""A small measurement with fixed data, and a correctionlib file, for the tests of corrections."""

import json

import numpy as np
from sample_cases import analysis, data, simulated

import dis_framework as disfw

VERDICT = ["balances", "inputs", "methods"]  # the data are not meant to be like the corrected simulation
ENERGIES, ANGLES = [0.0, 25.0, 30.0, 1000.0], [0.0, 2.3, 3.2]
GRID = [[0.80, 0.85], [0.90, 0.95], [1.00, 1.05]]


def simulation():
    return simulated(12_000, 1, 200)


def described(corrections=None, events=None, others=None, **changes):
    samples = {"mc": {"events": events or simulation()}, "data": data(simulated(4000, 2, 200))}
    settings = {"corrections": corrections or {}, "accept": [*VERDICT, "generator_cut"]}
    return analysis(samples | (others or {}), **settings | changes)


def corrected(corrections=None, events=None, others=None, **changes):
    return disfw.run(described(corrections, events, others, **changes))


def efficiency(value, **keys):
    return {"trigger": {"kind": "efficiency", "value": value, **keys}}


def selected(events):
    """By hand, which events the selection keeps."""
    side, found = events.measured, disfw.reconstruct(events, "isigma")
    delta = side["hfs_sigma"] + side["lepton_energy"] * (1 - np.cos(side["lepton_theta"]))
    return (found.q2 >= 250) & (found.y >= 0.02) & (found.y < 0.8) & (delta >= 44.2) & (delta < 66.2)


def write_correctionlib(path, grid=GRID, flow="clamp"):
    """The correction "trigger": `grid` in energy and angle, and 0.02 more or less by the label "side"."""

    def table(step):
        content = (np.ravel(grid) + step).tolist()
        axes = {"inputs": ["energy", "lepton_theta"], "edges": [ENERGIES, ANGLES]}
        return {"nodetype": "multibinning", **axes, "content": content, "flow": flow}

    steps = {"nominal": 0.0, "up": 0.02, "down": -0.02}
    sides = [{"key": side, "value": table(step)} for side, step in steps.items()]
    inputs = {"energy": "real", "lepton_theta": "real", "side": "string"}
    correction = {
        "name": "trigger",
        "version": 1,
        "inputs": [{"name": name, "type": kind} for name, kind in inputs.items()],
        "output": {"name": "factor", "type": "real"},
        "data": {"nodetype": "category", "input": "side", "content": sides},
    }
    path.write_text(json.dumps({"schema_version": 2, "corrections": [correction]}), encoding="utf-8")
    return path


def published(path, side="nominal", energy="lepton_energy"):
    return {"path": str(path), "name": "trigger", "inputs": {"energy": energy, "side": side}}
