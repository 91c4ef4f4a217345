"""Which of the report's figures a paper shows. There the points are black, whichever method serves them."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from ...model.errors import InputError, require
from ...plugin.theories import theory as named_theory
from ...results.result import Result
from ...support.files import safe_name
from ..plots.spectra import plot_spectra
from .asymmetries import asymmetry_figures
from .drawing import ReportFigure
from .event_figures import control_figures
from .figures import Published
from .predictions import beside_figures, named_predictions, renamed


def published_figures(
    result: Result, names: Sequence[str], method: str | None, theory: Any
) -> Iterator[ReportFigure]:
    """See `Paper.write`."""
    result.require_passed()
    analysis, colours = result.analysis, {result.data_label: "black"}
    for name in names:
        require("measurement", name, analysis.all_measurements)
        if name in analysis.measurements:
            result.leading(name)  # which refuses one that has no bin to report
    if method is not None:
        require("method", method, analysis.labels)
    other = None if theory is None else named_theory(theory)
    wanted = names or analysis.all_measurements
    chosen = [(name, label) for name, label in result.chosen(method) if name in wanted and analysis.methods]
    shown = [Published(result, name, colours, label, other) for name, label in chosen]
    if other is not None and all(each.predicted is None for each in shown):
        raise InputError(f"{other.name} predicts none of these measurements")
    for each in shown:
        yield from asymmetry_figures(each)
        yield from each.results()
    for name, beside in named_predictions(result).items():
        if name in wanted and method in (None, result.leading(name)):
            yield from beside_figures(name, renamed(beside, result.leading(name), result.data_label))
    for name in (name for name in result.chosen_unbinned(method) if name in wanted):
        for key, spectrum in result.unbinned[name].spectra.items():
            plot = partial(plot_spectra, spectra={result.data_label: spectrum}, colours=colours)
            yield ReportFigure(f"{safe_name(name)}-{safe_name(key)}", "", [("", plot)], height=4.8)
    if analysis.methods and not names:
        leading = method or next((each.method for each in shown), analysis.labels[0])
        yield from (figure for _, figure in control_figures(result, leading, chi2=False))
