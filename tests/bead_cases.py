"""Events with a few beads each, whose true and measured fields are plain to sum with NumPy."""

import awkward as ak
import numpy as np

import dis_framework as disfw
from dis_framework.model.randomness import mix, normal, uniform

BEAMS, CODES = "27.6x920", np.array([-211, 211, 321, 2212])
X, Q2, U = [0.008, 0.03, 0.3], [250, 500, 3000], [0.0, 0.3, 0.6, 1.0]


def beads(kinematics, side):
    return ak.zip(
        {name: getattr(side.particles, name) for name in ("u", "v", "charge", "kind", "phi", "eta")}
    )


def with_beads(count, seed, *, blur=0.0, loss=0.0, confusion=0.0, positive=0.5, lean=0.0, **options):
    """A bead has u in 0 to 1, v in −1 to 1, a charge, and one of `CODES` as its kind.

    Args:
        blur: The detector's resolution in u and v.
        loss: The share of beads that it misses.
        confusion: The share whose charge it flips, and whose kind it takes for the next.
        positive: The share with a positive charge.
        lean: The share whose v is made positive.
    """
    events = disfw.simulate(count, BEAMS, seed=seed, **{"q2_min": 200, "isr": False} | options)
    true = disfw.Entries.from_counts((uniform(events.key, 1) * 5).astype(int), {})
    place = np.arange(true.offsets[-1]) - true.spread(true.offsets[:-1])
    keys = mix(true.spread(events.key), place)
    u, v = uniform(keys, 1), 2 * uniform(keys, 2) - 1
    v = np.where(uniform(keys, 3) < lean, abs(v), v)
    charge = np.where(uniform(keys, 4) < positive, 1, -1)
    kind = np.where(charge < 0, 0, 1 + (3 * uniform(keys, 5) ** 2).astype(int))
    momenta = {
        "px": np.cos(place),
        "py": np.sin(place),
        "pz": np.sinh(place / 2),
        "energy": np.cosh(place / 2),
    }
    true = true.with_columns(**momenta, u=u, v=v, charge=charge, kind=CODES[kind], hadronic=u > -1)
    is_confused = uniform(keys, 6) < confusion
    seen = true.with_columns(
        u=u + blur * normal(keys, 7),
        v=v + blur * normal(keys, 8),
        charge=np.where(is_confused, -charge, charge),
        kind=CODES[(kind + is_confused) % len(CODES)],
        hadronic=None,
    )
    # The sums stay those of the generator's hadrons.
    sums = {name: events.measured[name] for name in ("hfs_sigma", "hfs_pt")}
    sums |= {f"true_{name}": events.truth[name] for name in sums if name in events.truth}
    return events.with_columns(true_particles=true, particles=seen.select(uniform(keys, 9) >= loss), **sums)


def true_beads(events):
    """Each bead's fields, with its event's number, x and Q²."""
    particles = events.truth.particles
    event = np.repeat(np.arange(len(events)), ak.num(particles))
    fields = {name: ak.flatten(particles[name]).to_numpy() for name in ("u", "v", "charge", "kind")}
    return fields | {"event": event, "x": events.truth["x"][event], "q2": events.truth["q2"][event]}


def inside(binning, columns):
    """For each bin and entry, whether it lies there."""
    values = np.array([columns[name] for name in binning.names])
    return ((binning.lower[..., None] <= values) & (values < binning.upper[..., None])).all(axis=1)


def analysis(simulation, data=None, more=None, **changes):
    samples = {"mc": {"events": simulation}, **(more or {})}
    samples |= {} if data is None else {"data": {"role": "data", "events": data}}
    settings = {"methods": ["el"], "collections": {"bead": beads}, "samples": samples, "studies": False}
    return disfw.Analysis(**settings | changes)
