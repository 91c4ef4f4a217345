"""Semi-inclusive results as the field draws them: a matrix in x and Q², with z along each panel."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex

from ...measure.spectra.spectrum import Spectrum
from ...model.arrays import Floats, Integers
from ...model.binning import Binning
from ...model.species import ORDER, SPECIES
from ..style import FURTHER_COLOURS, REFERENCE_COLOUR, plain, scaled
from .bins import bin_text, inches_of, relative, segments, steps
from .compared import Compared, Series, limits_by_row, ratio_limits, side_by_side, spans_decades
from .grid import HEADING_SIZE, PanelGrid, heading_size
from .spectrum import is_density, model_of, value_label

MAX_COLUMNS, MAX_ROWS = 14, 12
MAX_SERIES = 8
MAX_MATRICES = 12
STRIP, GAP = 0.36, 1.0  # inches, for the headings of columns and rows, and between two matrices
BELOW = 0.28  # inches, for the numbers along the axis
# From the antiproton to the proton: cool for negative hadrons, and warm for positive ones.
SPECIES_COLOURS = dict(
    zip(ORDER, ("#1b2a6b", "#2ca089", "#3f90da", "#bd1f01", "#ffa90e", "#832db6"), strict=True)
)


def _numbers(binning: Binning, names: Sequence[str]) -> Integers:
    """For each row the number of its bin along these axes, rising."""
    own = binning.projected(names)
    corners = np.c_[own.lower, own.upper]
    if SPECIES in own.categories:  # π⁺, π⁻, K⁺ and so on
        codes = own.centres[:, own.names.index(SPECIES)]
        corners = np.c_[abs(codes), -codes, corners]
    return np.unique(corners, axis=0, return_inverse=True)[1]


@dataclass(frozen=True, eq=False)
class KinematicGrid(PanelGrid):
    """Panels with x rising to the right and Q² upwards. Their ranges stand once, above and beside them."""

    @cached_property
    def along(self) -> int:
        return next(axis for axis, name in enumerate(self.binning.names) if name not in ("x", "q2"))

    @cached_property
    def _places(self) -> Floats:
        column, row = (_numbers(self.binning, [name])[self._slices[0]] for name in ("x", "q2"))
        return np.array([column, row.max() - row], dtype=float)

    @property
    def every(self) -> int:
        return 1

    @property
    def _heading(self) -> float:
        return 0.04

    def _title(self, index: int) -> str:
        return ""

    def draw(self, ax: Axes, limits: Floats, log: bool) -> None:
        super().draw(ax, limits, log)
        columns, rows = self.shape
        width, height = inches_of(ax) / self.shape  # of a panel
        above, beside = scaled(STRIP) / height, scaled(STRIP) / width
        for column, text, size in self._headings("x", self._places[0], width):
            ax.text(column + 0.5, above / 2, text, ha="center", va="center", size=size)
        for row, text, size in self._headings("q2", self._places[1], height):
            ax.text(columns + beside / 2, -row - 0.5, text, ha="center", va="center", size=size, rotation=270)
        ax.set(xlim=(0, columns + beside), ylim=(-rows, above))

    def _headings(self, name: str, places: Floats, inches: float) -> list[tuple[float, str, float]]:
        """Those of the columns or rows, each with its place and its size, in two lines if one is too long."""
        places, panels = np.unique(places, return_index=True)
        texts = [plain(bin_text(self.binning, name, first)) for first in self._slices[0][panels]]
        if heading_size(texts, inches) < scaled(HEADING_SIZE):
            texts = [text.replace(" < ", "\n< ") for text in texts]
        size = heading_size(texts, inches)
        return [(place, text, size) for place, text in zip(places, texts, strict=True)]


class Roles(NamedTuple):
    """What becomes of the axes that do not make the panels."""

    colour: str | None  # the one whose bins stand side by side in each panel
    apart: list[str]  # those whose bins get a matrix each
    is_kinematic: bool  # whether x and Q² make the columns and the rows


def _count(binning: Binning, *names: str) -> int:
    return int(_numbers(binning, names).max()) + 1


def _roles(binning: Binning) -> Roles:
    """Species get the colours, unless a fourth axis such as p_T needs them."""
    names, along = binning.names, binning.names[PanelGrid(binning).along]
    rest = sorted(
        (name for name in names if name not in (along, "x", "q2")),
        key=lambda name: (_count(binning, name) == 1, name in binning.categories, name != SPECIES),
    )
    colour = next((name for name in rest if _count(binning, name) <= MAX_SERIES), None)
    apart = [name for name in rest if name != colour]
    is_kinematic = (
        {"x", "q2"} <= set(names) - {along}
        and _count(binning, "x") <= MAX_COLUMNS
        and _count(binning, "q2") <= MAX_ROWS
        and _count(binning, *apart) <= MAX_MATRICES
    )
    return Roles(colour, apart if is_kinematic else [], bool(is_kinematic))


def _groups(binning: Binning, names: Sequence[str]) -> list[Integers]:
    """The rows that share their bins along these axes."""
    numbers = _numbers(binning, names)
    return [np.flatnonzero(numbers == number) for number in range(numbers.max() + 1)]


class Scale(NamedTuple):
    limits: Floats  # of each row of panels
    log: bool = False
    baseline: float | None = None  # where a line runs across each panel


def _density_scale(grid: PanelGrid, bins: Integers, values: Floats, errors: Floats, model: Floats) -> Scale:
    """For values that are positive, and may fall by orders of magnitude."""
    typical = np.r_[np.where(values > 2 * errors, values, np.nan), model]
    log = spans_decades(typical)
    return Scale(limits_by_row(grid, np.r_[bins, bins], typical, log), log)


def _signed_scale(grid: PanelGrid, values: Floats, errors: Floats, model: Floats) -> Scale:
    """One for all rows, which holds zero and the model. A few wide bars must not flatten the others."""
    is_precise = errors <= np.quantile(errors, 0.8)
    ends = np.r_[0, model, (values - errors)[is_precise], (values + errors)[is_precise]]
    low, high = np.nanmin(ends), np.nanmax(ends)
    margin = 0.15 * (high - low) or 1
    return Scale(np.tile([low - margin, high + margin], (grid.shape[1], 1)), baseline=0)


@dataclass(frozen=True, eq=False)
class Matrix:
    """Some rows of a spectrum in one grid of panels. `matrices_of` makes them.

    Attributes:
        title: What these rows have in common, such as their species.
        grid: The panels, which all matrices of a spectrum share.
        series: The points in each colour.
        models: The lines that go with them.
        model_name: What the legend calls those.
        label: Of the values.
        scale: That of the values, which all matrices of a spectrum share too.
    """

    title: str
    grid: PanelGrid
    series: list[Series]
    models: list[Floats]
    model_name: str
    label: str
    scale: Scale

    @property
    def figure_size(self) -> tuple[int, float]:
        """How many fit across a report's page, and their height in inches."""
        if not isinstance(self.grid, KinematicGrid):
            return self.grid.figure_size
        columns, rows = self.grid.shape
        return 1 if columns > 3 or len(self.series) > 4 else 2, max(1.2 + 1.6 * rows, 3.8)

    def plot(self, ax: Axes) -> None:
        grid, (limits, log, baseline) = self.grid, self.scale
        low, high = grid.ends
        if baseline is not None:
            level = grid.heights(np.arange(len(low)), np.full(len(low), baseline), limits, log)
            segments(ax, np.floor(low), np.floor(low) + 1, level, level, color="0.75", lw=0.7)
        for series, model in zip(self.series, self.models, strict=True):
            order = np.lexsort((low[series.bins], grid.rows[series.bins]))
            bins = series.bins[order]
            steps(
                ax,
                low[bins],
                high[bins],
                grid.heights(bins, model[order], limits, log),
                color=series.colour,
                lw=0.8,
            )
        if np.isfinite(np.concatenate(self.models)).any():
            ax.plot([], [], color=REFERENCE_COLOUR, lw=0.8, label=plain(self.model_name))
        Compared(grid.binning, self.series, {}, self.label).on_grid(ax, grid, limits, log)
        if self.title and (legend := ax.get_legend()) is not None:  # above, it would run into the title
            legend.set_loc("upper left")
            legend.set_bbox_to_anchor((-0.05, -scaled(BELOW) / inches_of(ax)[1]))


