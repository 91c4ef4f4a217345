"""How well methods reconstruct, and how well the simulation describes the data."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any, Literal

import hist
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm

from ...measure.resolution import Resolution
from ...model.arrays import Floats
from ...model.binning import Binning
from ...model.quantity import STANDARD, Quantity
from ...results.sums.controls import OTHER_STANDARD, Control
from ..style import FURTHER_COLOURS, REFERENCE_COLOUR, axis_label, palette, plain, scaled, symbol
from . import bins
from .bins import hide_x_labels, legend_above, points, relative, split_for_ratio
from .cells import plot_cells

SIMULATION_COLOUR, BAND_COLOUR, OFF_SCALE_COLOUR = "#c3cfe0", "#e0b000", "#bd1f01"
RATIO_RANGE = (0.55, 1.45)


def _filled(weights: Floats) -> slice:
    """The bins that hold all but the farthest tails, with a margin."""
    if not weights.any():
        return slice(0, len(weights))
    start, stop = np.searchsorted(np.cumsum(abs(weights)) / abs(weights).sum(), [1e-4, 1 - 1e-5])
    return slice(max(start - 2, 0), min(stop + 3, len(weights)))


def plot_migration(ax: Axes, resolution: Resolution, name: str) -> None:
    """Measured against true x, y or q2, with each true value scaled to its peak."""
    weights, edges = resolution.migration.values(), resolution.migration.axes["true"].edges
    shown = _filled(weights.sum(axis=1))
    shown = slice(max(shown.start - 4, 0), min(shown.stop + 4, len(weights)))
    edges, cells = edges[shown.start : shown.stop + 1], weights[shown, shown].T
    ax.set(xscale="log", yscale="log", xlim=edges[[0, -1]], ylim=edges[[0, -1]])
    ax.set(xlabel=axis_label(name, "true"), ylabel=axis_label(name, "measured"))
    shares = np.where(cells > 0, relative(cells, cells.max(axis=0)), np.nan)
    plot_cells(ax, edges, edges, shares, norm=LogNorm(1e-3, 1), cmap="Blues")


def plot_resolution(
    ax: Axes,
    resolutions: Mapping[str, Resolution],
    name: str,
    what: Literal["width", "bias"] = "width",
    colours: Mapping[str, str] | None = None,
) -> None:
    """By bin of the true value: half the 16–84% range of measured/true, or its median less one."""
    drawn: list[float] = []
    colours = colours or palette(resolutions)
    for method, resolution in resolutions.items():
        edges, spreads = resolution.by_bin()
        values = 100 * np.array([s.width if what == "width" else s.median - 1 for s in spreads])
        ax.plot(
            np.sqrt(edges[1:] * edges[:-1]),
            values,
            "o-",
            ms=3,
            lw=1.2,
            color=colours[method],
            label=plain(method),
        )
        drawn += list(abs(values[np.isfinite(values)]))
    ax.set(
        xlabel=axis_label(name, "true"),
        ylabel=f"{'resolution' if what == 'width' else 'bias'} in {symbol(name)} [%]",
    )
    if not drawn:
        ax.text(0.5, 0.5, "too few events", ha="center", transform=ax.transAxes)
        return
    ax.set_xscale("log")
    if what == "width":
        ax.set(yscale="log", ylim=(min(drawn) / 2, 2 * max(drawn)))
        ax.yaxis.set_major_formatter("{x:g}")
        ax.yaxis.set_minor_formatter("")
    else:
        reach = max(1.5 * float(np.quantile(drawn, 0.9)), 0.5)
        ax.axhline(0, color="0.5", lw=0.8)
        ax.set_ylim(-reach, reach)
    legend_above(ax)


def _control_axis(ax: Axes, edges: Floats, weights: Floats) -> None:
    """A quantity of unknown range has logarithmic bins on both sides of zero."""
    widths = np.diff(edges)
    if Binning.grid(v=edges).is_logarithmic(0):
        ax.set_xscale("log")
    elif widths.max() > 1000 * widths.min() and weights.any():
        typical = np.average(abs(edges[1:] + edges[:-1]) / 2, weights=abs(weights))
        ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(typical) - 0.5))
    ax.set_xlim(*edges[[0, -1]])


def _mark_off_scale(ax: Axes, centres: Floats, data: Floats, predicted: Floats) -> None:
    """Triangles at the ends of the ratio's scale. Data where nothing is predicted lie above it."""
    low, high = RATIO_RANGE
    with np.errstate(all="ignore"):
        ratios = data / predicted
    inset = 0.06 * (high - low)
    for is_off, height, marker in ((ratios > high, high - inset, "^"), (ratios < low, low + inset, "v")):
        ax.plot(centres[is_off], np.full(is_off.sum(), height), marker, color=OFF_SCALE_COLOUR, ms=4)


