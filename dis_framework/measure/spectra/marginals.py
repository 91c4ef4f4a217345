"""A spectrum with one axis less: at one value of that axis, or summed over it."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

from ...model.arrays import Floats, Mask
from ...model.binning import Binning
from ...model.cut import Cut
from ...model.errors import InputError, unknown
from ...model.quantity import unit_times
from ...model.species import SPECIES, code_of, value_text
from .covariances import diagonal, picking
from .derivation import linear
from .rows import TOLERANCE, first_overlap, labelled

S = TypeVar("S", bound=Any)  # a Spectrum, whose methods are built on this module

DENSITIES = ("differential", "born", "normalised")  # the quantities that are divided by the size of their bin


def densities_of(spectrum: S) -> Mapping[str, bool]:
    """The axes along which the values add up, each with whether they are divided by its width."""
    if spectrum.densities is not None:
        return dict(spectrum.densities)
    if spectrum.quantity not in ("events", *DENSITIES):
        return {}
    return dict.fromkeys(spectrum.binning.names, spectrum.quantity in DENSITIES)


def divided_by(spectrum: S) -> list[str]:
    """The quantities in which the values are differential. A slice still is in the axis that it lost."""
    densities = densities_of(spectrum)
    return [name for name in densities if densities[name] and name not in spectrum.binning.categories]


def sliced_in(spectrum: S) -> list[str]:
    """Those of them that are no axes any more."""
    return [name for name in divided_by(spectrum) if name not in spectrum.binning.names]


def continuous_means(spectrum: S) -> dict[str, Floats]:
    """The `means` but for those of categories, which say nothing new."""
    return {name: means for name, means in spectrum.means.items() if name not in spectrum.binning.categories}


def _others(spectrum: S, axis: str) -> list[str]:
    if axis not in spectrum.binning.names:
        raise unknown("axis", axis, spectrum.binning.names)
    return [name for name in spectrum.binning.names if name != axis]


def _holding(binning: Binning, axis: str, value: float) -> Mask:
    """The bins that hold a value, or the points that lie at it."""
    lower, upper = (ends[:, binning.names.index(axis)] for ends in (binning.lower, binning.upper))
    if axis in binning.categories:
        return np.asarray((lower + upper) / 2 == value)
    return np.where(lower < upper, (lower <= value) & (value < upper), np.isclose(lower, value, TOLERANCE, 0))


def _without(spectrum: S, axis: str, rows: Any, first_rows: Any) -> dict[str, Any]:
    """What describes a spectrum once an axis is gone, whose range in these rows joins the phase space."""
    binning, others = spectrum.binning, _others(spectrum, axis)
    place = binning.names.index(axis)
    cut = Cut((binning.lower[rows, place].min(), binning.upper[rows, place].max()))
    if axis in binning.categories:
        cut = Cut.among(np.unique(binning.centres[rows, place]).tolist())
    return {
        "binning": binning.projected(others).select(first_rows),
        "points": np.delete(spectrum.points[first_rows], place, axis=1),
        "phase_space": {**spectrum.phase_space, axis: cut & Cut.of(spectrum.phase_space.get(axis, cut))},
    }


def slice_at(spectrum: S, axis: str, value: float | str) -> S:
    """The rows at one value of an axis."""
    binning, others = spectrum.binning, _others(spectrum, axis)
    if isinstance(value, str):
        if axis != SPECIES:
            raise InputError(f"{axis} takes a number, not {value!r}")
        value = code_of(value)
    if not (rows := _holding(binning, axis, value)).any():
        raise InputError(f"no row has {axis} = {value_text(axis, value)}")
    densities = dict(densities_of(spectrum))
    if axis in binning.categories or not densities.get(axis):  # else the values stay divided by its width
        densities.pop(axis, None)
    unreported = spectrum.unreported
    if unreported is not None:
        lacking = _holding(unreported, axis, value)
        unreported = unreported.select(lacking).projected(others) if lacking.any() else None
    return linear(
        [(spectrum, picking(rows, len(binning)))],
        densities=densities,
        unreported=unreported,
        columns={name: column[rows] for name, column in spectrum.columns.items()},
        **_without(spectrum, axis, rows, rows),
    )


def summed_over(spectrum: S, axis: str) -> S:
    """The sum of the rows that agree in all other axes."""
    binning, others, densities = spectrum.binning, _others(spectrum, axis), dict(densities_of(spectrum))
    place = binning.names.index(axis)
    widths = binning.upper[:, place] - binning.lower[:, place]
    if axis not in densities or (densities[axis] and not (np.isfinite(widths) & (widths > 0)).all()):
        raise InputError(f"{spectrum.title} does not add up along {axis}; integrate what it was made from")
    parts = [binning, *([] if spectrum.unreported is None else [spectrum.unreported])]
    if others:
        groups, *lacking = labelled([part.projected(others) for part in parts])
    else:
        groups, *lacking = (np.zeros(len(part), dtype=np.int64) for part in parts)
    numbers, first_rows = np.unique(groups, return_index=True)
    if not (is_whole := ~np.isin(numbers, lacking)).any():
        raise InputError(
            f"every sum over {axis} needs a bin that is not reported, such as [{parts[1].describe(1)}]. "
            "To sum the others, select them first"
        )
    remaining = binning.projected(others).select(first_rows)
    if others and (overlap := first_overlap(remaining)) is not None:
        pair = " and ".join(f"[{remaining.describe(row + 1)}]" for row in overlap)
        raise InputError(f"the bins change with {axis}, as {pair} do, so they cannot be summed over it")
    is_density = densities.pop(axis)
    summing = picking(groups, len(numbers)).T.tocsr()[is_whole] @ diagonal(
        widths if is_density else widths**0
    )
    incomplete = np.flatnonzero(~is_whole)
    text = f"Left out, since a bin of {axis} is not reported"
    return linear(
        [(spectrum, summing)],
        unit=unit_times(spectrum.unit, binning.quantities[place]) if is_density else spectrum.unit,
        densities=densities,
        unreported=parts[1].projected(others) if lacking else None,
        notes=(*spectrum.notes, *([remaining.note(text, incomplete + 1)] if len(incomplete) else [])),
        **_without(spectrum, axis, is_whole[groups], first_rows[is_whole]),
    )
