"""Unfolded spectra and cross sections, their uncertainties and the quality of their bins."""

from collections.abc import Mapping
from functools import partial

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize

from ...measure.spectrum import Spectrum
from ...model.arrays import Floats
from ...model.binning import Binning
from ..style import FURTHER_COLOURS, axis_label, colour, plain, symbol
from .bins import bin_axis, legend_above, on_own_scale, points, relative

MAX_STEPS = 40
MAX_SOURCES = 7  # drawn by name; smaller ones are summed


def spectrum_label(spectrum: Spectrum) -> str:
    if spectrum.quantity in ("events", "reduced"):
        return "events per bin" if spectrum.quantity == "events" else r"$\sigma_r$"
    names = spectrum.binning.names
    order = f"$^{len(names)}$" if len(names) > 1 else ""
    level = r"$\sigma_\mathrm{Born}$" if spectrum.quantity == "born" else r"$\sigma$"
    unit = spectrum.unit.replace("^2", "$^2$")
    return f"d{order}{level}/{' '.join('d' + symbol(name) for name in names)} [{unit}]"


def _common_axis(ax: Axes, spectra: Mapping[str, Spectrum]) -> dict[str, tuple[Floats, Floats, Floats]]:
    """One axis for methods that may report different bins: each one's lower edges, centres, upper edges."""
    binnings = [spectrum.binning for spectrum in spectra.values()]
    boxes = np.unique(np.vstack([np.hstack([b.lower[:, ::-1], b.upper[:, ::-1]]) for b in binnings]), axis=0)
    lower, upper = (corner[:, ::-1] for corner in np.hsplit(boxes, 2))
    union = Binning(binnings[0].names, lower, upper)
    edges, centres = bin_axis(ax, union)
    places = {name: union.index(*spectrum.binning.centres.T) - 1 for name, spectrum in spectra.items()}
    return {name: (edges[place], centres[place], edges[place + 1]) for name, place in places.items()}


def _steps(ax: Axes, low: Floats, high: Floats, values: Floats, **style: object) -> None:
    """A step line that breaks where bins are missing."""
    gaps = np.where(np.append(low[1:] != high[:-1], True), np.nan, values)
    ax.plot(np.c_[low, high, high].ravel(), np.c_[values, values, gaps].ravel(), **style)  # type: ignore[arg-type]


def plot_spectra(ax: Axes, spectra: Mapping[str, Spectrum]) -> None:
    """Methods side by side against the truth or the simulation, with a ratio panel in the place of `ax`."""
    ax.set_axis_off()
    upper, lower = ax.inset_axes((0, 0.36, 1, 0.64)), ax.inset_axes((0, 0, 1, 0.33))
    places = _common_axis(upper, spectra)
    _common_axis(lower, spectra)
    widest = max(spectra, key=lambda name: len(spectra[name].values))
    reference_name = "simulation" if spectra[widest].truth is None else "true"
    reaches, ratios = [], []
    for number, (name, spectrum) in enumerate(spectra.items()):
        reference = spectrum.simulation if spectrum.truth is None else spectrum.truth
        low, _, high = places[name]
        if name == widest:
            _steps(upper, low, high, reference, color="0.3", lw=1, label=reference_name)
        share = 0.5 + 0.7 * ((number + 0.5) / len(spectra) - 0.5)
        at = low * (high / low) ** share if upper.get_xscale() == "log" else low + share * (high - low)
        style = {"color": colour(name), "ms": 3 if len(at) * len(spectra) > 30 else 4, "lw": 1}
        points(upper, at, spectrum.values, spectrum.errors, label=plain(name), **style)
        ratio, spread = relative(spectrum.values, reference), relative(spectrum.errors, abs(reference))
        points(lower, at, ratio, spread, **style)
        ratios.append((at, ratio, colour(name)))
        reaches += list((abs(ratio - 1) + spread)[np.isfinite(ratio)])
    shown = spectra[widest].simulation[spectra[widest].simulation > 0]
    if len(shown) and shown.max() > 30 * shown.min():
        upper.set(yscale="log", ylim=(shown.min() / 3, 3 * max(shown.max(), spectra[widest].values.max())))
    elif len(shown):
        upper.set_ylim(0, 1.3 * max(shown.max(), np.median(spectra[widest].values)))
    upper.set(xlabel="", ylabel=spectrum_label(spectra[widest]))
    upper.tick_params(which="both", labelbottom=False)
    legend_above(upper)
    reach = np.clip(1.3 * np.quantile(reaches or [1], 0.9), 0.01, 0.99)
    for at, ratio, shade in ratios:  # a point off the scale must not vanish
        for sign, marker in ((1, "^"), (-1, "v")):
            beyond = at[sign * (ratio - 1) > reach]
            lower.plot(beyond, np.full(len(beyond), 1 + 0.93 * sign * reach), marker, color=shade, ms=5)
    lower.axhline(1, color="0.3", lw=1)
    lower.set(ylim=(1 - reach, 1 + reach), ylabel=f"ratio to\n{reference_name}")


