"""Unfolded spectra and cross sections, their uncertainties and the quality of their bins."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.ticker import FixedLocator

from ...measure.spectra.covariances import Covariances
from ...measure.spectra.rows import labelled
from ...measure.spectra.spectrum import Spectrum
from ...model.arrays import Floats, Integers
from ...model.binning import Binning
from ...physics.theory import Prediction
from ..style import FURTHER_COLOURS, palette, plain
from ..ticks import round_values
from .bins import (
    CATEGORY_WIDTH,
    bin_axis,
    drawn_ends,
    is_log,
    legend_above,
    on_own_scale,
    own_axis,
    relative,
    steps,
)
from .cells import colour_key, plot_plane
from .compared import Compared, Series, on_scale, side_by_side
from .grid import PanelGrid
from .spectrum import bins_of, plot_scaling, value_label

MAX_STEPS = 40
MAX_SOURCES = 7  # drawn by name; smaller ones are summed
SOURCES = {"data": "data stat.", "response": "simulation stat.", "background": "background stat."}

Colours = Mapping[str, str] | None


def _common_bins(spectra: Mapping[str, Spectrum]) -> tuple[Binning, dict[str, Integers]]:
    """All bins that any method reports, and the places of each one's own."""
    binnings = [bins_of(spectrum) for spectrum in spectra.values()]
    boxes = np.unique(np.vstack([np.hstack([b.lower[:, ::-1], b.upper[:, ::-1]]) for b in binnings]), axis=0)
    lower, upper = (corner[:, ::-1] for corner in np.hsplit(boxes, 2))
    union = replace(binnings[0], lower=lower, upper=upper)
    return union, {name: union.index(*spectrum.binning.centres.T) - 1 for name, spectrum in spectra.items()}


def _shares(spectrum: Spectrum, binning: Binning) -> Floats:
    """How far across its bin each value is drawn: in the middle, or for σ_r at its point."""
    if spectrum.extent.sizes.any() or not binning.sizes.all():
        return np.full(len(spectrum.values), 0.5)
    along = PanelGrid(binning).along
    places = np.array([binning.lower[:, along], spectrum.points[:, along], binning.upper[:, along]])
    low, at, high = np.log(places) if is_log(binning, along) else places
    return np.asarray((at - low) / (high - low))


def _expectation(spectrum: Spectrum) -> dict[str, Floats]:
    known = {"simulation": spectrum.simulation} if spectrum.truth is None else {"truth": spectrum.truth}
    return {name: values for name, values in known.items() if np.isfinite(values).any()}


def _show(ax: Axes, compared: Compared, ratio: bool) -> None:
    compared.plot_ratio(ax) if ratio else compared.plot(ax)


def plot_spectra(
    ax: Axes, spectra: Mapping[str, Spectrum], colours: Colours = None, *, ratio: bool = False
) -> None:
    """Methods side by side against the truth or the simulation.

    One dimension gets a ratio panel, and more get a grid of panels, in the place of `ax`.

    Args:
        ax: Where to draw.
        spectra: By method.
        colours: By method, as `style.palette` gives them.
        ratio: Whether to draw the ratio alone.
    """
    (union, places), colours = _common_bins(spectra), colours or palette(spectra)
    series, references = [], dict[str, Floats]()
    for (name, spectrum), share in zip(spectra.items(), side_by_side(len(spectra)), strict=True):
        share = share if len(spectra) > 1 else _shares(spectrum, bins_of(spectrum))
        series.append(Series(name, colours[name], places[name], spectrum.values, spectrum.errors, share))
        for label, values in _expectation(spectrum).items():
            references.setdefault(label, np.full(len(union), np.nan))[places[name]] = values
    _show(ax, Compared(union, series, references, value_label(spectrum)), ratio)


