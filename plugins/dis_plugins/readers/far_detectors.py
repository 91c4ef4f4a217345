"""ePIC's detectors along the beam lines, whose particles are no part of the hadronic final state.

EICrecon lists the low-Q² tagger's electrons and B0's tracks among `ReconstructedParticles`. The Roman
pots, the zero-degree calorimeter and the off-momentum and luminosity detectors have collections of their own.
"""

import math
from collections.abc import Iterable

import numpy as np

from dis_framework import Beams, Floats, Mask
from dis_framework.model.entries import events_of
from dis_framework.model.frame import to_head_on

from ..particles import Particles
from ..particles.frame import angles
from ..particles.lists import magnitude
from .podio import Links, collection_id

FAR = 0.022  # rad from a beam, or |η| > 4.5: B0 ends at 20 mrad, and the central detector near |η| = 4
FAR_COLLECTIONS = (
    *("B0TrackerCKFTracks", "B0TrackerCKFTruthSeededTracks", "TaggerTrackerTracks"),
    *("B0ECalClusters", "EcalFarForwardZDCClusters", "HcalFarForwardZDCClusters", "EcalLumiSpecClusters"),
)


def from_far_detectors(particles: Particles, has_cluster: Mask, links: Iterable[Links], beams: Beams) -> Mask:
    """Those with a far detector's track or cluster, and those that run along a beam, as the tagger's do.

    A neutral's cluster alone decides, since its stored direction may be that of the true particle.
    """
    px, _, pz, _ = particles.momentum
    along_hadron = px * math.sin(beams.crossing_angle) + pz * math.cos(beams.crossing_angle)
    along_a_beam = np.maximum(-pz, along_hadron) > math.cos(FAR) * magnitude(particles.momentum)
    far = along_a_beam & ((particles.charge != 0) | ~has_cluster)
    identifiers = [collection_id(name) for name in FAR_COLLECTIONS]
    for relation in links:
        far[relation.owner[np.isin(relation.collection, identifiers)]] = True
    return np.asarray(far)


def tagger_columns(far: Particles, beams: Beams) -> dict[str, Floats]:
    """The far-backward electron in the head-on frame, or NaN.

    Of several it is the one of highest p_T, since those from bremsstrahlung have next to none.
    """
    electrons = far.select((far.charge != 0) & (far.momentum[2] < 0))
    momentum, event = to_head_on(electrons.momentum, beams), events_of(electrons.offsets)
    by_pt = np.lexsort((np.hypot(momentum[0], momentum[1]), event))
    has_one = np.diff(electrons.offsets) > 0
    tagged = np.full((4, len(has_one)), np.nan)
    tagged[:, has_one] = momentum[:, by_pt[electrons.offsets[1:][has_one] - 1]]
    theta, phi = angles(tagged)
    energy = np.hypot(magnitude(tagged), beams.lepton_type.mass)
    return {"tagger_energy": energy, "tagger_theta": theta, "tagger_phi": phi}
