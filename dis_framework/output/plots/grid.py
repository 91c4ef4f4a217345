"""Bins in several dimensions as a grid of panels, with one panel for each bin of all axes but one."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib.axes import Axes

from ...methods.quantities import KINEMATIC
from ...model.arrays import Floats, Integers
from ...model.binning import Binning
from ..style import axis_label, plain, scaled
from ..ticks import round_values, text_inches, tick_labels
from .bins import (
    bin_text,
    drawn_edges,
    drawn_ends,
    fixed_ticks,
    inches_of,
    is_category,
    is_log,
    segments,
    value_texts,
)

MAX_COLUMNS = 7
MAX_PANELS = 84
HEADING_SIZE = 9  # points
INSET = 0.04  # of a panel's side


def _shares(values: Floats, low: Floats | float, high: Floats | float, log: bool) -> Floats:
    if log:
        values, low, high = np.log(np.maximum(values, 1e-300)), np.log(low), np.log(high)
    return np.asarray((values - low) / (high - low))


def heading_size(texts: Iterable[str], inches: float) -> float:
    """The size in points at which all these headings fit a panel's side."""
    size = scaled(HEADING_SIZE)
    widest = max((text_inches(text, size) for text in set(texts)), default=0)
    return size / max(widest / (0.95 * inches), 1)


