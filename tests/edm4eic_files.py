"""Tracks and clusters written as EICrecon writes them, in the layouts of 2024 and 2026."""

import awkward as ak
import numpy as np
from particle_files import write_rntuple, write_tree

from dis_framework.model.randomness import mix
from dis_plugins.particles import Particles
from dis_plugins.simulation import detectors
from dis_plugins.simulation.detectors.readout import Arrivals, tracks_and_clusters
from dis_plugins.simulation.pythia.engine import nominal_momenta

# The identifiers are those in the table of a file that EICrecon wrote.
TRACKS = 530999115
ECAL = {
    "EcalEndcapNClusters": 2005297276,
    "EcalBarrelScFiClusters": 979112201,
    "EcalEndcapPClusters": 2822405817,
}
HCAL = ("HcalEndcapNClusters", "HcalBarrelClusters", "LFHCALClusters")
DISTANCE = 2000.0  # mm from the origin to every cluster


def readout(events, seed):
    """What `epic` makes of generated events, before any reconstruction."""
    epic, stable = detectors.epic(), Particles.from_awkward(events.truth.stable_particles)
    arrivals = Arrivals.of(stable, mix(events.key, seed), epic.description)
    return tracks_and_clusters(arrivals, epic.description, epic.identifiers)


def listed(particles, z=0.0, time=0.0):
    """As lists of records, with the z in mm and the time in ns of the collision that they come from."""
    counts, size = np.diff(particles.offsets), len(particles.pdg)
    fields = dict(zip(("px", "py", "pz", "energy"), particles.momentum, strict=True))
    fields |= {"charge": particles.charge, "pdg": particles.pdg * (particles.charge != 0)}
    fields["e_over_p"] = np.zeros(size) if particles.e_over_p is None else particles.e_over_p
    fields |= {name: particles.spread(np.zeros(len(counts)) + v) for name, v in (("z", z), ("time", time))}
    return ak.unflatten(ak.zip(fields), counts)


def _spans(counts):
    """`begin` and `end` of a relation with so many links for each object."""
    sizes, flat = ak.num(counts), ak.to_numpy(ak.flatten(counts)).astype(int)
    before = np.concatenate([[0], np.cumsum(flat)])
    end = before[1:] - np.repeat(before[np.cumsum(sizes) - sizes], sizes)
    return (ak.unflatten(each.astype(np.uint32), sizes) for each in (end - flat, end))


def _clusters(names, of):
    """The columns of three calorimeters, and each cluster's calorimeter and place in it."""
    p = np.sqrt(of.px**2 + of.py**2 + of.pz**2)
    x, y, z = (DISTANCE * each / p for each in (of.px, of.py, of.pz))
    members = {"position.x": x, "position.y": y, "position.z": z + of.z, "time": of.time + DISTANCE / 299.79}
    members["energy"] = ak.where(of.charge != 0, of.e_over_p * p, p)
    part = 1 * (z > -0.9 * DISTANCE) + (z > 0.9 * DISTANCE)
    columns, place = {}, 0
    for number, name in enumerate(names):
        columns |= {f"{name}.{member}": values[part == number] for member, values in members.items()}
        place = place + next(_spans(part == number)) * (part == number)
    return columns, part, place


def reconstructed_columns(particles, hadronic, year):
    """From `listed` tracks and photons, and hadronic clusters."""
    track, p = particles.charge != 0, np.sqrt(particles.px**2 + particles.py**2 + particles.pz**2)
    showers = ~track | (particles.e_over_p > 0)
    columns, part, place = _clusters(ECAL, particles[showers])
    columns |= _clusters(HCAL, hadronic)[0]
    columns["CentralCKFTrackParameters.loc.b"] = particles.z[track]
    # In 2024 a neutral cluster took the kind and the mass of a true particle, and so a wrong momentum.
    share = ak.where(track, 1, 0.5 if year == 2024 else 1)
    members = {f"momentum.{c}": particles[f"p{c}"] * share for c in "xyz"}
    members |= {"energy": p, "charge": particles.charge}
    columns |= {f"ReconstructedParticles.{name}": values for name, values in members.items()}
    columns = {name: ak.values_astype(values, np.float32) for name, values in columns.items()}
    kinds = ak.where(track, particles.pdg, 2112 if year == 2024 else 0)
    columns["ReconstructedParticles.PDG"] = ak.values_astype(kinds, np.int32)
    for relation, counts in (("clusters", showers), ("tracks", track), ("particleIDs", particles.pdg != 0)):
        names = (f"ReconstructedParticles.{relation}_{edge}" for edge in ("begin", "end"))
        columns |= dict(zip(names, _spans(counts), strict=True))
    calorimeter = sum((part == number) * identifier for number, identifier in enumerate(ECAL.values()))
    order = ak.local_index(p[track])
    for relation, index, identifier in (
        ("clusters", place, calorimeter),
        ("tracks", order, 0 * order + TRACKS),
    ):
        columns[f"_ReconstructedParticles_{relation}.index"] = ak.values_astype(index, np.int32)
        columns[f"_ReconstructedParticles_{relation}.collectionID"] = ak.values_astype(identifier, np.uint32)
    return columns


def generated_columns(events, year):
    """The beams and the stable particles, as `MCParticles` without parents."""
    stable, beams = events.truth.stable_particles, events.beams
    real, ones = np.float32 if year == 2024 else np.float64, np.ones((len(events), 1))

    def member(of_beams, of_stable, dtype):
        return ak.values_astype(ak.concatenate([ak.from_regular(ones * of_beams), of_stable], axis=1), dtype)

    mass = np.sqrt(abs(stable["energy"] ** 2 - stable["px"] ** 2 - stable["py"] ** 2 - stable["pz"] ** 2))
    species, momenta = (beams.hadron_type, beams.lepton_type), np.array(nominal_momenta(beams))
    columns = {f"momentum.{c}": member(momenta[:, i], stable[f"p{c}"], real) for i, c in enumerate("xyz")}
    columns["mass"] = member([kind.mass for kind in species], mass, np.float64)
    columns["PDG"] = member([kind.pdg for kind in species], stable["pdg"], np.int32)
    columns["generatorStatus"] = member([4, 4], 0 * stable["pdg"] + 1, np.int32)
    return {f"MCParticles.{name}": column for name, column in columns.items()}


def write_edm4eic(path, columns, year):
    """2024's files are TTrees; the later ones may be RNTuples."""
    return write_tree(path, "events", columns) if year == 2024 else write_rntuple(path, columns)
