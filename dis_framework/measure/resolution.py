"""Bias and resolution, from the ratio of measured to true values."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..model.arrays import Floats, effective_events

if TYPE_CHECKING:
    import hist

MIN_EVENTS = 50


class RatioSummary(NamedTuple):
    """The centre and the spread of the ratio of measured to true values."""

    median: float
    width: float  # half the distance from the 16% to the 84% quantile
    mean: float  # within (0, 2)
    rms: float  # about the mean, within (0, 2)


def _summary(sums: Floats, edges: Floats) -> RatioSummary:
    """The summary of a histogram of ratios, given as sums of weights and their squares with flow bins."""
    weights = sums[0]
    if effective_events(sums[:, 1:-1].sum(axis=1)) < MIN_EVENTS:
        return RatioSummary(np.nan, np.nan, np.nan, np.nan)
    cumulative = np.maximum.accumulate(np.cumsum(weights)[:-1]) / weights.sum()
    low, median, high = np.interp([0.16, 0.5, 0.84], cumulative, edges, right=np.nan)
    centres = (edges[1:] + edges[:-1]) / 2
    mean = np.average(centres, weights=weights[1:-1])
    variance = np.average((centres - mean) ** 2, weights=weights[1:-1])
    rms = np.sqrt(max(variance, 0))  # negative weights may leave a negative variance
    return RatioSummary(float(median), float(high - low) / 2, float(mean), float(rms))


@dataclass(frozen=True)
class Resolution:
    """One method's performance in x, y or Q² on the selected events of the simulation."""

    ratio: "hist.Hist[Any]"  # axes: true, ratio
    migration: "hist.Hist[Any]"  # axes: true, measured

    @property
    def _sums(self) -> Floats:
        return np.array([self.ratio.values(flow=True), self.ratio.variances(flow=True)])[:, 1:-1]

    @property
    def overall(self) -> RatioSummary:
        """The summary of all events together."""
        return _summary(self._sums.sum(axis=1), self.ratio.axes["ratio"].edges)

    def by_bin(self, merge: int = 4) -> tuple[Floats, list[RatioSummary]]:
        """Edges in the true value, five bins a decade by default, and each bin's summary (NaN if sparse)."""
        edges = self.ratio.axes["true"].edges
        starts = np.arange(0, len(edges) - 1, merge)
        merged = np.add.reduceat(self._sums, starts, axis=1)
        summaries = [_summary(merged[:, i], self.ratio.axes["ratio"].edges) for i in range(len(starts))]
        return np.append(edges[starts], edges[-1]), summaries
