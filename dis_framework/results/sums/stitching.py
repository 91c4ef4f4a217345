"""The weights that scale each slice to the luminosity, and join slices that overlap in Q².

An event weighs w L / Σₖ Lₖ, summed over the slices k that could have made it (the balance heuristic of
E. Veach and L. Guibas, SIGGRAPH 1995, 419). With run periods, L and the slices are those of its period.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ...config.modulations import UNPOLARISED
from ...config.periods import Period, by_period, periods
from ...fill.output import lookup
from ...fill.slices import MAIN, NOMINAL, PSEUDO_DATA
from ...fill.sparse import SparseHist
from ...model.arrays import Floats, Integers
from ...model.errors import InputError
from ...plugin.systematic import Variation
from .polarisations import spin_states_of
from .run import RunRecord, SliceRecord
from .spin_states import SpinStates


def _coverage(records: Sequence[SliceRecord], luminosities: Sequence[float]) -> list[Floats]:
    """The summed luminosity of the slices that cover each segment of each slice."""
    lows, highs = np.array([record.slice.q2_range for record in records]).T
    starts = [np.array([r.slice.q2_range[0], *r.slice.boundaries])[:, None] for r in records]
    return [((lows <= start) & (start < highs)) @ np.array(luminosities) for start in starts]


def _weighted(
    slices: Sequence[tuple[SliceRecord, Floats]],
    filler: str,
    key: Sequence[str],
    variation: str = NOMINAL,
    part: int = MAIN,
) -> SparseHist | None:
    """The sum of some slices' histograms, with a factor on each segment."""
    cells: list[Integers] = []
    sums = []
    for record, factors in slices:
        by_variation = record.sums.get(filler, {})
        if (raw := lookup(by_variation, variation, *key) or lookup(by_variation, NOMINAL, *key)) is None:
            return None
        size = math.prod(raw.shape[:-2])
        starts = np.searchsorted(raw.cells, (part * len(factors) + np.arange(len(factors) + 1)) * size)
        for segment, factor in enumerate(factors):
            own = slice(*starts[segment : segment + 2])
            if not cells or (factor and own.start < own.stop):
                cells.append(raw.cells[own] - (part * len(factors) + segment) * size)
                sums.append(raw.sums[:, own] * [[factor], [factor**2]])
    if len(cells) == 1:
        return SparseHist(raw.axes[:-2], cells[0], sums[0])
    return SparseHist.gathered(raw.axes[:-2], np.concatenate(cells), np.hstack(sums))


