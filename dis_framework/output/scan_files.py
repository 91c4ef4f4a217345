"""What a scan writes beside the folders of its designs: the table of median errors, and the figure."""

from functools import partial
from pathlib import Path

from ..results.designs import DesignScan
from ..support.files import atomic
from .plots.designs import plot_designs
from .report.drawing import ReportFigure, as_pages

TABLE, FIGURE = "designs.txt", "designs.pdf"


def write_scan(scan: DesignScan, folder: Path) -> None:
    """Write the table, and a figure with a page for each measurement: both or neither."""
    pages = []
    for name in scan.measurements:
        errors = scan.errors(name)
        title = f"{name}: relative errors over those of {next(iter(errors.total))}"
        pages.append(ReportFigure(name, title, [(title, partial(plot_designs, errors=errors))], 1, 7.5))
    if not pages:  # a PDF needs one
        pages.append(ReportFigure("", "", [(str(scan), lambda ax: ax.set_axis_off())], 1))
    with atomic(folder / TABLE) as table, atomic(folder / FIGURE) as figure:
        table.write_text(f"{scan}\n", encoding="utf-8")
        figure.write_bytes(as_pages(pages))
