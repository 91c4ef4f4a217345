"""The report's figures of a measurement beside its predictions."""

from functools import partial

from ...results.beside import Beside
from ...results.summary import agreement_text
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
    if binning.ndim == 1:
        return [ReportFigure(stem, caption, [("", plot)], 2, 4.8)]
    grid = PanelGrid(binning)
    caption += grid.caption
    figures = [ReportFigure(stem, caption, [("", plot)], *grid.figure_size)]
    if len(beside.spectra) > 1:
        panels = [("", partial(plot, ratio=True))]
        figures.append(ReportFigure(f"{stem}-ratio", "The ratios.", panels, *grid.figure_size))
    return figures
