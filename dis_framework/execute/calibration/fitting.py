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
from ...measure.agreement.curves import Curves, Fit, least_squares, without_noise
from ...measure.agreement.physics import physics_weights
from ...methods.corrections import Corrections, Ready
from ...model.arrays import Floats
from ...model.errors import InputError, about
from ...model.matrices import Matrix
from ...results import calibration as outcome
from ...results.sums.agreement import observed_tables
from ..executors import Dispatch
from ..preparation import Plugins
from ..samples import Catalogue
from .draw import Draw
from .light_pass import light_pass

MOST_STEPS = 10
FAR = 4  # χ² per bin, above which rough slopes will do
PROBED = {True: 100_000, False: 400_000}  # the most events for the slopes, far from the minimum and near it
AT_REST = 10.0  # a step that would gain less χ² is taken on trust, and is the last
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

    def corrections_for(parameters: Floats) -> Corrections:
        settings = outcome.as_corrections(curves, parameters, np.zeros((0, len(parameters))))
        return Corrections({name: Ready.of(each) for name, each in settings.items()})

    def cost_of(comparison: BalanceComparison, parameters: Floats) -> float:
        return comparison.chi2 + float(parameters @ np.linalg.solve(curves.prior, parameters))

    before = after = compared(Corrections())
    curves, stride = Curves.of(before.expected, draw.plan.beams.e0), 1.0
    parameters, cost, cost_at_slopes = np.zeros(len(curves.prior)), before.chi2, np.inf
    for step in range(MOST_STEPS):
        is_far = cost > FAR * before.balances.ndf
        if cost < cost_at_slopes / 2:  # the peaks have moved, and their slopes with them
            slopes, cost_at_slopes = draw.slopes(corrections_for(parameters), PROBED[is_far]), cost
        # Smearing would hide a peak that is merely in the wrong place, so it waits for the scales.
        fit = _step(curves, parameters, after, slopes, may_smear=step >= 2 or not is_far)
        if not analysis.named("data"):
            break
        trial = parameters + stride * (fit.parameters - parameters)
        if stride * (cost - fit.chi2) < AT_REST and not is_far:
            parameters = trial
            break
        comparison = compared(corrections_for(trial), before.balances.regions)
        if cost_of(comparison, trial) < cost + NOISE:
            parameters, after, cost = trial, comparison, cost_of(comparison, trial)
        else:
            stride /= 2
    return _Solution(curves, fit._replace(parameters=parameters), before, after)


def _step(
    curves: Curves, at: Floats, comparison: BalanceComparison, slopes: tuple[Matrix, Matrix], may_smear: bool
) -> Fit:
    """The best parameters if the balances were linear in them, about `at`."""
    noisy, noise = (
        comparison.beside_radiation(comparison.balances.of_slopes(s)) @ curves.basis for s in slopes
    )
    design = without_noise(noisy, noise, curves.prior)
    if not may_smear:
        design[:, curves.is_smearing] = 0
    residuals = np.append(comparison.residuals + design @ at, 0)
    low = np.where(curves.is_smearing, 0, -np.inf)
    return least_squares(residuals, np.vstack([design, PINNED * curves.mean_angle]), curves.prior, low)
