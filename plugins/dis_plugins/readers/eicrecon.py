"""The particles that EICrecon's tracks and clusters make in the central detector, without beam background."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

import numba
import numpy as np

from dis_framework import Beams, Floats, InputError, Integers, Mask
from dis_framework.model.entries import events_of, offsets_of

from ..particles import Particles
from ..particles.flow import Variance, energy_flow, with_own_clusters
from ..particles.lists import PHOTON, PION_MASS, SOME_HADRON, magnitude, with_mass
from .assembly import Detection
from .edm4eic_names import ELECTROMAGNETIC, HADRONIC, TRACK_PARAMETERS
from .far_detectors import from_far_detectors, tagger_columns
from .podio import Links
from .trees import Window

PARTICLES, TRACKS = "ReconstructedParticles", "CentralCKFTracks"
MOMENTUM = ("momentum.x", "momentum.y", "momentum.z")
CLUSTER = ("position.x", "position.y", "position.z", "energy", "time")
ENERGY, TIME = 3, 4  # rows of an array of clusters
MASSES = {321: 0.493677, 2212: 0.93827208816}
LIGHT_SPEED = 299.792458  # mm/ns
IN_TIME = 50.0  # ns; the parts of a hadron's shower come up to that late
ON_VERTEX = 5.0  # mm by which a track may miss the vertex; the seeding allows 3 mm across the beam


def stored(window: Window, collections: tuple[str, ...]) -> list[str]:
    return [name for name in collections if f"{name}.energy" in window]


def has_showers(window: Window) -> bool:
    return f"_{PARTICLES}_clusters.index" in window and bool(stored(window, ELECTROMAGNETIC))


def detection(window: Window, beams: Beams) -> Detection:
    """The central detector's particles, and the columns of the tagged electron."""
    particles = _stored_particles(window)
    relations = [name for name in ("tracks", "clusters") if f"_{PARTICLES}_{name}.index" in window]
    links = {name: Links.read(window, PARTICLES, name) for name in relations}
    has_cluster = _has_any(window, "clusters", len(particles.pdg))
    far = from_far_detectors(particles, has_cluster, links.values(), beams)
    if has_showers(window):
        central = _with_clusters(window, particles, links, far)
    else:
        central = _without_clusters(window, particles, links, far, has_cluster)
    return Detection(central, tagger_columns(particles.select(far), beams))


def _has_any(window: Window, relation: str, count: int) -> Mask:
    """Which particles have a link of this kind, even if the file has dropped what it leads to."""
    if f"{PARTICLES}.{relation}_end" not in window:
        return np.zeros(count, dtype=bool)
    _, (begin, end) = window.lists(f"{PARTICLES}.", f"{relation}_begin", f"{relation}_end")
    return np.asarray(end > begin)


def _stored_particles(window: Window) -> Particles:
    offsets, (pdg, charge, px, py, pz, energy) = window.lists(
        f"{PARTICLES}.", "PDG", "charge", *MOMENTUM, "energy"
    )
    showers, track = has_showers(window), charge != 0
    # Only a detector leaves hypotheses. A kind without any is copied from the generator.
    pdg = np.where(track & ~_has_any(window, "particleIDs", len(pdg)), 0, pdg)
    # A track's stored energy is its momentum, whatever its kind.
    mass = np.select([np.abs(pdg) == kind for kind in MASSES], list(MASSES.values()), PION_MASS)
    momentum = with_mass(px, py, pz, mass)
    momentum[3] = np.where(track, momentum[3], energy)
    # Without E/p to overrule it, a track's kind is too uncertain to rule out the lepton.
    opinion = np.where(track, pdg * showers, np.where(showers | (pdg == 0), PHOTON, pdg))
    return Particles(offsets, momentum, charge, opinion)


def _without_clusters(
    window: Window, particles: Particles, links: Mapping[str, Links], far: Mask, has_cluster: Mask
) -> Particles:
    """For files that have dropped the calorimeters' collections."""
    _, on_vertex = _vertex(window, particles, links.get("tracks"), ~far)
    if f"{PARTICLES}.clusters_end" not in window:
        return particles.select(on_vertex & ~far)
    particles = replace(particles, e_over_p=np.where(has_cluster, np.nan, 0)).select(on_vertex & ~far)
    return replace(with_own_clusters(particles), e_over_p=None)


def _with_clusters(window: Window, particles: Particles, links: Mapping[str, Links], far: Mask) -> Particles:
    shower = _showers(window, links["clusters"], far)
    hadronic_offsets, hadronic = _hadronic_clusters(window)
    in_time, hadronic_in_time = _in_time((particles.offsets, shower), (hadronic_offsets, hadronic))
    vertex, on_vertex = _vertex(window, particles, links.get("tracks"), in_time)

    track = particles.charge != 0
    momentum = np.where(
        track | (shower[ENERGY] == 0), particles.momentum, _aimed(shower, particles.spread(vertex))
    )
    e_over_p = np.divide(shower[ENERGY], magnitude(momentum), out=np.zeros(len(track)), where=track)
    particles = replace(particles, momentum=momentum, e_over_p=e_over_p).select(in_time & on_vertex & ~far)
    count, momentum = hadronic.shape[1], _aimed(hadronic, vertex[events_of(hadronic_offsets)])
    neutral = Particles(hadronic_offsets, momentum, np.zeros(count), np.full(count, SOME_HADRON))
    return energy_flow(
        particles, neutral.select(hadronic_in_time & (hadronic[ENERGY] > 0)), _nominal_variance()
    )


