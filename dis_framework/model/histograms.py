"""Between hist objects and arrays over the flat index of a binning."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import hist
import numpy as np

from .arrays import Floats
from .binning import Binning, shared_grid
from .errors import InputError, unknown
from .flat_index import flat_index, flat_size

# Loose enough for edges that went through single precision, in units of the narrowest bin.
EDGE_TOLERANCE = 1e-3
GIVE_ERRORS = (
    "give the counts as they were filled, or store the errors before weighting or scaling "
    "(hist's Weight storage, or ROOT's Sumw2). One that has no statistical errors stores zeros"
)
GIVE_COUNTS = "give the events in each bin, not divided by its width"
SINGLE_PRECISION = 2.0**24  # from here on, adding one to such a number no longer changes it


class Contents(NamedTuple):
    """A histogram, read once. The arrays include whatever flow cells the axes have."""

    axes: Sequence[Any]
    names: list[str]
    values: Floats
    variances: Floats


def contents(histogram: Any, *, errors_known: bool = False) -> Contents:
    """Of anything that hist can convert. It needs numeric axes, and errors unless those are known apart."""
    if not isinstance(histogram, hist.Hist):
        if not (hasattr(histogram, "axes") and hasattr(histogram, "variances")):
            kind = getattr(histogram, "classname", type(histogram).__name__)
            hint = "; read it with Response.from_roounfold" * kind.startswith("RooUnfoldResponse")
            raise InputError(f"expected a hist.Hist, not {kind}{hint}")
        histogram = hist.Hist(histogram)
    for axis in histogram.axes:
        if isinstance(axis, hist.axis.StrCategory):
            raise InputError(f"the axis {axis.name!r} holds categories; select one or sum over them")
    cells = np.asarray(histogram.view(flow=True))
    if cells.dtype.names == ("value", "variance"):
        values, variances = cells["value"], cells["variance"]
        # Sumw2 after normalising copies the contents, so that no bin seems to hold one whole event.
        if not errors_known and 0 < values.max() <= 1 and (values == variances).all() and (values % 1).any():
            raise InputError(f"it is normalised, but its errors are those of counts; {GIVE_ERRORS}")
    elif cells.dtype.names:
        raise InputError("this is a profile; give a histogram of counts")
    else:
        values = cells.astype(np.float64)
        variances = abs(values) if errors_known else _variances_of_counts(histogram, values)
    _refuse_saturated(values, variances)
    return Contents(histogram.axes, [axis.name for axis in histogram.axes], values, variances)


def _variances_of_counts(histogram: "hist.Hist[Any]", values: Floats) -> Floats:
    """Without stored errors, only plain counts tell their own."""
    if histogram.variances() is None:
        raise InputError(f"it was weighted or scaled without keeping variances; {GIVE_ERRORS}")
    filled = values[(values != 0) & np.isfinite(values)]
    if len(odd := filled[(filled < 0) | (filled != np.rint(filled))]):
        raise InputError(
            f"it stores no errors, and contents such as {odd[0]:g} are not counts; {GIVE_ERRORS}"
        )
    factor = float(np.gcd.reduce(filled.astype(np.int64))) if filled.max(initial=0) < 2**62 else 2.0**62
    # Counts share a factor by chance, but not many different ones.
    if factor > 1 and (len(np.unique(filled)) - 1) * math.log10(factor) > 6:
        raise InputError(
            f"it stores no errors, and is scaled: every content is a multiple of {factor:g}; {GIVE_ERRORS}"
        )
    return values


def _refuse_saturated(values: Floats, variances: Floats) -> None:
    """A sum in single precision stops at a power of two after about 2²⁴ entries, whatever their weight."""
    largest = values.max()
    if math.frexp(largest)[0] != 0.5:
        return
    variance = variances[values == largest].min()
    if variance == largest:  # plain counts
        is_stuck = largest == SINGLE_PRECISION
    else:  # the squares are summed in double precision, and go on
        is_stuck = variance > 0 and SINGLE_PRECISION / 64 <= largest**2 / variance <= 4 * SINGLE_PRECISION
    if is_stuck and (values == values.astype(np.float32)).all():
        raise InputError(
            f"a cell is stuck at {largest:.10g} = 2^{math.log2(largest):.0f}, where a TH1F or TH2F stops "
            "counting; fill it again as a TH1D or TH2D"
        )


def refuse_densities(values: Floats, variances: Floats, binning: Binning) -> None:
    """Refuse counts that were divided by their bins' widths, which their errors give away."""
    if binning.is_even:
        return
    filled = (values[1:-1] > 0) & (variances[1:-1] > 0)
    sizes = binning.sizes[filled]
    # With only two widths, a prescale could match them by chance.
    if len(sizes) < 3 or np.count_nonzero(np.diff(np.log(np.sort(sizes))) > 0.01) < 2:
        return
    weights = variances[1:-1][filled] / values[1:-1][filled]
    if np.ptp(np.log(weights * sizes)) < 1e-4:
        raise InputError(f"its errors show that it is divided by the bin widths; {GIVE_COUNTS}")