def plot_result(
    ax: Axes,
    spectrum: Spectrum,
    methods: Sequence[str],
    theory: Mapping[str, Floats] | None = None,
    colours: Colours = None,
    *,
    ratio: bool = False,
    bands: Mapping[str, Floats] | None = None,
) -> None:
    """One result against a theory and the truth or simulation, laid out as by `plot_spectra`.

    Args:
        ax: Where to draw.
        spectrum: The result.
        methods: The one that measured each bin, as in `result[name, "best"].methods`.
        theory: Its name, and its value in each bin. The ratio is then to it.
        colours: By method.
        ratio: Whether to draw the ratio alone.
        bands: The theory's name, and the `edges` of its `disfw.theory_band`.
    """
    colours, values, errors = colours or palette(methods), spectrum.values, spectrum.errors
    served = {name: np.flatnonzero(np.array(methods) == name) for name in colours if name in methods}
    shares = _shares(spectrum, binning := bins_of(spectrum))
    series = [
        Series(name, colours[name], own, values[own], errors[own], shares[own])
        for name, own in served.items()
    ]
    references = {**(theory or {}), **_expectation(spectrum)}
    label, is_mixed = value_label(spectrum), len(series) > 1
    _show(ax, Compared(binning, series, references, label, strip=is_mixed, bands=bands or {}), ratio)


def values_in(reference: Spectrum, spectrum: Spectrum) -> tuple[Floats, Floats]:
    """A spectrum's values and errors in the rows of another, with NaN where it has none."""
    wanted, own = labelled([reference.binning, spectrum.binning])
    rows = np.full(max(wanted.max(), own.max()) + 1, -1)
    rows[own] = np.arange(len(own))
    values, errors = (np.append(each, np.nan)[rows[wanted]] for each in (spectrum.values, spectrum.errors))
    return values, errors


def plot_beside(
    ax: Axes,
    spectra: Mapping[str, Spectrum],
    measured: Collection[str] = (),
    *,
    ratio: bool = False,
    bands: Mapping[str, Sequence[Spectrum]] | None = None,
) -> None:
    """The first spectrum as points, and the others as lines, with their ratios to the first.

    Args:
        ax: Where to draw.
        spectra: By label, as in `result.beside(name).spectra`.
        measured: Further labels to draw as points.
        ratio: Whether to draw the ratio alone.
        bands: By label, the lower and the upper edge of an uncertainty, as in `result.beside(name).bands`.
    """
    (first, reference), *others = spectra.items()
    bins, colours = np.arange(len(reference.values)), palette(dict(others))
    binning, lines = bins_of(reference), list[Series]()
    points = [Series(first, "black", bins, reference.values, reference.errors, _shares(reference, binning))]
    shares = 0.2 + 0.6 * (np.arange(len(others)) + 0.25) / max(len(others), 1)  # no bar hides another
    for (label, spectrum), share in zip(others, shares, strict=True):
        series = Series(label, colours[label], bins, *values_in(reference, spectrum), share)
        (points if label in measured else lines).append(series)
    edges = {
        label: np.array([values_in(reference, edge)[0] for edge in both])
        for label, both in (bands or {}).items()
    }
    _show(ax, Compared(binning, points, {}, value_label(reference), lines=lines, bands=edges), ratio)


def plot_reduced(ax: Axes, spectrum: Spectrum, theory: Prediction | None = None, label: str = "") -> None:
    """`disfw.plot_scaling` as a panel."""
    plot_scaling({label: spectrum}, theory, ax=ax)


