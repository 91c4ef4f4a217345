"""Pairs of hadrons: dihadrons, and correlations between particles."""

from dataclasses import dataclass
from types import MappingProxyType

import numba
import numpy as np

from dis_framework import Floats, InputError, Integers, Kinematics, Mask, Quantity, Side
from dis_framework.model.entries import Entries, offsets_of
from dis_framework.model.readonly import Deferred
from dis_framework.physics import laboratory
from dis_framework.physics.matching import HADRON_DISTANCE, nearest_hadrons

from .boson import Boson
from .hadrons import Choice, Hadrons, candidates
from .momenta import QUANTITIES, invariant_mass, joined, of_members, trento_azimuth, with_quantities

POSITIVE, NEGATIVE = Choice("positive"), Choice("negative")
MATCHED_BY = ("lab_phi", "lab_eta", "lab_p", "charge")
MAX_PAIRS = 10**6  # in one event


@dataclass(frozen=True)
class Pairs:
    """Every pair of two different hadrons, once. By default the first is positive and the second negative.

    Where either hadron could be the first, it is the one of higher momentum in the laboratory.

    Attributes:
        first: Which hadrons it may be, with the options of `hadron`, such as `{"pdg": [211]}`.
        second: Likewise.
        match_distance: As for hadrons. A pair's true partner is that of the partners of its two.
    """

    first: Choice = POSITIVE
    second: Choice = NEGATIVE
    match_distance: float = HADRON_DISTANCE

    quantities = MappingProxyType(
        {
            "mass": Quantity("Mh", "$M_h$", "GeV"),
            "phi_r": Quantity("φR", r"$\phi_R$", "rad"),
            "theta": Quantity("θ", r"$\theta$", "rad"),
            "theta_cm": Quantity("θ (γ*p)", r"$\theta_\mathrm{cm}$", "rad"),
            "delta_r": Quantity("ΔR", r"$\Delta R$", ""),
            **QUANTITIES,
            **of_members(Hadrons.quantities, 2),
        }
    )

    def __post_init__(self) -> None:
        Hadrons(match_distance=self.match_distance)  # which checks it

    @property
    def pdg(self) -> tuple[int, ...]:
        """The codes that the detector must identify."""
        return (*self.first.pdg, *self.second.pdg)

    @property
    def definition(self) -> str:
        return f"pairs of {self.first.definition} and {self.second.definition}"

    def __call__(self, kinematics: Kinematics, side: Side) -> Entries:
        boson, particles = Boson.of(kinematics, side), candidates(side, self.first, self.second)
        first, second = (choice.among(particles, side.beams) for choice in (self.first, self.second))
        either = first | second
        hadrons = particles.select(either)
        hadrons = with_quantities(hadrons, laboratory.in_laboratory(hadrons, side.beams), boson)
        hadrons = hadrons.with_columns(row=np.arange(hadrons.offsets[-1]))
        offsets, rows = _paired(hadrons, first[either], second[either])
        one, two = (hadrons.taken(offsets, each) for each in rows)

        pairs = joined(one, two)
        breit = Deferred(boson.to_breit, one), Deferred(boson.to_breit, two)
        lab = Deferred(laboratory.in_laboratory, pairs, side.beams)
        return with_quantities(pairs, lab, boson).with_columns(
            mass=Deferred(invariant_mass, pairs),
            phi_r=Deferred(_relative_azimuth, *breit, one.later("z"), two.later("z")),
            theta=Deferred(_polar_angle, *breit, *boson.target),
            theta_cm=Deferred(_polar_angle, *breit, *boson.hadronic_system),
            delta_r=Deferred(_distance, one, two),
        )

    def match(self, measured: Entries, true: Entries) -> Integers:
        """Through the hadrons, so that the work grows with the number of pairs and not with its square."""
        (seen, seen_rows), (made, made_rows) = _hadrons_in(measured), _hadrons_in(true)
        partners = nearest_hadrons(seen, made, self.match_distance)[seen_rows]
        # A number for each pair of true hadrons, in either order. With a −1 it is negative.
        wanted, known = (r.min(axis=0) * made.offsets[-1] + r.max(axis=0) for r in (partners, made_rows))
        if not len(known):
            return np.full(len(wanted), -1)
        order = np.argsort(known)
        rows = order.take(np.searchsorted(known, wanted, sorter=order), mode="clip")
        return np.where(known[rows] == wanted, rows, -1)


