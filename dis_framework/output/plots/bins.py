"""Laying any binning along one axis of a plot, and the marks that all plots share."""

from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FixedFormatter, FixedLocator, MaxNLocator, NullFormatter, NullLocator

from ...model.arrays import Floats, Integers, quotient
from ...model.binning import Binning
from ...model.quantity import Quantity
from ...model.species import NAMES, SPECIES
from ...results.sums.signs import NEGATIVE
from ..style import PALETTE, axis_label, scaled, symbol
from ..ticks import text_inches

MAX_BLOCK_LABELS = 6
MAX_BLOCK_LINES = 30
MAX_CATEGORY_LABELS = 8
CATEGORY_WIDTH = 0.6  # of the marks, which leaves a gap between two categories
BAND: dict[str, Any] = {"color": PALETTE[0], "alpha": 0.35, "lw": 0, "zorder": 0.5}
BAND_LABEL = "PDF uncertainty"
LEGEND_SPACING: dict[str, Any] = {
    "columnspacing": 1,
    "handlelength": 1.4,
    "handletextpad": 0.5,
    "labelspacing": 0.2,
}
SYMBOLS = {"pi+": "π⁺", "pi-": "π⁻", "K+": "K⁺", "K-": "K⁻", "p": "p", "pbar": "p̄"}


def on_own_scale(binning: Binning) -> bool:
    """Whether the bins are drawn at their values. Others are drawn by number."""
    return binning.ndim == 1 and binning.is_grid and not binning.categories


def is_category(binning: Binning, axis: int) -> bool:
    return binning.names[axis] in binning.categories


def value_texts(binning: Binning, axis: int) -> list[str]:
    """The categories along an axis, as ticks and headings write them."""
    values = binning.category_values(axis)
    if binning.names[axis] == NEGATIVE:
        return ["+−"[value] for value in values]
    if binning.names[axis] == SPECIES and NAMES.keys() >= set(values.tolist()):
        return [SYMBOLS[NAMES[value]] for value in values.tolist()]
    texts = [f"{value:+d}" if value and values[0] < 0 else str(value) for value in values.tolist()]
    return [text.replace("-", "−") for text in texts]


def bin_text(binning: Binning, name: str, row: int) -> str:
    """A row's bin along one axis, as a heading or a legend writes it."""
    axis, quantity = binning.names.index(name), binning.quantity(name)
    if is_category(binning, axis):
        text = value_texts(binning, axis)[
            np.searchsorted(binning.category_values(axis), binning.centres[row, axis])
        ]
        return text if name == SPECIES else f"{quantity.label} = {text}"
    low, high = (f"{float(f'{ends[row, axis]:.3g}'):g}" for ends in (binning.lower, binning.upper))
    return f"{low} ≤ {quantity.label} < {high} {(quantity.unit or '').replace('^2', '²')}".strip()


def drawn_edges(binning: Binning, axis: int) -> Floats:
    """The edges along an axis. Categories stand side by side at 0, 1, 2 and so on, whatever their values."""
    if is_category(binning, axis):
        return np.arange(-0.5, len(binning.category_values(axis)), dtype=np.float64)
    return binning.edges[axis]


def drawn_ends(binning: Binning, axis: int, among: Binning | None = None) -> tuple[Floats, Floats]:
    """Where each bin starts and stops on an axis that is drawn for these bins, or for those `among`."""
    if not is_category(binning, axis):
        return binning.lower[:, axis], binning.upper[:, axis]
    places = np.searchsorted((among or binning).category_values(axis), binning.centres[:, axis]).astype(
        np.float64
    )
    return places - CATEGORY_WIDTH / 2, places + CATEGORY_WIDTH / 2


