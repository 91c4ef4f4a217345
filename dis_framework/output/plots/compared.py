"""Sets of points against references: with a ratio panel in one dimension, and in a grid of panels in more."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from ...model.arrays import Floats, Integers
from ...model.binning import Binning
from ..style import REFERENCE_COLOUR, plain, scaled
from .bins import (
    BAND_LABEL,
    add_legend,
    boxes,
    drawn_ends,
    hide_x_labels,
    legend_above,
    own_axis,
    relative,
    segments,
    split_for_ratio,
    steps,
)
from .grid import PanelGrid

LINES = ({"color": "0.2", "ls": "-"}, {"color": REFERENCE_COLOUR, "ls": "--"})


class Series(NamedTuple):
    label: str
    colour: str
    bins: Integers  # counted from 0
    values: Floats
    errors: Floats
    share: Floats | float = 0.5  # how far across its bin a point is drawn


class Canvas(NamedTuple):
    """Where bins and values go on an Axes."""

    ax: Axes
    low: Floats
    high: Floats
    heights: Callable[[Integers, Floats], Floats]
    limits: Floats  # of the values, with the shape (bins, 2)


def _value_limits(values: Floats, log: bool) -> tuple[float, float]:
    if not len(values := values[values > 0 if log else np.isfinite(values)]) or not values.any():
        return 0.1, 1.0
    return (
        (values.min() / 2, 2 * values.max())
        if log
        else (min(1.15 * values.min(), 0), max(1.15 * values.max(), 0))
    )


def on_scale(values: Floats, limits: Floats) -> Floats:
    """NaN for those beyond their limits. A line along a panel's edge would pass for a value."""
    return np.where((values >= limits[:, 0]) & (values <= limits[:, 1]), values, np.nan)


def ratio_limits(ratios: Floats, errors: Floats) -> tuple[float, float]:
    """Limits around one. A few wild points must not hide the others."""
    reaches = abs(ratios - 1) + errors
    reaches = reaches[np.isfinite(reaches)]
    reach = min(1.15 * reaches.max(), 2 * np.quantile(reaches, 0.8)) if len(reaches) else 0
    reach = np.clip(reach, 0.012, 1.15)  # not round, so that no number stands at the panel's edge
    return 1 - reach, 1 + reach


def side_by_side(count: int) -> Floats:
    """How far across a bin the points of several series stand."""
    return 0.5 + 0.7 * ((np.arange(count) + 0.5) / count - 0.5)


def spans_decades(values: Floats) -> bool:
    """Whether they call for a logarithmic scale."""
    values = values[np.isfinite(values) & (values != 0)]
    return bool(len(values) and values.max() > 30 * values.min() > 0)


def limits_by_row(grid: PanelGrid, bins: Integers, values: Floats, log: bool) -> Floats:
    """Those of each row of panels, for the values in these bins."""
    return np.array([_value_limits(values[grid.rows[bins] == row], log) for row in range(grid.shape[1])])


