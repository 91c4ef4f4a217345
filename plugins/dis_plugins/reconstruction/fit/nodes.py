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
    EXP_RANGE,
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
    maximum,
)
from . import model
from .model import Cells, Prior
from .placement import Columns

NOTHING = Single(-1e30)  # the level of what cannot be
ISR_THRESHOLD = Single(1)  # GeV, for p_isr


def fields(names: str, *shape: int, kind: type = np.float32) -> list[Any]:
    return [(name, kind, (*shape, LANES)) for name in names.split()]


# In a record of fixed arrays, the compiler knows that no two of them overlap.
EVENT = np.dtype(
    fields("energy sigma pt u root_u ln_u ln_u_variance ln_u_variance_left ln_u_reach")
    + fields("guess_e guess_h hadronic_share guess_width shift zoom")
)
# One component of the response to the lepton's energy, and one of that to the hadrons.
ENERGY = np.dtype(fields("share scale variance lever by_angle"))
HADRONS = np.dtype(fields(" ".join(model.PARAMETERS)))
ROW = np.dtype(fields("loss mass cell hard delta ln_delta centre width"))
# What a node has besides its posterior. The agreement is likelihood / its peak.
AGREEMENT, OFFSET, LN_X, LN_Y, LN_Q2 = VALUES = range(5)
NODE = np.dtype(fields("weight level") + fields("values", len(VALUES)))
COMPONENT = np.dtype(fields("exponent peak gradient"))
WORK = np.dtype(
    fields("v root_odds rest energy root_sigma root_pt sigma_ratio pt_ratio")
    + fields("ln_prior prior_slope slope top density moment peaks")
    + fields("loss_cell x_cell y_cell q2_cell response_cell", kind=np.uint32)
)


