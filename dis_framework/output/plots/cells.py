"""Coloured cells with their key: matrices and maps."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.image import AxesImage

from ...model.arrays import Floats
from ...model.binning import Binning
from ..ticks import tick_labels
from .bins import drawn_edges, drawn_ends, is_category, own_axis, segments

MAX_DRAWN_CELLS = 2500  # more uneven ones become pixels
MAX_OUTLINES = 600
KEY_WIDTH = 0.85  # inches


def _is_even(edges: Floats, scale: str) -> bool:
    places = np.log(edges) if scale == "log" else edges
    return bool(abs(places - np.linspace(places[0], places[-1], len(places))).max() < 0.005 * np.ptp(places))


def _image(ax: Axes, values: Floats, extent: tuple[float, float, float, float], **style: Any) -> AxesImage:
    """Its extent is in shares of the Axes, whose limits it leaves alone."""
    image = AxesImage(
        ax, extent=extent, origin="lower", interpolation="none", transform=ax.transAxes, **style
    )
    image.set_data(values)
    return ax.add_image(image)


def plot_cells(ax: Axes, x: Floats, y: Floats, values: Floats, **style: Any) -> ScalarMappable:
    """Values of shape (y, x) between edges that span the whole Axes. NaN stays blank."""
    if _is_even(x, ax.get_xscale()) and _is_even(y, ax.get_yscale()):
        return _image(ax, values, (0, 1, 0, 1), **style)
    return ax.pcolormesh(
        x, y, np.ma.masked_invalid(values), rasterized=values.size > MAX_DRAWN_CELLS, **style
    )


def _middles(binning: Binning, axis: int) -> Floats:
    if is_category(binning, axis):
        return binning.category_values(axis).astype(np.float64)
    return (binning.edges[axis][1:] + binning.edges[axis][:-1]) / 2


def _outlines(binning: Binning, axis: int) -> tuple[Floats, Floats]:
    low, high = drawn_ends(binning, axis)
    return (np.rint(low) - 0.5, np.rint(high) + 0.5) if is_category(binning, axis) else (low, high)


def plot_plane(ax: Axes, binning: Binning, values: Floats, **style: Any) -> ScalarMappable:
    """One value for each bin of a two-dimensional binning."""
    own_axis(ax, binning, 0)
    own_axis(ax, binning, 1, which="y")
    middles = np.meshgrid(*(_middles(binning, axis) for axis in (0, 1)))
    x, y = drawn_edges(binning, 0), drawn_edges(binning, 1)
    drawn = plot_cells(ax, x, y, np.r_[np.nan, values][binning.index(*middles)], **style)
    if len(binning) <= MAX_OUTLINES:
        (a, c), (b, d) = (_outlines(binning, axis) for axis in (0, 1))
        segments(ax, np.r_[a, a], np.r_[c, a], np.r_[b, b], np.r_[b, d], color="white", lw=0.4)
    return drawn


def colour_key(ax: Axes, drawn: ScalarMappable, ticks: list[float], label: str) -> None:
    """A colour bar, in room taken from the Axes. Matplotlib's own costs as much as the rest of a panel."""
    if ax.figure.get_layout_engine() is None:
        left, bottom, width, height = ax.get_position().bounds
        room = KEY_WIDTH * ax.figure.dpi / ax.figure.bbox.width
        ax.set_position((left, bottom, max(width - 0.8 * room, width / 2), height))
    shades = np.linspace(0, 1, 64)[:, None]
    _image(ax, shades, (1.02, 1.06, 0, 1), cmap=drawn.cmap, clip_on=False)
    values = np.array(ticks, dtype=float)
    for place, text in zip(np.asarray(drawn.norm(values)), tick_labels(values), strict=True):
        ax.text(1.08, place, text, transform=ax.transAxes, va="center", size=9)
    offset: dict[str, Any] = {"xytext": (38, 0), "textcoords": "offset points", "xycoords": "axes fraction"}
    ax.annotate(label, (1.06, 0.5), rotation=90, ha="center", va="center", size=10, **offset)
