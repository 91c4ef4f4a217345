"""The tracks and clusters that particles leave in a described detector."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numba
import numpy as np

from dis_framework import Floats, Mask
from dis_framework.model.arrays import Keys
from dis_framework.model.beams import LEPTONS
from dis_framework.model.randomness import mix, normal, uniform

from ...particles import Particles
from ...particles.lists import (
    ELECTRON,
    MUON,
    NEUTRINOS,
    PHOTON,
    PION_MASS,
    SOME_HADRON,
    magnitude,
    pseudorapidity,
)
from .description import PARTS, Calorimeter, Description, Tracker
from .identification import Identifier, identified

MUON_MASS = LEPTONS["mu-"].mass
EFFICIENCY, SIZE, ETA, PHI, SHOWERING, SHARE, FIRST_CLUSTER, SECOND_CLUSTER = range(8)  # random streams


@dataclass(frozen=True)
class Arrivals:
    """The true particles that reach the detector, each with a random key of its own."""

    true: Particles
    eta: Floats
    keys: Keys

    @classmethod
    def of(cls, stable: Particles, event_keys: Keys, parts: Description) -> Self:
        (low, high), eta = parts.span(*PARTS), pseudorapidity(stable.momentum)
        inside = (eta >= low) & (eta < high) & ~np.isin(np.abs(stable.pdg), NEUTRINOS)
        true, rows = stable.select(inside), np.flatnonzero(inside)
        return cls(true, eta[rows], mix(true.spread(event_keys), rows - true.spread(stable.offsets[:-1])))


@dataclass(frozen=True)
class Accuracy:
    """How a part of the detector measures each particle. The variance is infinite where it does not."""

    variance: Floats  # relative
    angular: Floats
    threshold: Floats

    @classmethod
    def of_tracks(cls, trackers: Sequence[Tracker], arrivals: Arrivals) -> Self:
        momentum, found = arrivals.true.momentum, cls(*np.full((3, len(arrivals.eta)), np.inf))
        p, charged = magnitude(momentum), arrivals.true.charge != 0
        for tracker in trackers:
            rows = tracker.rows(arrivals.eta, charged)
            rows = rows[tracker.accepts(momentum.take(rows, 1))]
            rows = rows[uniform(arrivals.keys[rows], EFFICIENCY) < tracker.efficiency]
            found.variance[rows] = tracker.variance(p[rows])
            found.angular[rows] = tracker.angular
        return found

    @classmethod
    def of_clusters(cls, eta: Floats, *deposits: tuple[Sequence[Calorimeter], Floats]) -> Self:
        """From calorimeters, each with the energy that every particle leaves in it."""
        found = cls(*np.full((3, len(eta)), np.inf))
        for regions, energy in deposits:
            for region in regions:
                rows = region.rows(eta, energy > 0)
                found.variance[rows] = region.variance(energy[rows])
                found.angular[rows], found.threshold[rows] = region.angular, region.threshold
        return found

    @property
    def seen(self) -> Mask:
        return self.variance < np.inf


def whole_particles(arrivals: Arrivals, parts: Description, identifiers: Sequence[Identifier]) -> Particles:
    """One track or one cluster for each particle. Electrons and muons are known without error."""
    true, kind, energy = arrivals.true, np.abs(arrivals.true.pdg), arrivals.true.momentum[3]
    showers, lepton = (kind == ELECTRON) | (kind == PHOTON), (kind == ELECTRON) | (kind == MUON)
    deposits = (parts.electromagnetic, energy * showers), (parts.hadronic, energy * ~(showers | lepton))
    track = Accuracy.of_tracks(parts.tracker, arrivals)
    cluster = Accuracy.of_clusters(arrivals.eta, *deposits)
    tracked, variance = track.seen, cluster.variance.copy()
    # The track and its cluster are averaged with the best weights.
    own = track.variance[tracked]
    variance[tracked] = own / (1 + own / np.maximum(variance[tracked], 1e-300))
    size = _smeared(np.where(tracked, magnitude(true.momentum), energy), variance, arrivals.keys)
    mass = np.where(tracked & ~showers, np.where(lepton, MUON_MASS, PION_MASS), 0.0)
    identity = np.where(tracked & lepton, true.pdg, np.where(showers, PHOTON, SOME_HADRON))
    found = Particles(true.offsets, true.momentum, np.where(tracked, np.sign(true.charge), 0), identity)
    angular = np.where(tracked, track.angular, cluster.angular)
    return _measured(found, arrivals, size, mass, angular, tracked | (size > cluster.threshold), identifiers)


def tracks_and_clusters(
    arrivals: Arrivals, parts: Description, identifiers: Sequence[Identifier]
) -> tuple[Particles, Particles]:
    """Tracks with their E/p and the other electromagnetic clusters; and, apart, the hadronic clusters."""
    true, p = arrivals.true, magnitude(arrivals.true.momentum)
    kind, energy = np.abs(true.pdg), true.momentum[3]
    showers = (kind == ELECTRON) | (kind == PHOTON)
    deposit = np.where(showers, energy, _hadron_deposit(arrivals, p, parts))
    first = Accuracy.of_clusters(arrivals.eta, (parts.electromagnetic, deposit))
    rest = np.where(showers | (kind == MUON), 0, energy - deposit * first.seen)
    second = Accuracy.of_clusters(arrivals.eta, (parts.hadronic, rest))
    track = Accuracy.of_tracks(parts.tracker, arrivals)

    tracked, p = track.seen, _smeared(p, track.variance, arrivals.keys)
    deposit = _smeared(deposit, first.variance, mix(arrivals.keys, FIRST_CLUSTER))
    deposit[deposit <= first.threshold] = 0
    charge, identity = np.where(tracked, np.sign(true.charge), 0), np.where(tracked, 0, PHOTON)
    found = Particles(true.offsets, true.momentum, charge, identity, tracked * deposit / p)
    size, angular = np.where(tracked, p, deposit), np.where(tracked, track.angular, first.angular)
    mass = np.where(tracked, PION_MASS, 0)
    found = _measured(found, arrivals, size, mass, angular, tracked | (deposit > 0), identifiers)

    behind = replace(arrivals, keys=mix(arrivals.keys, SECOND_CLUSTER))
    rest = _smeared(rest, second.variance, behind.keys)
    clusters = Particles(true.offsets, true.momentum, 0 * charge, np.full(len(p), SOME_HADRON))
    return found, _measured(clusters, behind, rest, 0 * rest, second.angular, rest > second.threshold)


def _hadron_deposit(arrivals: Arrivals, p: Floats, parts: Description) -> Floats:
    """What each particle would leave in the electromagnetic calorimeter as a hadron or a muon."""
    response, true = parts.hadron_response, arrivals.true
    assert response is not None
    energy = true.momentum[3]
    kinetic = energy - np.sqrt(np.maximum(energy**2 - p**2, 0))
    # The share f of its momentum that a shower leaves is above any value with the chance (1 − f²)^power.
    power = np.log(response.tail) / np.log(1 - 0.8**2)
    share = np.sqrt(1 - uniform(arrivals.keys, SHARE) ** (1 / power))
    showers = (uniform(arrivals.keys, SHOWERING) < response.showering) & (np.abs(true.pdg) != MUON)
    ionisation = (true.charge != 0) * np.minimum(response.ionisation, kinetic)
    return np.asarray(np.where(showers, share * p, ionisation))


def _smeared(size: Floats, variance: Floats, keys: Keys) -> Floats:
    """Log-normal with the true mean, so that no resolution gives a negative energy."""
    rows, found = np.flatnonzero(variance < np.inf), size.copy()
    width2 = np.log1p(variance[rows])
    found[rows] *= np.exp(np.sqrt(width2) * normal(keys[rows], SIZE) - width2 / 2)
    return found


def _measured(
    particles: Particles,
    arrivals: Arrivals,
    size: Floats,
    mass: Floats,
    angular: Floats,
    seen: Mask,
    identifiers: Sequence[Identifier] = (),
) -> Particles:
    """Those that are seen, with the measured size, a smeared direction and what they are taken for."""
    found, rows = particles.select(seen), np.flatnonzero(seen)
    keys, angular = arrivals.keys[rows], angular[rows]
    slope, turn = np.sinh(arrivals.eta[rows] + angular * normal(keys, ETA)), angular * normal(keys, PHI)
    _redirect(found.momentum, slope, turn, size[rows], mass[rows])
    return identified(found, arrivals.true.pdg[rows], keys, identifiers) if identifiers else found


@numba.njit(cache=True, error_model="numpy")  # type: ignore[untyped-decorator]
def _redirect(p: Floats, slope: Floats, turn: Floats, size: Floats, mass: Floats) -> None:
    """Give each momentum a new p_z/p_T and size, and turn it about the beam."""
    for i in range(len(size)):
        px, py, pt = p[0, i], p[1, i], size[i] / math.sqrt(1 + slope[i] ** 2)
        scale, cos, sin = pt / math.sqrt(px * px + py * py), math.cos(turn[i]), math.sin(turn[i])
        p[0, i], p[1, i] = scale * (px * cos - py * sin), scale * (px * sin + py * cos)
        p[2, i], p[3, i] = pt * slope[i], math.sqrt(size[i] ** 2 + mass[i] ** 2)
