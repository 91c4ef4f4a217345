"""Simulated events that pose as recorded ones, for the tests of the verdict and of the calibration."""

from functools import cache

import dis_framework as disfw

BEAMS = "27.6x920"
SCALES = {"e": {"kind": "lepton_energy", "size": 0.005}, "h": {"kind": "hadron_energy", "size": 0.01}}


@cache
def simulated(count, seed, **options):
    return disfw.simulate(
        count, BEAMS, **{"q2_min": 150, "detector": "zeus-gaussian", "seed": seed} | options
    )


def recorded(events, kept=slice(None), **factors):
    """With no truth, some columns times a factor, and perhaps some events lost."""
    columns = {name: (events.measured[name] * factors.get(name, 1))[kept] for name in events.measured}
    luminosity = len(events) / events.origin.cross_section
    return {"role": "data", "luminosity": luminosity, "events": disfw.Events.from_columns(BEAMS, **columns)}


def analysis(data, **changes):
    settings = {
        "methods": ["isigma"],
        "samples": {"mc": {"events": simulated(150_000, 1)}} | ({"data": data} if data else {}),
        "selection": {"q2": {"min": 230}, "delta": [44, 66], "y": [0.02, 0.8]},
        "phase_space": {"y": [0.05, 0.8]},
        "measurements": {"m": {"truth": {"x": [0.0056, 0.014, 0.035, 0.1], "q2": [280, 450, 1500]}}},
        "studies": False,
    }
    return disfw.Analysis(**settings | changes)
