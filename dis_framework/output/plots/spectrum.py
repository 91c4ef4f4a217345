"""One spectrum on its own, and the classic figure of σ_r against Q² for each x."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes

from ...config.modulations import standard_form
from ...measure.spectra.comparison import predicted, theory_band
from ...measure.spectra.fitting import checked_spectra
from ...measure.spectra.marginals import DENSITIES, divided_by
from ...measure.spectra.rows import row_text
from ...measure.spectra.spectrum import Spectrum
from ...model.arrays import Floats
from ...model.binning import Binning
from ...model.errors import InputError
from ...model.quantity import Quantity
from ...physics.theory import Prediction
from ...support.plotting import draw
from ..style import FURTHER_COLOURS, REFERENCE_COLOUR, axis_label, plain, scaled, symbol, with_unit
from .bins import BAND, BAND_LABEL, boxes, drawn_ends, is_category, legend_above, own_axis, steps
from .labels import label_beside

SYMBOLS = {"reduced": r"$\sigma_r$", "f2": "$F_2$", "fl": "$F_L$", "g1": "$g_1$", "nuclear ratio": "$R_{eA}$"}
DIFFERENTIATED = {"born": r"$\sigma_\mathrm{Born}$", "multiplicity": "$n$"}  # in the others it is σ
NORMALISATIONS = {"normalised": r"(1/$\sigma$) ", "multiplicity": "1/$N$ "}
WEIGHTED = ("events", "multiplicity", *DENSITIES)  # the quantities that are sums of the weight
RATIOS = ("ratio", "nuclear ratio")
MAX_LEGEND = 10
MAX_LINES = 30
ELSEWHERE = "at another $x$ of its bin"
SAME_X = 0.02  # in ln x: published tables round it


def _amplitude_symbol(name: str) -> str | None:
    """Such as A_UT^sin(φ − φ_S), for the modulations of the cross section."""
    if (form := standard_form(name)) is None:
        return "$A_1$" if name == "A1" else None
    term, angles = form.replace("*", "").replace("_s", "_S").replace("_r", "_R").split()
    angles = re.sub(r"sin|cos|phi|theta", r"\\\g<0>", angles)
    return f"$A_{{{term}}}$" if angles == "1" else f"$A_{{{term}}}^{{{angles}}}$"


def _as_factor(quantity: Quantity) -> str:
    """Its symbol, in brackets if that is a formula, as in d(1 - thrust)."""
    is_compound = not quantity.tex and re.search(r"[-+*/]", quantity.label)
    return f"({symbol(quantity)})" if is_compound else symbol(quantity)


def value_label(spectrum: Spectrum) -> str:
    """What a spectrum's values are, with their unit, for an axis."""
    if spectrum.quantity == "asymmetry" and (amplitude := _amplitude_symbol(spectrum.name)):
        return amplitude
    weighted = "weighted " * (bool(spectrum.weight) and spectrum.quantity in WEIGHTED)
    if spectrum.quantity not in (*DENSITIES, "multiplicity"):
        heading = Quantity(spectrum.quantity, spectrum.quantity)  # a table's may be in TeX
        return with_unit(weighted + (SYMBOLS.get(spectrum.quantity) or symbol(heading)), spectrum.unit)
    axes = [_as_factor(spectrum.binning.quantity(name)) for name in divided_by(spectrum)]
    text = DIFFERENTIATED.get(spectrum.quantity, r"$\sigma$")
    if axes:
        order = f"$^{len(axes)}$" * (len(axes) > 1)
        text = f"d{order}{text}/{' '.join('d' + axis for axis in axes)}"
    return with_unit(weighted + NORMALISATIONS.get(spectrum.quantity, "") + text, spectrum.unit)


def is_density(spectrum: Spectrum) -> bool:
    """Whether its values are positive by nature, and may fall by orders of magnitude."""
    return spectrum.quantity in WEIGHTED and not (spectrum.weight and (spectrum.values < 0).any())