@cache
def _nominal_variance() -> Variance:
    """EICrecon leaves the errors of particles and clusters empty, so those of `epic` stand in."""
    from ..simulation.detectors import epic

    return epic().description.variance


def _showers(window: Window, links: Links, far: Mask) -> Floats:
    """For each particle, the summed energy of its central clusters, and the place and time of the largest."""
    count = len(far)
    clusters = np.zeros((len(CLUSTER), len(links.owner)))
    followed = far[links.owner]  # a far detector's clusters are not needed
    for name in stored(window, ELECTROMAGNETIC):
        offsets, members = window.lists(f"{name}.", *CLUSTER)
        found, rows = links.into(name, offsets)
        clusters[:, found], followed[found] = [member[rows] for member in members], True
    if not followed.all():
        raise InputError(
            f"{PARTICLES} have clusters in a collection that the file lacks, or that is none of "
            f"{', '.join(ELECTROMAGNETIC)}; write the file with all of their clusters"
        )
    largest = np.zeros(count)
    np.maximum.at(largest, links.owner, clusters[ENERGY])
    leading, showers = clusters[ENERGY] == largest[links.owner], np.zeros((len(CLUSTER), count))
    showers[:, links.owner[leading]] = clusters[:, leading]
    showers[ENERGY] = np.bincount(links.owner, clusters[ENERGY], count)
    return showers


def _hadronic_clusters(window: Window) -> tuple[Integers, Floats]:
    parts = [window.lists(f"{name}.", *CLUSTER) for name in stored(window, HADRONIC)]
    return _by_event(len(window), *((offsets, np.array(members)) for offsets, members in parts))


def _by_event(count: int, *parts: tuple[Integers, Floats]) -> tuple[Integers, Floats]:
    """Several arrays of clusters as one."""
    events = np.concatenate([np.zeros(0, dtype=np.int64), *(events_of(offsets) for offsets, _ in parts)])
    clusters = np.concatenate([np.zeros((len(CLUSTER), 0)), *(clusters for _, clusters in parts)], axis=1)
    order = np.argsort(events, kind="stable")
    return offsets_of(np.bincount(events, minlength=count)), clusters.take(order, 1)


def _aimed(clusters: Floats, vertex: Floats | float) -> Floats:
    """Massless four-momenta from the vertex to the clusters."""
    way = np.array([clusters[0], clusters[1], clusters[2] - vertex])
    return np.array([*(way * (clusters[ENERGY] / np.maximum(magnitude(way), 1e-9))), clusters[ENERGY]])


def _in_time(*parts: tuple[Integers, Floats]) -> list[Mask]:
    """Which clusters belong to the collision in time. A time of 0 was never measured."""

    def emission(clusters: Floats) -> Floats:
        return np.where(clusters[TIME] != 0, clusters[TIME] - magnitude(clusters) / LIGHT_SPEED, np.nan)

    offsets, clusters = _by_event(len(parts[0][0]) - 1, *parts)
    collision = _typical(offsets, emission(clusters), _aimed(clusters, 0.0))
    return [~(np.abs(emission(own) - collision[events_of(offsets)]) > IN_TIME) for offsets, own in parts]


def _vertex(window: Window, particles: Particles, tracks: Links | None, in_time: Mask) -> tuple[Floats, Mask]:
    """The collision's z in mm, and which particles are not known to miss it.

    A particle's own `referencePoint` is the generator's vertex, so the track's fitted parameters serve.
    """
    z = np.full(len(in_time), np.nan)
    if tracks is not None and f"{TRACK_PARAMETERS}.loc.b" in window:
        offsets, (closest,) = window.lists(f"{TRACK_PARAMETERS}.", "loc.b")  # one for each track, in order
        central, rows = tracks.into(TRACKS, offsets)
        z[tracks.owner[central]] = closest[rows]
    p = particles.momentum
    vertex = np.nan_to_num(_typical(particles.offsets, np.where(in_time, z, np.nan), p))
    return vertex, ~(np.abs(z - particles.spread(vertex)) * np.hypot(p[0], p[1]) > ON_VERTEX * magnitude(p))


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _typical(offsets: Integers, values: Floats, p: Floats) -> Floats:
    """Each event's weighted median of the known values.

    The weight is √(p_T (E − p_z)): the hadron beam's background has little E − p_z, and the lepton beam's
    has little p_T.
    """
    weights = np.sqrt(np.sqrt(p[0] ** 2 + p[1] ** 2) * np.abs(p[3] - p[2])) * ~np.isnan(values)
    found = np.full(len(offsets) - 1, np.nan)
    for event in range(len(found)):
        start, stop = offsets[event], offsets[event + 1]
        missing = weights[start:stop].sum() / 2
        for i in start + np.argsort(values[start:stop]):
            missing -= weights[i]
            if missing <= 0:
                found[event] = values[i]
                break
    return found
