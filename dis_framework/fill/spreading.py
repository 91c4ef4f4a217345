"""An event's shares in the detector-level bins around its estimate, in place of one count.

With a method's own widths the shares are about the event's posterior probabilities, which tell more than its
bin alone. And as they change smoothly, no event hops an edge when the detector is varied, so that shifts are
quiet. Data and simulation are filled alike, and so a poor width costs precision but causes no bias.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numba import njit

from ..methods.quantities import KINEMATIC
from ..model.arrays import Floats, Integers
from ..model.binning import Binning
from .axes import append_axis
from .batch import Batch

REACH = 2.0  # of the kernel, in the method's widths
# In widths of a detector-level bin:
LEAST_REACH, MOST_REACH = 1 / 8, 1.0
PLAIN_REACH = 1 / 3  # where the method gives no width


class Shares(NamedTuple):
    """Those of an event add up to one. One that is not selected has a single share, in the last place."""

    event: Integers
    row: Integers
    share: Floats


def spread_axes(batch: Batch, name: str, method: str) -> list[int]:
    """The detector-level axes along which a measurement spreads a method's events. Most often none."""
    plan, settings, binning = batch.plan, batch.plan.analysis.measurements[name], batch.plan.bins[name].reco
    if settings.spread is not None:
        return binning.continuous if settings.spread else []
    # A multiplicity's hadrons hop with their events, and that cancels only if the events hop too.
    divides = any(other.per_event == name for other in plan.analysis.measurements.values())
    if divides or not settings.counts_events or not settings.refits_variations:
        return []
    extras = batch.measured(method).kinematics.extras
    with_width = {axis for axis in binning.names if f"sigma_{axis}" in extras or f"sigma_ln_{axis}" in extras}
    if not with_width and not plan.needs_quiet_shifts:
        return []
    return [axis for axis in binning.continuous if binning.names[axis] in {*with_width, *KINEMATIC}]


def shares_of(batch: Batch, name: str, method: str) -> Shares | None:
    """None if each event counts whole in its own bin."""
    if not (axes := spread_axes(batch, name, method)):
        return None
    if batch.nominal is not None and batch.measures_as_nominal(method, name):
        return shares_of(batch.nominal, name, method)
    return batch.once(("shares", name, method), lambda: _shares(batch, name, method, axes))


def _shares(batch: Batch, name: str, method: str, axes: list[int]) -> Shares:
    locator, measured, rows = batch.plan.locators[name].reco, batch.measured(method), batch.rows(method, name)
    binning, seen = locator.binning, np.flatnonzero(rows != locator.otherwise)
    entries = np.arange(len(seen)), np.zeros(len(seen), np.int64), np.ones(len(seen))
    for axis, quantity in enumerate(binning.names):
        edges, values, places = binning.edges[axis], measured[quantity][seen], np.zeros(len(seen), np.int64)
        append_axis(places, edges, values)
        reach = np.zeros(len(seen))
        if axis in axes:
            is_log = binning.is_logarithmic(axis)
            with np.errstate(all="ignore"):
                widths = _method_widths(batch, method, quantity, seen, is_log)
                if is_log:
                    edges, values = np.log(edges), np.log(values)
            reach = _reach(widths, _bin_widths(binning, axis)[places])
        entries = _split(*entries, edges, values, places, reach)
    event, cell, share = entries
    unseen = np.flatnonzero(rows == locator.otherwise)
    return Shares(
        np.concatenate([seen[event], unseen]),
        np.concatenate([locator.table[cell], rows[unseen]]),
        np.concatenate([share, np.ones(len(unseen))]),
    )


def _method_widths(batch: Batch, method: str, quantity: str, seen: Integers, is_log: bool) -> Floats | None:
    """Of a quantity or its logarithm, from the method's extra `sigma_<quantity>` or `sigma_ln_<quantity>`."""
    measured = batch.measured(method)
    extras = measured.kinematics.extras
    if (relative := extras.get(f"sigma_ln_{quantity}")) is not None:
        return np.asarray(relative[seen] if is_log else relative[seen] * abs(measured[quantity][seen]))
    if (absolute := extras.get(f"sigma_{quantity}")) is not None:
        return np.asarray(absolute[seen] / measured[quantity][seen] if is_log else absolute[seen])
    return None


def _reach(widths: Floats | None, bin_widths: Floats) -> Floats:
    if widths is None:
        return PLAIN_REACH * bin_widths
    return np.fmin(np.fmax(REACH * widths, LEAST_REACH * bin_widths), MOST_REACH * bin_widths)


@lru_cache(maxsize=64)
def _bin_widths(binning: Binning, axis: int) -> Floats:
    """For each place between an axis's edges, flow included, the width of the narrowest bin there."""
    edges, lower, upper = binning.edges[axis], binning.lower[:, axis], binning.upper[:, axis]
    sizes = np.log(upper / lower) if binning.is_logarithmic(axis) else upper - lower
    widths = np.full(len(edges) - 1, sizes.max())
    for first, last, size in zip(*np.searchsorted(edges, [lower, upper]), sizes, strict=True):
        widths[first:last] = np.minimum(widths[first:last], size)
    return np.pad(widths, 1, "edge")


@njit(cache=True)  # type: ignore[untyped-decorator]
def _split(
    event: Integers,
    cell: Integers,
    share: Floats,
    edges: Floats,
    values: Floats,
    places: Integers,
    reach: Floats,
) -> tuple[Integers, Integers, Floats]:
    """Split each share among the places of one more axis, by the kernel ¾ (1 − u²) of V. Epanechnikov.

    The cells count as those of `append_axis`. The last three arrays have one number for each event.
    """
    first, last = places.copy(), places.copy()
    for i in range(len(places)):
        while first[i] > 0 and edges[first[i] - 1] > values[i] - reach[i]:
            first[i] -= 1
        while last[i] < len(edges) and edges[last[i]] < values[i] + reach[i]:
            last[i] += 1
    count = 0
    for i in event:
        count += last[i] - first[i] + 1

    events, cells, shares = np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count)
    filled = 0
    for entry, i in enumerate(event):
        below = 0.0
        for place in range(first[i], last[i] + 1):
            up_to = 1.0
            if place < last[i]:
                u = (edges[place] - values[i]) / reach[i]
                up_to = 0.5 + u * (0.75 - 0.25 * u * u)
            events[filled], cells[filled] = i, cell[entry] * (len(edges) + 2) + place
            shares[filled], below = share[entry] * (up_to - below), up_to
            filled += 1
    return events, cells, shares
