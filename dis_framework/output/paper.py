"""Figures for a paper: the report's own panels at a journal's width, under the experiment's label."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import mplhep
import numpy as np
from matplotlib import RcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text
from matplotlib.transforms import ScaledTranslation, blended_transform_factory
from pydantic import Field, model_validator

from ..measure.spectra.spectrum import Spectrum
from ..model.errors import InputError, require
from ..physics.theory import Prediction
from ..results.result import Result
from ..support.files import PathLike, atomic
from ..support.settings import Settings
from .legibility import fault_in
from .report.drawing import ReportFigure
from .report.published import published_figures
from .style import FONT_SIZE, plain, style_with
from .ticks import plain_ticks

# The widths of one column and of two, in mm. JHEP's page has a single column, and takes two narrow figures.
JOURNALS = {"prd": (86, 179), "prl": (86, 179), "plb": (88, 183), "epjc": (84, 174), "jhep": (75, 151)}
INCH = 25.4  # mm
MAX_HEIGHT = 210  # mm, which leaves a page room for the caption
PAPER_FONT_SIZE = 9.6  # points
LINE = 1.35 * PAPER_FONT_SIZE / 72  # inches
LUMINOSITY_UNITS = ((1e6, "ab"), (1e3, "fb"), (1, "pb"), (1e-3, "nb"))  # each with its size in pb⁻¹
FORMATS: dict[str, dict[str, Any]] = {".pdf": {"CreationDate": None}, ".svg": {"Date": None}, ".png": {}}
# What is taken from a style of mplhep. Its sizes are for a slide.
FONTS_AND_TICKS = re.compile(
    r"font\.(family|serif|sans-serif)|mathtext\.(?!default).*|.axis\.labellocation"
    r"|.tick\.(direction|top|right|minor\.visible)"
)
STAND_INS = {
    "font.family": "DejaVu Sans",
    "font.serif": "TeX Gyre Termes",
    "font.sans-serif": "TeX Gyre Heros",
}

Drawn = Result | Spectrum | Prediction


def _styles() -> dict[str, dict[str, Any]]:
    """Those of mplhep that set a whole figure's look and need no LaTeX, by name."""
    every = {name: getattr(mplhep.style, name) for name in mplhep.style.__all__}
    whole = {name: each for name, each in every.items() if isinstance(each, dict) and "font.size" in each}
    return {name: each for name, each in whole.items() if not each.get("text.usetex")}


def _look(style: str) -> dict[str, Any]:
    """A style's fonts and ticks, with stand-ins for fonts and signs that are missing."""
    given = RcParams(_styles()[style])  # which makes a list of each choice of fonts
    look: dict[str, Any] = {"font.family": ["sans-serif"], "font.serif": [], "font.sans-serif": []}
    look |= {key: value for key, value in given.items() if FONTS_AND_TICKS.fullmatch(key)}
    look |= {key: [*look[key], font] for key, font in STAND_INS.items()}
    return look | {"mathtext.fallback": "stix"}


class Illegible(InputError):
    """A figure's texts would be too small, overlap or leave the page."""