def plot_served(ax: Axes, binning: Binning, methods: Sequence[str], colours: Colours = None) -> None:
    """Which method serves each bin of a two-dimensional binning."""
    used = {name: shade for name, shade in (colours or palette(methods)).items() if name in methods}
    numbers = np.array([list(used).index(name) for name in methods], dtype=float)
    plot_plane(
        ax, binning, numbers, cmap=ListedColormap(list(used.values())), norm=Normalize(-0.5, len(used) - 0.5)
    )
    for name, shade in used.items():
        ax.plot([], [], "s", ms=8, color=shade, label=plain(name))
    ax.legend(loc="upper left", frameon=True, edgecolor="none", ncols=-(-len(used) // 6), handletextpad=0.2)


def error_grid(binning: Binning) -> PanelGrid | None:
    """The panels in which errors are drawn bin by bin, if there are several axes and few bins."""
    return PanelGrid(binning) if binning.ndim > 1 and len(binning) <= MAX_STEPS else None


class _ErrorAxis:
    """Draws relative errors: of each bin or, if those would crowd the panel, medians along the last axis."""

    def __init__(self, ax: Axes, spectra: Mapping[str, Spectrum]) -> None:
        self.ax, self.union = ax, _common_bins(spectra)[0]
        self.grid, self.along = error_grid(self.union), (self.union.continuous or [-1])[-1]
        self.medians = self.union.ndim > 1 and self.grid is None
        self.curves: list[tuple[Binning, Floats, dict[str, Any]]] = []

    def add(self, spectrum: Spectrum, errors: Floats, **style: Any) -> Floats:
        """Note a curve for `finish`, and return its heights in per cent."""
        binning, sizes = bins_of(spectrum), np.nan_to_num(100 * relative(errors, abs(spectrum.values)))
        if self.grid is None:
            ends = np.transpose(drawn_ends(binning, self.along, self.union))
            _, firsts, row = np.unique(ends, axis=0, return_index=True, return_inverse=True)
            binning = binning.select(firsts)
            sizes = np.array([np.median(sizes[row == n]) for n in range(len(firsts))])
        self.curves.append((binning, sizes, style))
        return sizes

    def finish(self, label: str, sizes: Sequence[Floats] = (), floor: float = 1.5) -> None:
        """With sizes, the scale is logarithmic, and a curve below the least over `floor` is left out."""
        shown = [size for each in sizes for size in each if size > 0]
        if shown:
            limits = min(shown) / floor, 1.5 * max(shown)
            self.curves = [curve for curve in self.curves if curve[1].max() > limits[0]]
        else:
            every = np.concatenate([[0], *(sizes for _, sizes, _ in self.curves)])
            margin = 0.05 * np.ptp(every) or 1
            limits = every.min() - margin, every.max() + margin
        if self.grid is None:
            self._on_axis(limits, log=bool(shown))
        else:
            self._on_grid(self.grid, np.tile(limits, (self.grid.shape[1], 1)), log=bool(shown))
        self.ax.set_ylabel(f"{'median ' * self.medians}{label} [%]")
        legend_above(self.ax)

    def _on_axis(self, limits: tuple[float, float], log: bool) -> None:
        own_axis(self.ax, self.union, self.along)
        for binning, sizes, style in self.curves:
            steps(self.ax, *drawn_ends(binning, self.along, self.union), sizes, **style)
        self.ax.set(yscale="log" if log else "linear", ylim=limits)
        if log:
            self.ax.yaxis.set_major_formatter("{x:g}")
            self.ax.yaxis.set_minor_formatter("")

    def _on_grid(self, grid: PanelGrid, limits: Floats, log: bool) -> None:
        grid.draw(self.ax, limits, log)
        low, high = grid.ends
        for binning, sizes, style in self.curves:
            bins = self.union.index(*binning.centres.T) - 1
            heights = grid.heights(bins, on_scale(sizes, limits[:1]), limits, log)
            order = np.lexsort((low[bins], grid.rows[bins]))
            steps(self.ax, low[bins][order], high[bins][order], heights[order], **style)


def plot_total_errors(ax: Axes, spectra: Mapping[str, Spectrum], colours: Colours = None) -> None:
    """Each method's total relative uncertainty."""
    axis, colours = _ErrorAxis(ax, spectra), colours or palette(spectra)
    drawn = [axis.add(s, s.errors, color=colours[name], label=plain(name)) for name, s in spectra.items()]
    axis.finish("total uncertainty", drawn)


def _sources(spectrum: Spectrum) -> list[tuple[str, Floats, str]]:
    """The largest first, each with its name, size and colour."""
    by_source = Covariances.of(spectrum.covariances).errors
    sources = [(SOURCES.get(name, name), errors) for name, errors in by_source.items()]
    sources += [(name, abs(shift)) for name, shift in spectrum.shifts.items()]
    coloured = [(name, size, shade) for (name, size), shade in zip(sources, cycle(FURTHER_COLOURS))]
    errors = spectrum.errors
    coloured.sort(key=lambda source: -np.median(np.nan_to_num(relative(source[1], errors))))
    if len(sources) <= len(FURTHER_COLOURS):  # then a source has one colour in every panel
        return coloured
    return [(name, size, shade) for (name, size, _), shade in zip(coloured, cycle(FURTHER_COLOURS))]


def plot_breakdown(ax: Axes, spectrum: Spectrum) -> None:
    """The relative uncertainty by source. What the total leaves out is dotted."""
    axis, sources = (
        _ErrorAxis(ax, {"": spectrum}),
        [source for source in _sources(spectrum) if source[1].any()],
    )
    highest = [axis.add(spectrum, spectrum.errors, color="black", lw=1.8, label="total")]
    for name, size, shade in sources[:MAX_SOURCES]:
        axis.add(spectrum, size, color=shade, lw=1.1, label=plain(name))
    if rest := [size for _, size, _ in sources[MAX_SOURCES:]]:
        axis.add(spectrum, np.linalg.norm(rest, axis=0), color="0.7", lw=1.1, label="others")
    if spectrum.apart:
        apart = errors_apart(spectrum)
        highest.append(axis.add(spectrum, apart, color="black", ls=":", label="simulation, apart"))
    axis.finish("uncertainty", highest, floor=20)


def errors_apart(spectrum: Spectrum) -> Floats:
    """Those that the total leaves out: in a projection, the simulation's statistics."""
    return np.asarray(np.linalg.norm(list(Covariances.of(spectrum.apart).errors.values()), axis=0))


def plot_sides(ax: Axes, spectrum: Spectrum, names: Collection[str] | None = None) -> None:
    """The signed change under these systematics, or all with two sides: solid for up, dashed for down."""
    axis, names = _ErrorAxis(ax, {"": spectrum}), spectrum.sides if names is None else names
    for name, _, shade in [source for source in _sources(spectrum) if source[0] in names][:MAX_SOURCES]:
        up, down = spectrum.sides[name]
        axis.add(spectrum, up, color=shade, lw=1.2, label=plain(name))
        axis.add(spectrum, down, color=shade, lw=1.2, ls="--")
    axis.add(spectrum, 0 * spectrum.values, color="0.4", lw=0.8)
    axis.finish("change")


def plot_map(ax: Axes, binning: Binning, shares: Floats, label: str) -> None:
    """A share between 0 and 1, such as the purity, over the plane of a two-dimensional binning."""
    colour_key(ax, plot_plane(ax, binning, shares, norm=Normalize(0, 1), cmap="viridis"), [0, 0.5, 1], label)


def plot_quality(ax: Axes, binning: Binning, shares: Mapping[str, Floats]) -> None:
    """Purity, stability and acceptance along the bins."""
    edges, width = bin_axis(ax, binning)[0], 1.5 if on_own_scale(binning) else 1
    gap = 0 if binning.continuous else (1 - CATEGORY_WIDTH) / 2
    for (name, values), shade in zip(shares.items(), FURTHER_COLOURS, strict=False):
        if np.isfinite(values).any():
            steps(ax, edges[:-1] + gap, edges[1:] - gap, values, color=shade, label=name, lw=width)
    highest = max(np.nan_to_num(values).max(initial=1) for values in shares.values())  # a weight may grow
    ax.set(ylim=(0, 1.02 * highest), ylabel="share")
    legend_above(ax)
    ax.yaxis.set_major_locator(FixedLocator(round_values(0, highest, log=False).tolist()))
