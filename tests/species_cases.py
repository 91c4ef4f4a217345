"""Events with made-up pions, kaons and protons, which a detector of a given reach mistakes for each other."""

import numpy as np

import dis_framework as disfw
from dis_framework.model.randomness import mix
from dis_plugins.particles import Particles
from dis_plugins.particles.lists import masses, with_mass
from dis_plugins.simulation.detectors import from_file

P = [1.0, 2.0, 3.0, 4.5, 6.0]
RATES = {211: 3.0, 321: 0.6, 2212: 0.4}  # per event, of both charges


def tracker(*identification, **keys):
    """A detector that is only a tracker, perfect but for the keys."""
    return from_file(None, tracker=[{"eta": [-5, 5], **keys}], identification=list(identification))


def gun(pdg, p, theta=1.0, phi=0.5, count=20_000):
    """One particle in each event, and the events' keys."""
    pdg, p, theta, phi = (np.broadcast_to(each, count) for each in (pdg, p, theta, phi))
    pt = p * np.sin(theta)
    momentum = with_mass(pt * np.cos(phi), pt * np.sin(phi), p * np.cos(theta), masses(pdg))
    charge = np.sign(pdg) * np.where(np.isin(abs(pdg), (11, 13, 3112)), -1, 1)
    return Particles(np.arange(count + 1), momentum, charge, pdg), mix(np.arange(count, dtype=np.uint64), 5)


def hadron_events(count, seed, kaons=1.0, identification=({"pi_k": 4.0},)):
    """With a factor on the number of kaons. Their momenta are even between the ends of P."""
    events = disfw.simulate(count, "27.6x920", q2_min=200, isr=False, seed=seed)
    rng, rates = np.random.default_rng(seed), np.array(list(RATES.values())) * [1, kaons, 1]
    offsets = np.r_[0, np.cumsum(rng.poisson(rates.sum(), count))]
    size = offsets[-1]
    pdg = rng.choice(list(RATES), size, p=rates / rates.sum()) * rng.choice([-1, 1], size)
    directions = rng.uniform([[0.4], [-np.pi]], [[2.7], [np.pi]], (2, size))
    shot, _ = gun(pdg, rng.uniform(P[0], P[-1], size), *directions, count=size)
    true = Particles(offsets, shot.momentum, shot.charge, pdg)
    seen = tracker(*identification, efficiency=0.9, constant=0.01).detect(true, events.key).to_awkward()
    seen["pdg"] = seen.pdg * (seen.pdg != 99)
    listed = disfw.Entries.from_awkward(true.to_awkward()).with_columns(hadronic=np.ones(size, bool))
    return events.with_columns(true_particles=listed, particles=seen)


def analysis_of(simulation, data, measurements, **settings):
    samples = {"mc": {"events": simulation}, "data": {"events": data, "role": "data"}}
    return disfw.Analysis(
        methods=["el"], samples=samples, measurements=measurements, studies=False, **settings
    )


def of_species(*names, **keys):
    return {"per": "hadron", "truth": {"lab_p": P, "species": list(names)}, **keys}
