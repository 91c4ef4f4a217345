"""The figures of a calibration, for the report and for `disfw calibrate`."""

from collections.abc import Iterator
from functools import partial

from ...config.analysis import Analysis
from ...config.corrections import modes_of
from ...measure.agreement.freedoms import freedom_of
from ...results.calibration import Calibration
from ..plots.calibration import plot_curve, plot_profile
from .drawing import Panel, ReportFigure

TITLES = {
    "lepton_energy": "Lepton energy scale",
    "hadron_sigma": "Hadronic Σ scale",
    "hadron_pt": "Hadronic pT scale",
    "lepton_resolution": "Lepton energy resolution",
    "sigma_resolution": "Hadronic Σ resolution",
    "pt_resolution": "Hadronic pT resolution",
    "lepton_theta": "Lepton polar angle",
    "lepton_linearity": "Lepton linearity",
    "hadron_linearity": "Hadronic linearity",
}


def calibration_figures(analysis: Analysis, calibration: Calibration | None) -> Iterator[ReportFigure]:
    """The curves, if there are any, and the balances, if this run has fitted the curves to data."""
    curves = modes_of(analysis.corrections)
    corrections = {
        freedom_of(c.kind, curves[n].along): c for n, c in analysis.corrections.items() if n in curves
    }
    is_expected = calibration is not None and not analysis.named("data")
    panels: list[Panel] = [
        (title + ", expected" * is_expected, partial(plot_curve, correction=corrections[name]))
        for name, title in TITLES.items()
        if name in corrections
    ]
    caption = "The errors to expect of each curve." if is_expected else "The corrections to the simulation."
    caption += " A band is one error, floors included; the errors are correlated within and between curves."
    if panels:
        yield ReportFigure("calibration-curves", caption, panels, height=3)
    if calibration is None or is_expected:
        return
    panels = [
        ("", partial(plot_profile, profile=profile, balance=balance, angle=angle))
        for balance, by_angle in calibration.profiles.items()
        for angle, profile in by_angle.items()
    ]
    chi2 = f"χ² = {calibration.before:,.0f} before and {calibration.after:,.0f} after"
    panels[0] = f"{chi2}, for {calibration.ndf} bins", panels[0][1]
    caption = (
        "The geometric mean of each balance, without its far tails, in the data less backgrounds and in the "
        "simulation with the data's physics. Below each is the excess of the data over the simulation. "
        "The χ² is that of the balances' whole distributions, in regions of both angles."
    )
    yield ReportFigure("calibration-balances", caption, panels, 2, 4.4)