def category_ticks(ax: Axes, which: str, places: Floats, texts: list[str]) -> None:
    every = -(-len(texts) // MAX_CATEGORY_LABELS)
    fixed_ticks(ax, which, places[::every], texts[::every])


def is_log(binning: Binning, axis: int) -> bool:
    """Whether to draw an axis of these bins on a logarithmic scale."""
    edges = binning.edges[axis]
    return (
        not is_category(binning, axis) and binning.is_logarithmic(axis) and bool(edges[-1] >= 10 * edges[0])
    )


def own_axis(ax: Axes, binning: Binning, axis: int, level: str = "", which: str = "x") -> None:
    """Scale and label an axis of the plot for one of the binning's."""
    unnamed = level and binning.names[axis] in ("reco", "truth")
    if is_log(binning, axis):
        getattr(ax, f"set_{which}scale")("log")
    edges = drawn_edges(binning, axis)
    if is_category(binning, axis):
        category_ticks(ax, which, edges[:-1] + 0.5, value_texts(binning, axis))
    getattr(ax, f"set_{which}lim")(edges[[0, -1]])
    getattr(ax, f"set_{which}label")(level if unnamed else axis_label(binning.quantities[axis], level))


def fixed_ticks(ax: Axes, which: str, places: Any, labels: list[str]) -> None:
    axis = ax.xaxis if which == "x" else ax.yaxis
    axis.set_major_locator(FixedLocator(places))
    axis.set_major_formatter(FixedFormatter(labels))
    axis.set_minor_locator(NullLocator())


def bin_axis(
    ax: Axes, binning: Binning, level: str = "", which: Literal["x", "y"] = "x"
) -> tuple[Floats, Floats]:
    """Scale and label an axis for these bins, and return the edges and centres at which to draw them.

    Several dimensions are unrolled, with a line wherever the last observable moves to its next bin.
    """
    if on_own_scale(binning):
        own_axis(ax, binning, 0, level, which)
        edges = binning.edges[0]
        return edges, np.sqrt(edges[:-1] * edges[1:]) if is_log(binning, 0) else binning.centres[:, 0]
    axis = ax.xaxis if which == "x" else ax.yaxis
    edges = np.linspace(0.5, len(binning) + 0.5, len(binning) + 1)
    *inner, last = binning.quantities
    if binning.names[-1] == NEGATIVE:
        last = Quantity("sign")
    if inner:
        outer = binning.lower[:, -1]
        starts = np.flatnonzero(np.diff(outer, prepend=np.nan))
        lines = edges[starts[1 : len(starts) * (len(starts) <= MAX_BLOCK_LINES)]]
        across = (lines, lines), (0 * lines, 0 * lines + 1)
        where = ax.get_xaxis_transform() if which == "x" else ax.get_yaxis_transform()
        ends = across if which == "x" else across[::-1]
        segments(ax, *ends[0], *ends[1], color="0.6", lw=0.5, transform=where, scalex=False, scaley=False)
        _block_ticks(ax, which, binning, starts)
        label = f"{axis_label(last, level)}, in bins of {', '.join(map(symbol, inner))}"
    elif binning.categories:
        _block_ticks(ax, which, binning, np.arange(len(binning)))
        label = axis_label(last, level)
    else:
        axis.set_major_locator(MaxNLocator(integer=True))
        axis.set_minor_locator(NullLocator())
        label = f"{level} {symbol(last)} bin".strip()
    getattr(ax, f"set_{which}lim")(edges[[0, -1]])
    getattr(ax, f"set_{which}label")(label)
    return edges, edges[:-1] + 0.5


def _block_ticks(ax: Axes, which: str, binning: Binning, starts: Integers) -> None:
    """Label the runs of numbered bins that share the last axis: at a bin's edge, or a category's middle."""
    if is_category(binning, -1):
        middles = (starts + np.r_[starts[1:], len(binning)] + 1) / 2
        places = np.searchsorted(binning.category_values(-1), binning.centres[starts, -1])
        category_ticks(ax, which, middles, np.take(value_texts(binning, -1), places).tolist())
        return
    shown = starts[:: -(-len(starts) // MAX_BLOCK_LABELS)]
    shown = shown[np.diff(shown, prepend=-len(binning)) > len(binning) / 10]
    fixed_ticks(ax, which, shown + 0.5, [f"{float(f'{edge:.3g}'):g}" for edge in binning.lower[shown, -1]])


def segments(ax: Axes, x0: Floats, x1: Floats, y0: Floats, y1: Floats, **style: Any) -> Any:
    """Many straight lines as one artist, which draws far quicker than a collection."""
    gaps = np.full(len(x0), np.nan)
    return ax.plot(np.c_[x0, x1, gaps].ravel(), np.c_[y0, y1, gaps].ravel(), **style)[0]


def steps(ax: Axes, low: Floats, high: Floats, values: Floats, **style: Any) -> None:
    """A step line that breaks where bins are missing."""
    gaps = np.where(np.append(low[1:] != high[:-1], True), np.nan, values)
    ax.plot(np.c_[low, high, high].ravel(), np.c_[values, values, gaps].ravel(), **style)


def band(ax: Axes, edges: Floats, low: Floats, high: Floats, **style: Any) -> None:
    """The area between two step lines."""
    ax.fill_between(np.repeat(edges, 2)[1:-1], np.repeat(low, 2), np.repeat(high, 2), lw=0, **style)


def boxes(ax: Axes, low: Floats, high: Floats, edges: Floats, **style: Any) -> None:
    """A theory's uncertainty in each bin, between `edges` of shape (2, bins)."""
    bottom, top = (np.c_[edge, edge, edge * np.nan].ravel() for edge in edges)
    ax.fill_between(np.c_[low, high, high].ravel(), bottom, top, **BAND | style)


def points(ax: Axes, centres: Floats, values: Floats, errors: Floats, **style: Any) -> None:
    """Markers with error bars."""
    crowded = len(centres) > 400
    size = scaled(4 if len(centres) <= 40 else 0.7 if crowded else 2)
    style = {"color": "black", "ms": size, "lw": size / 4, "zorder": 2.2, **style}
    ax.plot(centres, values, "o", **style)
    bars = {"label": None} | ({"color": "0.75", "zorder": 1.5} if crowded else {})
    segments(ax, centres, centres, values - errors, values + errors, **style | bars)


def relative(values: Floats, reference: Floats) -> Floats:
    """A ratio that is NaN, and so not drawn, where the reference is zero."""
    return quotient(values, reference, np.nan)


def split_for_ratio(ax: Axes) -> tuple[Axes, Axes]:
    """A main panel and a ratio panel in the place of `ax`."""
    ax.set_axis_off()
    return ax.inset_axes((0, 0.34, 1, 0.66)), ax.inset_axes((0, 0, 1, 0.3))


def hide_x_labels(ax: Axes) -> None:
    ax.set_xlabel("")
    ax.xaxis.set_major_formatter(NullFormatter())
    ax.xaxis.set_minor_formatter(NullFormatter())


def inches_of(ax: Axes) -> Floats:
    """Its width and height."""
    locator: Any = ax.get_axes_locator()  # an inset has one
    box = locator(ax, None) if locator else ax.get_position()
    return np.asarray(np.array(box.size) * ax.figure.bbox.size / ax.figure.dpi)


def add_legend(ax: Axes, **place: Any) -> float:
    """A legend of all that has a label, in as many columns as fit. It returns its height in inches."""
    handles, labels = ax.get_legend_handles_labels()
    if not labels:
        return 0
    widths, room = (
        np.array([text_inches(label, scaled(10)) + scaled(0.41) for label in labels]),
        inches_of(ax)[0],
    )
    columns = len(labels)
    while columns > 1 and sum(map(max, np.array_split(widths, columns))) > room:
        columns -= 1
    ax.legend(handles, labels, ncols=columns, fontsize=scaled(10), borderpad=0.2, **place, **LEGEND_SPACING)
    return scaled(0.16 + 0.19 * -(-len(labels) // columns))


def legend_above(ax: Axes) -> None:
    """A legend in a strip added above what is drawn."""
    height = add_legend(ax, loc="upper center", borderaxespad=0.7, frameon=True, edgecolor="none")
    strip = min(height / inches_of(ax)[1], 0.6)
    scale = ax.yaxis.get_transform()
    low, high = scale.transform(np.array(ax.get_ylim()))
    limits = scale.inverted().transform(np.array([low, low + (high - low) / (1 - strip)]))
    ax.set_ylim(*limits, auto=None)  # what is drawn later can still widen the scale
