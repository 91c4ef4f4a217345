"""The report's figures that belong to no one measurement: resolutions, training and control plots."""

from collections.abc import Collection, Iterator, Mapping
from functools import partial

import numpy as np

from ...methods.quantities import KINEMATIC
from ...results.result import Result
from ...results.summary import label_of
from ...support.files import safe_name
from ..plots import reconstruction
from ..plots.training import plot_loss
from .drawing import Panel, ReportFigure

CHI2 = (
    " Each χ² has the statistical errors of the data, the simulation and the backgrounds, and no"
    " systematics; its thinly filled bins count as one. It is no verdict, as this simulation need not have"
    " the data's physics."
)


def method_figures(result: Result, colours: Mapping[str, str]) -> Iterator[ReportFigure]:
    methods = result.analysis.labels
    found = {name: {method: result.resolution(method, name) for method in methods} for name in KINEMATIC}
    plot = partial(reconstruction.plot_resolution, colours=colours)
    panels: list[Panel] = [
        ("", partial(plot, resolutions=found[name], name=name, what=what))
        for what in ("width", "bias")
        for name in found
    ]
    caption = "The resolution is half the 16–84% range of measured/true, and the bias is its median less one."
    yield ReportFigure("resolution", caption, panels)
    panels = [
        (method, partial(reconstruction.plot_migration, resolution=found[name][method], name=name))
        for method in methods
        for name in found
    ]
    caption = "Measured against true, each true value scaled to its peak. The shades span three decades."
    yield ReportFigure("measured-against-true", caption, panels, height=3)
    if panels := [(name, partial(plot_loss, history=h)) for name, h in result.histories.items() if h]:
        yield ReportFigure("training", "Training, on events that fill no other figure.", panels)


def control_figures(result: Result, method: str, *, chi2: bool = True) -> Iterator[tuple[str, ReportFigure]]:
    """Each with a heading. Pseudo-data agree with their simulation, so they get only what was asked for."""
    cuts = result.analysis.cut_names(method) if result.analysis.controls else []
    for without in [None, *cuts]:
        name = "control" if without is None else f"control-without-{safe_name(without)}"
        yield from _control_figure(result, name, method, without, chi2=chi2)


def every_control_figure(result: Result, leading: str) -> Iterator[tuple[str, ReportFigure]]:
    """All of the leading method's. The others get what they reconstruct, and what was asked for."""
    yield from control_figures(result, leading)
    own = {*KINEMATIC, *result.analysis.controls}
    for method in result.analysis.labels:
        if method != leading:
            yield from _control_figure(result, f"control-with-{safe_name(method)}", method, only=own)


def _control_figure(
    result: Result,
    name: str,
    method: str,
    without: str | None = None,
    only: Collection[str] | None = None,
    chi2: bool = True,
) -> Iterator[tuple[str, ReportFigure]]:
    """One figure, or none if there is nothing to show."""
    analysis = result.analysis
    if result.is_pseudo_data and not analysis.controls:
        return
    controls = {
        key: control
        for key, control in result.controls(method, without).items()
        if key in analysis.controls or not (result.is_pseudo_data or control.is_empty)
        if only is None or key in only
    }
    limits = [end for key, cut in analysis.cuts(method) if key == without for end in cut if np.isfinite(end)]
    chi2 = chi2 and analysis.projection is None
    plot = partial(
        reconstruction.plot_control, label=result.data_label, chi2=chi2, quantities=result.quantities
    )
    panels: list[Panel] = [
        ("", partial(plot, **control._asdict(), cuts=limits if key == without else ()))
        for key, control in controls.items()
    ]
    heading = "After all cuts" if without is None else f"Without the cut on {label_of(result, without)}"
    heading += f", with {method}"
    caption = f"{heading}. In the ratio, the grey band has the simulation's statistics"
    caption += " too." if any(control.band is not None for control in controls.values()) else "."
    caption += " Dashed lines mark the cut." * (without in controls)
    caption += " The simulation is scaled to the data." * (not result.is_absolute)
    caption += " The simulation is shown with its corrections." * bool(analysis.corrections)
    caption += " Triangles lie off the scale." + CHI2 * chi2
    if panels:
        names = [f"{name}-{safe_name(key)}" for key in controls]
        yield heading, ReportFigure(name, caption, panels, height=4, names=names)
