"""From detected particles to the measured columns."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numba
import numpy as np

from dis_framework import Beams, Floats, Integers, Mask
from dis_framework.model.columns import hadron_columns
from dis_framework.model.frame import to_head_on

from .finders import lepton_candidates
from .frame import angles, in_cone
from .lists import ELECTRON, PHOTON, SOME_HADRON, Particles, at_rows, magnitude


def measured_columns(
    detected: Particles, beams: Beams, lepton_finder: Any = None, truth: Mapping[str, Floats] | None = None
) -> dict[str, Any]:
    """Every measured column, in the head-on frame, from particles in the laboratory frame.

    `lepton_finder` is a name, a `LeptonFinder` or None. Only the finder named "truth" sees `truth`.
    The lepton's energy is that of its momentum, whatever mass the detector gave it, or that of an
    electron's cluster where this is the better measurement. On a fixed target the lepton is bare, and
    there are no hadronic sums.
    """
    particles = replace(detected, momentum=to_head_on(detected.momentum, beams))
    return split_off_lepton(particles, beams, lepton_candidates(particles, beams, lepton_finder, truth))


def split_off_lepton(particles: Particles, beams: Beams, candidates: Mask) -> dict[str, Any]:
    """The measured columns from particles in the head-on frame and their lepton candidates."""
    count = len(particles.offsets) - 1
    track, photon = np.full(count, -1), np.full((4, count), np.nan)
    cone, hadrons = np.zeros((2, count)), np.zeros((4, count))
    hadronic = np.ones(len(candidates), dtype=bool)
    inputs = (particles.offsets, particles.momentum, particles.pdg, candidates, beams.is_fixed_target)
    _split(*inputs, track, cone, photon, hadrons, hadronic)

    def of_lepton(values: Any) -> Floats:
        return at_rows(values, track, np.nan)

    lepton = of_lepton(particles.momentum)
    size, shower = magnitude(lepton), {}
    if particles.e_over_p is not None:
        shower["lepton_e_over_p"] = of_lepton(particles.e_over_p)
        if particles.cluster_is_better is not None and abs(beams.lepton_type.pdg) == ELECTRON:
            size = size * np.where(of_lepton(particles.cluster_is_better) == 1, shower["lepton_e_over_p"], 1)
    theta, phi = angles(lepton)
    rest = particles.select(hadronic)
    columns = {
        "lepton_energy": np.sqrt(size**2 + beams.lepton_type.mass**2) + cone[0],
        "lepton_theta": theta,
        "lepton_phi": phi,
        **shower,
        "particles": replace(rest, pdg=np.where(rest.pdg == SOME_HADRON, 0, rest.pdg)).to_awkward(),
    }
    if beams.is_fixed_target:
        return columns
    photon_theta, photon_phi = angles(photon)
    return columns | {
        **hadron_columns(*hadrons),
        "hfs_count": np.diff(rest.offsets),
        "cone_energy": cone[0],
        "cone_count": cone[1],
        "photon_energy": np.nan_to_num(photon[3]),
        "photon_eta": -np.log(np.tan(photon_theta / 2)),
        "photon_phi": photon_phi,
    }


@numba.njit(cache=True, error_model="numpy")  # type: ignore[untyped-decorator]
def _split(
    offsets: Integers,
    p: Floats,
    pdg: Integers,
    candidates: Mask,
    is_fixed_target: bool,
    tracks: Integers,
    cone: Floats,
    photon: Floats,
    hadrons: Floats,
    hadronic: Mask,
) -> None:
    """Fill the last five arrays."""
    for event in range(len(offsets) - 1):
        start, stop = offsets[event], offsets[event + 1]
        track, hardest = -1, 0.0
        for i in range(start, stop):
            if candidates[i]:
                hardness = p[3, i] if is_fixed_target else p[0, i] ** 2 + p[1, i] ** 2
                if hardness > hardest:
                    track, hardest = i, hardness
        tracks[event], lowest = track, math.inf
        if is_fixed_target:  # it has no cone and no sums
            if track >= 0:
                hadronic[track] = False
            continue
        for i in range(start, stop):
            if i == track:
                hadronic[i] = False
            elif track >= 0 and pdg[i] == PHOTON and in_cone(p, i, track):
                hadronic[i] = False
                cone[0, event] += p[3, i]
                cone[1, event] += 1
            else:
                for c in range(4):
                    hadrons[c, event] += p[c, i]
                slope = p[2, i] / math.sqrt(p[0, i] ** 2 + p[1, i] ** 2)
                if pdg[i] == PHOTON and slope < lowest:
                    lowest = slope
                    for c in range(4):
                        photon[c, event] = p[c, i]
