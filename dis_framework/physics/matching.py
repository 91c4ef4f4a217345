"""Pairing measured particles or jets with true ones."""

import math
from collections.abc import Sequence

import numba
import numpy as np

from ..model.arrays import Floats, Integers
from ..model.beams import Beams
from ..model.entries import Entries
from .laboratory import in_laboratory

HADRON_DISTANCE = 0.2  # ΔR
MOMENTUM_WEIGHT = 0.1  # a factor of e in momentum counts as this much ΔR


def nearest(
    measured: Entries, true: Entries, distance: float, coordinates: Sequence[str] = ("phi", "eta")
) -> Integers:
    """For each measured entry the row of its true partner, or −1. The closest pairs are made first.

    Args:
        measured: The measured entries.
        true: The true entries of the same events.
        distance: Pairs are closer than this, in the Euclidean distance of the coordinates.
        coordinates: Fields of both. The first is an azimuth.

    Example:
        >>> from dis_framework.physics.matching import nearest
        >>> measured = disfw.Entries([0, 2], {"eta": [1.0, 2.0], "phi": [3.1, 0.0]})
        >>> nearest(measured, disfw.Entries([0, 2], {"eta": [0.0, 1.0], "phi": [0.0, -3.1]}), 0.4)
        array([ 1, -1])
    """
    places = (
        np.column_stack([each[name] for name in coordinates]).astype(float) for each in (measured, true)
    )
    return _pair(measured.offsets, true.offsets, *places, float(distance))  # type: ignore[no-any-return]


def nearest_hadrons(measured: Entries, true: Entries, distance: float = HADRON_DISTANCE) -> Integers:
    """As `nearest`, by direction and momentum in the laboratory and by charge, but never by species."""
    with np.errstate(divide="ignore"):
        sides = [
            each.with_columns(
                size=MOMENTUM_WEIGHT * np.log(each["lab_p"]), sign=distance * np.sign(each["charge"])
            )
            for each in (measured, true)
        ]
    return nearest(sides[0], sides[1], distance, ("lab_phi", "lab_eta", "size", "sign"))


def true_codes(measured: Entries, true: Entries, beams: Beams) -> Integers:
    """The PDG code of the true particle that each measured one comes from, or 0. Both are head-on."""
    sides = [in_laboratory(each, beams).with_columns(charge=each["charge"]) for each in (measured, true)]
    return np.append(true["pdg"], 0).astype(np.int64)[nearest_hadrons(sides[0], sides[1])]


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _pair(offsets: Integers, true_offsets: Integers, a: Floats, b: Floats, distance: float) -> Integers:
    partner, taken = np.full(len(a), -1), np.zeros(len(b), dtype=np.bool_)
    pairs = [(0.0, 0, 0)]
    for event in range(len(offsets) - 1):
        pairs.clear()
        for i in range(offsets[event], offsets[event + 1]):
            for j in range(true_offsets[event], true_offsets[event + 1]):
                turn = abs(a[i, 0] - b[j, 0])
                apart = min(turn, 2 * math.pi - turn) ** 2
                for c in range(1, a.shape[1]):
                    apart += (a[i, c] - b[j, c]) ** 2
                if apart < distance * distance:
                    pairs.append((apart, i, j))
        pairs.sort()
        for _, i, j in pairs:
            if partner[i] < 0 and not taken[j]:
                partner[i], taken[j] = j, True
    return partner
