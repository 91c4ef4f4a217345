"""The compiled moments of each event's posterior."""

import math
from typing import Any

import numpy as np

from ..compiled import (
    LANES,
    ONE,
    ZERO,
    Record,
    Single,
    Singles,
    clip,
    exp,
    inlined,
    kernel,
    larger,
    log,
    maximum,
)
from . import nodes as steps
from .look_up import look_up
from .model import PARAMETERS, Prior
from .nodes import LN_X, LN_Y, NOTHING, OFFSET, VALUES, fields

TAIL = Single(1.25)  # in mean absolute deviations; the centre counts what lies further out as lying there
LEAST_LEVEL = Single(-668)  # below it, nothing is within some 35 σ of the measurements

SUMS = np.dtype(fields("level total loss hard") + fields("mean variance deviation centre", len(VALUES)))


@inlined
def _normalise(nodes: Record, sums: Record) -> None:
    """Turn the weights into probabilities, NaN where nothing fits, and keep the logarithm of their sum."""
    for i in range(LANES):
        sums.level[i], sums.total[i] = NOTHING, ZERO
    for n in range(len(nodes)):
        for i in range(LANES):
            sums.level[i] = maximum(nodes[n].level[i], sums.level[i])
    for n in range(len(nodes)):
        for i in range(LANES):
            nodes[n].weight[i] *= exp(nodes[n].level[i] - sums.level[i])
            sums.total[i] += nodes[n].weight[i]
    for i in range(LANES):
        sums.level[i] += log(sums.total[i])
        fits = (sums.total[i] > ZERO) & (sums.level[i] > LEAST_LEVEL)
        sums.total[i] = ONE / sums.total[i] if fits else Single(np.nan)
    for n in range(len(nodes)):
        for i in range(LANES):
            nodes[n].weight[i] *= sums.total[i]


@inlined
def _mean(nodes: Record, sums: Record, j: int) -> None:
    for n in range(len(nodes)):
        for i in range(LANES):
            sums.mean[j, i] += nodes[n].weight[i] * larger(nodes[n].values[j, i], NOTHING)


@inlined
def _photon_means(rows: Record, nodes: Record, sums: Record) -> None:
    for n in range(len(nodes)):
        row = rows[n // (len(nodes) // len(rows))]
        for i in range(LANES):
            sums.loss[i] += nodes[n].weight[i] * larger(row.loss[i], NOTHING)
            sums.hard[i] += nodes[n].weight[i] * row.hard[i]


@inlined
def _spread(nodes: Record, sums: Record, j: int) -> None:
    """The variance and the mean absolute deviation."""
    for n in range(len(nodes)):
        for i in range(LANES):
            distance = abs(nodes[n].values[j, i] - sums.mean[j, i])
            sums.variance[j, i] += nodes[n].weight[i] * distance * distance
            sums.deviation[j, i] += nodes[n].weight[i] * distance


@inlined
def _centre(event: Record, nodes: Record, sums: Record, j: int) -> None:
    """Add the angle's part of the spread, and find how far clipping the tails moves the mean."""
    for i in range(LANES):
        by_angle = Single(1e-12) if j == LN_Y else Single(4) * event.ln_u_variance_left[i]
        sums.variance[j, i] += by_angle
        deviation = sums.deviation[j, i]
        sums.deviation[j, i] = math.sqrt(deviation * deviation + by_angle * Single(2 / math.pi))
    for n in range(len(nodes)):
        for i in range(LANES):
            limit = TAIL * sums.deviation[j, i]
            sums.centre[j, i] += nodes[n].weight[i] * clip(
                nodes[n].values[j, i] - sums.mean[j, i], -limit, limit
            )


@kernel
def integrate(
    events: Record,
    energy: Record,
    rows: Record,
    columns: Singles,
    hadrons: Singles,
    prior: Prior,
    e0: Any,
    ln_2ep: Any,
    nodes: Record,
    scratch: Record,
    responses: Record,
    components: Record,
    sums: Record,
    value_count: int,  # as a constant, it would make the compiler write its loop out, which takes long
) -> None:
    """Weigh the nodes and add them to `sums`, tile by tile. The nodes end as those of the last tile."""
    work, hadron_components = scratch[0], hadrons.shape[1] // len(PARAMETERS)
    for tile in range(len(events)):
        event, own = events[tile], sums[tile]
        for row in range(rows.shape[1]):
            steps.centre_row(event, rows[tile, row], work, prior, e0)
        for column in range(len(columns)):
            for row in range(rows.shape[1]):  # neighbours look up the same cells
                node = nodes[row * len(columns) + column]
                steps.place(event, rows[tile, row], node, work, columns[column], ln_2ep)
                steps.look_up_prior(work, prior)
                steps.start_mixture(work)
                for k in range(energy.shape[1]):
                    steps.energy_component(event, work, energy[tile, k], components[k])
                steps.apply_mixture(node, work, components[: energy.shape[1]])
                look_up(hadrons, work.response_cell, responses)
                steps.start_mixture(work)
                for k in range(hadron_components):
                    steps.hadron_component(work, responses[k], components[k])
                steps.apply_mixture(node, work, components[:hadron_components])
                steps.finish(event, node, work)
        _normalise(nodes, own)
        _photon_means(rows[tile], nodes, own)
        for j in range(value_count):
            _mean(nodes, own, j)
            if j >= OFFSET:
                _spread(nodes, own, j)
            if j >= LN_X:
                _centre(event, nodes, own, j)