def _colours(binning: Binning, name: str, firsts: list[int]) -> list[str]:
    if name not in binning.categories:
        return [to_hex(shade) for shade in mpl.colormaps["plasma"](np.linspace(0, 0.8, len(firsts)))]
    values = binning.centres[firsts, binning.names.index(name)]
    known = SPECIES_COLOURS if name == SPECIES else {}
    return [known.get(value, shade) for value, shade in zip(values, FURTHER_COLOURS, strict=False)]


def matrices_of(
    spectrum: Spectrum, prediction: Any = None, *, ratio: bool = False, **style: Any
) -> list[Matrix]:
    """Those that `plot_matrix` draws: one, or one for each species. A `ratio` is that to the line."""
    binning, values, errors = spectrum.binning, spectrum.values, spectrum.errors
    model_name, line = model_of(spectrum, prediction)
    colour, apart, is_kinematic = _roles(binning)

    of_panels = [name for name in binning.names if name not in (colour, *apart)]
    bins = _numbers(binning, of_panels)
    panels = binning.projected(of_panels).select(np.unique(bins, return_index=True)[1])
    grid = KinematicGrid(panels) if is_kinematic else PanelGrid(panels)

    label = value_label(spectrum)
    if ratio:
        values, errors = relative(values, line), relative(errors, abs(line))
        label, line = f"ratio to {plain(model_name)}", np.full(len(line), np.nan)
        scale = Scale(np.tile(ratio_limits(values, errors), (grid.shape[1], 1)), baseline=1)
    elif is_density(spectrum):
        scale = _density_scale(grid, bins, values, errors, line)
    else:
        scale = _signed_scale(grid, values, errors, line)

    groups = _groups(binning, [colour] if colour else [])
    firsts = [rows[0] for rows in groups]
    labels, colours = [style.get("label", spectrum.name) or "measured"], [style.get("color", "black")]
    if colour:
        labels, colours = (
            [bin_text(binning, colour, row) for row in firsts],
            _colours(binning, colour, firsts),
        )
    shares = side_by_side(len(groups))

    matrices = []
    for own in _groups(binning, apart):
        parts = [np.intersect1d(own, rows) for rows in groups]
        series = [
            Series(name, shade, bins[rows], values[rows], errors[rows], share)
            for name, shade, rows, share in zip(labels, colours, parts, shares, strict=True)
        ]
        title = ", ".join(bin_text(binning, name, own[0]) for name in apart)
        models = [line[rows] for rows in parts]
        matrices.append(Matrix(title, grid, series, models, model_name, label, scale))
    return matrices


def plot_matrix(ax: Axes, spectrum: Spectrum, prediction: Any = None, **style: Any) -> None:
    """A matrix of panels in x and Q², with z along each and the species side by side in colours.

    A fourth axis such as p_T takes the colours, and each species then gets a matrix, in the place of `ax`.
    Values that may have either sign, such as asymmetries, get one linear scale and a line at zero.

    Args:
        ax: Where to draw.
        spectrum: In bins, of any axes. Without x and Q², the others make the panels.
        prediction: A theory or one number per row, drawn as lines. By default the truth, or the simulation.
        **style: The `color` and `label` of the points, if no axis takes the colours.
    """
    matrices = matrices_of(spectrum, prediction, **style)
    if len(matrices) == 1:
        matrices[0].plot(ax)
        return
    ax.set_axis_off()
    rows = -(-len(matrices) // 2)
    cell = np.array([1 / 2, 1 / rows])
    gap = np.minimum(scaled(GAP) / inches_of(ax), cell / 2)
    for number, matrix in enumerate(matrices):
        corner = cell * [number % 2, rows - 1 - number // 2]
        matrix.plot(inset := ax.inset_axes((*(corner + gap / 2), *(cell - gap))))
        inset.set_title(plain(matrix.title), loc="left")
