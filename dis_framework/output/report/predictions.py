"""The report's figures of a measurement beside its predictions."""

from dataclasses import replace
from functools import partial

from ...config.predictions import TRUTH_LABEL
from ...results.beside import Beside
from ...results.result import Result
from ...results.summary import agreement_text, with_predictions
from ...support.files import safe_name
from ..plots.grid import PanelGrid
from ..plots.spectra import plot_beside
from .drawing import ReportFigure
from .figures import MARKS


def beside_figures(name: str, beside: Beside) -> list[ReportFigure]:
    """The values and their ratios: in one figure for one axis, and in two grids for more."""
    plot = partial(plot_beside, spectra=beside.spectra, measured=beside.tables, bands=beside.bands)
    stem, caption = f"{safe_name(name)}-predictions", MARKS
    if fits := [f"{label} {agreement_text(fit)}" for label, fit in beside.comparisons.items()]:
        caption += f" Against {beside.reference}, with the whole covariance of both: {'; '.join(fits)}."
    binning = beside.spectra[beside.reference].binning
    figure = partial(
        ReportFigure, published=[beside.spectra[t] for t in beside.tables if t in beside.spectra]
    )
    if binning.ndim == 1:
        return [figure(stem, caption, [("", plot)], 2, 4.8)]
    grid = PanelGrid(binning)
    caption += grid.caption
    figures = [figure(stem, caption, [("", plot)], *grid.figure_size)]
    if len(beside.spectra) > 1:
        panels = [("", partial(plot, ratio=True))]
        figures.append(figure(f"{stem}-ratio", "The ratios.", panels, *grid.figure_size))
    return figures


def named_predictions(result: Result) -> dict[str, Beside]:
    """Each measurement beside its predictions. With no methods, the truth has the name of its sample."""
    besides, name = with_predictions(result), " + ".join(result.analysis.named("simulation"))
    if result.analysis.methods or any(name in each.spectra for each in besides.values()):
        return besides
    return {key: renamed(each, TRUTH_LABEL, name) for key, each in besides.items()}


def renamed(beside: Beside, old: str, new: str) -> Beside:
    """The same spectra, with another label for one."""
    spectra = {new if label == old else label: each for label, each in beside.spectra.items()}
    comparisons = {new if label == old else label: each for label, each in beside.comparisons.items()}
    return replace(beside, spectra=spectra, comparisons=comparisons)
