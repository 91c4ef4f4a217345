"""Labels beside curves, each in the nearest place where nothing is drawn."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from numpy.lib.stride_tricks import sliding_window_view

from ...model.arrays import Floats, Mask
from ..style import scaled
from ..ticks import text_inches
from .bins import inches_of

FONT_SIZE = 9
CELL = 0.02  # inches: the Axes is divided into cells, which are taken or free
MARGIN = 0.06  # inches around a label, which also clears the markers
UPWARDS = 8  # how much further a label would move along its curve than off it


def label_beside(ax: Axes, ends: Mapping[str, Floats]) -> None:
    """Write each text to the right of its point, clear of all lines, bars, bands and other labels.

    Call it last: it widens the x axis to make room, and then needs the limits to stay.
    """
    size, inches = scaled(FONT_SIZE), inches_of(ax)
    box = np.array([max(text_inches(text, size) for text in ends), size / 72]) + 2 * scaled(MARGIN)
    _widen(ax, min(box[0] / inches[0], 0.6))
    shape = np.ceil(inches / CELL).astype(int)
    width, height = np.minimum(np.ceil(box / CELL).astype(int), shape)
    taken, to_shares = _taken(ax, shape), ax.transScale + ax.transLimits

    # By a label's lower left corner, whether it would cover something.
    in_row = sliding_window_view(taken, width, axis=0).any(axis=-1)
    is_blocked = np.array(sliding_window_view(in_row, height, axis=1).any(axis=-1))
    columns, rows = np.indices(is_blocked.shape)
    for text, end in ends.items():
        x, y = to_shares.transform(end) * shape
        distances = abs(columns - x) + UPWARDS * abs(rows + height / 2 - y) + shape[0] * (columns < x)
        column, row = np.unravel_index(np.argmin(distances + 1e9 * is_blocked), distances.shape)
        spacing = int(1.15 * size / 72 / CELL) + 1  # two labels need no margin between them
        is_blocked[max(column - width, 0) : column + width, max(row - spacing + 1, 0) : row + spacing] = True
        place = np.array([column + scaled(MARGIN) / CELL, row + height / 2]) / shape
        left, middle = to_shares.inverted().transform(place)
        ax.text(left, middle, text, va="center", size=size)


def _widen(ax: Axes, share: float) -> None:
    """Keep this share of the Axes free on the right."""
    scale = ax.xaxis.get_transform()
    low, high = scale.transform(np.array(ax.get_xlim()))
    ax.set_xlim(*scale.inverted().transform(np.array([low, low + (high - low) / (1 - share)])))


def _taken(ax: Axes, shape: Floats) -> Mask:
    """The cells that a line, a bar, a band's outline or the legend passes through."""
    taken = np.zeros(shape.astype(int), dtype=bool)
    to_shares = ax.transScale + ax.transLimits
    curves = [np.asarray(line.get_xydata()) for line in ax.lines if line.get_linestyle() != "None"]
    curves += [np.asarray(path.vertices) for collection in ax.collections for path in collection.get_paths()]
    filled = [to_shares.transform(np.asarray(line.get_xydata(), dtype=float)) * shape for line in ax.lines]
    for curve in curves:
        corners = np.clip(to_shares.transform(curve) * shape, -shape, 2 * shape)
        steps = np.diff(corners, axis=0)
        count = int(np.nan_to_num(abs(steps)).max(initial=0)) + 2
        filled.append((corners[:-1] + np.linspace(0, 1, count)[:, None, None] * steps).reshape(-1, 2))
    cells = np.concatenate(filled)
    taken[tuple(cells[((cells >= 0) & (cells < shape)).all(axis=1)].astype(int).T)] = True
    if (legend := ax.get_legend()) is not None:
        bottom = ax.transAxes.inverted().transform(legend.get_window_extent().p0)[1]
        taken[:, max(int(bottom * shape[1]), 0) :] = True
    return taken
