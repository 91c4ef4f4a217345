"""The fit of the curves to the balances.

One light pass fills the data's balances and draws events from the simulation. The curves are then tried on
those events, selection included.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...config.analysis import Analysis
from ...config.corrections import Correction, Curve
from ...config.cross_section import CrossSection
from ...fill.fillers.influence import Influence
from ...measure.agreement.balances import Regions
from ...measure.agreement.cells import Tally
from ...measure.agreement.comparison import BalanceComparison, ObservedTables
from ...measure.agreement.curves import Curves, Fit
from ...model.errors import about
from ...results import calibration as outcome
from ...results.sums.agreement import observed_tables
from ..executors import Dispatch
from ..fingerprint import fingerprint
from ..kept import Kept
from ..preparation import Plugins
from ..samples import Catalogue
from .draw import Draw
from .light_pass import ROLES, light_pass
from .search import Search


class Fitted(NamedTuple):
    analysis: Analysis  # with the fitted corrections
    record: outcome.Calibration
    influence: Influence  # the filler that ties the curves to the data of the measurements


class _Solution(NamedTuple):
    curves: Curves
    fit: Fit
    before: BalanceComparison
    after: BalanceComparison


def calibrate(
    analysis: Analysis, catalogue: Catalogue, dispatch: Dispatch, chunk_size: int, kept: Kept
) -> Fitted:
    """Fit the curves, unless they are kept from a run with the same events, selection and normalisations."""
    unused: dict[str, Any] = {"measurements": {}, "unbinned": {}, "controls": {}, "fillers": {}}
    unused |= {"correlate": None, "further_quantities": None, "cross_section": CrossSection()}
    plugins = Plugins(analysis.model_copy(update=unused))

    def key() -> str:
        fillings = plugins.fillings(catalogue, catalogue.beams(analysis.beams))
        plans = {name: each.plan for name, each in fillings.items() if each.plan.slice.role in ROLES}
        unvaried = [replace(plan, variations={}) for plan in plans.values()]
        samples = [sample.without_events() for sample in analysis.samples.values()]
        angle_error = outcome.declared_angle_error(analysis)
        return fingerprint(catalogue.stamps(plans), unvaried, samples, analysis.projection, angle_error)

    corrections, record, influence = kept.or_made(
        "calibration",
        key,
        lambda: _fit(plugins, catalogue, dispatch, chunk_size),
        *(Correction, Curve, outcome.Calibration, Influence, Regions),
    )
    record = record._replace(replaced=outcome.replaced_errors(analysis))
    return Fitted(outcome.calibrated(analysis, corrections), record, influence)


def _fit(
    plugins: Plugins, catalogue: Catalogue, dispatch: Dispatch, chunk_size: int
) -> tuple[dict[str, Correction], outcome.Calibration, Influence]:
    """The curves with their errors, how well they fit, and each cell's pull on them."""
    analysis, floors = plugins.analysis, plugins.analysis.calibrate
    assert floors is not None
    beams = catalogue.beams(analysis.beams)
    with about("calibrate"):
        beams.require_collider(
            "it fits the balances of E − p_z and p_T, which need a detector that sees all the hadrons. "
            "Give the spectrometer's scales under [corrections]"
        )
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
    pulls = np.linalg.solve(modes.T, after.by_cell(fit.gain[:, :-1])).astype(np.float64)
    return (
        outcome.as_corrections(curves, fit.parameters, modes),
        outcome.Calibration(before.chi2, after.chi2, ndf, [], angle_error, profiles),
        Influence(plan.analysis.labels[0], after.balances.regions, pulls.T),
    )


def _solved(draw: Draw, data: ObservedTables, background: ObservedTables, analysis: Analysis) -> _Solution:
    """The fit with wide priors, and then with tight ones if the data do not speak against those."""
    search = Search(draw, data, background, analysis)
    wide = search.curves
    fit, tight = search.converged(wide), replace(wide, is_tight=True)
    if search.step(tight).log_evidence(tight.prior) > search.step(wide).log_evidence(wide.prior):
        return _Solution(tight, search.converged(tight), search.before, search.after)
    return _Solution(wide, fit, search.before, search.after)
