"""Histograms of per-event values, as sparse matrices that serve any set of weights."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ...model.arrays import Floats, Mask
from ...model.binning import Binning
from ...model.errors import InputError
from ...model.event_limits import MAX_BINS
from ...model.quantity import Quantity
from .errors import Terms

EVEN_BINS = 8


def histogram_terms(binning: Binning, values: Floats, among: Mask) -> Terms:
    """A 1 in the bin of each event that is `among` those counted."""
    index = binning.index(*values.T)
    events = np.flatnonzero(among & (index > 0) & (index <= len(binning)))
    return csr_array((np.ones(len(events)), (index[events] - 1, events)), shape=(len(binning), len(values)))


def as_binning(edges: Any, names: Sequence[str], declared: Mapping[str, Quantity]) -> Binning:
    """A `Binning` from one, from edges by name, from one list of edges, or from a list for each name."""
    if not isinstance(edges, Binning | Mapping):
        try:
            lists = [np.asarray(each, float) for each in (edges if np.ndim(edges[0]) else [edges])]
        except (TypeError, ValueError, IndexError):
            raise InputError(f"edges must be a list of bin edges, not {edges!r}") from None
        if len(lists) != len(names):
            raise InputError(f"{len(names)} observables need as many lists of edges, not {len(lists)}")
        edges = dict(zip(names, lists, strict=True))
    binning = edges if isinstance(edges, Binning) else Binning.grid(**edges)
    if binning.ndim != len(names):
        raise InputError(f"{binning!r} does not suit {len(names)} observables")
    if len(binning) > MAX_BINS:
        raise InputError(f"a spectrum takes at most {MAX_BINS:,} bins, not {len(binning):,}")
    return replace(binning, declared={**declared, **binning.declared})


def even_binning(name: str, values: Floats, weights: Floats, declared: Mapping[str, Quantity]) -> Binning:
    """About equally filled bins, without the outermost thousandths. Whole numbers lie in their middles."""
    levels = np.linspace(0, 1, EVEN_BINS + 1).clip(0.001, 0.999)
    edges = np.quantile(values, levels, weights=abs(weights), method="inverted_cdf")
    if edges[0] == edges[-1] or (values == np.round(values)).all():
        edges = np.r_[edges[:-1] - 0.5, edges[-1] + 0.5]
    return as_binning(np.unique(edges), [name], declared)