def _paired(hadrons: Entries, first: Mask, second: Mask) -> tuple[Integers, Integers]:
    """The pairs' offsets, and the rows of their two hadrons."""
    firsts, seconds, both = (hadrons.sum(mask).astype(np.int64) for mask in (first, second, first & second))
    counts = firsts * seconds - both * (both + 1) // 2
    if counts.max(initial=0) > MAX_PAIRS:
        raise InputError(
            f"an event has {counts.max():,} pairs, and may have {MAX_PAIRS:,}; "
            "give first and second a pt_min or a range of eta"
        )
    rows = np.empty((2, counts.sum()), dtype=np.int64)
    _list_pairs(hadrons.offsets, first, second, hadrons["lab_p"], rows)
    return offsets_of(counts), rows


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _list_pairs(offsets: Integers, first: Mask, second: Mask, momentum: Floats, rows: Integers) -> None:
    count = 0
    for event in range(len(offsets) - 1):
        for i in range(offsets[event], offsets[event + 1]):
            for j in range(i + 1, offsets[event + 1]):
                forward, backward = first[i] and second[j], first[j] and second[i]
                if forward or backward:
                    turned = momentum[j] > momentum[i] if forward and backward else backward
                    rows[0, count], rows[1, count] = (j, i) if turned else (i, j)
                    count += 1


def _hadrons_in(pairs: Entries) -> tuple[Entries, Integers]:
    """The hadrons that make up the pairs, and each pair's two rows among those."""

    def of_both(name: str) -> Floats:
        return np.concatenate([pairs[f"first_{name}"], pairs[f"second_{name}"]])

    _, once, rows = np.unique(of_both("row"), return_index=True, return_inverse=True)
    counts = np.bincount(np.tile(pairs.owner, 2)[once], minlength=len(pairs.counts))
    hadrons = Entries.from_counts(counts, {name: of_both(name)[once] for name in MATCHED_BY})
    return hadrons, rows.reshape(2, -1)


def _relative_azimuth(one: Entries, two: Entries, z1: Floats, z2: Floats) -> Floats:
    """Of R_T = (z₂ p₁T − z₁ p₂T)/z, from the Breit frame."""
    return trento_azimuth(Entries(one.offsets, {c: z2 * one[c] - z1 * two[c] for c in ("px", "py")}))


def _polar_angle(one: Entries, two: Entries, energy: Floats, pz: Floats) -> Floats:
    """In the pair's rest frame, between the first hadron and the pair's flight away from a system.

    The hadrons, and the system's E and p_z, are given in the Breit frame.
    """
    pair = one.momentum + two.momentum
    mass = np.sqrt(pair[3] ** 2 - (pair[:3] ** 2).sum(axis=0))

    def at_rest(p: Floats) -> Floats:
        rest_energy = (p[3] * pair[3] - (p[:3] * pair[:3]).sum(axis=0)) / mass
        return np.asarray(p[:3] - pair[:3] * (p[3] + rest_energy) / (pair[3] + mass))

    hadron, flight = at_rest(one.momentum), -at_rest(one.spread([0 * pz, 0 * pz, pz, energy]))
    across = np.linalg.norm(np.cross(hadron, flight, axis=0), axis=0)
    return np.asarray(np.arctan2(across, (hadron * flight).sum(axis=0)))


def _distance(one: Entries, two: Entries) -> Floats:
    """√(Δη² + Δφ²) in the laboratory."""
    turn = np.abs(one["lab_phi"] - two["lab_phi"])
    return np.asarray(
        np.sqrt((one["lab_eta"] - two["lab_eta"]) ** 2 + np.minimum(turn, 2 * np.pi - turn) ** 2)
    )
