"""What the report shows of each unbinned measurement."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from matplotlib.axes import Axes

from ...measure.unbinned.checks import Recovery
from ...results.result import Result
from ...results.summary import describe_unbinned
from ...support.files import safe_name
from ..plots import spectra, unbinned
from .drawing import Panel, ReportFigure


class UnbinnedSection(NamedTuple):
    description: str
    results: list[ReportFigure]
    checks: list[ReportFigure]
    notes: list[str]


def _panels(plot: Callable[[Axes, Any], Any], items: Mapping[str, Any]) -> list[Panel]:
    return [("", partial(_applied, plot, item)) for item in items.values()]


def _applied(plot: Callable[[Axes, Any], Any], item: Any, ax: Axes) -> None:
    plot(ax, item)


def _recovered(study: Recovery) -> str:
    return (
        f"The RMS of unfolded/true − 1 is {study.rms:.1%}, from {study.rms_before:.1%} before unfolding; "
        f"the furthest bin is {study.largest_pull:.1f} errors off."
    )


def unbinned_section(result: Result, name: str, colours: Mapping[str, str]) -> UnbinnedSection:
    outcome, stem = result.unbinned[name], f"{safe_name(name)}_unbinned"
    fit, weights, (method,) = outcome.refolded, outcome.weight_summary, result.analysis.methods_of(name)
    description = describe_unbinned(result, name)
    results = [
        ReportFigure(
            stem,
            "Spectra from the unfolded weights. The stored result gives any other bins.",
            _panels(
                lambda ax, spectrum: spectra.plot_spectra(ax, {method: spectrum}, colours), outcome.spectra
            ),
            height=4,
        ),
        ReportFigure(
            f"{stem}_errors",
            "Their uncertainties by source.",
            _panels(spectra.plot_breakdown, outcome.spectra),
        ),
    ]
    test = (
        ""
        if fit.p_value is None
        else f" In all observables together, χ²/ndf = {fit.chi2:.0f}/{fit.ndf:.0f}, p = {fit.p_value:.2g}."
    )
    checks = [
        ReportFigure(
            f"{stem}_refolded",
            f"The simulation against the data at the detector level, before and after reweighting.{test}",
            _panels(unbinned.plot_agreement, fit.marginals),
        ),
        ReportFigure(
            f"{stem}_weights",
            f"The factors that reweight the simulation. They leave {weights.effective_events:,.0f} effective "
            f"events of {weights.effective_events_before:,.0f}.",
            [("", partial(unbinned.plot_weights, summary=weights))],
        ),
    ]
    studies = {
        "closure": ("A part of the simulation with a tilted truth, unfolded with the rest.", outcome.closure),
        "generator": ("The second generator's events, unfolded with the first.", outcome.alternative),
    }
    for key, (caption, run) in studies.items() if result.analysis.studies else ():
        if (study := run()) is not None:
            panels = _panels(unbinned.plot_recovery, study.marginals)
            checks.append(ReportFigure(f"{stem}_{key}", f"{caption} {_recovered(study)}", panels))
    notes = [
        f"Of the sample {sample}, a random {share:.1%} is used; raise max_events for more."
        for sample, share in outcome.thinned.items()
    ]
    return UnbinnedSection(description, results, checks, notes)