class Paper(Settings):
    """How a paper's figures look. The luminosity, √s and whether the data are real come from the result.

    Attributes:
        experiment: Its name, written in bold above each figure.
        preliminary: Whether to say so.
        style: One of mplhep's, such as "ROOT", "ATLAS", "CMS", "LHCb2" or "ALICE".
        journal: "prd", "prl", "plb", "epjc" or "jhep", for the widths of its columns.
        columns: 1 or 2. By default a figure takes one column, if it is legible there.
        width: In mm, in place of the journal's columns.

    Example:
        >>> samples = {"mc": {"simulate": {"events": 2000, "q2_min": 200}}}
        >>> bins = {"x": {"truth": {"x": [0.005, 0.03, 0.3]}}}
        >>> analysis = disfw.Analysis(beams="27.6x920", methods=["da"], samples=samples, measurements=bins)
        >>> result = disfw.run(analysis)
        >>> with disfw.Paper(experiment="H1", journal="epjc").figure("x.pdf", result) as ax:
        ...     _ = result["x", "da"].plot(ax)
    """

    experiment: Annotated[str, Field(max_length=100)] = ""
    preliminary: bool = False
    style: str = "ROOT"
    journal: str = "prd"
    columns: Literal[1, 2] | None = None
    width: Annotated[float, Field(ge=50, le=500)] | None = None

    @model_validator(mode="after")
    def _checked(self) -> Self:
        require("style", self.style, _styles())
        require("journal", self.journal.lower(), JOURNALS)
        if self.columns and self.width:
            raise InputError("give columns or a width, not both")
        return self

    @property
    def widths(self) -> Sequence[float]:
        """Those that a figure may take, in mm and rising."""
        both = JOURNALS[self.journal.lower()]
        if self.columns:
            return [both[self.columns - 1]]
        return [self.width] if self.width else both

    def write(
        self,
        result: Result,
        folder: PathLike,
        measurements: Sequence[str] | str = (),
        *,
        method: str | None = None,
        theory: Any = None,
    ) -> dict[Path, float]:
        """Write a PDF of each figure of a result, and return the files with their widths in mm.

        Args:
            result: What `run` or `load_result` gave.
            folder: Where the files go. Others there stay.
            measurements: By default all, and then the control plots too.
            method: By default what the report publishes.
            theory: Whatever `disfw.theory` takes, to draw in place of the model of `[cross_section]`.
        """
        names = [measurements] if isinstance(measurements, str) else measurements
        written, illegible = {}, []
        for figure in list(published_figures(result, names, method, theory)):
            for name, panel in figure.apart().items():
                try:
                    path = Path(folder, f"{name}.pdf")
                    written[path] = self._write_narrowest(panel, path, result)
                except Illegible as error:
                    illegible.append(str(error))
        if not written and not illegible:
            raise InputError("the result has nothing to draw")
        if illegible:
            raise InputError("\n".join([*illegible, f"The other {len(written)} figures are in {folder}"]))
        return written

    def _write_narrowest(self, figure: ReportFigure, path: Path, result: Result) -> float:
        """Write a figure of one panel, and return the width that it took."""
        ((title, plot),) = figure.panels
        height = min(INCH * figure.height * PAPER_FONT_SIZE / FONT_SIZE, MAX_HEIGHT)
        width, *wider = self.widths
        try:
            with self.figure(path, result, *figure.published, height=height) as ax:
                plot(ax)
                ax.set_title(plain(title), loc="left")
        except Illegible:
            if not wider:
                raise
            return self.model_copy(update={"columns": 2})._write_narrowest(figure, path, result)
        return width

    @contextmanager
    def figure(self, path: PathLike, *drawn: Drawn, height: float | None = None) -> Iterator[Axes]:
        """An Axes to draw on in a `with` block, at whose end the figure is labelled and saved.

        Args:
            path: A .pdf, .svg or .png file.
            *drawn: The results, spectra, published tables or theories whose numbers are drawn, for the label.
            height: In mm; by default that of a figure with a ratio panel.
        """
        suffix, width = Path(path).suffix.lower(), self.widths[0]
        require("format", suffix, FORMATS)
        if not drawn or not all(isinstance(each, Drawn) for each in drawn):
            raise InputError(
                "give the result, spectrum, table or theory that is drawn, as the label says if data are real"
            )
        results = [each for each in drawn if not isinstance(each, Prediction)]
        if height is not None and not 30 <= height <= 500:
            raise InputError(f"a figure's height is from 30 to 500 mm, not {height}")
        with style_with(_look(self.style), PAPER_FONT_SIZE):
            size = np.array([width, height or 90]) / INCH
            figure = Figure(tuple(size), dpi=300)
            # Plots fit their legends and labels to this Axes, so it starts small and the layout widens it.
            figure.subplots_adjust(0.75 / size[0], 0.55 / size[1], 1 - 0.1 / size[0], 1 - 0.5 / size[1])
            yield (ax := figure.add_subplot())
            plain_ticks(ax)
            top = 1 - self._label(ax, results) / size[1]
            ConstrainedLayoutEngine(rect=(0, 0, 1, top), w_pad=0.02, h_pad=0.02).execute(figure)
            if fault := fault_in(figure):
                raise Illegible(f"{path} is not legible at {width:g} mm, as {fault}; give a greater width")
            with atomic(path) as partial:
                figure.savefig(partial, metadata=FORMATS[suffix] | _accepted(results))

    def _label(self, ax: Axes, results: Sequence[Result | Spectrum]) -> float:
        """Write the label above the Axes, and return its height in inches."""
        figure, (width, height) = ax.figure, np.array(ax.figure.bbox.size) / ax.figure.dpi
        status = filter(None, [_status(results), "preliminary" * self.preliminary])
        above = blended_transform_factory(ax.transAxes, figure.transFigure)
        place: dict[str, Any] = {"transform": above, "in_layout": False}
        baseline = 1 - 0.8 * LINE / height
        name = figure.text(0, baseline, plain(self.experiment), weight="bold", **place)
        gap = 0.4 * PAPER_FONT_SIZE / 72 * bool(self.experiment)
        after = ScaledTranslation(_inches(name) + gap, 0, figure.dpi_scale_trans)
        words = figure.text(0, baseline, ", ".join(status).capitalize(), style="italic", **place)
        words.set_transform(words.get_transform() + after)
        right = figure.text(1, baseline, _conditions(results), ha="right", size="small", **place)
        if _inches(name) + _inches(words) + _inches(right) + 0.2 < ax.get_position().width * width:
            return LINE
        right.set_y(baseline - LINE / height)
        return 2 * LINE


