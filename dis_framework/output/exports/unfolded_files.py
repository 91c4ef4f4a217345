"""An unfolded result as CSV tables and a PDF of plots."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from ...measure.binned.unfolded import Unfolded
from ...model.arrays import Floats
from ...support.files import atomic
from ...support.lock import locked
from ...support.tables import write_csv
from ..plots import unfolding as plots
from ..style import house_style

Page = Callable[[Axes], None]


def paths_in(folder: Path) -> list[Path]:
    return [folder / name for name in ("unfolded.csv", "covariance.csv", "plots.pdf")]


def write_unfolded(result: Unfolded, folder: Path, more_pages: Iterable[Page] = ()) -> list[Path]:
    """Write unfolded.csv, covariance.csv and plots.pdf: all three, or none."""
    paths = paths_in(folder)
    columns = _columns(result)
    with locked(folder), ExitStack() as stack:
        table, covariance, pdf = (stack.enter_context(atomic(path)) for path in paths)
        write_csv(table, [list(columns), *zip(*(c.tolist() for c in columns.values()), strict=True)])
        write_csv(covariance, result.covariance.tolist())
        with house_style(), PdfPages(pdf) as pages:
            for page in [*_pages(result), *more_pages]:
                figure = Figure(figsize=(6, 4.5), layout="constrained")
                page(figure.add_subplot())
                if result.notes and not pages.get_pagecount():
                    figure.supxlabel(fill(" ".join(result.notes), 100), size="x-small")
                pages.savefig(figure)
    return paths


def _columns(result: Unfolded) -> dict[str, Any]:
    binning = result.binning
    columns: dict[str, Any] = {"bin": result.columns}
    for name, low, high in zip(binning.names, binning.lower.T, binning.upper.T, strict=True):
        columns |= {f"{name}_low": low, f"{name}_high": high}
    errors: dict[str, Floats] = {name: np.sqrt(variances) for name, variances in result.variances.items()}
    return (
        columns
        | {"value": result.values, "error": result.errors}
        | {f"error_{name}": error for name, error in errors.items() if name not in result.shifts}
        | {f"shift_{name}": shift for name, shift in result.shifts.items()}
        | {"global_correlation": result.global_correlations, "efficiency": result.response.efficiency[1:-1]}
    )


def _pages(result: Unfolded) -> list[Page]:
    simulation = result.response.generated[1:-1]
    known = np.isfinite(result.values)
    scaled = simulation * result.values[known].sum() / simulation[known].sum()
    of_result = [
        plots.plot_refolded,
        plots.plot_errors,
        plots.plot_correlation,
        plots.plot_global_correlations,
        plots.plot_influence,
    ]
    if result.scan:
        of_result.append(plots.plot_lcurve)
    return [
        partial(plots.plot_unfolded, result=result, truth=scaled, truth_label="simulation, scaled"),
        partial(plots.plot_response, response=result.response),
        *(partial(plot, result=result) for plot in of_result),
    ]
