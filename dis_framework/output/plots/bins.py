"""Laying any binning along one axis of a plot."""

from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator

from ...model.arrays import Floats
from ...model.binning import Binning
from ..style import axis_label, symbol

MAX_BLOCK_LABELS = 6
LEGEND_CHARACTERS = 44


def on_own_scale(binning: Binning) -> bool:
    """Whether the bins are drawn at their values. Others are drawn by number."""
    return binning.ndim == 1 and binning.is_grid


def bin_axis(
    ax: Axes, binning: Binning, level: str = "", which: Literal["x", "y"] = "x"
) -> tuple[Floats, Floats]:
    """Scale and label an axis for these bins, and return the edges and centres at which to draw them.

    Several dimensions are unrolled, with a line wherever the last observable moves to its next bin.
    """
    axis = ax.xaxis if which == "x" else ax.yaxis
    if on_own_scale(binning):
        edges = binning.edges[0]
        log = binning.is_logarithmic(0) and edges[-1] >= 10 * edges[0]
        ax.set(**{f"{which}scale": "log" if log else "linear", f"{which}lim": edges[[0, -1]]})
        name = binning.names[0]
        ax.set(**{f"{which}label": level if level and name in ("reco", "truth") else axis_label(name, level)})
        return edges, np.sqrt(edges[:-1] * edges[1:]) if log else binning.centres[:, 0]
    edges = np.linspace(0.5, len(binning) + 0.5, len(binning) + 1)
    label = f"{level} {', '.join(map(symbol, binning.names))} bin".strip()
    axis.set_major_locator(MaxNLocator(integer=True))
    axis.set_minor_locator(NullLocator())
    if binning.ndim > 1:
        outer = binning.lower[:, -1]
        starts = np.flatnonzero(np.diff(outer, prepend=np.nan))
        for start in starts[1:]:
            (ax.axvline if which == "x" else ax.axhline)(edges[start], color="0.6", lw=0.5)
        shown = starts[:: -(-len(starts) // MAX_BLOCK_LABELS)]
        axis.set_ticks(edges[shown], [f"{float(f'{edge:.3g}'):g}" for edge in outer[shown]])
        inner = ", ".join(map(symbol, binning.names[:-1]))
        label = f"{axis_label(binning.names[-1], level)}, in bins of {inner}"
    ax.set(**{f"{which}lim": edges[[0, -1]], f"{which}label": label})
    return edges, edges[:-1] + 0.5


def points(ax: Axes, centres: Floats, values: Floats, errors: Floats, **style: Any) -> None:
    size = 4 if len(centres) <= 40 else 2
    defaults: dict[str, Any] = {"color": "black", "ms": size, "lw": size / 4}
    ax.errorbar(centres, values, errors, fmt="o", **defaults | style)


def relative(values: Floats, reference: Floats) -> Floats:
    """A ratio that is NaN, and so not drawn, where the reference is zero."""
    return np.asarray(values / np.where(reference == 0, np.nan, reference))


def legend_above(ax: Axes) -> None:
    """A legend in a strip added above what is drawn, in as many columns as fit."""
    labels = ax.get_legend_handles_labels()[1]
    columns = max(LEGEND_CHARACTERS // (max(map(len, labels)) + 4), 1)
    scale = ax.yaxis.get_transform()
    low, high = scale.transform(np.array(ax.get_ylim()))
    room = 0.08 + 0.14 * -(-len(labels) // columns)
    ax.set_ylim(*scale.inverted().transform(np.array([low, high + room * (high - low)])))
    style = {
        "frameon": True,
        "edgecolor": "none",
        "columnspacing": 1,
        "handlelength": 1.4,
        "labelspacing": 0.2,
    }
    ax.legend(loc="upper center", ncols=columns, **style)