def plot_reduced(ax: Axes, spectrum: Spectrum) -> None:
    """σ_r against x, with each bin of Q² raised by a further factor of two."""
    binning = spectrum.binning
    x, q2 = (binning.names.index(name) for name in ("x", "q2"))
    rows = np.unique(binning.lower[:, q2])
    reference = spectrum.simulation if spectrum.truth is None else spectrum.truth
    for number, low in enumerate(rows):
        bins = np.flatnonzero(binning.lower[:, q2] == low)
        at, factor = spectrum.points[bins, x], 2.0**number
        shade = mpl.colormaps["viridis"](0.85 * number / max(len(rows) - 1, 1))
        ax.plot(at, reference[bins] * factor, color=shade, lw=0.8)
        points(
            ax, at, spectrum.values[bins] * factor, spectrum.errors[bins] * factor, color=shade, ms=4, lw=1
        )
        text = f"{float(f'{np.sqrt(low * binning.upper[bins[0], q2]):.2g}'):g}"
        place = at[0], max(spectrum.values[bins[0]], reference[bins[0]]) * factor
        ax.annotate(
            text, place, (-7, 0), textcoords="offset points", ha="right", va="center", size=9, color=shade
        )
    ax.set(xscale="log", yscale="log", xlabel="$x$", ylabel=r"$\sigma_r \times 2^i$")
    ax.set_xlim(spectrum.points[:, x].min() / 3, 1)
    line = "simulation" if spectrum.truth is None else "truth"
    ax.text(
        0.04,
        0.95,
        f"labels: $Q^2$ [GeV$^2$] of row $i$\nlines: {line}",
        transform=ax.transAxes,
        va="top",
        size=10,
    )


def _percent_axis(ax: Axes, totals: Floats, floor: float, label: str) -> None:
    if len(shown := totals[totals > 0]):
        ax.set(yscale="log", ylim=(shown.min() / floor, 1.5 * shown.max()))
    ax.yaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_minor_formatter("")
    ax.set_ylabel(label)
    legend_above(ax)


def _error_steps(
    ax: Axes, spectrum: Spectrum, at: tuple[Floats, ...], errors: Floats, **style: object
) -> Floats:
    """Relative errors in percent: of each bin or, if those would crowd the panel, the median of each row."""
    low, high, sizes = at[0], at[2], np.nan_to_num(100 * relative(errors, abs(spectrum.values)))
    if _crowded(spectrum):
        starts = np.flatnonzero(np.diff(spectrum.binning.lower[:, -1], prepend=np.nan))
        low, high = low[starts], np.maximum.reduceat(high, starts)
        sizes = np.array([np.median(row) for row in np.split(sizes, starts[1:])])
    _steps(ax, low, high, sizes, **style)
    return sizes


def _crowded(spectrum: Spectrum) -> bool:
    return spectrum.binning.ndim > 1 and len(spectrum.values) > MAX_STEPS


def plot_total_errors(ax: Axes, spectra: Mapping[str, Spectrum]) -> None:
    """Each method's total relative uncertainty."""
    drawn = [
        _error_steps(ax, spectra[name], at, spectra[name].errors, color=colour(name), label=plain(name))
        for name, at in _common_axis(ax, spectra).items()
    ]
    median = "median " * any(map(_crowded, spectra.values()))
    _percent_axis(ax, np.concatenate(drawn), 2, f"{median}total uncertainty [%]")


def plot_breakdown(ax: Axes, spectrum: Spectrum) -> None:
    """The relative uncertainty by source."""
    draw = partial(_error_steps, ax, spectrum, _common_axis(ax, {"": spectrum})[""])
    sources = [
        (name if name == "regularisation" else f"{name} stat.", np.sqrt(matrix.diagonal()))
        for name, matrix in spectrum.covariances.items()
    ] + [(name, abs(shift)) for name, shift in spectrum.shifts.items()]
    sources = [(name, size) for name, size in sources if size.any()]
    ranks = np.argsort([-np.median(np.nan_to_num(relative(size, spectrum.errors))) for _, size in sources])
    total = draw(spectrum.errors, color="black", lw=1.8, label="total")
    for index, shade in zip(sorted(ranks[:MAX_SOURCES]), FURTHER_COLOURS, strict=False):
        draw(sources[index][1], color=shade, lw=1.1, label=plain(sources[index][0]))
    if rest := [sources[index][1] for index in ranks[MAX_SOURCES:]]:
        draw(np.linalg.norm(rest, axis=0), color="0.7", lw=1.1, label="others")
    _percent_axis(ax, total, 20, "median " * _crowded(spectrum) + "uncertainty [%]")


def plot_map(ax: Axes, binning: Binning, shares: Floats, label: str) -> None:
    """A share between 0 and 1, such as the purity, over the plane of a two-dimensional binning."""
    corners = [
        [(a, b), (c, b), (c, d), (a, d)] for (a, b), (c, d) in zip(binning.lower, binning.upper, strict=True)
    ]
    cells = PolyCollection(
        corners, array=shares, norm=Normalize(0, 1), cmap="viridis", edgecolors="white", lw=0.4
    )
    ax.add_collection(cells)
    for which, name, edges in zip("xy", binning.names, binning.edges, strict=True):
        scale = "log" if edges[-1] > 20 * edges[0] > 0 else "linear"
        ax.set(**{f"{which}scale": scale, f"{which}lim": edges[[0, -1]], f"{which}label": axis_label(name)})
    ax.figure.colorbar(cells, ax=ax, label=label, pad=0.02)


def plot_quality(ax: Axes, binning: Binning, shares: Mapping[str, Floats]) -> None:
    """Purity, stability and acceptance along the bins."""
    edges = bin_axis(ax, binning)[0]
    for (name, values), shade in zip(shares.items(), FURTHER_COLOURS, strict=False):
        if np.isfinite(values).any():
            _steps(
                ax,
                edges[:-1],
                edges[1:],
                values,
                color=shade,
                label=name,
                lw=1.5 if on_own_scale(binning) else 1,
            )
    ax.set(ylim=(0, 1.02), ylabel="share of events")
    legend_above(ax)
    ax.set_yticks(np.linspace(0, 1, 6))
