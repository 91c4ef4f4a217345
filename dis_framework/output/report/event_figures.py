"""The report's figures that belong to no one measurement: resolutions, training and control plots."""

from collections.abc import Iterator, Mapping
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


def control_figures(result: Result, method: str) -> Iterator[tuple[str, ReportFigure]]:
    """Each with a heading. Pseudo-data agree with their simulation, so they get only what was asked for."""
    analysis = result.analysis
    simulated = all(record.has_truth for record in result.with_role("data"))
    label = "expected" if analysis.projection else "pseudo-data" if simulated else "data"
    for without in [None, *(analysis.cut_names(method) if analysis.controls else [])]:
        limits = [
            end for name, cut in analysis.cuts(method) if name == without for end in cut if np.isfinite(end)
        ]
        controls = {
            name: control
            for name, control in result.controls(method, without).items()
            if name in analysis.controls or not (result.is_pseudo_data or control.is_empty)
        }
        plot = partial(reconstruction.plot_control, label=label, chi2=analysis.projection is None)
        panels: list[Panel] = [
            ("", partial(plot, **control._asdict(), cuts=limits if name == without else ()))
            for name, control in controls.items()
        ]
        heading = "After all cuts" if without is None else f"Without the cut on {label_of(result, without)}"
        caption = f"{heading}, with {method}. In the ratio, the grey band has the simulation's statistics"
        caption += " too." if any(control.band is not None for control in controls.values()) else "."
        caption += " Dashed lines mark the cut." * (without in controls)
        caption += " The simulation is scaled to the data." * (not result.is_absolute)
        caption += " The simulation is shown with its corrections." * bool(analysis.corrections)
        caption += " Triangles lie off the scale."
        caption += CHI2 * (analysis.projection is None)
        if panels:
            name = "control" if without is None else f"control-without-{safe_name(without)}"
            yield heading, ReportFigure(name, caption, panels, height=4)
