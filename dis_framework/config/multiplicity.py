"""What a multiplicity demands of the measurement of events that it is divided by."""

import numpy as np

from ..model.errors import InputError, unknown
from .analysis import Analysis
from .measurement import tiling

NATURAL_RANGES = {"x": (0.0, 1.0), "y": (0.0, 1.0)}


def check_denominator(analysis: Analysis, name: str) -> None:
    """It must count just the events whose entries each bin counts."""
    above = analysis.measurements[name]
    of_events = {n: m for n, m in analysis.measurements.items() if m.is_of_events}
    if (other := above.per_event) is None:
        return
    if (below := of_events.get(other)) is None:
        raise unknown("measurement of events in per_event:", other, of_events)
    if missing := set(analysis.methods_of(name)) - set(analysis.methods_of(other)):
        raise InputError(f"per_event: the measurement {other} lacks the method {', '.join(sorted(missing))}")
    if above.phase_space != below.phase_space:
        raise InputError(f"per_event: give the measurement {other} the same phase_space")

    entries, events = above.truth, below.truth
    low, high = np.empty((2, len(entries), events.ndim))
    for place, (axis, edges) in enumerate(zip(events.names, events.edges, strict=True)):
        if axis in entries.names:
            own = entries.names.index(axis)
            low[:, place], high[:, place] = entries.lower[:, own], entries.upper[:, own]
            continue
        limits = [cut for quantity, cut in analysis.true_cuts(name) if quantity == axis]
        lows, highs = zip(NATURAL_RANGES.get(axis, (-np.inf, np.inf)), *limits, strict=True)
        if max(lows) < edges[0] or min(highs) > edges[-1]:
            raise InputError(
                f"per_event: {other} counts only the events with {edges[0]:g} ≤ {axis} < {edges[-1]:g}; "
                f"put these limits into the phase_space, or bin in {axis} here too"
            )
        low[:, place], high[:, place] = edges[0], edges[-1]
    for row, spanned in enumerate(tiling(entries, events)):
        sizes, whole = events.sizes[spanned], np.prod(high[row] - low[row])
        slack = 1e-9 * (high[row] - low[row])
        inside = (events.lower[spanned] >= low[row] - slack) & (events.upper[spanned] <= high[row] + slack)
        if not inside.all() or abs(sizes.sum() - whole) > 1e-9 * whole:
            raise InputError(
                f"per_event: no set of the bins of {other} makes up [{entries.describe(row + 1)}]; "
                "give both the same edges along the axes that they share"
            )