@dataclass(frozen=True, eq=False)
class Compared:
    binning: Binning
    series: Sequence[Series]
    references: Mapping[str, Floats]  # by bin; ratios are to the first
    label: str  # of the values
    strip: bool = False  # whether a strip of colour shows which series has each bin
    lines: Sequence[Series] = ()  # steps with bars, in every bin. Ratios are then to the first series.
    bands: Mapping[str, Floats] = field(default_factory=dict)  # the edges around some references or lines

    def _as_ratio(self) -> "Compared":
        name, first = next(iter(self.references.items()), (self.series[0].label, self.series[0].values))

        def divided(s: Series) -> Series:
            return s._replace(
                values=relative(s.values, first[s.bins]), errors=relative(s.errors, abs(first[s.bins]))
            )

        series, lines = list(map(divided, self.series)), list(map(divided, self.lines))
        references = {label: relative(values, first) for label, values in self.references.items()}
        bands = {label: relative(edges, first) for label, edges in self.bands.items()}
        label = f"ratio to {plain(name)}"
        return replace(self, series=series, references=references, label=label, lines=lines, bands=bands)

    def _ratio_limits(self) -> tuple[float, float]:
        """They hold the points, and as far as they can each reference and band."""
        points = [*self.series, *self.lines]
        ratios, errors = (
            np.concatenate(each) for each in zip(*((s.values, s.errors) for s in points), strict=True)
        )
        curves = [*self.references.values(), *(edges.ravel() for edges in self.bands.values())]
        candidates = [ratio_limits(ratios, errors), *(ratio_limits(curve, 0 * curve) for curve in curves)]
        return max(candidates, key=np.ptp)

    def _typical(self) -> tuple[Integers, Floats]:
        """The bins and values that set the scale: the references, and points that are not lost in errors."""
        sure = [
            (s.bins[clear], s.values[clear]) for s in self.series for clear in [abs(s.values) > 2 * s.errors]
        ]
        sure += [(np.arange(len(self.binning)), values) for values in self.references.values()]
        sure += [(line.bins, line.values) for line in self.lines]
        bins, values = map(np.concatenate, zip(*sure, strict=True))
        return bins, values

    def _draw(self, canvas: Canvas, strip: bool) -> None:
        ax, low, high, heights, limits = canvas
        order = np.lexsort((low, np.floor(heights(np.arange(len(low)), limits[:, 0]))))
        for (name, values), line in zip(self.references.items(), LINES, strict=False):
            shown = heights(order, on_scale(values, limits)[order])
            steps(ax, low[order], high[order], shown, lw=0.9, label=plain(name), **line)
        shades = {line.label: {"color": line.colour} for line in self.lines}
        for name, edges in self.bands.items():
            label = f"{plain(name)}, {BAND_LABEL}" if len(self.bands) > 1 else BAND_LABEL
            drawn = np.array([heights(order, edge[order]) for edge in edges])
            boxes(ax, low[order], high[order], drawn, label=label, **shades.get(name, {}))
        size = scaled(4 if sum(len(s.bins) for s in self.series) <= 30 * self.binning.ndim**2 else 2.5)
        for number, (label, colour, bins, values, errors, share) in enumerate([*self.series, *self.lines]):
            start, stop, (bottom, top) = low[bins], high[bins], limits[bins].T
            at = (
                start * (stop / start) ** share
                if ax.get_xscale() == "log"
                else start + share * (stop - start)
            )
            ends = (heights(bins, (values + sign * errors).clip(bottom, top)) for sign in (-1, 1))
            segments(ax, at, at, *ends, color=colour, lw=size / 4)
            marked = heights(bins, values.clip(bottom, top))
            if is_line := number >= len(self.series):
                steps(ax, low[order], high[order], marked[order], color=colour, lw=1.3, label=plain(label))
            for marker, which in (
                ("o", (values >= bottom) & (values <= top)),
                ("^", values > top),
                ("v", values < bottom),
            ):
                if (not is_line) if marker == "o" else which.any():
                    legend = plain(label) if marker == "o" else None
                    ax.plot(
                        at[which],
                        marked[which],
                        marker,
                        color=colour,
                        ms=size,
                        label=legend,
                        clip_on=False,
                        zorder=2.2,
                    )
            if strip:
                floor = heights(bins, bottom)
                segments(ax, start, stop, floor, floor, color=colour, lw=5, solid_capstyle="butt", alpha=0.6)

    def _on_axis(self, ax: Axes, limits: tuple[float, float], log: bool, strip: bool = False) -> None:
        own_axis(ax, binning := self.binning, 0)
        if log:
            ax.set_yscale("log")
        ax.set(ylim=limits, ylabel=self.label)
        ends = drawn_ends(binning, 0)
        self._draw(Canvas(ax, *ends, lambda _, values: values, np.tile(limits, (len(binning), 1))), strip)

    def on_grid(self, ax: Axes, grid: PanelGrid, limits: Floats, log: bool) -> None:
        grid.draw(ax, limits, log)
        by_bin = limits[np.nan_to_num(grid.rows).astype(int)]
        self._draw(Canvas(ax, *grid.ends, partial(grid.heights, limits=limits, log=log), by_bin), self.strip)
        ax.set_ylabel(self.label)
        add_legend(ax, loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0)

    def plot(self, ax: Axes) -> None:
        """The values, and in one dimension their ratio below."""
        bins, values = self._typical()
        log = spans_decades(values)
        if self.binning.ndim > 1:
            grid = PanelGrid(self.binning)
            self.on_grid(ax, grid, limits_by_row(grid, bins, values, log), log)
            return
        upper, lower = split_for_ratio(ax) if self.references or self.lines else (ax, None)
        self._on_axis(upper, _value_limits(values, log), log)
        legend_above(upper)
        if lower is not None:
            hide_x_labels(upper)
            self.plot_ratio(lower)
            lower.set_ylabel(lower.get_ylabel().replace("to ", "to\n", 1), size=scaled(10))

    def plot_ratio(self, ax: Axes) -> None:
        ratio = self._as_ratio()
        if self.binning.ndim > 1:
            grid = PanelGrid(self.binning)
            ratio.on_grid(ax, grid, np.tile(ratio._ratio_limits(), (grid.shape[1], 1)), log=False)
        else:
            ratio._on_axis(ax, ratio._ratio_limits(), log=False, strip=self.strip)
