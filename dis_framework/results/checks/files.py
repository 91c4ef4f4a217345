"""Exact: every source has events with weights, and every sample is of one kind."""

from ...fill.slices import MAIN
from ...model.errors import InputError
from ..sums.weighting import Weighting


def check(weighting: Weighting) -> None:
    for record in weighting.run.records.values():
        _ = record.totals  # each of these refuses a sample that has none
        for source, count in record.weighted_events.items():
            if not count and source not in weighting.run.skipped:
                raise InputError(f"{source}: it holds no events, or all its weights are zero")
        _ = record.sum_of_weights(MAIN), record.origin, record.cross_section
