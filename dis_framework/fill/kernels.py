"""The per-event loops behind the fillers.

numba compiles anew for a read-only array. So where an argument may be one, callers always make it so.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ..model import randomness
from ..model.arrays import Floats, Integers, Keys, Mask

Singles = NDArray[np.float32]
BLOCK = 1024  # values that stay in the cache while all edges pass over them
_scrambled = njit(inline="always")(randomness.scrambled)


@njit(cache=True)  # type: ignore[untyped-decorator]
def add_cells(sums: Floats, outer: Integers, extent: int, inner: Integers, weight: Floats) -> None:
    """Add each weight and its square to the row outer × extent + inner, unless `inner` is negative."""
    for i in range(len(weight)):
        if inner[i] >= 0:
            cell, w = np.uint64(outer[i] * extent + inner[i]), weight[i]
            total, squares = sums[cell, 0] + w, sums[cell, 1] + w * w
            sums[cell, 0], sums[cell, 1] = total, squares


@njit(cache=True)  # type: ignore[untyped-decorator]
def add_shares(
    sums: Floats,
    outer: Integers,
    extent: int,
    inner: Integers,
    weight: Floats,
    event: Integers,
    share: Floats,
) -> None:
    """As `add_cells` for shares of events. `outer` and `weight` have one number for each event."""
    for i in range(len(share)):
        own = np.uint64(event[i])
        cell, w = np.uint64(outer[own] * extent + inner[i]), weight[own]
        total, squares = sums[cell, 0] + w * share[i], sums[cell, 1] + w * w * share[i]
        sums[cell, 0], sums[cell, 1] = total, squares


@njit(cache=True)  # type: ignore[untyped-decorator]
def count_cells(a: Integers, b: Integers) -> int:
    """How many different cells two rising lists have."""
    i = j = shared = 0
    while i < len(a) and j < len(b):
        one, other = a[i], b[j]
        shared += one == other
        i += one <= other
        j += other <= one
    return len(a) + len(b) - shared


@njit(cache=True)  # type: ignore[untyped-decorator]
def merge_cells(
    a: Integers, a_sums: Floats, b: Integers, b_sums: Floats, cells: Integers, sums: Floats
) -> None:
    """Add two sparse histograms in one pass over their rising cells."""
    i = j = count = 0
    while i < len(a) or j < len(b):
        from_a = j == len(b) or (i < len(a) and a[i] <= b[j])
        from_b = i == len(a) or (j < len(b) and b[j] <= a[i])
        cells[count] = a[i] if from_a else b[j]
        for row in range(len(sums)):
            sums[row, count] = (a_sums[row, i] if from_a else 0.0) + (b_sums[row, j] if from_b else 0.0)
        i += from_a
        j += from_b
        count += 1


@njit(cache=True)  # type: ignore[untyped-decorator]
def even_bins(values: Singles, keep: Mask, low: float, high: float, bins: int) -> Integers:
    """The index on an even axis with flow bins. NaN underflows; −1 where not kept."""
    index, scale = np.empty(len(values), np.int64), bins / (high - low)
    for i in range(len(values)):
        position = (values[i] - low) * scale + 1
        position = position if position > 0 else 0.0
        position = position if position < bins + 1.0 else bins + 1.0
        index[i] = np.int32(position) if keep[i] else -1
    return index


@njit(cache=True)  # type: ignore[untyped-decorator]
def count_edges(cell: Integers, extent: int, edges: Floats, values: Floats) -> None:
    """`append_axis` by comparing each value with every edge. The edges come in rows of eight."""
    for start in range(0, len(values), BLOCK):
        block, counted = values[start : start + BLOCK], cell[start : start + BLOCK]
        for i in range(len(block)):
            counted[i] = counted[i] * extent + (extent - 1) * (block[i] != block[i])
        for row in range(len(edges)):
            own = edges[row]
            a, b, c, d, e, f, g, h = own[0], own[1], own[2], own[3], own[4], own[5], own[6], own[7]
            for i in range(len(block)):
                v = block[i]
                counted[i] += np.int64(a <= v) + (b <= v) + (c <= v) + (d <= v)
                counted[i] += np.int64(e <= v) + (f <= v) + (g <= v) + (h <= v)


@njit(cache=True)  # type: ignore[untyped-decorator]
def places_from(starts: NDArray[np.int16], edges: Floats, values: Floats) -> Integers:
    """As `append_axis`, but searching from where a value's first 16 bits say. The edges end with a NaN."""
    places = np.empty(len(values), np.int64)
    for i in range(len(values)):
        place = np.uint64(starts[np.float32(values[i]).view(np.uint32) >> 16])
        place += np.uint64(edges[place] <= values[i])
        while edges[place] <= values[i]:
            place += np.uint64(1)
        places[i] = place if values[i] == values[i] else np.uint64(len(edges))
    return places


@njit(cache=True)  # type: ignore[untyped-decorator]
def look_up(cell: Integers, table: Integers, keep: Mask, otherwise: int) -> None:
    """Replace each index by the table's entry, or by `otherwise` where not kept."""
    for i in range(len(cell)):
        entry = table[np.uint64(cell[i])]
        cell[i] = entry if keep[i] else otherwise


@njit(cache=True)  # type: ignore[untyped-decorator]
def hash_column(hashes: Keys, positive: NDArray[np.uint8], values: Floats) -> None:
    """Mix a column into each event's hash, in single precision, and count the values above zero."""
    for i in range(len(values)):
        single = np.float32(values[i] if values[i] == values[i] else 0.0)
        hashes[i] = _scrambled(hashes[i] + np.uint64(np.float32(single).view(np.uint32)))
        positive[i] += values[i] > 0


@njit(cache=True)  # type: ignore[untyped-decorator]
def run_hashes(values: Floats, length: int, changes: int, below: np.uint64) -> Keys:
    """Hashes of each `length` values in a row, to about 1%: those below a limit, with enough changes."""
    coarse = np.empty(len(values), np.uint64)
    for i in range(len(values)):
        coarse[i] = np.float64(values[i] if values[i] > 0 else 0.0).view(np.uint64) >> np.uint64(46)
    factor, leaving = np.uint64(0x9E3779B97F4A7C15), np.uint64(1)
    for _ in range(length):
        leaving *= factor
    hashes, count, rolling, changed = np.empty(len(values), np.uint64), 0, np.uint64(0), 0
    for i in range(1, len(values)):
        rolling = rolling * factor + coarse[i]
        changed += coarse[i] != coarse[i - 1]
        if i > length:
            rolling -= coarse[i - length] * leaving
            changed -= coarse[i - length] != coarse[i - length - 1]
            mixed = rolling * factor
            if mixed <= below and changed >= changes:
                hashes[count], count = mixed, count + 1
    return hashes[:count].copy()


@njit(cache=True)  # type: ignore[untyped-decorator]
def plausible(x: Floats, y: Floats, q2: Floats, s: float, most_x: float) -> Mask:
    """Which true x, y and Q² are physical, with room for Fermi motion and the beams' spread."""
    good = np.empty(len(x), np.bool_)
    for i in range(len(x)):
        full = x[i] * y[i] * s  # radiation only lowers Q² below this
        nines = ((q2[i] == 999) | (q2[i] == 9999) | (q2[i] == 99999)) & (abs(q2[i] - full) > 0.02 * full)
        in_range = (x[i] > 1e-9) & (x[i] != 1) & (x[i] < most_x) & (y[i] < 2) & (q2[i] < 2 * full)
        good[i] = in_range & ~nines
    return good
