"""Step 4: which of the unfolded bins are reported. The simulation decides, never the data."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ...config.measurement import Measurement
from ...measure.binned.purity import BinQuality
from ...model.arrays import Floats, Mask
from ...model.binning import Binning
from ...model.cut import Cut

SLACK = 1e-9  # of an edge, for rounding


class Choice(NamedTuple):
    """The bins that are reported, and why the others are not."""

    reported: Mask
    notes: list[str]
    why_none: str | None = None  # if no bin is left


def report_tests(binning: Binning, report: Mapping[str, Cut]) -> dict[str, Mask]:
    """The bins within each limit that the user set for the report, by the reason against the others."""
    tests = {}
    for name, cut in report.items():
        axis, (low, high) = binning.names.index(name), cut
        quantity = binning.quantities[axis]
        if name in binning.categories:
            tests[f"their {quantity.label} is not asked for"] = cut.passes(binning.centres[:, axis], quantity)
        else:
            above = binning.lower[:, axis] >= low - SLACK * abs(low)
            below = binning.upper[:, axis] <= high + SLACK * abs(high)
            tests[f"they reach beyond the report's {quantity.label}"] = above & below
    return tests


def choose_bins(
    binning: Binning,
    settings: Measurement,
    quality: BinQuality,
    expected_errors: Floats,
    further_tests: Mapping[str, Mask],
) -> Choice:
    """Each of `further_tests` marks the bins that may be reported, under the reason against the others."""
    tests = report_tests(binning, settings.report_limits)
    if settings.min_purity:
        is_pure = np.minimum(quality.purity, quality.stability) >= settings.min_purity
        tests[f"purity or stability is under {settings.min_purity:g}, or unknown"] = is_pure
    tests |= further_tests
    tests[f"the expected error is over {100 * settings.max_error:g}%"] = expected_errors <= settings.max_error

    reported, notes = np.ones(len(binning), dtype=bool), []
    for reason, passed in tests.items():
        if len(failed := np.flatnonzero(reported & ~passed)):
            notes.append(binning.note(f"Unfolded but not reported, as {reason}", failed + 1))
        reported = reported & passed
        if not reported.any():
            return Choice(reported, notes, f"no bin is left to report, as {reason}")
    return Choice(reported, notes)


def unreported_bins(
    truth: Binning, has_events: Mask, reported: Binning, report: Mapping[str, Cut]
) -> Binning | None:
    """The bins that hold events and that the user wanted, and which are not reported all the same."""
    is_lacking = np.all([has_events, *report_tests(truth, report).values()], axis=0)
    is_lacking[truth.index(*reported.centres.T) - 1] = False
    return truth.select(is_lacking) if is_lacking.any() else None
