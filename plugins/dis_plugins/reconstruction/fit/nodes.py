"""The compiled posterior of a tile of events, on a grid of nodes.

The variables are the energy lost to radiation, w = E_γ/E₀, v = ln(y/(1 − y)) and u = cot(θ/2). With
Δ = 2E₀(1 − w), the true values are Σ = yΔ, Σₑ = Δ − Σ, T = uΣₑ and E = Σₑ(1 + u²)/2. A grid covers w and v.
The angle is measured well enough to be integrated in closed form, linearised about its measurement.

Each step is a loop over the events, with table look-ups apart from arithmetic, so that it vectorises.
Single precision ends 13 σ from a peak, so a node's posterior is kept as weight · exp(level).
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..compiled import (
    HALF,
    LANES,
    ONE,
    TWO,
    ZERO,
    Record,
    Single,
    Singles,
    aligned,
    clip,
    exp,
    inlined,
    larger,
    log,
)
from . import model
from .model import Cells, Prior
from .placement import Columns

NOTHING = Single(-1e30)  # the level of what cannot be


def fields(names: str, *shape: int, kind: type = np.float32) -> list[Any]:
    return [(name, kind, (*shape, LANES)) for name in names.split()]


# In a record of fixed arrays, the compiler knows that no two of them overlap.
EVENT = np.dtype(fields("energy sigma pt u ln_u ln_u_variance ln_u_variance_left lever shift zoom"))
ENERGY = np.dtype(fields("share scale variance"))  # one component of the response to the lepton's energy
ROW = np.dtype(fields("loss mass hard delta ln_delta centre width"))
# What a node has besides its posterior. The agreement is likelihood / its peak.
AGREEMENT, LOSS, HARD, OFFSET, LN_X, LN_Y, LN_Q2 = VALUES = range(7)
NODE = np.dtype(fields("weight level") + fields("values", len(VALUES)))
COMPONENT = np.dtype(fields("exponent peak gradient"))
WORK = np.dtype(
    fields("v odds rest energy root_sigma root_pt sigma_ratio pt_ratio")
    + fields("ln_prior slope top density moment peaks")
    + fields("x_cell y_cell q2_cell response_cell", kind=np.uint32)
)


def tiled(columns: Columns, record: np.dtype[Any]) -> NDArray[Any]:
    """Records [tile] from columns [event], or [tile, row] from [row, event]."""
    names = record.names or ()
    *rows, count = columns[names[0]].shape
    tiles = aligned((count // LANES, *rows), record)
    for name in names:
        tiles[name] = columns[name].reshape(*rows, -1, LANES).swapaxes(0, -2)
    return tiles


@inlined
def _cell(cells: Cells, value: Any) -> Any:
    position = (value - Single(cells.low)) * Single(1 / cells.step)
    return np.int32(clip(position, ZERO, Single(cells.size - 1)))


@inlined
def _place(event: Record, row: Record, node: Record, work: Record, column: Singles, ln_2ep: Any) -> None:
    offset, column_width, values = column[0], column[1], node.values
    for i in range(LANES):
        values[OFFSET, i] = event.shift[i] + event.zoom[i] * offset
        work.v[i] = row.centre[i] + row.width[i] * values[OFFSET, i]
        work.odds[i] = exp(work.v[i])
        work.rest[i] = ONE / (ONE + work.odds[i])  # 1 − y
    for i in range(LANES):
        v, ln_rest, ln_u, ln_delta = work.v[i], log(work.rest[i]), event.ln_u[i], row.ln_delta[i]
        values[LN_X, i] = ln_x = ln_delta + TWO * ln_u - v - ln_2ep
        values[LN_Y, i] = clip(v + ln_rest, NOTHING, ZERO)
        values[LN_Q2, i] = ln_q2 = TWO * (ln_delta + ln_u) + ln_rest
        work.x_cell[i], work.y_cell[i] = _cell(model.LN_X, ln_x), _cell(model.LOGIT_Y, v)
        work.q2_cell[i] = _cell(model.LN_Q2, ln_q2)
        angle, size = _cell(model.ANGLE, v - ln_u), _cell(model.SIZE, ln_delta + ln_rest + ln_u)
        work.response_cell[i] = angle * model.SIZE.size + size
    for i in range(LANES):
        u, sigma_e = event.u[i], row.delta[i] * work.rest[i]
        sigma, pt = sigma_e * work.odds[i], sigma_e * u
        work.energy[i] = HALF * sigma_e * (ONE + u * u)
        work.root_sigma[i], work.root_pt[i] = root_sigma, root_pt = math.sqrt(sigma), math.sqrt(pt)
        norm = ONE / (root_sigma * root_pt)  # of every component of the hadrons' response
        work.sigma_ratio[i] = event.sigma[i] * pt * norm * norm
        work.pt_ratio[i] = event.pt[i] * sigma * norm * norm
        # The part of the cell with x < 1, times the Jacobian from (ln x, ln Q²).
        cell = row.width[i] * event.zoom[i] * column_width
        node.weight[i] = row.mass[i] * clip(HALF * cell - values[LN_X, i], ZERO, cell) * work.rest[i] * norm
        node.level[i], values[AGREEMENT, i] = ZERO, ONE
        values[LOSS, i], values[HARD, i] = row.loss[i], row.hard[i]


@inlined
def _look_up_prior(work: Record, prior: Prior) -> None:
    for i in range(LANES):
        x, q2 = work.x_cell[i], work.q2_cell[i]
        value, slope = prior.x[x, 0] + prior.q2[q2, 0], prior.x[x, 1] + prior.q2[q2, 1]
        work.ln_prior[i], work.slope[i] = value + prior.y[work.y_cell[i]], TWO * slope  # in ln u


@inlined
def _energy_component(event: Record, work: Record, response: Record, component: Record) -> None:
    for i in range(LANES):
        mean = response.scale[i] * work.energy[i]
        lever, miss = mean * event.lever[i], event.energy[i] - mean
        precision = ONE / (response.variance[i] * work.energy[i] + lever * lever * event.ln_u_variance[i])
        component.exponent[i] = -HALF * miss * miss * precision
        component.peak[i] = response.share[i] * math.sqrt(precision)
        component.gradient[i] = miss * precision * lever


@inlined
def _hadron_component(work: Record, table: Record, found: Record, component: Record) -> None:
    for i in range(LANES):
        found[i] = table[work.response_cell[i]]
    for i in range(LANES):
        ratio, response = work.pt_ratio[i], found[i]
        pt_unit = response.sharpness * work.root_pt[i]
        sigma_unit = response.sigma_sharpness * work.root_sigma[i]
        pt_pull = (ratio - response.scale) * pt_unit
        sigma_pull = (
            work.sigma_ratio[i] - response.sigma_scale - response.slope * (ratio - ONE)
        ) * sigma_unit
        by_ratio = ratio * (pt_pull * pt_unit - sigma_pull * sigma_unit * response.slope)
        component.peak[i] = response.height  # the first store, so that the record is loaded in one piece
        component.exponent[i] = -HALF * (pt_pull * pt_pull + sigma_pull * sigma_pull)
        component.gradient[i] = by_ratio - HALF * (pt_pull * pt_pull + ONE)


@inlined
def _apply_mixture(node: Record, work: Record, components: Record) -> None:
    """Multiply by the sum of the components, each relative to the one that fits best."""
    for i in range(LANES):
        work.top[i], work.density[i], work.moment[i], work.peaks[i] = NOTHING, ZERO, ZERO, ZERO
    for k in range(len(components)):
        for i in range(LANES):
            work.top[i] = larger(components[k].exponent[i], work.top[i])
    for k in range(len(components)):
        component = components[k]
        for i in range(LANES):
            density = component.peak[i] * exp(component.exponent[i] - work.top[i])
            work.density[i] += density
            work.moment[i] += density * component.gradient[i]
            work.peaks[i] += component.peak[i]
    for i in range(LANES):
        node.level[i] += work.top[i]
        node.weight[i] *= work.density[i]
        node.values[AGREEMENT, i] *= work.density[i] / work.peaks[i]
        work.slope[i] += work.moment[i] / work.density[i]


@inlined
def _finish(event: Record, node: Record, work: Record) -> None:
    """Add the prior, and move the node to its mean in ln u. Both x and Q² go as u²."""
    for i in range(LANES):
        node.values[AGREEMENT, i] *= exp(node.level[i])
        level = node.level[i] + work.ln_prior[i]
        possible = abs(node.weight[i]) > ZERO
        node.level[i], node.weight[i] = (level, node.weight[i]) if possible else (NOTHING, ZERO)
        limit = Single(4) * math.sqrt(event.ln_u_variance[i])
        shift = TWO * clip(event.ln_u_variance[i] * work.slope[i], -limit, limit)
        node.values[LN_X, i] += shift
        node.values[LN_Q2, i] += shift


@inlined
def weigh(
    event: Record,
    energy: Record,
    rows: Record,
    columns: Singles,
    hadrons: Record,
    prior: Prior,
    ln_2ep: Any,
    nodes: Record,
    work: Record,
    found: Record,
    components: Record,
) -> None:
    """Give the nodes their kinematics and posterior."""
    for column in range(len(columns)):
        for row in range(len(rows)):  # neighbours look up the same cells
            node = nodes[row * len(columns) + column]
            _place(event, rows[row], node, work, columns[column], ln_2ep)
            _look_up_prior(work, prior)
            for k in range(len(energy)):
                _energy_component(event, work, energy[k], components[k])
            _apply_mixture(node, work, components[: len(energy)])
            for k in range(len(hadrons)):
                _hadron_component(work, hadrons[k], found, components[k])
            _apply_mixture(node, work, components[: len(hadrons)])
            _finish(event, node, work)
