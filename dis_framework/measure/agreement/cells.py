"""The cells in which data and simulation are compared. They are the same for any beams and detector."""

from types import MappingProxyType
from typing import NamedTuple, Self

import numpy as np

from ...model.arrays import Floats, Integers, quotient

# The kinematic plane: a grid of nodes in ln y and ln Q².
PLANE_START, PLANE_STEP, PLANE = (-7.0, -2.0), 1 / 3, (23, 43)

# The table of balances. Along each axis come the underflow, the bins, the overflow and a place for NaN.
ANGLE_EDGES = MappingProxyType(
    {"lepton_eta": np.linspace(-4.6, 2.4, 36), "hadron_eta": np.linspace(-3, 4.5, 26)}
)
PT_BALANCE_EDGES = np.exp(0.1 * np.sinh(np.linspace(-3.4, 3.4, 18)))
DELTA_EDGES = np.exp(0.02 * np.sinh(np.linspace(-3.6, 3.6, 18)))  # over twice the lepton beam's energy
BALANCES = tuple(len(edges) + 2 for edges in (*ANGLE_EDGES.values(), PT_BALANCE_EDGES, DELTA_EDGES))

# What the curves of a calibration run along: those angles, and two energies by their logarithms.
ENERGIES = ("lepton_energy", "hfs_pt")
CURVE_EDGES = MappingProxyType({**ANGLE_EDGES, **dict.fromkeys(ENERGIES, np.linspace(-1, 6, 36))})
CURVE_PLACES = max(map(len, CURVE_EDGES.values())) + 2


def curve_centres(along: str) -> Floats:
    """The pseudorapidity, or the energy in GeV, of each of the CURVE_PLACES."""
    edges = CURVE_EDGES[along]
    centres = edges[0] + (edges[1] - edges[0]) * (np.arange(CURVE_PLACES) - 0.5)
    return np.asarray(np.exp(centres) if along in ENERGIES else centres)


def on_plane(y: Floats, q2: Floats) -> Floats:
    """The two coordinates of each event, in steps of the grid. One with no values lies at the origin."""
    with np.errstate(all="ignore"):
        logarithms = np.log(np.array([y, q2], dtype=np.float32))
    places = (logarithms - np.array(PLANE_START, np.float32)[:, None]) * np.float32(1 / PLANE_STEP)
    return np.asarray(np.fmin(np.fmax(places, 0), np.array(PLANE, np.float32)[:, None] - 1))


class Tally(NamedTuple):
    """Sums of weights and of their squares in some cells, which may repeat."""

    cell: Integers
    weights: Floats
    squares: Floats

    @classmethod
    def joined(cls, parts: "list[Self]", factors: list[float]) -> Self:
        """The sum of some, each times a factor."""
        pairs = list(zip(parts, factors, strict=True))
        return cls(
            np.concatenate([part.cell for part in parts]),
            np.concatenate([factor * part.weights for part, factor in pairs]),
            np.concatenate([factor**2 * part.squares for part, factor in pairs]),
        )

    def times(self, factors: Floats) -> Self:
        return type(self)(self.cell, self.weights * factors, self.squares * factors**2)

    def dense(self, size: int, places: Integers | None = None) -> Floats:
        """The two sums in every cell, or in the `places` of its rows."""
        places = self.cell if places is None else places
        return np.array([np.bincount(places, row, size) for row in self[1:]], dtype=np.float64)


class SimulatedTally(NamedTuple):
    """A simulation's tally, with each cell's mean true coordinates in the kinematic plane."""

    tally: Tally
    position: Floats  # of shape (2, cells)


def consecutive_groups(events: Floats, least: float, most: int) -> Integers:
    """A group for each bin, with at least so many events in each. Thin tails get more than their share."""
    shares = np.sqrt(np.maximum(events, 0))
    shares /= shares.sum() or 1.0
    groups, group, held, passed = np.zeros(len(events), np.int64), 0, 0.0, 0.0
    for place, left in enumerate(events.sum() - np.cumsum(events)):
        groups[place] = group
        held, passed = held + events[place], passed + shares[place]
        if min(held, left) >= least and passed >= (group + 1) / most and group + 1 < most:
            group, held = group + 1, 0.0
    return groups


def weight_per_event(sums: Floats) -> Floats:
    """Σw²/Σw in each bin, and the overall one where a bin has nothing to tell."""
    overall = sums[1].sum() / sums[0].sum() if sums[0].sum() > 0 else 1.0
    return quotient(sums[1], sums[0].clip(0), overall)
