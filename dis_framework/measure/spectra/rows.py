"""Which rows of several spectra measure the same thing."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ...model.arrays import Floats, Integers, Mask
from ...model.binning import Binning
from ...model.errors import InputError
from ...model.species import value_text

TOLERANCE = 1e-3  # of a bin's width or a point's value; tables are rounded
FAR = 1e100  # stands for an open end, so that two of them can be subtracted
Y_TOLERANCE = 0.03  # tables round x and y to two or three digits
Y_ROUNDING = 0.0005  # a y such as 0.002 may have a single digit


def row_text(extent: Binning, row: int, *, labelled: bool = False) -> str:
    """A bin or a point in words, in the names that a user types or in labels such as Q²."""
    labels = [quantity.label for quantity in extent.quantities] if labelled else extent.names
    ranges = zip(extent.names, labels, extent.lower[row], extent.upper[row], strict=True)
    return ", ".join(
        f"{label} = {value_text(name, (low + high) / 2)}"
        if name in extent.categories
        else _range_text(label, low, high)
        for name, label, low, high in ranges
    )


def _range_text(label: str, low: float, high: float) -> str:
    return f"{label} = {low:.5g}" if low == high else f"{low:.4g} ≤ {label} < {high:.4g}"


def named_row(extent: Binning, row: int) -> str:
    """A row in words for a message, counted from 1."""
    return f"row {row + 1} ({row_text(extent, row)})"


def checked_column(name: str, given: ArrayLike, count: int) -> Floats:
    """A finite number for each row."""
    try:
        column = np.broadcast_to(np.asarray(given, dtype=np.float64), count)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be one number, or one for each of the {count} rows") from None
    if len(bad := np.flatnonzero(~np.isfinite(column))):
        raise InputError(f"row {bad[0] + 1}: {name} is {column[bad[0]]}")
    return column.copy()


def middles(lower: Floats, upper: Floats) -> Floats:
    """The points of bins that state none. That of an open bin is its one edge."""
    ends = np.where(np.isinf([lower, upper]), [upper, lower], [lower, upper])
    return np.asarray(ends.mean(axis=0))


def same_y(stated: Floats, expected: Floats) -> Mask:
    return abs(stated - expected) <= Y_TOLERANCE * expected + Y_ROUNDING


def in_order(names: Sequence[str], binning: Binning, columns: Floats) -> Floats:
    """Columns that follow a binning's axes, in the order of `names`."""
    if set(binning.names) != set(names):
        raise InputError(f"one spectrum is in {', '.join(names)} and another in {', '.join(binning.names)}")
    return columns[:, [binning.names.index(name) for name in names]]


def _margins(lower: Floats, upper: Floats) -> Floats:
    """The distance by which rounding may have moved each edge."""
    widths = upper - lower
    return TOLERANCE * np.where((widths > 0) & np.isfinite(widths), widths, abs(middles(lower, upper)))


def _neighbourhoods(lower: Floats, upper: Floats) -> Integers:
    """A number for each box. Boxes that touch have the same, so no others need to be compared."""
    runs = np.empty(lower.shape, dtype=np.int64)
    for axis, (low, high) in enumerate(zip(lower.T, upper.T, strict=True)):
        order = np.argsort(low)
        gaps = low[order][1:] > np.maximum.accumulate(high[order])[:-1]
        runs[order, axis] = np.r_[0, np.cumsum(gaps)]
    return np.unique(runs, axis=0, return_inverse=True)[1]


def labelled(extents: Sequence[Binning]) -> list[Integers]:
    """A number for every row, the same for rows at the same place. They count up from 0 as places appear."""
    names = extents[0].names
    lower = np.vstack([in_order(names, extent, extent.lower) for extent in extents])
    upper = np.vstack([in_order(names, extent, extent.upper) for extent in extents])
    corners = np.clip(np.hstack([lower, upper]), -FAR, FAR)
    margins = np.tile(_margins(lower, upper) + 1e-12, 2)
    firsts = np.arange(len(corners))  # for each row, the first at its place
    places: dict[int, list[int]] = {}
    for row, neighbourhood in enumerate(_neighbourhoods(corners - margins, corners + margins).tolist()):
        if nearby := places.setdefault(neighbourhood, []):
            distances = (abs(corners[nearby] - corners[row]) / margins[row]).max(axis=1)
            if distances.min() <= 1:
                firsts[row] = nearby[distances.argmin()]
                continue
        nearby.append(row)
    labels = np.unique(firsts, return_inverse=True)[1]
    return np.split(labels, np.cumsum([len(extent) for extent in extents[:-1]]))


def first_overlap(extent: Binning) -> tuple[int, int] | None:
    """The first row that overlaps an earlier one by more than rounding, and that one."""
    margins = _margins(extent.lower, extent.upper) * (extent.upper > extent.lower)
    lower, upper = extent.lower + margins, extent.upper - margins
    earlier: dict[int, list[int]] = {}
    for row, neighbourhood in enumerate(_neighbourhoods(lower, upper).tolist()):
        if nearby := earlier.setdefault(neighbourhood, []):
            overlaps = ((lower[nearby] <= upper[row]) & (upper[nearby] >= lower[row])).all(axis=1)
            if overlaps.any():
                return row, nearby[overlaps.argmax()]
        nearby.append(row)
    return None


def aligned_rows(first: Binning, second: Binning) -> Integers:
    """The row of the second at the same place as each row of the first. Both must have all places."""
    if first == second:
        return np.arange(len(first))
    ours, theirs = labelled([first, second])
    for which, extent, own, other in (("first", first, ours, theirs), ("second", second, theirs, ours)):
        if len(alone := np.flatnonzero(~np.isin(own, other))):
            raise InputError(
                f"only the {which} spectrum has {named_row(extent, alone[0])}. Keep the shared rows with "
                "a.matching(b) and b.matching(a), or move the points with disfw.move"
            )
        if len(again := np.setdiff1d(np.arange(len(own)), np.unique(own, return_index=True)[1])):
            raise InputError(
                f"{named_row(extent, again[0])} of the {which} spectrum repeats an earlier one; "
                "average them with disfw.combine"
            )
    return np.argsort(theirs)[ours]