def tiled(columns: Columns, record: np.dtype[Any]) -> NDArray[Any]:
    """Records [tile] from columns [event], or [tile, row] from [row, event]. Other fields stay empty."""
    names = [name for name in record.names or () if name in columns]
    *rows, count = columns[names[0]].shape
    tiles = aligned((count // LANES, *rows), record)
    for name in names:
        tiles[name] = columns[name].reshape(*rows, -1, LANES).swapaxes(0, -2)
    return tiles


@inlined
def _cell(cells: Cells, value: Any) -> Any:
    position = value * Single(1 / cells.step) - Single(cells.low / cells.step)
    return np.int32(clip(position, ZERO, Single(cells.size - 1)))


@inlined
def centre_row(event: Record, row: Record, work: Record, prior: Prior, e0: Any) -> None:
    """Give a row its Δ, the guide's v and its width there, and the model's own term in the mass."""
    for i in range(LANES):
        guess_e, guess_h, share = event.guess_e[i], event.guess_h[i], event.hadronic_share[i]
        row.delta[i] = delta = TWO * e0 * (ONE - row.loss[i])
        excess = delta - (guess_e + guess_h)
        sigma = larger(guess_h + share * excess, Single(0.25) * guess_h)
        sigma_e = larger(guess_e + (ONE - share) * excess, Single(0.25) * guess_e)
        row.ln_delta[i], row.centre[i] = log(delta), log(sigma / sigma_e)
        row.width[i] = clip(event.guess_width[i] / sigma + event.guess_width[i] / sigma_e, ZERO, Single(1.5))
        work.loss_cell[i] = _cell(model.ROOT_LOSS, math.sqrt(row.loss[i]))
        # The part of the cell above the threshold, for a density that goes as 1/w.
        loss, half = row.loss[i] * (e0 / ISR_THRESHOLD), row.cell[i] * (HALF * e0 / ISR_THRESHOLD)
        row.hard[i] = ONE if loss - half > ONE else larger(log(loss + half) * loss / (TWO * half), ZERO)
    for i in range(LANES):
        row.mass[i] *= prior.loss_factor[work.loss_cell[i]]


@inlined
def place(event: Record, row: Record, node: Record, work: Record, column: Singles, ln_2ep: Any) -> None:
    offset, column_width, values = column[0], column[1], node.values
    for i in range(LANES):
        values[OFFSET, i] = event.shift[i] + event.zoom[i] * offset
        work.v[i] = row.centre[i] + row.width[i] * values[OFFSET, i]
        work.root_odds[i] = exp(HALF * clip(work.v[i], -EXP_RANGE, EXP_RANGE))
        work.rest[i] = ONE / (ONE + work.root_odds[i] * work.root_odds[i])  # 1 − y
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
        root_e = math.sqrt(sigma_e)
        work.energy[i] = HALF * sigma_e * (ONE + u * u)
        work.root_sigma[i] = root_sigma = root_e * work.root_odds[i]
        work.root_pt[i] = root_pt = root_e * event.root_u[i]
        norm = ONE / (root_sigma * root_pt)  # of every component of the hadrons' response
        work.sigma_ratio[i] = event.sigma[i] * (root_pt * norm) ** 2
        work.pt_ratio[i] = event.pt[i] * (root_sigma * norm) ** 2
        # The part of the cell with x < 1, times the Jacobian from (ln x, ln Q²).
        cell = row.width[i] * event.zoom[i] * column_width
        node.weight[i] = row.mass[i] * clip(HALF * cell - values[LN_X, i], ZERO, cell) * work.rest[i] * norm
        node.level[i], values[AGREEMENT, i], work.slope[i] = ZERO, ONE, ZERO


@inlined
def look_up_prior(work: Record, prior: Prior) -> None:
    for i in range(LANES):
        x, q2 = prior.x[work.x_cell[i]], prior.q2[work.q2_cell[i]]
        work.ln_prior[i] = x.value + q2.value + prior.y[work.y_cell[i]]
        work.prior_slope[i] = x.slope + q2.slope


@inlined
def start_mixture(work: Record) -> None:
    for i in range(LANES):
        work.top[i], work.density[i], work.moment[i], work.peaks[i] = NOTHING, ZERO, ZERO, ZERO


@inlined
def _add_component(work: Record, component: Record, i: int, exponent: Any, peak: Any, gradient: Any) -> None:
    component.exponent[i], component.peak[i], component.gradient[i] = exponent, peak, gradient
    work.top[i] = maximum(exponent, work.top[i])
    work.peaks[i] += peak


@inlined
def energy_component(event: Record, work: Record, response: Record, component: Record) -> None:
    for i in range(LANES):
        true = work.energy[i]
        miss = event.energy[i] - response.scale[i] * true
        precision = ONE / (true * (response.variance[i] + response.by_angle[i] * true))
        exponent, peak = -HALF * miss * (miss * precision), response.share[i] * math.sqrt(precision)
        _add_component(work, component, i, exponent, peak, miss * precision * response.lever[i] * true)


@inlined
def hadron_component(work: Record, response: Record, component: Record) -> None:
    for i in range(LANES):
        ratio, slope = work.pt_ratio[i], response.slope[i]
        pt_unit = response.sharpness[i] * work.root_pt[i]
        sigma_unit = response.sigma_sharpness[i] * work.root_sigma[i]
        pt_pull = (ratio - response.scale[i]) * pt_unit
        sigma_pull = (work.sigma_ratio[i] - response.sigma_scale[i] - slope * (ratio - ONE)) * sigma_unit
        by_ratio = ratio * (pt_pull * pt_unit - sigma_pull * sigma_unit * slope)
        exponent = -HALF * (pt_pull * pt_pull + sigma_pull * sigma_pull)
        gradient = by_ratio - HALF * (pt_pull * pt_pull + ONE)
        _add_component(work, component, i, exponent, response.height[i], gradient)


@inlined
def apply_mixture(node: Record, work: Record, components: Record) -> None:
    """Multiply by the sum of the components, each relative to the one that fits best."""
    for k in range(len(components)):
        component = components[k]
        for i in range(LANES):
            density = component.peak[i] * exp(component.exponent[i] - work.top[i])
            work.density[i] += density
            work.moment[i] += density * component.gradient[i]
    for i in range(LANES):
        node.level[i] += work.top[i]
        node.weight[i] *= work.density[i]
        node.values[AGREEMENT, i] *= work.density[i] / work.peaks[i]
        work.slope[i] += work.moment[i] / work.density[i]


@inlined
def finish(event: Record, node: Record, work: Record) -> None:
    """Add the prior, and move the node to its mean in ln u. Both x and Q² go as u²."""
    for i in range(LANES):
        node.values[AGREEMENT, i] *= exp(node.level[i])
        level = node.level[i] + work.ln_prior[i]
        possible = abs(node.weight[i]) > ZERO
        node.level[i], node.weight[i] = (level, node.weight[i]) if possible else (NOTHING, ZERO)
        limit = event.ln_u_reach[i]
        slope = work.slope[i] + TWO * work.prior_slope[i]  # of the log posterior in ln u
        shift = TWO * clip(event.ln_u_variance[i] * slope, -limit, limit)
        node.values[LN_X, i] += shift
        node.values[LN_Q2, i] += shift