def _inches(text: Text) -> float:
    return text.get_window_extent().width / text.figure.dpi


def _status(results: Sequence[Result | Spectrum]) -> str:
    """What the points are, unless all are real data."""
    kinds: list[str] = []
    for each in results:
        kinds += [each.data_label] if isinstance(each, Result) else sorted(each.simulated) or ["data"]
    return "" if set(kinds) == {"data"} else " and ".join(sorted(set(kinds), reverse=True))  # the data last


def _conditions(results: Sequence[Result | Spectrum]) -> str:
    """√s per nucleon, and the luminosity if there are data and it is known."""
    facts = dict.fromkeys(
        (_rounded(each.beams.centre_of_mass_energy), _luminosity(each)) for each in results if each.beams
    )
    with_luminosity = {energy for energy, luminosity in facts if luminosity}
    return "; ".join(
        rf"$\sqrt{{s}}$ = {energy} GeV{luminosity}"
        for energy, luminosity in facts
        if luminosity or energy not in with_luminosity
    )


def _luminosity(result: Result | Spectrum) -> str:
    if (
        isinstance(result, Spectrum)
        or (luminosity := result.luminosity) is None
        or not result.analysis.methods
    ):
        return ""
    size, unit = next((each for each in LUMINOSITY_UNITS if luminosity >= each[0]), LUMINOSITY_UNITS[-1])
    return f", {_rounded(luminosity / size)} {unit}$^{{-1}}$"


def _rounded(value: float) -> str:
    return np.format_float_positional(value, 3, fractional=False, trim="-")


def _accepted(results: Sequence[Result | Spectrum]) -> dict[str, str]:
    """What a file records of the checks that were overruled."""
    names: set[str] = set()
    for each in results:
        names |= {finding.name for finding in each.accepted} if isinstance(each, Result) else each.accepted
    return {"Title": f"Accepted findings: {', '.join(sorted(names))}"} if names else {}
