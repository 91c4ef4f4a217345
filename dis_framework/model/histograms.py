"""Between hist objects and arrays over the flat index of a binning."""

from collections.abc import Sequence
from typing import Any

import hist
import numpy as np

from .arrays import Floats, Integers
from .binning import Binning
from .errors import InputError, unknown

# Loose enough for edges that went through single precision, in units of the narrowest bin.
EDGE_TOLERANCE = 1e-3


def checked(histogram: Any) -> "hist.Hist[Any]":
    """A hist.Hist with numeric axes and known variances, from anything that hist can convert."""
    if not (hasattr(histogram, "axes") and hasattr(histogram, "variances")):
        raise InputError(f"expected a hist.Hist, not {type(histogram).__name__}")
    converted: hist.Hist[Any] = histogram if isinstance(histogram, hist.Hist) else hist.Hist(histogram)
    if converted.kind != "COUNT":
        raise InputError("this is a profile; give a histogram of counts")
    if converted.variances() is None:
        raise InputError("it was weighted or scaled without keeping variances; use hist's Weight storage")
    for axis in converted.axes:
        if isinstance(axis, hist.axis.StrCategory | hist.axis.IntCategory):
            raise InputError(f"the axis {axis.name!r} holds categories; select one or sum over them")
    return converted


def positions(histogram: "hist.Hist[Any]", axes: str | int | Sequence[str | int]) -> list[int]:
    """Where the axes with these names or numbers are."""
    names = [axis.name for axis in histogram.axes]
    found = []
    for axis in [axes] if isinstance(axes, str | int) else axes:
        if axis not in names and axis not in range(len(names)):
            raise unknown("axis", axis, [name or str(place) for place, name in enumerate(names)])
        found.append(names.index(axis) if isinstance(axis, str) else axis)
    return found


def binning_of(histogram: "hist.Hist[Any]", places: Sequence[int], level: str) -> Binning:
    axes = [histogram.axes[place] for place in places]
    names = [axis.name.removeprefix(f"{level}_") or f"{level} {i}" for i, axis in enumerate(axes)]
    return Binning.grid(**{name: axis.edges for name, axis in zip(names, axes, strict=True)})


def matching(histogram: "hist.Hist[Any]", binning: Binning) -> list[int]:
    """The order of a histogram's axes that gives the binning: by name if the names agree, else as it is."""
    wanted = list(binning.edges) if binning.is_grid else [np.arange(1.0, len(binning) + 2)]
    if histogram.ndim != len(wanted):
        raise InputError(f"it has {histogram.ndim} axes, but the response has {len(wanted)} at that level")
    names = [axis.name.removeprefix("reco_").removeprefix("truth_") for axis in histogram.axes]
    by_name = sorted(names) == sorted(binning.names)
    order = [names.index(name) for name in binning.names] if by_name else list(range(len(names)))
    for place, edges in zip(order, wanted, strict=True):
        require_same_edges(f"axis {names[place] or place}", histogram.axes[place].edges, edges)
    return order


def require_same_edges(what: str, found: Floats, wanted: Floats) -> None:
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


def _flat_index(axes: Sequence[Any]) -> Integers:
    """The flat index of each cell of these axes, with whatever flow cells they have, in C order."""
    cells = np.meshgrid(*(np.arange(axis.extent) - axis.traits.underflow for axis in axes), indexing="ij")
    if len(axes) == 1:
        return np.asarray(cells[0] + 1)
    inside = np.all([(c >= 0) & (c < axis.size) for c, axis in zip(cells, axes, strict=True)], axis=0)
    index = np.ravel_multi_index(cells, [axis.size for axis in axes], mode="clip", order="F")
    return np.where(inside, index + 1, 0).ravel()


def _flat_size(axes: Sequence[Any]) -> int:
    return int(np.prod([axis.size for axis in axes])) + 2


def flatten(histogram: "hist.Hist[Any]", groups: Sequence[Sequence[int]]) -> tuple[Floats, Floats]:
    """Values and variances, with one flat index for each group of axes."""
    axes = [[histogram.axes[place] for place in group] for group in groups]
    shape = [_flat_size(group) for group in axes]
    index = np.ravel_multi_index(np.ix_(*map(_flat_index, axes)), shape).ravel()

    def flat(cells: Any) -> Floats:
        ordered = cells.transpose([place for group in groups for place in group]).ravel()
        return np.asarray(np.bincount(index, ordered, int(np.prod(shape))), np.float64).reshape(shape)

    return flat(histogram.values(flow=True)), flat(histogram.variances(flow=True))


def unflatten(groups: Sequence[Sequence[Any]], values: Floats, variances: Floats) -> "hist.Hist[Any]":
    """The reverse of `flatten`. In several dimensions the flow goes to the lowest and highest corner."""
    histogram: hist.Hist[Any] = hist.Hist(*(axis for group in groups for axis in group), storage="weight")
    places = []
    for group in groups:
        index = _flat_index(group)
        index[-1] = _flat_size(group) - 1
        places.append(np.unique(index, return_index=True)[1])
    view: Any = histogram.view(flow=True)
    for field, contents in (("value", values), ("variance", variances)):
        cells = np.zeros([int(np.prod([axis.extent for axis in group])) for group in groups])
        cells[np.ix_(*places)] = contents
        view[field] = cells.reshape(view.shape)
    return histogram
