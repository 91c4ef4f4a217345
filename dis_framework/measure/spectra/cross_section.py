"""Bins as regions of x, Q² and y: their points, and a theory's cross section in them."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from ...model.arrays import Floats, quotient
from ...model.beams import Beams
from ...model.binning import Binning
from ...model.cut import Cut
from ...model.errors import InputError, unknown
from ...model.quantity import unit_per
from ...physics.integration import nodes
from .spectrum import Spectrum

Region = Mapping[str, tuple[float, float]]
WHOLE: Region = {"x": (0.0, 1.0), "q2": (0.0, math.inf), "y": (0.0, 1.0), "w": (0.0, math.inf)}


def intersection(*regions: Region) -> Region:
    cuts: dict[str, Cut] = {}
    for region in regions:
        for name, ends in region.items():
            cuts[name] = Cut.of(ends) & cuts.get(name, Cut.of(ends))
    return cuts


def limits(binning: Binning, phase_space: Region) -> dict[str, Floats]:
    """The limits in x, q2, y and w of each bin's part inside the phase space, each of shape (bins, 2)."""
    region = intersection(WHOLE, phase_space)
    ends = {name: np.tile(region[name], (len(binning), 1)) for name in WHOLE}
    for name, lower, upper in zip(binning.names, binning.lower.T, binning.upper.T, strict=True):
        if name in WHOLE:
            ends[name] = np.clip(np.stack([lower, upper], axis=1), *region[name])
    return ends


def is_inclusive(binning: Binning, phase_space: Region) -> bool:
    """Whether a theory can integrate the bins: it knows x, y, Q² and W alone, and diverges at Q² = 0."""
    known = {*binning.names, *phase_space} <= WHOLE.keys()
    return known and bool((limits(binning, phase_space)["q2"] > 0).all())


def bin_centres(binning: Binning, phase_space: Region, beams: Beams) -> Floats:
    """The middle of each bin; for (x, Q²), the centroid in ln x and ln Q² of its part in the phase space."""
    if set(binning.names) != {"x", "q2"} or (binning.lower <= 0).any():
        return binning.centres
    at = nodes(beams, radiative=False, **limits(binning, phase_space))
    logs = [np.log({"x": at.x, "q2": at.q2}[name]) for name in binning.names]
    area, *moments = (np.bincount(at.region, w, len(binning)) for w in at.area * [at.x**0, *logs])
    centroids = np.exp(quotient(np.array(moments), area)).T
    return np.where(area[:, None] > 0, centroids, binning.centres)


def chosen_points(binning: Binning, values: Mapping[str, Sequence[float]]) -> Floats:
    """Along each axis a bin takes the value that lies in it. NaN stands on an axis that has no values."""
    points = np.full(binning.lower.shape, np.nan)
    for name, given in values.items():
        if name not in binning.names:
            raise unknown("axis", name, binning.names)
        axis, rising = binning.names.index(name), np.unique(given)
        first, end = (np.searchsorted(rising, ends[:, axis]) for ends in (binning.lower, binning.upper))
        for odd in np.flatnonzero(end - first != 1)[:1]:
            count = end[odd] - first[odd] or "none"
            raise InputError(
                f"each bin needs one value of {name}, and [{binning.describe(odd + 1)}] has {count}"
            )
        points[:, axis] = rising[first]
    return points


def differential(events: Spectrum, luminosity: float) -> Spectrum:
    """The cross section inside the phase space, over each bin's whole width or area."""
    unit = unit_per(f"pb {events.unit}".strip(), events.binning.quantities)
    return events.converted("differential", unit, 1 / (luminosity * events.binning.sizes))
