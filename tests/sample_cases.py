"""Small samples whose content is known, for the tests of periods and backgrounds."""

from functools import cache

import numpy as np

import dis_framework as disfw

BEAMS = "27.6x920"
EDGES = [300, 500, 1000, 5000]
SELECTION = {"q2": {"min": 250}, "delta": [44.2, 66.2], "y": [0.02, 0.8]}


@cache
def simulated(count, seed, q2_min=100, **options):
    events = disfw.simulate(count, BEAMS, q2_min=q2_min, detector="zeus-gaussian", seed=seed, **options)
    return events.with_columns(lepton_charge=np.full(count, -1.0))


def luminosity_of(events):
    return len(events) / events.origin.cross_section


def inefficient(events, efficiency, seed=0):
    lost = np.random.default_rng(seed).random(len(events)) > efficiency
    return events.with_columns(lepton_energy=np.where(lost, np.nan, events.measured["lepton_energy"]))


def recorded(*parts):
    """The measured side of some events, as a detector would have stored them."""
    names = ("lepton_energy", "lepton_theta", "hfs_sigma", "hfs_pt", "lepton_charge")
    columns = {name: np.concatenate([part.measured[name] for part in parts]) for name in names}
    return disfw.Events.from_columns(BEAMS, **columns)


def data(signal, *backgrounds, **keys):
    events = recorded(signal, *backgrounds)
    return {"role": "data", "events": events, "luminosity": luminosity_of(signal)} | keys


def fakes(count, seed, kept=(0.4, 1.0), charge=-1.0):
    """Events that keep only a share of their E − p_z, as photoproduction does."""
    events = simulated(count, seed, 400)
    share, side = np.random.default_rng(seed).uniform(*kept, count), events.measured
    scaled = {name: share * side[name] for name in ("lepton_energy", "hfs_sigma", "hfs_pt")}
    return events.with_columns(**scaled, lepton_charge=np.full(count, charge))


def count(events, delta=SELECTION["delta"]):
    """By hand, the events that the selection keeps in a range of E − p_z."""
    side, found = events.measured, disfw.reconstruct(events, "isigma")
    own = side["hfs_sigma"] + side["lepton_energy"] * (1 - np.cos(side["lepton_theta"]))
    inside = (found.q2 >= 250) & (found.y >= 0.02) & (found.y < 0.8) & (own >= delta[0]) & (own < delta[1])
    return int(np.count_nonzero(inside & found.valid))


def true_counts(*parts):
    inside = [part.truth["q2"][(part.truth["y"] >= 0.05) & (part.truth["y"] < 0.8)] for part in parts]
    return np.histogram(np.concatenate(inside), EDGES)[0]


def analysis(samples, **changes):
    settings = {
        "beams": BEAMS,
        "methods": ["isigma"],
        "selection": SELECTION,
        "phase_space": {"y": [0.05, 0.8], "q2": {"min": 300}},
        "measurements": {"m": {"truth": {"q2": EDGES}}},
        "studies": False,
    }
    return disfw.Analysis(samples=samples, **settings | changes)


def run(samples, **changes):
    return disfw.run(analysis(samples, **changes))


def pulls(spectrum, truth):
    return (spectrum.values - truth) / spectrum.errors