class Stitching:
    """A run's sums, scaled by the luminosities alone. `Weighting` adds the factors that are fitted."""

    def __init__(self, run: RunRecord) -> None:
        self.run, self.analysis = run, run.analysis
        self._factors: dict[tuple[tuple[str, ...], int], list[tuple[SliceRecord, Floats]]] = {}

    @cached_property
    def _data_luminosities(self) -> dict[str, float] | None:
        """The luminosity of each slice of the data. Simulated data have that of their own statistics."""
        data = self.run.with_role("data")
        unknown = [r for r in data if r.settings.luminosity is None and r.cross_section is None]
        if not unknown:
            return {r.slice.name: r.settings.luminosity or r.own_luminosity(MAIN) for r in data}
        if len(unknown) < len(data):
            raise InputError(
                f"sample {unknown[0].slice.name}: it needs a luminosity, as the other data have one"
            )
        if len(periods(self.analysis)) > 1:
            raise InputError(f"sample {unknown[0].slice.name}: it needs a luminosity, by which periods add")
        if len({record.slice.q2_range for record in data}) > 1:
            raise InputError("the data have different Q² cuts, so each slice needs its cross_section")
        return None

    @cached_property
    def luminosities(self) -> dict[Period, float]:
        """Each period's luminosity in pb⁻¹, if known. With slices, it is that of the most thinly sampled."""
        analysis = self.analysis
        if analysis.projection is not None:
            return dict.fromkeys(periods(analysis), analysis.projection.luminosity)
        if analysis.named("data"):
            own = self._data_luminosities
        elif any(record.cross_section is None for record in self.run.observed_records):
            own = None
        else:
            part = PSEUDO_DATA if analysis.has_pseudo_data else MAIN
            own = {r.slice.name: r.own_luminosity(part) for r in self.run.observed_records}
        if own is None:
            return {}
        least, observed = {}, analysis.named("data") or analysis.named("simulation")
        for period, samples in by_period(analysis, observed).items():
            records = self.run.records_of(samples)
            covered = _coverage(records, [own[record.slice.name] for record in records])
            least[period] = float(np.concatenate(covered).min())
        return least

    @property
    def luminosity(self) -> float | None:
        """The luminosity of all the data in pb⁻¹, or None."""
        return sum(self.luminosities.values()) or None

    def share_in(self, period: Period, own: Period) -> float:
        """The share of a sample's events that lies in a period, given its own. None stands for all."""
        if period is None or period == own:
            return 1.0
        if own is not None:
            return 0.0
        return self.luminosities[period] / sum(self.luminosities.values()) if self.luminosities else 1.0

    @property
    def is_absolute(self) -> bool:
        """Whether the simulation predicts how many events the data have."""
        return self.luminosity is not None and self.run.with_role("simulation")[0].cross_section is not None

    def factors(self, samples: Sequence[str], part: int = MAIN) -> list[tuple[SliceRecord, Floats]]:
        """The slices of one process, each with the factor on its weights in each segment."""
        if (key := (tuple(samples), part)) not in self._factors:
            by_its_period = (self.run.records_of(own) for own in by_period(self.analysis, samples).values())
            self._factors[key] = [
                (record, np.outer(self._spin_weights(record), factors).ravel())
                for records in by_its_period
                for record, factors in zip(records, self._stitched(records, part), strict=True)
            ]
        return self._factors[key]

    @cached_property
    def spin(self) -> SpinStates:
        return spin_states_of(self.run)

    def _spin_weights(self, record: SliceRecord) -> Floats:
        """The weights by which a slice's spin states add up to unpolarised beams."""
        if record.settings.polarisation is None:
            return np.ones(record.states if self.analysis.polarisation else 1)
        is_own = [state.sample == record.slice.sample for state in self.spin.states]
        return np.asarray(self.spin.weights[UNPOLARISED][is_own])

    def _stitched(self, records: list[SliceRecord], part: int) -> list[Floats]:
        """The factors on the slices of one process in one period."""
        settings, unscaled = records[0].settings, [np.ones(len(r.slice.boundaries) + 1) for r in records]
        if settings.role == "data":
            if self._data_luminosities is None:
                return unscaled
            own = [self._data_luminosities[record.slice.name] for record in records]
        elif settings.luminosity is not None:  # a background from data
            own = [settings.luminosity] * len(records)
        elif self._needs_no_scale(records):
            return unscaled
        else:
            own = [record.own_luminosity(part) for record in records]
        luminosity = self.luminosities.get(settings.period) or self.luminosity or 1.0
        return [(settings.scale or 1.0) * luminosity / covered for covered in _coverage(records, own)]

    def _needs_no_scale(self, records: list[SliceRecord]) -> bool:
        """A response that is of one piece does without an absolute scale, if none is known."""
        first = records[0]
        is_a_part = len(records) > 1 or (first.settings.period is not None and len(self.luminosities) > 1)
        if is_a_part or first.slice.role in ("background", "born") or self.analysis.projection:
            return False
        return self.luminosity is None or first.cross_section is None

    def background_scale(self, name: str, label: str, variation: Variation) -> float:
        """The factor on a background under a variation. An error of the luminosity cancels for data."""
        luminosity = 1.0 if self.analysis.samples[name].is_recorded else variation.luminosity
        return luminosity * variation.scales.get(name, 1.0)

    def summed(
        self, samples: Sequence[str], filler: str, *key: str, variation: str = NOMINAL, part: int = MAIN
    ) -> SparseHist | None:
        """A histogram of one process, stitched and weighted; None if a slice did not fill it."""
        return _weighted(self.factors(samples, part), filler, key, variation, part)

    def filled(self, samples: Sequence[str], filler: str, *key: str, variation: str = NOMINAL) -> SparseHist:
        """As `summed`, for a histogram that every slice of these samples has."""
        sums = self.summed(samples, filler, *key, variation=variation)
        assert sums is not None
        return sums

    @property
    def processes(self) -> list[list[str]]:
        """The samples of the signal, and then of each background."""
        return [self.analysis.named("simulation"), *([name] for name in self.analysis.named("background"))]

    def observed_by_state(self, filler: str, *key: str) -> list[SparseHist]:
        """The histogram of each spin state of the data or the pseudo-data, without the state's weight."""
        analysis = self.analysis
        if analysis.polarisation is None and not self.spin.states[0].sample:
            histograms = [self.observed(filler, *key)]
        elif analysis.named("data"):
            slices = [(self.run.records_of([state.sample])[0], state.place) for state in self.spin.states]
            histograms = [_weighted([(r, np.eye(r.states)[place])], filler, key) for r, place in slices]
        else:
            dealt = [pair for samples in self.processes for pair in self.factors(samples, PSEUDO_DATA)]
            histograms = []
            for only in np.eye(len(self.spin.states)):
                own = [(r, factors * only.repeat(len(factors) // len(only))) for r, factors in dealt]
                histograms.append(_weighted(own, filler, key, part=PSEUDO_DATA))
        return [histogram for histogram in histograms if histogram is not None]

    def observed(self, filler: str, *key: str, signal_only: bool = False) -> SparseHist | None:
        """The data's histogram; or else that of the pseudo-data, or what a projection expects."""
        analysis = self.analysis
        if samples := analysis.named("data"):
            return self.summed(samples, filler, *key)
        part, totals = PSEUDO_DATA if analysis.has_pseudo_data else MAIN, []
        for samples in self.processes[: 1 if signal_only else None]:
            if (total := self.summed(samples, filler, *key, part=part)) is None:
                return None
            totals.append(total)
        total = totals[0]
        if len(totals) > 1:  # `+` would load numba, which reading a stored result does without
            cells, sums = np.concatenate([t.cells for t in totals]), np.hstack([t.sums for t in totals])
            total = SparseHist.gathered(total.axes, cells, sums)
        if analysis.projection is not None:  # counts, whose variance is their number
            return SparseHist(total.axes, total.cells, total.sums[[0, 0]])
        return total
