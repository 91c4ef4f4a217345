"""The region that a result refers to."""

import math

from ...config.periods import Period, by_period
from ...measure.spectra.cross_section import Region, intersection
from .run import RunRecord


def q2_reaches(run: RunRecord, role: str = "simulation") -> dict[Period, tuple[float, float]]:
    """The range in Q² of a role's samples in each period."""
    reaches = {}
    for period, samples in by_period(run.analysis, run.analysis.named(role)).items():
        lows, highs = zip(*(record.reach for record in run.records_of(samples)), strict=True)
        reaches[period] = min(lows), max(highs)
    return reaches


def q2_reach(run: RunRecord, role: str = "simulation") -> tuple[float, float]:
    """The range in Q² that a role's samples cover in every period."""
    lows, highs = zip(*q2_reaches(run, role).values(), strict=True)
    return max(lows), min(highs)


def stated_phase_space(run: RunRecord, measurement: str) -> Region:
    return intersection(*({name: cut} for name, cut in run.analysis.true_cuts(measurement)))


def phase_space(run: RunRecord, measurement: str) -> Region:
    """The stated phase space. Where neither it nor the bins limit Q², the simulation's reach does."""
    stated, binned = stated_phase_space(run, measurement), run.analysis.measurements.get(measurement)
    if binned is not None and "q2" in binned.truth.names:
        return stated
    (low, high), reach = stated.get("q2", (0, math.inf)), q2_reach(run)
    return {**stated, "q2": (low if low > 0 else reach[0], min(high, reach[1]))}
