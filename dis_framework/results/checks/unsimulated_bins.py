"""Statistical: the data fill no bin that the simulation leaves empty, beyond what chance explains."""

import numpy as np

from ...model.arrays import effective_events
from ...model.errors import InputError
from ..sums.distributions import measured_counts
from ..sums.weighting import Weighting

MAX_UNEXPLAINED = 15  # data events in such a bin, for each that a simulated event stands for


def check(weighting: Weighting) -> None:
    analysis = weighting.analysis
    for name, settings in analysis.measurements.items() if analysis.projection is None else ():
        for method in analysis.methods_of(name):
            observed, expected = (
                sums.reshape(2, settings.signs, -1).sum(axis=1)[:, 1:-2]
                for sums in measured_counts(weighting, name, method)
            )
            if not expected[1].any():  # the unfolding says that nothing is selected
                continue
            worth = max(1.0, effective_events(observed).sum() / max(effective_events(expected).sum(), 1))
            is_unexplained = (expected[1] == 0) & (effective_events(observed) > MAX_UNEXPLAINED * worth)
            if is_unexplained.any():
                where = settings.detector_bins.listing(np.flatnonzero(is_unexplained) + 1)
                raise InputError(
                    f"measurement {name} by {method}: the data fill {where}, and the simulation never does; "
                    "cut them away or simulate them"
                )
