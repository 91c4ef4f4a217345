"""Exact: the simulation has a truth for its events, and of one definition."""

import math

import numpy as np

from ...config.sample import GENERATED, RESPONDING
from ...model.arrays import effective_events
from ...model.errors import InputError
from ..sums.distributions import without_truth_by_region
from ..sums.run import SliceRecord
from ..sums.weighting import Weighting

REGION = 6  # bins of the resolution histograms: a factor of two


def check(weighting: Weighting) -> None:
    run = weighting.run
    simulated = run.with_role("simulation")[0].origin.truth_definition
    for name, record in run.records.items():
        stated, own = record.settings.truth_definition, record.origin.truth_definition
        if record.has_truth and stated not in (None, own):
            raise InputError(f"sample {name}: its truth was made with the definition {own!r}, not {stated!r}")
        if record.slice.role not in GENERATED:
            continue
        if own != simulated and record.slice.role in RESPONDING:
            raise InputError(
                f"sample {name}: its truth has the definition {own!r}, the simulation's {simulated!r}"
            )
        if run.analysis.all_measurements and record.settings.without_truth is None:
            _check_truth_is_there(record)


def _check_truth_is_there(record: SliceRecord) -> None:
    read = record.totals["read"]
    if not (lacking := read - record.totals["valid truth"]):
        return
    # A few change nothing that the simulation's own statistics could show, unless they lie in one place.
    counts = [(lacking, read)]
    for every, without in without_truth_by_region(record, REGION):
        pairs = zip(np.minimum(effective_events(without), lacking), effective_events(every), strict=True)
        counts += [(n, total) for n, total in pairs if n > 4]
    if any(n > max(1e-3 * total, 0.3 * math.sqrt(total)) for n, total in counts):
        raise InputError(
            f"sample {record.slice.name}: {lacking:,.0f} of {read:,.0f} events have NaN or a placeholder for "
            'their true x, y or Q². Set without_truth = "drop" if their truth is merely missing, or "fakes" '
            "if they are no signal"
        )
