"""The compiled moments of each event's posterior.

numba renews its cache only when a kernel's own file changes: after editing nodes.py, model.py or
compiled.py, delete this folder's __pycache__.
"""

import math

import numpy as np

from dis_framework import Floats

from .compiled import clip, kernel, summing
from .model import Grid, Prior
from .nodes import CORE, Record, fields, place_columns, place_rows, weigh

MAX_PASSES = 4
TAIL = 1.25  # in mean absolute deviations; the centre counts what lies further out as lying there

# The first four describe ln x, ln y and ln Q². The agreement is the mean of likelihood / its peak.
RESULT = np.dtype(fields("mean centre variance deviation", 3) + fields("loss p_isr agreement"))


@summing
def _total(weights: Floats, count: int) -> float:
    total = 0.0
    for n in range(count):
        total += weights[n]
    return total if total > 1e-290 else math.nan  # nothing is within some 35 σ of the measurements


@summing
def _mean(weights: Floats, values: Floats, count: int, total: float, low: float, high: float) -> float:
    result = 0.0
    for n in range(count):
        result += weights[n] * clip(values[n], low, high)
    return result / total


@summing
def _spread(weights: Floats, values: Floats, count: int, total: float) -> tuple[float, float, float]:
    """The mean, the variance and the mean absolute deviation."""
    mean, variance, deviation = _mean(weights, values, count, total, -math.inf, math.inf), 0.0, 0.0
    for n in range(count):
        variance += weights[n] * (values[n] - mean) ** 2
        deviation += weights[n] * abs(values[n] - mean)
    return mean, variance / total, deviation / total


@kernel
def integrate(
    events: Record,
    energy: Floats,
    hadrons: Floats,
    prior: Prior,
    grid: Grid,
    scratch: Record,
    results: Record,
) -> None:
    nodes, count = scratch[0], grid.rows * grid.columns
    place_columns(nodes, grid.columns, grid.reach)
    for i in range(len(events)):
        event, result, weights = events[i], results[i], nodes.weight
        place_rows(event, nodes, grid.rows, grid.reach)
        shift, zoom = 0.0, 1.0
        for _ in range(MAX_PASSES):
            weigh(event, nodes, energy[i], hadrons, prior, grid.rows, grid.columns, shift, zoom)
            total = _total(weights, count)
            found, _, deviation = _spread(weights, nodes.offset, count, total)
            # Where the guide was misled, the posterior falls between distant columns: try again around it.
            spacing = nodes.column_width[grid.columns // 2] * math.sqrt(
                zoom**2 + ((found - shift) / CORE) ** 2
            )
            if not spacing > 1.5 * deviation:
                break
            shift, zoom = found, max(deviation, spacing / 2)
        for j, values in enumerate((nodes.ln_x, nodes.ln_y, nodes.ln_q2)):
            mean, variance, deviation = _spread(weights, values, count, total)
            by_angle = 1e-12 if j == 1 else 4 * event.ln_u_variance_left
            deviation = math.sqrt(deviation**2 + by_angle * (2 / math.pi))
            result.mean[j], result.variance[j], result.deviation[j] = mean, variance + by_angle, deviation
            result.centre[j] = _mean(
                weights, values, count, total, mean - TAIL * deviation, mean + TAIL * deviation
            )
        result.loss = _mean(weights, nodes.loss, count, total, 0.0, 1.0)
        result.p_isr = clip(_mean(weights, nodes.hard, count, total, 0.0, math.inf), 0.0, 1.0)
        result.agreement = _mean(weights, nodes.agreement, count, total, 0.0, 1.0)
