"""The bins in which a measurement with negative weights is unfolded: its own, once for each sign."""

import numpy as np

from ...config.measurement import Bins
from ...fill.output import leaves, lookup
from ...measure.binned.layout import Cells
from ...model.arrays import Floats, Integers, Mask
from ...model.binning import Binning
from .run import RunRecord

NEGATIVE = "negative weight"  # the name of the further axis


def unfolded_bins(run: RunRecord, name: str) -> Bins:
    """A measurement's bins, with the axis NEGATIVE if any entry has such a weight."""
    settings = run.analysis.measurements[name]
    bins = settings.bins(run.quantities)
    if settings.weight is None or not _has_negative_weights(run, name, bins):
        return bins
    return Bins(*(binning.with_category(NEGATIVE, (0, 1)) for binning in bins))


def _has_negative_weights(run: RunRecord, name: str, bins: Bins) -> bool:
    return any(
        (sums.index(axis) >= len(binning) + 3).any()
        for record in run.records.values()
        for by_measurement in record.sums["migrations"].values()
        for key, sums in leaves(lookup(by_measurement, name) or {})
        if key[-1] == "counts"
        for axis, binning in zip(("reco", "truth"), bins, strict=True)
    )


def flat_indices(binning: Binning, places: Integers, *, nearest: bool = False) -> Integers:
    """The flat indices in one of the `unfolded_bins` for places as they are stored.

    With the axis NEGATIVE there are no flow bins. Their entries are outside all bins, or in the `nearest`.
    """
    if NEGATIVE not in binning.names:
        return places
    count = len(binning) // 2
    is_negative, flat = np.divmod(places, count + 3)
    regular = np.clip(flat, 1, count)
    indices = np.where((flat == regular) | nearest, regular + is_negative * count, 0)
    return np.where(flat == count + 2, len(binning) + 2, indices)


def cells_at(bins: Bins, rows: Integers, columns: Integers, inside: Mask, sums: Floats) -> Cells:
    """The cells of a response in the `unfolded_bins`, from their places as they are stored."""
    nearest = flat_indices(bins.truth, columns, nearest=True)
    if nearest is not columns:
        inside = inside & (flat_indices(bins.truth, columns) == nearest)
    return Cells(flat_indices(bins.reco, rows), nearest, inside, sums)
