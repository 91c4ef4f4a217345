"""The factors on backgrounds for which the prediction equals the data in their control regions.

The signal's own factor is what the analysis measures. So it is free too, and the selection is one more
region. That makes as many linear equations as factors.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...config.backgrounds import normalised
from ...config.periods import Period, by_period
from ...fill.slices import NOMINAL
from ...fill.sparse import SparseHist
from ...model.arrays import Floats
from ...model.errors import InputError
from ...plugin.systematic import Variation
from .stitching import Stitching

KEY = ("control_regions", "events")


class Yields(NamedTuple):
    """A process's events in the selection, and then in each control region."""

    values: Floats
    covariance: Floats


class Normalisation(NamedTuple):
    """The outcome of the fit. The arrays have the order of `factors`."""

    factors: dict[str, float]  # by background
    of_data: Floats  # their covariance from the statistics of the data
    of_prediction: Floats  # and from those of the signal and the backgrounds
    signal_shares: Floats  # of the data in each control region


def fit(sums: Stitching, label: str, variation: Variation) -> Normalisation:
    """The fit to the sums under one variation."""
    analysis, names = sums.analysis, normalised(sums.analysis)
    data = _observed(sums)
    free = [_predicted(sums, variation.response or analysis.named("simulation"), label)]
    free += [_predicted(sums, [name], label) for name in names]
    others = [name for name in analysis.named("background") if name not in names]
    fixed = [_predicted(sums, [name], label) for name in others]
    scales = [sums.background_scale(name, label, variation) for name in others]

    matrix = np.column_stack([process.values for process in free])
    _require_solvable(names, matrix, data.values)
    inverse = np.linalg.inv(matrix)
    subtracted = sum(scale * process.values for scale, process in zip(scales, fixed, strict=True))
    factors = inverse @ (data.values - subtracted)

    scaled = zip([*factors, *scales], [*free, *fixed], strict=True)
    of_prediction = np.sum([scale**2 * process.covariance for scale, process in scaled], axis=0)
    return Normalisation(
        factors=dict(zip(names, factors[1:].tolist(), strict=True)),
        of_data=inverse[1:] @ data.covariance @ inverse[1:].T,
        of_prediction=inverse[1:] @ of_prediction @ inverse[1:].T,
        signal_shares=factors[0] * matrix[1:, 0] / data.values[1:],
    )


def _require_solvable(names: Sequence[str], matrix: Floats, data: Floats) -> None:
    if matrix[0, 0] <= 0:
        raise InputError("the selection keeps no simulated signal; loosen it")
    for region, name in enumerate(names, start=1):
        if data[region] <= 0 or matrix[region, region] <= 0:
            lacking = "the data have" if data[region] <= 0 else "this background has"
            raise InputError(
                f"sample {name}: {lacking} no events in its control region; widen the cuts under normalise, "
                "and check that the files were not cut before they were stored"
            )
    if np.linalg.matrix_rank(matrix / np.linalg.norm(matrix, axis=0)) < len(matrix):
        raise InputError(
            f"the control regions cannot tell the signal and {' and '.join(names)} apart; "
            "give each background a region of its own, which it dominates"
        )


def _observed(sums: Stitching) -> Yields:
    if data := sums.analysis.named("data"):
        return _predicted(sums, data, NOMINAL)
    return _yields(sums, sums.observed(*KEY), None)


def _predicted(sums: Stitching, samples: Sequence[str], label: str) -> Yields:
    parts = [
        _yields(sums, sums.summed(names, *KEY, variation=label), period)
        for period, names in by_period(sums.analysis, samples).items()
    ]
    values, covariances = zip(*parts, strict=True)
    return Yields(np.sum(values, axis=0), np.sum(covariances, axis=0))


def _yields(sums: Stitching, events: SparseHist | None, period: Period) -> Yields:
    """The yields of one period. A background with a period has its control region in that one alone."""
    assert events is not None
    region_periods = [None, *(sums.analysis.samples[name].period for name in normalised(sums.analysis))]
    shares = np.array([sums.share_in(region, period) for region in region_periods])
    is_inside = events.index("regions") >> np.arange(len(shares))[:, None] & 1
    counting = shares[:, None] * is_inside
    weights, squares = events.sums
    return Yields(counting @ weights, counting * squares @ counting.T)