def model_of(spectrum: Spectrum, prediction: Any = None) -> tuple[str, Floats]:
    """The name and the values of the line that goes with its points."""
    if prediction is not None:
        return str(getattr(prediction, "name", "prediction")), predicted(spectrum, prediction)
    if spectrum.truth is None:
        return "simulation", spectrum.simulation
    return "injected" if spectrum.quantity in ("asymmetry", "g1") else "truth", spectrum.truth


def bins_of(spectrum: Spectrum) -> Binning:
    """The bin of each row, also where arithmetic on σ_r has left only its points."""
    cells, binning = spectrum.cells, spectrum.binning
    if cells is None or cells.names != binning.names or binning.sizes.any():
        return binning
    rows = cells.index(*spectrum.points.T) - 1
    is_one_each = len(set(rows) & set(range(len(cells)))) == len(rows)
    return cells.select(rows) if is_one_each else binning


def band_of(spectrum: Spectrum, prediction: Any) -> Floats | None:
    """The edges of a prediction's PDF uncertainty, if it has one."""
    has_band = isinstance(prediction, Prediction) and prediction.has_band
    return theory_band(spectrum, prediction).edges if has_band else None


def _scale(values: Floats, span: float) -> str:
    return "log" if values.max() > span * values.min() > 0 else "linear"


def _marks(ax: Axes, spectrum: Spectrum, rows: Any, at: Floats, factor: Any = 1.0, **style: Any) -> Any:
    """Total errors as bars, with the statistical part marked on them. It returns their colour."""
    size = scaled(4 if len(spectrum.values) <= 60 else 2.5)
    values, style = spectrum.values[rows] * factor, {"fmt": "o", "ms": size, "lw": 0.9, **style}
    shade = ax.errorbar(at, values, spectrum.errors[rows] * factor, **style).lines[0].get_color()
    inner = spectrum.statistical_errors[rows] * factor
    ax.errorbar(at, values, inner, fmt="none", color=shade, lw=0, capsize=size / 2, capthick=0.7)
    return shade


