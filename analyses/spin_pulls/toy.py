"""Events whose hadrons follow a known polarised cross section.

The hadrons are placed about the boson by plain vector algebra, and kept or dropped by their cross section. So
neither their angles nor their asymmetries come from the code that measures them.
"""

from typing import NamedTuple

import numpy as np

import dis_framework as disfw
from dis_plugins.particles import Particles
from dis_plugins.particles.lists import masses
from dis_plugins.simulation.detectors import from_file

BEAMS = disfw.Beams.parse("10x100")
RATES = {211: 1.6, -211: 1.4, 321: 0.6, -321: 0.5}  # per event
Z = (0.1, 0.8)  # between these, dn/dz falls as 1/z
MEAN_PT2 = 0.25
LARGEST = 1.8  # of the modulated cross section over the plain one


class Hadrons(NamedTuple):
    """What the cross section may depend on."""

    pdg: np.ndarray
    z: np.ndarray
    phi: np.ndarray
    phi_s: np.ndarray
    y: np.ndarray
    x: np.ndarray


def detector(pi_k=3.0, eta=(-2.5, 2.5), pt_min=0.2, efficiency=0.9, constant=0.02):
    """A tracker which mistakes many pions and kaons for each other above a few GeV."""
    tracker = {"eta": list(eta), "pt_min": pt_min, "efficiency": efficiency, "constant": constant}
    return from_file(None, tracker=[tracker], identification=[{"pi_k": pi_k}])


PERFECT = {"pi_k": 1e4, "eta": (-12, 12), "pt_min": 0.0, "efficiency": 1.0, "constant": 0.0}


def axes_about_boson(events):
    """Trento's x, y and z where the proton is at rest, each of shape (3, events); and ν."""
    x, y, q2 = (events.truth[name] for name in ("x", "y", "q2"))
    mass, azimuth = BEAMS.hadron_type.mass, events.measured["lepton_phi"]
    nu = q2 / (2 * mass * x)
    energy = nu / y
    cos = 1 - q2 / (2 * energy * (energy - nu))
    sin = np.sqrt(1 - cos**2)
    beam = np.outer([0, 0, -1], energy)
    boson = beam - (energy - nu) * np.array([sin * np.cos(azimuth), sin * np.sin(azimuth), -cos])
    normal = np.cross(boson, beam, axis=0)
    along, normal = (vector / np.linalg.norm(vector, axis=0) for vector in (boson, normal))
    return np.cross(normal, along, axis=0), normal, along, nu


def in_laboratory(px, py, pz, energy):
    gamma, momentum = BEAMS.ep / BEAMS.hadron_type.mass, BEAMS.pp / BEAMS.hadron_type.mass
    return np.array([px, py, gamma * pz + momentum * energy, gamma * energy + momentum * pz])


def generate(count, seed, modulation=lambda hadrons: 0, kaons=1.0, seen_by=None, smeared=True, hole=None):
    """Events, and their true `Hadrons`.

    Args:
        count: Of events.
        seed: For all that is random.
        modulation: The cross section over the plain one, less one, as a function of `Hadrons`.
        kaons: A factor on their number.
        seen_by: A `detector`.
        smeared: Whether the lepton's energy has a resolution, of 2%.
        hole: A range of azimuth in the laboratory, in which neither hadrons nor the lepton are seen.
    """
    random = np.random.default_rng(seed)
    events = disfw.simulate(count, BEAMS, q2_min=10, isr=False, detector="perfect", seed=seed)
    *axes, nu = axes_about_boson(events)
    rates = LARGEST * np.array([rate * (kaons if abs(pdg) == 321 else 1) for pdg, rate in RATES.items()])
    event = np.repeat(np.arange(count), random.poisson(rates.sum(), count))
    pdg = random.choice(list(RATES), len(event), p=rates / rates.sum())
    z, phi = np.exp(random.uniform(*np.log(Z), len(event))), random.uniform(0, 2 * np.pi, len(event))
    pt, energy = np.sqrt(random.exponential(MEAN_PT2, len(event))), z * nu[event]
    phi_s = np.arctan2(axes[1][1], axes[0][1])  # of +y
    hadrons = Hadrons(pdg, z, phi, phi_s[event], events.truth["y"][event], events.truth["x"][event])

    along2 = energy**2 - masses(pdg) ** 2 - pt**2
    kept = (along2 > 0) & (LARGEST * random.random(len(event)) < 1 + modulation(hadrons))
    parts = pt * np.cos(phi), pt * np.sin(phi), np.sqrt(abs(along2))
    momentum = sum(axis[:, event] * part for axis, part in zip(axes, parts, strict=True))
    offsets = np.searchsorted(event[kept], np.arange(count + 1))
    momentum = np.ascontiguousarray(in_laboratory(*momentum, energy)[:, kept])
    true = Particles(offsets, momentum, np.sign(pdg[kept]), pdg[kept])

    seen = (seen_by or detector()).detect(true, events.key).to_awkward()
    energy = events.measured["lepton_energy"] * (1 + 0.02 * smeared * random.normal(size=count))
    if hole is not None:
        seen = seen[~inside(np.arctan2(seen.py, seen.px), hole)]
        energy = np.where(inside(events.measured["lepton_phi"], hole), np.nan, energy)
    listed = disfw.Entries.from_awkward(true.to_awkward()).with_columns(hadronic=np.ones(kept.sum(), bool))
    azimuth = events.measured["lepton_phi"]
    events = events.with_columns(
        true_particles=listed, true_lepton_phi=azimuth, particles=seen, lepton_energy=energy
    )
    return events, Hadrons(*(each[kept] for each in hadrons))


def inside(azimuth, hole):
    return (azimuth - hole[0]) % (2 * np.pi) < hole[1] - hole[0]
