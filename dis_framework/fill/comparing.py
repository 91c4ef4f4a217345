"""Where a batch's events lie in the tables by which data and simulation are compared."""

from collections.abc import Mapping
from functools import cache
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from ..measure.agreement.cells import ANGLE_EDGES, BALANCES, DELTA_EDGES, PLANE, PT_BALANCE_EDGES, on_plane
from ..model.arrays import Floats, Integers, Mask
from ..model.events import Events
from ..model.kinematics import Kinematics
from ..model.randomness import uniform
from ..model.side import Side
from ..physics.balances import MEASUREMENTS, TINY, by_sigma, e_minus_pz
from .axes import FineAxis, counting_axis
from .batch import Batch
from .output import Key
from .sums import Sums, filled

RADIATED = 0.02  # of the lepton beam's energy, from which an event counts as radiative
PROBED_EVENTS = 400_000  # of a slice: enough to tell how far a disagreement would move the bins
STREAM = 9026
# As η rises θ falls, so −θ has rising edges. So has T/Σ.
MINUS_THETA = FineAxis(-2 * np.arctan(np.exp(-ANGLE_EDGES["lepton_eta"])))
HADRON_SLOPE = FineAxis(np.exp(ANGLE_EDGES["hadron_eta"]))
PT_BALANCE, DELTA = FineAxis(PT_BALANCE_EDGES), FineAxis(DELTA_EDGES)


def compares(batch: Batch) -> bool:
    """Whether these events are part of a comparison with data."""
    return bool(batch.plan.analysis.named("data")) and batch.plan.slice.role != "born"


def thinned(batch: Batch) -> Batch:
    """Of a large slice, the batch's share of PROBED_EVENTS, with weights that stand for all."""

    def compute() -> Batch:
        events = batch.uncorrected[np.flatnonzero(uniform(batch.uncorrected.key, STREAM) < share)]
        return Batch(
            batch.plan, events.with_columns(weight=events.weight / share), batch.source, batch.as_read
        )

    share = PROBED_EVENTS / max(batch.plan.size, 1)
    return batch if share > 0.5 else batch.once("thinned", compute)


def selected_rows(batch: Batch) -> Integers:
    """The events that any method selects."""
    labels = batch.plan.analysis.labels
    return batch.once("selected rows", lambda: np.flatnonzero(np.any([*map(batch.selected, labels)], axis=0)))


def place_among_selected(batch: Batch) -> Integers:
    """Each event's place in the `selected_rows`, and −1 if no method selects it."""
    rows, places = selected_rows(batch), np.full(len(batch.events), -1)
    places[rows] = np.arange(len(rows))
    return places


def in_single_precision(side: Side, rows: Integers) -> Side:
    """Some events' lepton and hadronic sums. The precision is plenty for bins, and sines are far quicker."""
    columns = {name: side[name][rows].astype(np.float32) for name in MEASUREMENTS if name in side}
    return Side(side.beams, len(rows), columns)


def angle_places(side: Side | Mapping[str, Floats]) -> tuple[Integers, Integers]:
    """Each event's places along the lepton's and the hadrons' pseudorapidity."""
    slope = side["hfs_pt"] / np.maximum(side["hfs_sigma"], TINY)
    return MINUS_THETA.places(-side["lepton_theta"]), HADRON_SLOPE.places(slope)


class Balanced(NamedTuple):
    """Some events' places along the four axes of the table of balances."""

    lepton_eta: Integers
    hadron_eta: Integers
    pt_balance: Integers
    delta: Integers

    @classmethod
    def of(cls, side: Side, rows: Integers) -> "Balanced":
        own = {name: side[name][rows] for name in MEASUREMENTS}
        energy, theta, sigma, pt = own.values()
        angle: Any = theta.astype(np.float32)  # plenty here, and its sine is vectorised
        with np.errstate(all="ignore"):
            return cls(
                *angle_places(own),
                PT_BALANCE.places(pt / (energy * np.sin(angle))),
                DELTA.places(e_minus_pz(energy, angle, sigma) / (2 * side.beams.e0)),
            )

    @property
    def cell(self) -> Integers:
        """The flat index, and −1 for an event that lacks the lepton or the hadrons."""
        cell = self.lepton_eta
        for place, size in zip(self[1:], BALANCES[1:], strict=True):
            cell = cell * size + place
        cell[(self.delta == BALANCES[3] - 1) | (self.pt_balance == BALANCES[2] - 1)] = -1
        return cell


def has_balances(side: Side) -> bool:
    """A fixed target's spectrometer sees too few of the hadrons for any."""
    return not side.beams.is_fixed_target and all(name in side for name in MEASUREMENTS)


def balanced(batch: Batch) -> Balanced:
    """The selected events' places in the table of balances."""
    return batch.once("balanced", lambda: Balanced.of(batch.events.measured, selected_rows(batch)))