def plot_spectrum(ax: Axes, spectrum: Spectrum, prediction: Any = None, **style: Any) -> None:
    """Values against one axis: a colour for each bin of the others.

    Args:
        ax: Where to draw.
        spectrum: Any.
        prediction: A theory or one number per row. By default the truth or the simulation is drawn.
        **style: For matplotlib's `errorbar`.

    Example:
        >>> from matplotlib.figure import Figure
        >>> from dis_framework.output.plots.spectrum import plot_spectrum
        >>> plot_spectrum(Figure().add_subplot(), disfw.Spectrum.at_points({"x": [0.1]}, [0.4], 0.01))
    """
    binning, band = bins_of(spectrum), band_of(spectrum, prediction)
    line_name, line = model_of(spectrum, prediction)
    sizes, name = spectrum.extent.sizes, style.pop("label", spectrum.name)
    in_bins = sizes.all() and np.isfinite(sizes).all()
    if not binning.ndim:  # one value, which stands at a nameless category
        binning = binning.with_category("", [0])
        spectrum = replace(spectrum, binning=binning, points=binning.centres)
    varying = [axis for axis in range(binning.ndim) if np.ptp(binning.lower[:, axis])] or [0]
    along = max(varying, key=lambda axis: (axis in binning.continuous, binning.names[axis] == "x"))
    others = [axis for axis in varying if axis != along]
    # Rounded to what a legend tells apart.
    places = np.char.mod("%.4g", binning.lower[:, others]).astype(float)
    _, firsts, series = np.unique(places, axis=0, return_index=True, return_inverse=True)
    if len(firsts) == len(series) and not binning.categories:  # no two rows share a place on the other axes
        others, firsts, series = [], firsts[:1], np.zeros_like(series)
    rest = binning.projected([binning.names[axis] for axis in others])
    low, high = drawn_ends(binning, along)
    at = (low + high) / 2 if is_category(binning, along) else spectrum.points[:, along]
    has_widths = in_bins and not is_category(binning, along)
    for number, first in enumerate(firsts):
        rows = np.flatnonzero(series == number)
        rows = rows[np.argsort(at[rows])]
        own: dict[str, Any] = {"label": plain(name)}
        if others:
            shade: Any = mpl.colormaps["viridis"](0.9 * number / (len(firsts) - 1))
            listed_here = number % -(-len(firsts) // MAX_LEGEND) == 0
            own = {
                "color": shade,
                "label": plain(row_text(rest, first, labelled=True)) if listed_here else None,
            }
        widths = {"xerr": abs(np.array([low, high]) - at)[:, rows]} if has_widths else {}
        shade = _marks(ax, spectrum, rows, at[rows], **own | widths | style)
        if np.isfinite(line[rows]).any():
            shade = shade if others else REFERENCE_COLOUR
            if in_bins or is_category(binning, along):
                steps(ax, low[rows], high[rows], line[rows], color=shade, lw=1)
            else:  # a line through one point would not show
                ax.plot(
                    at[rows], line[rows], color=shade, lw=1, marker="_" if len(rows) == 1 else None, ms=12
                )
            if band is not None and in_bins:
                boxes(ax, low[rows], high[rows], band[:, rows])
            elif band is not None:
                ax.fill_between(at[rows], *band[:, rows], **BAND)
    if band is not None:
        ax.fill_between([], [], label=BAND_LABEL, **BAND)
    if np.isfinite(line).any():
        ax.plot([], [], color=REFERENCE_COLOUR, lw=1, label=plain(line_name))
    axis = binning.quantities[along]
    ax.set(xlabel=axis_label(axis), ylabel=value_label(spectrum))
    if is_category(binning, along):
        own_axis(ax, binning, along)
    else:
        ax.set_xscale(_scale(np.r_[low, high] if in_bins else at, 10))
    if binning.names == ("",):
        ax.set_xticks([])
    positive = spectrum.values[spectrum.values > 0]
    if is_density(spectrum) and len(positive):
        ax.set_yscale(_scale(positive, 30))
    legend_above(ax)


def plot_scaling(
    spectra: Spectrum | Sequence[Spectrum] | Mapping[str, Spectrum],
    theory: Prediction | None = None,
    *,
    x: Sequence[float] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The classic figure: σ_r against Q² for each x, each raised above the next by a further factor of two.

    Args:
        spectra: Reduced cross sections, F₂ or ratios of them, by the names for the legend or with their own.
        theory: Drawn as a line for each x and each set of beams.
        x: The values of x to show. By default it is every bin of x, or a table's values that have three
            or more points, thinned to 30.
        ax: Where to draw; by default a new figure.

    A point whose x is not its row's is open, and has a piece of the theory at its own x.

    Example:
        >>> from matplotlib.figure import Figure
        >>> data = disfw.Spectrum.at_points({"x": 0.01, "q2": [10, 100]}, [0.6, 0.8], 0.02, quantity="f2")
        >>> disfw.plot_scaling(data, ax=Figure().add_subplot()).get_xscale()
        'log'
    """
    if isinstance(spectra, Mapping):
        named = list(spectra.items())
    else:
        named = [(each.name or str(each.beams or ""), each) for each in checked_spectra(spectra)]
    kinds = {each.quantity for _, each in named}
    are_ratios = kinds <= set(RATIOS) and all(_is_at_x_and_q2(each) for _, each in named)
    if len(kinds) != 1 or not (kinds <= {"reduced", "f2", "sigma"} or are_ratios):
        listed = ", ".join(sorted(kinds))
        raise InputError(f"this figure is of reduced cross sections, F₂ or their ratios, not {listed}")
    return draw("spectrum:_scaling", ax, named, theory, x, size=(8, 10))


def _is_at_x_and_q2(spectrum: Spectrum) -> bool:
    return set(spectrum.binning.names) == {"x", "q2"} and not spectrum.extent.sizes.any()


def _usual_x(x: Floats) -> float:
    """The value that most of these share, or of several such the middle one."""
    neighbours = (abs(np.log(x[:, None] / x)) <= SAME_X).sum(axis=1)
    return float(np.quantile(x[neighbours == neighbours.max()], 0.5, method="lower"))


def _columns_of_x(spectrum: Spectrum) -> Floats:
    """The x of each point's row. A bin of x makes one row, though a limit in y moves some of its points."""
    at, binning = spectrum.at("x"), bins_of(spectrum).projected(["x"])
    edges = np.c_[binning.lower, binning.upper]
    column = np.unique(edges, axis=0, return_inverse=True)[1]
    return np.array([_usual_x(at[column == number]) for number in range(column.max() + 1)])[column]


def _scaling(
    ax: Axes, named: list[tuple[str, Spectrum]], theory: Prediction | None, x: Sequence[float] | None
) -> None:
    columns = [_columns_of_x(spectrum) for _, spectrum in named]
    if x is None:
        every = np.sort(np.concatenate(columns))
        groups = np.split(every, np.flatnonzero(np.diff(np.log(every)) > SAME_X) + 1)
        if not all(bins_of(spectrum).sizes.all() for _, spectrum in named):
            groups = [group for group in groups if len(group) >= 3] or groups
        x = [float(np.median(group)) for group in groups[:: -(-len(groups) // MAX_LINES)]]
    shown = np.sort(np.asarray(x, dtype=np.float64))[::-1]
    ends, has_moved = np.zeros((len(shown), 2)), False
    styles = zip(cycle(("black", *FURTHER_COLOURS[::2], *FURTHER_COLOURS[1::2])), cycle("os^Dv"))
    for (name, spectrum), column, (shade, marker) in zip(named, columns, styles, strict=False):
        distances = abs(np.log(column[:, None] / shown))
        step, near, q2 = distances.argmin(axis=1), distances.min(axis=1) <= SAME_X, spectrum.at("q2")
        moved = near & (abs(np.log(spectrum.at("x") / column)) > SAME_X)
        marks = partial(_marks, ax, spectrum, color=shade, fmt=marker)
        in_row = near & ~moved
        marks(in_row, q2[in_row], 2.0 ** step[in_row], label=plain(name))
        if moved.any():
            marks(moved, q2[moved], 2.0 ** step[moved], mfc="white", label=None if has_moved else ELSEWHERE)
            has_moved = True
        for index in np.unique(step[near]):
            rows = np.flatnonzero(near & (step == index))
            rows = rows[np.argsort(q2[rows])]
            # The label goes beside the last points, of which one may be far off.
            ends[index] = max(tuple(ends[index]), (q2[rows[-1]], np.median(spectrum.values[rows[-3:]])))
            if theory is not None:
                # A curve through points of different x would show their dependence on x as one on Q².
                for own in filter(len, [rows[in_row[rows]], *rows[moved[rows], None]]):
                    _theory_line(ax, _along_q2(spectrum.select(own)), theory, 2.0**index, shade)
    if not ends.any():
        raise InputError(f"no point has x near {', '.join(f'{value:g}' for value in shown)}")
    if theory is not None:
        ax.plot([], [], color=REFERENCE_COLOUR, lw=1, label=plain(theory.name))
        if theory.has_band:
            ax.fill_between([], [], label=BAND_LABEL, **BAND)
    ax.set(
        xscale="log", yscale="log", xlabel="$Q^2$ [GeV²]", ylabel=value_label(named[0][1]) + r" $\times\ 2^i$"
    )
    legend_above(ax)
    labelled = np.flatnonzero(ends[:, 0])
    label_beside(ax, {f"x = {shown[i]:.2g}, i = {i}": ends[i] * [1, 2.0**i] for i in labelled})


def _theory_line(ax: Axes, line: Spectrum, theory: Prediction, factor: float, shade: str) -> None:
    ax.plot(line.at("q2"), factor * predicted(line, theory), color=shade, lw=0.7, alpha=0.7)
    if (band := band_of(line, theory)) is not None:
        ax.fill_between(line.at("q2"), *factor * band, **BAND)


def _along_q2(spectrum: Spectrum) -> Spectrum:
    """Many points through a spectrum's own and a little beyond, at which to draw a theory."""
    q2 = spectrum.at("q2")
    scales = np.union1d(np.geomspace(q2[0] / 1.15, q2[-1] * 1.15, 40), q2)
    points = {"x": np.exp(np.interp(np.log(scales), np.log(q2), np.log(spectrum.at("x")))), "q2": scales}
    facts = {name: getattr(spectrum, name) for name in ("quantity", "beams", "current")}
    return Spectrum.at_points(points, np.ones(len(scales)), 0.0, **facts)
