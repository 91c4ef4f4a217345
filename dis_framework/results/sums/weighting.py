"""The weights that scale each slice to the luminosity, and join slices that overlap in Q².

An event weighs w L / Σₖ Lₖ, summed over the slices k that could have made it (the balance heuristic of
E. Veach and L. Guibas, SIGGRAPH 1995, 419).
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ...fill.output import lookup
from ...fill.slices import MAIN, NOMINAL, PSEUDO_DATA
from ...fill.sparse import SparseHist
from ...model.arrays import Floats
from ...model.errors import InputError
from .run import RunRecord, SliceRecord


def _coverage(records: Sequence[SliceRecord], luminosities: Sequence[float]) -> list[Floats]:
    """The summed luminosity of the slices that cover each segment of each slice."""
    lows, highs = np.array([record.slice.q2_range for record in records]).T
    starts = [np.array([r.slice.q2_range[0], *r.slice.boundaries])[:, None] for r in records]
    return [((lows <= start) & (start < highs)) @ np.array(luminosities) for start in starts]


class Weighting:
    """Turns the raw sums of a run into expected or observed counts."""

    def __init__(self, run: RunRecord) -> None:
        self.run, self.analysis = run, run.analysis
        self._factors: dict[tuple[tuple[str, ...], int], list[tuple[SliceRecord, Floats]]] = {}

    @cached_property
    def _data_luminosities(self) -> list[float] | None:
        """The luminosity of each slice of the data. Simulated data have that of their own statistics."""
        data = self.run.with_role("data")
        unknown = [r for r in data if r.settings.luminosity is None and r.cross_section is None]
        if not unknown:
            return [record.settings.luminosity or record.own_luminosity(MAIN) for record in data]
        if len(unknown) < len(data):
            raise InputError(
                f"sample {unknown[0].slice.name}: it needs a luminosity, as the other data have one"
            )
        if len({record.slice.q2_range for record in data}) > 1:
            raise InputError("the data have different Q² cuts, so each slice needs its cross_section")
        return None

    @cached_property
    def luminosity(self) -> float | None:
        """The data's luminosity in pb⁻¹, or None. With slices, it is that of the most thinly sampled."""
        records = self.run.observed_records
        if self.analysis.projection is not None:
            return self.analysis.projection.luminosity
        if self.analysis.named("data"):
            luminosities = self._data_luminosities
        elif any(record.cross_section is None for record in records):
            luminosities = None
        else:
            luminosities = [record.own_luminosity(PSEUDO_DATA) for record in records]
        return None if luminosities is None else float(np.concatenate(_coverage(records, luminosities)).min())

    @property
    def is_absolute(self) -> bool:
        """Whether the simulation predicts how many events the data have."""
        return self.luminosity is not None and self.run.with_role("simulation")[0].cross_section is not None

    def factors(self, samples: Sequence[str], part: int = MAIN) -> list[tuple[SliceRecord, Floats]]:
        """The slices of one process, each with the factor on its weights in each segment."""
        if (key := (tuple(samples), part)) not in self._factors:
            records = self.run.records_of(samples)
            self._factors[key] = list(zip(records, self._stitched(records, part), strict=True))
        return self._factors[key]

    def _stitched(self, records: list[SliceRecord], part: int) -> list[Floats]:
        role, unscaled = records[0].slice.role, [np.ones(len(r.slice.boundaries) + 1) for r in records]
        if role == "data":
            if (luminosities := self._data_luminosities) is None:
                return unscaled
        else:
            needs_scale = role in ("background", "born") or self.analysis.projection or len(records) > 1
            if not needs_scale and (self.luminosity is None or records[0].cross_section is None):
                return unscaled  # a response needs no absolute scale
            luminosities = [record.own_luminosity(part) for record in records]
        return [(self.luminosity or 1.0) / covered for covered in _coverage(records, luminosities)]

    def summed(
        self, samples: Sequence[str], filler: str, *key: str, variation: str = NOMINAL, part: int = MAIN
    ) -> SparseHist | None:
        """A histogram of one process, stitched and weighted; None if a slice did not fill it."""
        cells, sums = [], []
        for record, factors in self.factors(samples, part):
            by_variation = record.sums.get(filler, {})
            if (raw := lookup(by_variation, variation, *key) or lookup(by_variation, NOMINAL, *key)) is None:
                return None
            size = math.prod(raw.shape[:-2])
            own = slice(*np.searchsorted(raw.cells, np.array([part, part + 1]) * size * len(factors)))
            group, cell = np.divmod(raw.cells[own], size)
            factor = factors[group - part * len(factors)]
            cells.append(cell)
            sums.append(raw.sums[:, own] * [factor, factor**2])
        if len(cells) == len(factors) == 1:
            return SparseHist(raw.axes[:-2], cells[0], sums[0])
        return SparseHist.gathered(raw.axes[:-2], np.concatenate(cells), np.hstack(sums))

    def observed(self, filler: str, *key: str, signal_only: bool = False) -> SparseHist | None:
        """The data's histogram; or else that of the pseudo-data, or what a projection expects."""
        analysis = self.analysis
        if samples := analysis.named("data"):
            return self.summed(samples, filler, *key)
        backgrounds = [] if signal_only else [[name] for name in analysis.named("background")]
        part, cells, sums = PSEUDO_DATA if analysis.has_pseudo_data else MAIN, [], []
        for samples in [analysis.named("simulation"), *backgrounds]:
            if (total := self.summed(samples, filler, *key, part=part)) is None:
                return None
            cells.append(total.cells)
            sums.append(total.sums)
        assert total is not None
        if backgrounds:
            total = SparseHist.gathered(total.axes, np.concatenate(cells), np.hstack(sums))
        if analysis.projection is not None:  # counts, whose variance is their number
            return SparseHist(total.axes, total.cells, total.sums[[0, 0]])
        return total
