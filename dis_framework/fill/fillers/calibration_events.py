"""A bounded draw of the simulation, on which the calibration tries out its curves."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...model.cut import Cut
from ...model.randomness import mix
from ...physics.balances import MEASUREMENTS
from ..batch import Batch, passing
from ..comparing import true_moments
from ..rows import Rows, in_subsample, sampling_fraction
from ..sums import BuiltInFiller, Sums

MOST_EVENTS = 1_500_000  # of all slices together
STREAM = 9024


@dataclass(frozen=True)
class CalibrationEvents(BuiltInFiller):
    """Keeps the four measurements and the `true_moments` of the events that pass some cuts."""

    cuts: Sequence[tuple[str, Cut]]
    limit: int

    def fill(self, batch: Batch, sums: Sums) -> None:
        plan, events = batch.plan, batch.events
        if plan.slice.role != "simulation":
            return
        is_usable = np.isfinite(sum(events.measured[name] for name in MEASUREMENTS))
        is_usable &= batch.truth.is_main
        rows = np.flatnonzero(passing(plan, batch.measured(plan.analysis.labels[0]), self.cuts, is_usable))
        hashes, seen = mix(events.key[rows], STREAM), len(rows)
        is_kept = in_subsample(hashes, sampling_fraction(seen, self.limit))
        rows = rows[is_kept]
        columns = {name: events.measured[name][rows] for name in MEASUREMENTS} | true_moments(events, rows)
        single = {
            name: values.astype(np.float32)
            for name, values in (columns | {"weight": events.weight[rows]}).items()
        }
        labels: dict[str, Any] = {
            "hash": hashes[is_kept],
            "segment": batch.truth.group[rows].astype(np.int16),
        }
        sums.keep(("events",), Rows(single | labels, seen, self.limit))
