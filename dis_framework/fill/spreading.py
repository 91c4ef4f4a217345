"""An event's shares in the detector-level bins around its estimate, in place of one count.

With a method's own widths the shares are about the event's posterior probabilities, which tell more than its
bin alone. And as they change smoothly, no event hops an edge when the detector is varied, so that shifts are
quiet. Data and simulation are filled alike, and so a poor width costs precision but causes no bias.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numba import njit

from ..methods.quantities import KINEMATIC, Quantities
from ..model.arrays import Floats, Integers
from ..model.binning import Binning
from ..model.readonly import read_only
from .axes import append_axis
from .batch import Batch
from .kernels import look_up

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
    locator, measured, count = batch.plan.locators[name].reco, batch.measured(method), len(batch.events)
    binning, is_seen = locator.binning, batch.rows(method, name) != locator.otherwise
    unseen = np.flatnonzero(~is_seen)
    entries = np.arange(count), np.zeros(count, np.int64), np.ones(count)
    for axis, quantity in enumerate(binning.names):
        edges, values = binning.edges[axis], measured[quantity]
        places, reach = np.zeros(count, np.int64), np.zeros(count)
        append_axis(places, edges, values)
        if axis in axes:
            is_log = binning.is_logarithmic(axis)
            with np.errstate(all="ignore"):
                widths = _method_widths(measured, quantity, is_log)
                if is_log:
                    edges, values = np.log(edges), np.log(values)
            bin_widths = batch.truth.once(("bin widths", name, axis), partial(_bin_widths, binning, axis))
            reach = _reach(widths, bin_widths[places])
            reach[unseen] = np.nan  # which reaches no edge
        entries = _split(*entries, np.r_[-np.inf, edges, np.inf, np.inf], read_only(values), places, reach)
    event, cell, share = entries
    look_up(cell, locator.table, read_only(is_seen[event]), locator.otherwise)
    return Shares(event, cell, share)


def _method_widths(measured: Quantities, quantity: str, is_log: bool) -> Floats | None:
    """Of a quantity or its logarithm, from the method's extra `sigma_<quantity>` or `sigma_ln_<quantity>`."""
    extras = measured.kinematics.extras
    if (relative := extras.get(f"sigma_ln_{quantity}")) is not None:
        return np.asarray(relative if is_log else relative * abs(measured[quantity]))
    if (absolute := extras.get(f"sigma_{quantity}")) is not None:
        return np.asarray(absolute / measured[quantity] if is_log else absolute)
    return None


def _reach(widths: Floats | None, bin_widths: Floats) -> Floats:
    if widths is None:
        return PLAIN_REACH * bin_widths
    return np.fmin(np.fmax(REACH * widths, LEAST_REACH * bin_widths), MOST_REACH * bin_widths)


def _bin_widths(binning: Binning, axis: int) -> Floats:
    """For each place of `append_axis`, the width of the narrowest bin there."""
    edges, lower, upper = binning.edges[axis], binning.lower[:, axis], binning.upper[:, axis]
    sizes = np.log(upper / lower) if binning.is_logarithmic(axis) else upper - lower
    widths = np.full(len(edges) - 1, sizes.max())
    for first, last, size in zip(*np.searchsorted(edges, [lower, upper]), sizes, strict=True):
        widths[first:last] = np.minimum(widths[first:last], size)
    return np.pad(widths, (1, 2), "edge")


@njit(cache=True, error_model="numpy")  # type: ignore[untyped-decorator]
def _split(
    event: Integers,
    cell: Integers,
    share: Floats,
    bounds: Floats,
    values: Floats,
    places: Integers,
    reach: Floats,
) -> tuple[Integers, Integers, Floats]:
    """Split each share among the places of one more axis, by the kernel ¾ (1 − u²) of V. Epanechnikov.

    The cells count as those of `append_axis`, and place p lies between bounds p and p + 1. The last three
    arrays have one number for each event.
    """
    first, last = np.empty(len(places), np.int64), np.empty(len(places), np.int64)
    for i in range(len(places)):
        low, high = values[i] - reach[i], values[i] + reach[i]
        # The first step is taken without a branch, since no processor could predict it.
        down, up = places[i] - (bounds[places[i]] > low), places[i] + (bounds[places[i] + 1] < high)
        while bounds[down] > low:
            down -= 1
        while bounds[up + 1] < high:
            up += 1
        first[i], last[i] = down, up
    count = 0
    for entry in range(len(event)):
        count += last[event[entry]] - first[event[entry]] + 1

    events, cells, shares = np.empty(count + 1, np.int64), np.empty(count + 1, np.int64), np.empty(count + 1)
    filled = 0
    for entry in range(len(event)):
        own, below = np.uint64(event[entry]), 0.0
        lowest, highest, start, whole = first[own], last[own], cell[entry] * (len(bounds) - 1), share[entry]
        # Likewise two places are always written, and the second is kept only if the kernel reaches it.
        for place in range(lowest, lowest + 1 + max(highest - lowest, 1)):
            u = (bounds[np.uint64(min(place, highest) + 1)] - values[own]) / reach[own]
            u = u if u < 1 else 1.0  # as in the last place, and for NaN
            up_to, at = 0.5 + u * (0.75 - 0.25 * u * u), np.uint64(filled)
            events[at], cells[at] = own, start + place
            shares[at], below = whole * (up_to - below), up_to
            filled += place <= highest
    return events[:count], cells[:count], shares[:count]