def plane_cell(side: Side, kinematics: Kinematics, rows: Integers) -> Integers:
    """The nearest node of the kinematic plane by the Σ method, or else by some kinematics, or else −1."""
    y, q2, is_valid = kinematics.y[rows], kinematics.q2[rows], kinematics.valid[rows]
    if has_balances(side):
        with np.errstate(all="ignore"):
            sigma = by_sigma(in_single_precision(side, rows))
        y = np.where(sigma.valid, sigma.y, y)
        q2 = np.where(sigma.valid, sigma.q2, q2)
        is_valid = is_valid | sigma.valid
    u, v = (on_plane(y, q2) + 0.5).astype(np.int64)
    return np.where(is_valid, u * PLANE[1] + v, -1)


def plane_cells(batch: Batch) -> Integers:
    """The selected events' nodes in the kinematic plane."""
    side, kinematics = batch.events.measured, batch.measured(batch.plan.analysis.labels[0]).kinematics
    return batch.once("plane cells", lambda: plane_cell(side, kinematics, selected_rows(batch)))


def true_moments(events: Events, rows: Integers) -> dict[str, Floats]:
    """Each event's true coordinates in the plane, and whether its lepton beam has radiated."""
    assert events.truth is not None
    u, v = on_plane(events.truth["y"][rows], events.truth["q2"][rows])
    photon = events.truth["e_gamma"][rows] if "e_gamma" in events.truth else np.zeros(len(rows))
    return {"u": u, "v": v, "radiative": (photon > RADIATED * events.beams.e0).astype(np.float32)}


FORWARD_ANGLE = "the scattering angle"  # a fixed target's lepton_theta, which needs bins near zero
_DECADES = np.geomspace(1e-4, 1e6, 101)
_AZIMUTH = FineAxis(np.linspace(0, 2 * np.pi, 37))
_ANY_VALUE = FineAxis(np.r_[-_DECADES[::-1], 0, _DECADES])
# The inputs that are always compared. Given x and Q², no model of the hadrons changes them much.
INPUT_AXES: Mapping[str, FineAxis] = MappingProxyType(
    {
        "lepton_energy": FineAxis(np.geomspace(0.1, 1e4, 151)),
        "lepton_theta": FineAxis(2 * np.arctan(np.exp(np.linspace(-3, 5, 101)))),
        FORWARD_ANGLE: FineAxis(np.geomspace(1e-3, np.pi, 101)),
        "hfs_sigma": FineAxis(np.geomspace(0.1, 1e4, 76)),
        "hfs_pt": FineAxis(np.geomspace(0.1, 1e4, 76)),
        "lepton_phi": _AZIMUTH,
        "hfs_phi": _AZIMUTH,
        "pt_balance": PT_BALANCE,
        "delta": DELTA,
    }
)


def input_axis(name: str) -> FineAxis:
    return INPUT_AXES.get(name, _ANY_VALUE)


def input_places(batch: Batch) -> dict[str, Integers]:
    """The selected events' bins in each standard input, and in each further column that a method reads."""

    def compute() -> dict[str, Integers]:
        side, rows = batch.events.measured, selected_rows(batch)
        read = sorted({name for method in batch.plan.analysis.labels for name in batch.inputs(method)})
        by_name = {}
        for name in dict.fromkeys([*INPUT_AXES, *read]):
            if name in side and name not in Balanced._fields:
                values = side[name][rows]
                if input_axis(name) is _AZIMUTH:
                    values += 2 * np.pi * (values < 0)
                key = FORWARD_ANGLE if name == "lepton_theta" and side.beams.is_fixed_target else name
                by_name[key] = input_axis(key).places(values)
        if has_balances(side):
            by_name |= {"pt_balance": balanced(batch).pt_balance, "delta": balanced(batch).delta}
        return by_name

    return batch.once("input places", compute)


@cache
def _axes(inner: int, outer: int) -> tuple[Any, Any]:
    return counting_axis(inner, "inner"), counting_axis(outer, "outer")


class Table(NamedTuple):
    """Some entries of a batch, which are summed in tables that need no declaration."""

    batch: Batch
    sums: Sums
    event: Integers
    weight: Floats

    @classmethod
    def of(cls, batch: Batch, sums: Sums, event: Integers, factor: Floats | float = 1.0) -> "Table":
        return cls(batch, sums, event, batch.events.weight[event] * factor)

    def times(self, factor: Floats | Mask) -> "Table":
        return self._replace(weight=self.weight * factor)

    def add(
        self, key: Key, inner: Integers, size: int, outer: Integers | int = 0, outer_size: int = 1
    ) -> None:
        """Add the entries at their places along two axes. A negative inner place adds nothing."""
        plan = self.batch.plan
        if plan.segments * plan.parts > 1:
            outer = outer + outer_size * self.batch.truth.group[self.event]
        axes = (*_axes(size, outer_size), *plan.group_axes)
        outer = np.full(len(inner), outer) if isinstance(outer, int) else outer
        self.sums.keep(key, filled(axes, inner, outer, self.weight))
