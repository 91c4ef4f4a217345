"""From measured columns to the moments of their posteriors under a model."""

from collections.abc import Iterable
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dis_framework import Beams, Floats, Integers, Kinematics, Quantity, Side
from dis_framework.model.quantity import standard_quantity

from ..compiled import LANES, Singles, aligned
from ..extras import KINEMATICS, estimated, width_name
from .model import Model, measurements
from .nodes import (
    AGREEMENT,
    COMPONENT,
    ENERGY,
    EVENT,
    HADRONS,
    LN_Q2,
    LN_X,
    LN_Y,
    NODE,
    OFFSET,
    ROW,
    VALUES,
    WORK,
    tiled,
)
from .placement import CORE, Columns, column_offsets, guesses, photon_rows
from .quadrature import SUMS, integrate

EXTRAS = MappingProxyType(
    estimated(KINEMATICS)
    | {
        "e_gamma": standard_quantity("e_gamma"),
        "p_isr": Quantity("P(Eγ > 1 GeV)", r"$P(E_\gamma > 1\,\mathrm{GeV})$", "", maximum=1.0),
    }
)
BLOCK = 64 * LANES  # events at a time, to stay in the processor's cache
MAX_PASSES = 4


class Moments(NamedTuple):
    """Of each event's posterior. The first four have rows for ln x, ln y and ln Q²."""

    mean: Singles
    centre: Singles  # the mean with the tails clipped
    variance: Singles
    deviation: Singles  # the mean absolute one
    loss: Singles
    p_isr: Singles
    agreement: Singles  # the mean of likelihood / its peak


def integrated(
    model: Model, beams: Beams, events: Columns, rows: Columns, columns: Singles
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """The `SUMS` of whole tiles of events, and the rows and nodes of the last tile."""
    tiled_rows = tiled(rows, ROW)
    inputs = tiled(events, EVENT), tiled(events, ENERGY), tiled_rows, columns
    tables = model.hadron_cells, model.prior, np.float32(beams.e0), np.float32(np.log(2 * beams.ep))
    nodes, sums = aligned((len(rows["loss"]) * len(columns),), NODE), aligned(inputs[0].shape, SUMS)
    sums.view(np.float32).fill(0)
    components = aligned((max(len(events["share"]), model.hadrons.shape[2]),), COMPONENT)
    responses = aligned((model.hadrons.shape[2] + 1,), HADRONS)  # the last takes the table's padding
    integrate(*inputs, *tables, nodes, aligned((1,), WORK), responses, components, sums, len(VALUES))
    return sums, tiled_rows[-1], nodes


def _store(sums: NDArray[Any], results: Moments, which: Integers) -> None:
    def column(name: str, value: int) -> Singles:
        return np.asarray(sums[name][:, value].ravel())

    for j, value in enumerate((LN_X, LN_Y, LN_Q2)):
        results.mean[j][which] = mean = column("mean", value)
        results.centre[j][which] = mean + column("centre", value)
        results.variance[j][which] = column("variance", value)
        results.deviation[j][which] = column("deviation", value)
    results.loss[which], results.agreement[which] = sums["loss"].ravel(), column("mean", AGREEMENT)
    results.p_isr[which] = np.clip(sums["hard"].ravel(), 0, 1)


def moments(model: Model, measured: Side) -> Moments:
    """NaN where the fit has no answer."""
    inputs, pending = measurements(measured)
    beams, count, columns = measured.beams, measured.count, column_offsets(model.grid)
    results = Moments(*np.full((4, 3, count), np.nan, np.float32), *np.full((3, count), np.nan, np.float32))
    shifts, zooms = np.zeros(count, np.float32), np.ones(count, np.float32)
    for _ in range(MAX_PASSES):
        left = np.flatnonzero(pending)
        left = np.append(left, left[-1:].repeat(-len(left) % LANES))
        for start in range(0, len(left), BLOCK):
            which = left[start : start + BLOCK]
            shift, zoom = shifts[which], zooms[which]
            events = guesses(model, beams, [column[which] for column in inputs])
            rows = photon_rows(events, model.grid)
            sums, *_ = integrated(model, beams, events | {"shift": shift, "zoom": zoom}, rows, columns)
            _store(sums, results, which)
            # Where the guide was misled, the posterior falls between distant columns: try again around it.
            found, deviation = sums["mean"][:, OFFSET].ravel(), sums["deviation"][:, OFFSET].ravel()
            spacing = columns[len(columns) // 2, 1] * np.sqrt(zoom**2 + ((found - shift) / CORE) ** 2)
            pending[which] = spacing > 1.5 * deviation
            shifts[which], zooms[which] = found, np.maximum(deviation, spacing / 2)
    return results


def as_kinematics(
    results: Moments, beams: Beams, logarithms: Singles, widths: Iterable[Any], **further: Floats
) -> Kinematics:
    extras = {"e_gamma": beams.e0 * results.loss, "p_isr": results.p_isr}
    extras |= {width_name(name): width for name, width in zip(KINEMATICS, widths, strict=True)}
    x, y, q2 = np.exp(logarithms, dtype=float)
    return Kinematics(x, y, q2, extras={name: np.asarray(v, float) for name, v in (extras | further).items()})
