"""The sums over events of w n nᵀ and w² n nᵀ, where n holds an event's entries in the bins of each level.

They give every covariance: within a spectrum, between hadrons and their events, between methods, and between
measurements.
"""

from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from ...config.analysis import Analysis
from ...config.sample import GENERATED
from ...model.arrays import Floats, Integers
from ..axes import flat_axis, place_count
from ..batch import Batch, Cached
from ..binned_entries import entries_at
from ..modulated import correlated_modulations, counted_entries, modulation_values
from ..plan import Plan
from ..slices import TRUTH, Level
from ..sparse import SparseHist
from ..spreading import spread_axes
from ..sums import BuiltInFiller, Declared, Sums


def _labels(analysis: Analysis, name: str, role: str) -> list[str]:
    measured = [] if role == "alternative" else analysis.methods_of(name)
    return [*measured, *[TRUTH] * (role in GENERATED)]


def level_pairs(analysis: Analysis, role: str) -> list[tuple[Level, Level]]:
    """The pairs of levels whose products are recorded for the samples of a role."""
    if role == "born":
        return []
    measurements, correlated = analysis.measurements, set(analysis.correlated)
    pairs = []
    for one, other in combinations_with_replacement(measurements, 2):
        is_ratio = one == measurements[other].per_event or other == measurements[one].per_event
        if one != other and not is_ratio and not {one, other} <= correlated:
            continue
        first, second = ([(name, label) for label in _labels(analysis, name, role)] for name in (one, other))
        if one != other:
            pairs += [(a, b) for a in first for b in second]
            continue
        for a, b in combinations_with_replacement(first, 2):
            # With one true entry to an event, the migrations say these already.
            if not (measurements[one].counts_events and b[1] == TRUTH):
                pairs.append((a, b))
    return pairs


def _layers(plan: Plan, level: Level) -> int:
    """A level has its bins once for each sign of the weights, or for the count and for each modulation."""
    return plan.analysis.measurements[level[0]].signs + correlated_modulations(plan, *level)


class Overlaps(BuiltInFiller):
    """Fills a histogram for each pair of levels. Its "variances" hold the sums with w².

    Of a level with modulations, the products with itself are kept only on and above the diagonal.
    """

    takes_lost = True
    takes_predictions = True

    def declare(self, plan: Plan) -> Declared:
        def axis(level: Level, name: str) -> Any:
            return flat_axis(plan.binning(*level), name, "none", _layers(plan, level))

        pairs = level_pairs(plan.analysis, plan.slice.role)
        return {(*a, *b): [axis(a, "first"), axis(b, "second")] for a, b in pairs}

    def fill(self, batch: Batch, sums: Sums) -> None:
        levels = _Levels(batch)
        for key in sums.declared:
            first, second = key[:2], key[2:]
            if batch.is_predicting and not first[1] == second[1] == TRUTH:
                continue
            if levels.has_one_entry(first) and levels.has_one_entry(second):
                if first != second:  # which the migrations say too
                    sums.add(key, levels.places(first), levels.grouped_places(second))
                continue
            product = (levels.by_event(first) @ levels.weighted(second)).tocsc()
            product.sort_indices()
            columns = np.repeat(np.arange(product.shape[1]), np.diff(product.indptr))
            cells, data = columns * product.shape[0] + product.indices, product.data
            if first == second and batch.plan.analysis.measurements[first[0]].asymmetries:
                upper = np.flatnonzero(product.indices <= columns % product.shape[0])  # these are large
                cells, data = cells[upper], data[upper]
            values = np.array([data.real, data.imag])
            sums.keep(key, SparseHist(sums.axes(key), cells, values))


class _Levels(Cached):
    """A batch's entries in the forms that their products need, each made once."""

    def __init__(self, batch: Batch) -> None:
        super().__init__()
        self.batch, self.plan = batch, batch.plan

    def _size(self, level: Level) -> int:
        return _layers(self.plan, level) * place_count(self.plan.binning(*level))

    def has_one_entry(self, level: Level) -> bool:
        name, label = level
        is_spread = label != TRUTH and spread_axes(self.batch, name, label)
        return self.plan.analysis.measurements[name].counts_events and not is_spread

    def places(self, level: Level) -> Integers:
        """The place of each event's one entry. The last place stands for none."""
        name, label = level
        if label != TRUTH:
            return self.batch.rows(label, name)
        column, inside = self.batch.truth.bins(name)
        return self.once(("places", level), lambda: np.where(inside, column, self._size(level) - 1))

    def grouped_places(self, level: Level) -> Integers:
        if self.plan.segments * self.plan.parts == 1:
            return self.places(level)
        group = self.batch.truth.group
        return self.once(("grouped", level), lambda: group * self._size(level) + self.places(level))

    def _counted(self, level: Level) -> tuple[Integers, Integers, Floats]:
        """The event, place and size of each entry that counts."""
        binning = self.plan.binning(*level)
        if self.plan.analysis.measurements[level[0]].asymmetries:
            event, place, count = counted_entries(self.batch, *level)
            modulations = modulation_values(self.batch, *level)[: correlated_modulations(self.plan, *level)]
            sizes = np.array([count, *(count * values for values in modulations)])
            layers = np.arange(len(sizes))[:, None] * place_count(binning)
            return np.tile(event, len(sizes)), (layers + place).ravel(), sizes.ravel()
        entries = entries_at(self.batch, *level)
        rows = np.flatnonzero(entries.counted)
        sizes = np.ones(len(rows)) if entries.weight is None else abs(entries.weight[rows])
        return entries.event[rows], entries.places(binning)[rows], sizes

    def by_event(self, level: Level) -> Any:
        """The matrix with n as its columns."""
        from scipy.sparse import csr_array

        def compute() -> Any:
            event, place, sizes = self._counted(level)
            return csr_array((sizes, (place, event)), (self._size(level), len(self.batch.events)))

        return self.once(("by event", level), compute)

    def weighted(self, level: Level) -> Any:
        """The matrix with (w + i w²) n as its rows, so that both powers need one product between them."""
        from scipy.sparse import csr_array

        def compute() -> Any:
            n, weight, size = self.by_event(level).T.tocsr(), self.batch.events.weight, self._size(level)
            entries = np.diff(n.indptr)
            powers = n.data * np.repeat(weight * (1 + 1j * weight), entries)
            cell = np.repeat(self.batch.truth.group * size, entries) + n.indices
            shape = len(weight), self.plan.segments * self.plan.parts * size
            return csr_array((powers, cell, n.indptr), shape)

        return self.once(("weighted", level), compute)


FILLER = Overlaps()