def plot_control(
    ax: Axes,
    data: hist.Hist[Any],
    simulation: hist.Hist[Any],
    backgrounds: Mapping[str, hist.Hist[Any]],
    band: Floats | None = None,
    *,
    label: str = "data",
    cuts: Sequence[float] = (),
    chi2: bool = True,
    quantities: Mapping[str, Quantity] = STANDARD,
) -> None:
    """Data against the stacked prediction, with a ratio panel in the place of `ax`.

    Args:
        ax: Where to draw.
        data: This and the next three are a `Control`, as in `plot_control(ax, *result.controls("da")["x"])`.
        simulation: The top of the stack.
        backgrounds: By name.
        band: The systematic error of the stack.
        label: What to call the data.
        cuts: Values to mark.
        chi2: Whether to write `Control.chi2` above the plot.
        quantities: By name, for the symbol on the axis.
    """
    upper, lower = split_for_ratio(ax)
    layers = [
        *zip(backgrounds.items(), cycle(FURTHER_COLOURS)),
        (("simulation", simulation), SIMULATION_COLOUR),
    ]
    weights = data.values() + sum(layer.values() for (_, layer), _ in layers)
    axis, shown = data.axes[0], _filled(weights)
    edges = axis.edges[shown.start : shown.stop + 1]
    for panel in (upper, lower):
        _control_axis(panel, edges, weights[shown])
        for cut in cuts:
            panel.axvline(cut, color="0.3", lw=1, ls="--")
    centres = np.sqrt(edges[1:] * edges[:-1]) if upper.get_xscale() == "log" else axis.centers[shown]
    predicted, variances = np.zeros((2, len(centres)))
    for (name, layer), shade in layers:
        below, predicted = predicted, predicted + layer.values()[shown]
        variances += np.asarray(layer.variances())[shown]
        bins.band(upper, edges, below, predicted, color=shade, label=plain(name))
    if band is not None:
        style = {"color": BAND_COLOUR, "alpha": 0.6}
        bins.band(
            upper, edges, predicted - band[shown], predicted + band[shown], label="systematics", **style
        )
        share = relative(band[shown], abs(predicted))
        bins.band(lower, edges, 1 - share, 1 + share, **style)
    share = relative(np.sqrt(variances + (0 if band is None else band[shown] ** 2)), abs(predicted))
    bins.band(lower, edges, 1 - share, 1 + share, color="0.88", zorder=0)
    upper.fill_between([], [], color="0.88", lw=0, label="stat. error" if band is None else "total error")
    values, errors = data.values()[shown], np.sqrt(np.asarray(data.variances()))[shown]
    points(upper, centres, np.where(values == 0, np.nan, values), errors, label=label, ms=2.5)
    points(lower, centres, relative(values, predicted), relative(errors, abs(predicted)), ms=2.5)
    _mark_off_scale(lower, centres, values, predicted)
    if chi2 and (test := Control(data, simulation, dict(backgrounds)).chi2).bins:
        ax.set_title(f"χ² = {test.value:,.0f} for {test.bins} bins", loc="right", y=1, fontsize=scaled(10))
    seen = np.r_[values, predicted, [layer.values().max() / 5 for layer in backgrounds.values()]]
    seen = seen[seen > 0]
    if len(seen) and seen.max() > 30 * seen.min():
        upper.set(yscale="log", ylim=(max(seen.min(), 1e-6 * seen.max()) / 2, 2 * seen.max()))
    else:
        upper.set_ylim(0, 1.1 * seen.max(initial=1e-9))
    upper.set_ylabel("events per bin")
    hide_x_labels(upper)
    legend_above(upper)
    lower.axhline(1, color=REFERENCE_COLOUR, lw=1)
    known = filter(None, [quantities.get(axis.name), OTHER_STANDARD.get(axis.name), STANDARD.get(axis.name)])
    quantity = next((each for each in known if axis.label in (each.titled, axis.name)), Quantity(axis.label))
    lower.set(ylim=RATIO_RANGE, xlabel=axis_label(quantity), ylabel="ratio")