@dataclass(frozen=True, eq=False)
class PanelGrid:
    """Where each bin goes. All panels lie in one Axes, in unit squares, since an Axes each would be slow."""

    binning: Binning

    @cached_property
    def along(self) -> int:
        """The axis within the panels: z, or else another observable before x and y, and those before Q².

        Categories get a panel each, unless there is no other axis.
        """
        names, edges = self.binning.names, self.binning.edges
        return max(
            self.binning.continuous or range(len(names)),
            key=lambda a: (
                len(edges[a]) > 2,
                names[a] == "z",
                names[a] not in KINEMATIC,
                names[a] != "q2",
                len(edges[a]),
            ),
        )

    @cached_property
    def others(self) -> list[int]:
        return [axis for axis in range(self.binning.ndim) if axis != self.along]

    @cached_property
    def _slices(self) -> tuple[Integers, Integers]:
        """A bin of each panel, and the panel of each bin."""
        corners = np.c_[self.binning.lower[:, self.others[::-1]], self.binning.upper[:, self.others]]
        return np.unique(corners, axis=0, return_index=True, return_inverse=True)[1:]

    @property
    def every(self) -> int:
        """Of very many panels, only every so many is drawn."""
        return -(-len(self._slices[0]) // MAX_PANELS)

    @cached_property
    def _places(self) -> Floats:
        """The column and the row from the top of each panel, or NaN. Two axes get a direction each."""
        firsts = self._slices[0]
        if len(self.others) == 2:
            column, row = (
                np.unique(self.binning.lower[firsts, a], return_inverse=True)[1] for a in self.others
            )
            apart = len(set(zip(column, row, strict=True))) == len(firsts)
            if (
                apart
                and 0 < column.max() < MAX_COLUMNS
                and (column.max() + 1) * (row.max() + 1) <= MAX_PANELS
            ):
                return np.array([column, row], dtype=float)
        number, skipped = np.divmod(np.arange(len(firsts)), self.every)
        count = number[-1] + 1
        rows = -(-count // min(int(np.ceil(np.sqrt(1.6 * count))), MAX_COLUMNS))
        return np.where(skipped == 0, np.divmod(number, -(-count // rows))[::-1], np.nan)

    @property
    def shape(self) -> tuple[int, int]:
        """Columns and rows."""
        columns, rows = np.nanmax(self._places, axis=1) + 1
        return int(columns), int(rows)

    @property
    def figure_size(self) -> tuple[int, float]:
        """How many such figures fit across a report's page, and their height in inches."""
        columns, rows = self.shape
        return 1 if columns > 2 else 2, max(1 + rows * (1.6 + 0.2 * len(self.others)), 3.8)

    @property
    def caption(self) -> str:
        return f" One panel in {self.every} is drawn; the tables have all." * (self.every > 1)

    @cached_property
    def rows(self) -> Floats:
        """That of each bin."""
        return np.asarray(self._places[1, self._slices[1]])

    @property
    def _heading(self) -> float:
        """The share of a panel's height that its heading takes."""
        return min(0.07 + 0.1 * len(self.others), 0.5)

    def _across(self, values: Floats) -> Floats:
        low, high = drawn_edges(self.binning, self.along)[[0, -1]]
        return INSET + (1 - 2 * INSET) * _shares(values, low, high, is_log(self.binning, self.along))

    def _up(self, shares: Floats) -> Floats:
        return INSET + (1 - INSET - self._heading) * shares

    @cached_property
    def ends(self) -> tuple[Floats, Floats]:
        """Where each bin starts and stops."""
        column = self._places[0, self._slices[1]]
        low, high = (column + self._across(ends) for ends in drawn_ends(self.binning, self.along))
        return low, high

    def heights(self, bins: Integers, values: Floats, limits: Floats, log: bool) -> Floats:
        """Where these bins' values go, kept within their panels. `limits` has the shape (rows, 2)."""
        row = self.rows[bins]
        low, high = limits[np.nan_to_num(row).astype(int)].T
        return np.asarray(self._up(_shares(values, low, high, log).clip(0, 1)) - row - 1)

    def draw(self, ax: Axes, limits: Floats, log: bool) -> None:
        """The panels' boxes, headings and ticks."""
        (columns, rows), binning = self.shape, self.binning
        width, height = inches_of(ax) / self.shape  # of a panel
        x, labels = self._ticks(3 if columns > MAX_COLUMNS else 4 if columns > 4 else 6)
        room = max((text_inches(label, scaled(10)) for label in labels), default=0) + scaled(0.02)
        while len(x) > 1 and np.diff(x, append=x[0] + 1).min() * width < room:
            x, labels = x[::2], labels[::2]
        up = [round_values(low, high, log, 4) for low, high in limits]
        y = [
            self._up(_shares(ticks, ends[0], ends[1], log)) - row - 1
            for row, (ticks, ends) in enumerate(zip(up, limits, strict=True))
        ]
        strokes, headings = [], {}
        for first, (column, row) in zip(self._slices[0], self._places.T, strict=True):
            if np.isfinite(row):
                left, right, top, bottom = column, column + 1, -row, -row - 1
                strokes += [(left, right, end, end) for end in (top, bottom)]
                strokes += [(end, end, bottom, top) for end in (left, right)]
                strokes += [(left + tick, left + tick, bottom, bottom + 0.04) for tick in x]
                strokes += [(left, left + 0.004 * columns, tick, tick) for tick in y[int(row)]]
                if title := self._title(first):
                    headings[left + 0.5, top - 0.04] = title
        size = heading_size(headings.values(), width)
        for (middle, top), title in headings.items():
            ax.text(middle, top, title, ha="center", va="top", size=size)
        segments(ax, *np.transpose(strokes), color="black", lw=0.7)
        fixed_ticks(ax, "x", (np.arange(columns)[:, None] + x).ravel(), labels * columns)
        heights = np.concatenate(y[::-1])  # rising; a number that would run into the next is left out
        is_clear = np.diff(heights, append=np.inf) * height > scaled(10) / 72
        numbers = np.array([label.replace("-", "−") for ticks in up[::-1] for label in tick_labels(ticks)])
        fixed_ticks(ax, "y", heights[is_clear], numbers[is_clear].tolist())
        ax.set(xlim=(0, columns), ylim=(-rows, 0), xlabel=axis_label(binning.quantities[self.along]))
        ax.tick_params(which="both", top=False, right=False)

    def _ticks(self, most: int) -> tuple[Floats, list[str]]:
        """Their places along each panel, and their labels."""
        edges = drawn_edges(self.binning, self.along)
        if is_category(self.binning, self.along):
            every = -((1 - len(edges)) // most)
            return self._across(edges[:-1:every] + 0.5), value_texts(self.binning, self.along)[::every]
        ticks = round_values(edges[0], edges[-1], is_log(self.binning, self.along), most)
        ticks = ticks[abs(self._across(ticks) - 0.5) < 0.44]
        return self._across(ticks), tick_labels(ticks)

    def _title(self, index: int) -> str:
        names = [self.binning.names[axis] for axis in self.others]
        return "\n".join(plain(bin_text(self.binning, name, index)) for name in names)
