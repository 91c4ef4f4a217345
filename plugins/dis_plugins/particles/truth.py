"""The true kinematics of a generator's record."""

from dataclasses import replace
from typing import Any

import numba
import numpy as np

from dis_framework import Beams, Floats, Integers, Mask
from dis_framework.model.columns import hadron_columns
from dis_framework.model.entries import Entries
from dis_framework.model.errors import about, unknown
from dis_framework.model.frame import lepton_momentum, to_head_on

from . import history as h
from . import radgen
from .frame import angles
from .history import History, trace
from .lists import DECAYED, NUCLEI, SOME_HADRON, Particles, Record, magnitude, marked
from .measured import split_off_lepton

DEFINITIONS = ("hadronic", "lepton", "isigma")
PROTON, DECAYED_IN_PYTHIA_6 = 2212, 11
BEAM_PIPE = np.tanh(4.0)  # cos θ at |η| = 4


def checked_definition(name: str) -> str:
    """The name of a truth definition, refused early if it is none.

    Args:
        name: "hadronic", "lepton" or "isigma".

    Example:
        >>> from dis_plugins.particles import checked_definition
        >>> checked_definition("lepton")
        'lepton'
    """
    if name not in DEFINITIONS:
        raise unknown("truth definition", name, DEFINITIONS)
    return name


def truth_columns(
    record: Record, beams: Beams, definition: str = "hadronic", generator_cut: str = "hadronic"
) -> dict[str, Any]:
    """The truth of a generator's record. It is NaN where an event lacks a scattered lepton.

    Args:
        record: The particles, in the laboratory.
        beams: The nominal beams, which define the head-on frame.
        definition: Of x, y and Q²: "hadronic", "lepton" or "isigma".
        generator_cut: The Q² for `q2_generated`: "hadronic" or "lepton".

    Returns:
        The columns by name, without the prefix `true_`.

    Example:
        >>> from dis_plugins.particles import Record, truth_columns
        >>> momentum = [[0, 0, 6], [0, 0, 0], [-10, 100, -8], [10, 100, 10]]  # the beams and the lepton
        >>> record = Record([0, 3], momentum, [11, 2212, 11], [4, 4, 1], [-1, -1, 0], [-1] * 3)
        >>> truth_columns(record, disfw.Beams(10, 100))["y"]
        array([0.1])
    """
    history = trace(record)
    return truth_of(history, beams, definition, generator_cut) | final_state(history, beams)


def final_state(history: History, beams: Beams) -> dict[str, Any]:
    """Every stable particle in the laboratory, and the sums of the hadronic ones in the head-on frame."""
    is_final = history.role != h.INTERNAL
    stable, hadronic = history.record.particles(is_final), history.role[is_final] == h.HADRON
    particles = stable.to_entries().with_columns(hadronic=hadronic)
    if beams.is_fixed_target:  # as on the measured side, there are no sums
        return {"particles": particles}
    total = to_head_on(h.sums(stable.offsets, stable.momentum, hadronic), beams)
    count = np.diff(marked(stable.offsets, hadronic)[0])
    return {**hadron_columns(*total), "hfs_count": count, "particles": particles}