def positions(histogram: Contents, axes: str | int | Sequence[str | int]) -> list[int]:
    """Where the axes with these names or numbers are."""
    names, found = histogram.names, []
    for axis in [axes] if isinstance(axes, (str, int)) else axes:
        if axis not in names and axis not in range(len(names)):
            raise unknown("axis", axis, [name or str(place) for place, name in enumerate(names)])
        found.append(names.index(axis) if isinstance(axis, str) else axis)
    return found


def binning_of(histogram: Contents, places: Sequence[int], level: str) -> Binning:
    names = [histogram.names[p].removeprefix(f"{level}_") or f"{level} {i}" for i, p in enumerate(places)]
    axes = [histogram.axes[place] for place in places]
    grid = shared_grid(tuple(names), tuple(axis.edges.tobytes() for axis in axes))
    categories = [number for number, axis in enumerate(axes) if isinstance(axis, hist.axis.IntCategory)]
    if not categories:
        return grid
    lower, upper = grid.lower.copy(), grid.upper.copy()
    for number in categories:  # whose edges only count them
        if (np.diff(listed := list(axes[number])) < 0).any():
            raise InputError(f"the categories of {names[number]} must rise, unlike {listed}")
        values = np.take(listed, grid.lower[:, number].astype(int))
        lower[:, number], upper[:, number] = values - 0.5, values + 0.5
    return Binning(grid.names, lower, upper, categories=frozenset(names[number] for number in categories))


def matching(histogram: Contents, binning: Binning) -> list[int]:
    """The order of a histogram's axes that gives the binning: by name if the names agree, else as it is."""
    wanted = binning.edges if binning.is_grid else [np.arange(1.0, len(binning) + 2)]
    names = [name.removeprefix("reco_").removeprefix("truth_") for name in histogram.names]
    if len(names) != len(wanted):
        raise InputError(f"it has {len(names)} axes, but the response has {len(wanted)} at that level")
    by_name = sorted(names) == sorted(binning.names)
    order = [names.index(name) for name in binning.names] if by_name else list(range(len(names)))
    for number, (place, edges) in enumerate(zip(order, wanted, strict=True)):
        axis, what = histogram.axes[place], f"axis {names[place] or place}"
        if binning.is_grid and binning.names[number] in binning.categories:
            values = binning.category_values(number).tolist()
            if not isinstance(axis, hist.axis.IntCategory) or list(axis) != values:
                raise InputError(f"{what} must be an IntCategory of {values}, as in the response")
        elif isinstance(axis, hist.axis.IntCategory):
            raise InputError(f"the {what} holds categories; select one or sum over them")
        else:
            require_same_edges(what, axis.edges, edges)
    return order


def require_same_edges(what: str, found: Floats, wanted: Floats) -> None:
    if found.tobytes() == wanted.tobytes():
        return
    if len(found) != len(wanted):
        raise InputError(
            f"{what} has {len(found) - 1} bins from {found[0]:g} to {found[-1]:g}, but the response has "
            f"{len(wanted) - 1} from {wanted[0]:g} to {wanted[-1]:g}; use the same binning for both"
        )
    if len(off := np.flatnonzero(abs(found - wanted) > EDGE_TOLERANCE * np.diff(wanted).min())):
        raise InputError(
            f"{what} has a bin edge at {found[off[0]]:.8g} where the response has one at "
            f"{wanted[off[0]]:.8g}; use the same binning for both"
        )


def flatten(histogram: Contents, groups: Sequence[Sequence[int]]) -> tuple[Floats, Floats]:
    """Values and variances, with one flat index for each group of axes."""
    axes = [[histogram.axes[place] for place in group] for group in groups]
    order, shape = [place for group in groups for place in group], tuple(map(flat_size, axes))
    values, variances = histogram.values.transpose(order), histogram.variances.transpose(order)
    if values.shape == shape:  # one axis in each group, with both flow cells
        return values.copy(), variances.copy()
    index = np.ravel_multi_index(np.ix_(*map(flat_index, axes)), shape).ravel()

    def flat(cells: Floats) -> Floats:
        return np.asarray(np.bincount(index, cells.ravel(), math.prod(shape)), np.float64).reshape(shape)

    return flat(values), flat(variances)
