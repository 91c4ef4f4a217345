"""The fit of the curves to the balances.

One light pass fills the data's balances and draws events from the simulation. The curves are then tried on
those events, selection included, until the Gauss-Newton steps come to rest.
"""

from typing import NamedTuple

import numpy as np

from ...config.analysis import Analysis
from ...fill.fillers.influence import Influence
from ...measure.agreement.balances import Regions
from ...measure.agreement.cells import Tally
from ...measure.agreement.comparison import FEWEST_EVENTS, BalanceComparison, Observed
from ...measure.agreement.curves import Curves, Fit, least_squares
from ...measure.agreement.physics import physics_weights
from ...methods.corrections import Corrections, Ready
from ...model.arrays import Floats
from ...model.errors import InputError, about
from ...results import calibration as outcome
from ...results.sums.agreement import observed_tables
from ..executors import Dispatch
from ..preparation import Plugins
from ..samples import Catalogue
from .draw import Draw
from .light_pass import light_pass

MOST_STEPS = 8
AT_REST = 5.0  # a step that would gain less χ² is taken on trust, and is the last
NOISE = 20.0  # by so much the χ² may rise in a good step, as events hop between cells
PINNED = 1e5  # per radian, the weight that holds the mean of the lepton's angle


class Fitted(NamedTuple):
    analysis: Analysis  # with the fitted corrections
    record: outcome.Calibration
    influence: Influence  # the filler that ties the curves to the data of the measurements


class _Solution(NamedTuple):
    curves: Curves
    fit: Fit
    before: BalanceComparison
    after: BalanceComparison


def calibrate(plugins: Plugins, catalogue: Catalogue, dispatch: Dispatch, chunk_size: int) -> Fitted:
    """Fit the curves, and give them their errors."""
    analysis, floors = plugins.analysis, plugins.analysis.calibrate
    assert floors is not None
    beams = catalogue.beams(analysis.beams)
    with about("calibrate"):
        weighting, plan, moving = light_pass(plugins, catalogue, beams, dispatch, chunk_size)
        data, background = observed_tables(weighting)
        draw = Draw.taken_from(weighting, plan, moving)
        curves, fit, before, after = _solved(draw, data, background, analysis)

    angle_error, ndf = outcome.declared_angle_error(analysis), after.balances.ndf
    covariance = fit.covariance * (max(after.chi2 / ndf, 1.0) if analysis.named("data") else 1.0)
    covariance += curves.floor(floors.lepton_floor, floors.hadron_floor)
    covariance += angle_error**2 * np.outer(curves.common_scale, curves.common_scale)
    modes = outcome.modes_of_covariance(covariance)

    signal = Tally.joined([data.balances, background.balances], [1, -1])
    profiles = outcome.profiles_of({"data": signal, "before": before.expected, "after": after.expected})
    replaced = outcome.replaced_errors(analysis)
    pulls = np.linalg.solve(modes.T, after.by_cell(fit.gain[:, :-1])).astype(np.float64)
    return Fitted(
        outcome.calibrated(analysis, outcome.as_corrections(curves, fit.parameters, modes)),
        outcome.Calibration(before.chi2, after.chi2, ndf, replaced, angle_error, profiles),
        Influence(plan.analysis.labels[0], after.balances.regions, pulls.T),
    )


def _solved(draw: Draw, data: Observed, background: Observed, analysis: Analysis) -> _Solution:
    """Only real data move the curves, since a correction would change pseudo-data too."""

    def compared(corrections: Corrections, regions: Regions | None = None) -> BalanceComparison:
        simulated, is_exact = draw.tables(corrections), analysis.projection is not None
        physics = physics_weights(data.plane, background.plane, simulated.plane)
        comparison = BalanceComparison.of(data, background, simulated, physics, regions, is_exact)
        if comparison is None:
            raise InputError(f"it needs {FEWEST_EVENTS} selected events with both a lepton and hadrons")
        return comparison

    def with_curves(parameters: Floats) -> BalanceComparison:
        settings = outcome.as_corrections(curves, parameters, np.zeros((0, len(parameters))))
        corrections = Corrections({name: Ready.of(each) for name, each in settings.items()})
        return compared(corrections, before.balances.regions)

    def cost(comparison: BalanceComparison, parameters: Floats) -> float:
        return comparison.chi2 + float(parameters @ np.linalg.solve(curves.prior, parameters))

    before = after = compared(Corrections())
    curves, slopes, stride = Curves.of(before.expected), draw.slopes(), 1.0
    parameters, low = np.zeros(len(curves.prior)), np.where(curves.is_smearing, 0, -np.inf)
    for _ in range(MOST_STEPS):
        design = after.beside_radiation(after.balances.of_slopes(slopes)) @ curves.basis
        residuals = np.append(after.residuals + design @ parameters, 0)
        fit = least_squares(residuals, np.vstack([design, PINNED * curves.mean_angle]), curves.prior, low)
        if not analysis.named("data"):
            break
        trial = parameters + stride * (fit.parameters - parameters)
        if stride * (cost(after, parameters) - fit.chi2) < AT_REST:
            parameters = trial
            break
        comparison = with_curves(trial)
        if cost(comparison, trial) < cost(after, parameters) + NOISE:
            parameters, after = trial, comparison
        else:
            stride /= 2
    return _Solution(curves, fit._replace(parameters=parameters), before, after)