def decayed_hadrons(record: Record) -> Entries:
    """Each one once, as it last stands in the record. A proton that is not final is a copy of the beam."""
    size, counts = np.abs(record.pdg), np.diff(record.offsets)
    is_hadron = (size > SOME_HADRON) & (size < NUCLEI) & (size // 10 % 10 > 0)  # a diquark has 0 there
    decayed = is_hadron & (size != PROTON) & np.isin(record.status, (DECAYED, DECAYED_IN_PYTHIA_6))
    has_mother = (record.mother1 >= 0) & (record.mother1 < np.repeat(counts, counts))
    mothers = (record.mother1 + np.repeat(record.offsets[:-1], counts))[has_mother]
    decayed[mothers[size[mothers] == size[has_mother]]] = False  # it recoiled or mixed, and lives on
    return record.particles(decayed).to_entries()


def dot(a: Floats, b: Floats) -> Floats:
    return np.asarray(a[3] * b[3] - a[2] * b[2] - a[1] * b[1] - a[0] * b[0])


def hadron_beam(history: History) -> Floats:
    """Per nucleon. Generators write an ion's momentum whole or per nucleon, and its mass tells which."""
    momentum, pdg = history.momentum(h.HADRON_BEAM), history.pdg(h.HADRON_BEAM)
    nucleons = np.where(pdg > NUCLEI, pdg // 10 % 1000, 1)
    return np.asarray(momentum / np.where(dot(momentum, momentum) > (0.7 * nucleons) ** 2, nucleons, 1))


def down_the_beam_pipe(history: History, beams: Beams) -> Mask:
    """The beam's radiation at |η| > 4. As a hadron it would spoil the methods that allow for its loss."""
    lost = history.role == h.ISR
    radiated = history.record.momentum[:, lost]
    lost[lost] = beams.lepton_direction * radiated[2] > BEAM_PIPE * magnitude(radiated)
    return np.asarray(lost)


def generated_q2(history: History, beams: Beams, cut: str) -> Floats:
    """The Q² that a generator cuts on: that of the scattered "lepton", or else of the hard vertex."""
    q = history.momentum(h.LEPTON_BEAM) - history.momentum(h.SCATTERED)
    if cut == "lepton":
        with np.errstate(divide="ignore", invalid="ignore"):
            return radgen.lepton_q2(history, beams, -dot(q, q))
    q = np.where(
        history.has(h.HARD_OUT) & ~history.by_direction,
        history.momentum(h.HARD_IN) - history.momentum(h.HARD_OUT),
        q - history.total(h.ISR) - history.total(h.FSR),
    )
    return -dot(q, q)


def truth_of(history: History, beams: Beams, definition: str, generator_cut: str) -> dict[str, Floats]:
    beam, lepton = history.momentum(h.LEPTON_BEAM), history.momentum(h.SCATTERED)
    target, record = hadron_beam(history), history.record
    if beams.is_fixed_target:  # x is Q²/(2Mν) there, whichever nucleon was struck and however it moved
        target = np.repeat(beams.momenta[1, :, None], len(record), axis=1)
    isr = np.where(history.has(h.LEPTON_BEAM), history.total(h.ISR), np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        if checked_definition(definition) == "isigma":
            kinematics, boson = _isigma(history, beams, to_head_on(target, beams))
            turn = 0 * boson[0]
        else:
            k, q = beam, beam - lepton
            if definition == "hadronic":
                k, q = k - isr, q - isr - history.total(h.FSR)
            kinematics = _invariants(k, q, target, record.offsets, record.momentum, history.role == h.HADRON)
            boson = to_head_on(q, beams)
            turn = _plane_turn(to_head_on(k, beams), boson, beams)
    charged = np.where(history.pdg(h.SCATTERED) % 2 == 1, to_head_on(lepton, beams), np.nan)
    theta, phi = angles(charged)
    return kinematics | {
        "e_gamma": to_head_on(isr, beams)[3],
        "e_gamma_lab": isr[3],
        "q2_generated": generated_q2(history, beams, generator_cut),
        "lepton_energy": charged[3],
        "lepton_theta": theta,
        "lepton_phi": phi,
        "boson_pt": np.hypot(boson[0], boson[1]),
        "boson_phi": np.arctan2(boson[1], boson[0]),
        "plane_turn": turn,
    }


def _plane_turn(k: Floats, q: Floats, beams: Beams) -> Floats:
    """The azimuth of k about q in the target's rest frame, from that of the nominal beam."""
    mass = beams.hadron_type.mass
    k, q = (np.array([p[0], p[1], (beams.ep * p[2] - beams.pp * p[3]) / mass]) for p in (k, q))
    nominal, actual = np.cross(q, [0, 0, beams.lepton_direction], axis=0), np.cross(q, k, axis=0)
    sine = (np.cross(nominal, actual, axis=0) * q).sum(axis=0) / magnitude(q)
    return np.asarray(np.arctan2(sine, (nominal * actual).sum(axis=0)))


def _invariants(
    k: Floats, q: Floats, target: Floats, offsets: Integers, momentum: Floats, hadrons: Mask
) -> dict[str, Floats]:
    q2 = -dot(q, q)
    x = q2 / (2 * dot(target, q))
    sums = np.zeros(len(x))
    _sum_nearer_axis(offsets, momentum, hadrons, *np.ascontiguousarray([x * target, q + x * target]), sums)
    return {"x": x, "y": dot(target, q) / dot(target, k), "q2": q2, "tau1b": 2 * sums / q2}


def _isigma(history: History, beams: Beams, target: Floats) -> tuple[dict[str, Floats], Floats]:
    """IΣ and its q, on the particles that `perfect` sees. The true lepton takes nearby photons."""
    with about("the truth definition isigma"):
        beams.require_collider('use "hadronic" or "lepton"')
    record = history.record
    seen = (history.role != h.INTERNAL) & ~down_the_beam_pipe(history, beams)
    stable = record.particles(seen)
    stable = replace(stable, momentum=to_head_on(stable.momentum, beams))
    sums = split_off_lepton(stable, beams, history.role[seen] == h.LEPTON)
    lepton = lepton_momentum(sums["lepton_energy"], sums["lepton_theta"], sums["lepton_phi"], mass=0)
    k = np.outer([0, 0, -1, 1], (sums["hfs_sigma"] + lepton[3] - lepton[2]) / 2)
    q, hadrons = k - lepton, Particles.from_awkward(sums["particles"])
    every = np.ones(len(hadrons.pdg), dtype=bool)
    return _invariants(k, q, target, hadrons.offsets, hadrons.momentum, every), q


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _sum_nearer_axis(offsets: Integers, p: Floats, which: Mask, a: Floats, b: Floats, sums: Floats) -> None:
    for e in range(len(sums)):
        for i in range(offsets[e], offsets[e + 1]):
            if which[i]:
                sums[e] += min(
                    a[3, e] * p[3, i] - a[2, e] * p[2, i] - a[1, e] * p[1, i] - a[0, e] * p[0, i],
                    b[3, e] * p[3, i] - b[2, e] * p[2, i] - b[1, e] * p[1, i] - b[0, e] * p[0, i],
                )
