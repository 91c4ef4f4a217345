"""The p_T balance and E − p_z, in the data against the simulation."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import block_diag
from scipy.special import chdtrc

from ....fill.slices import Level
from ....measure.agreement import SIGNIFICANT
from ....measure.agreement.cells import ENERGIES
from ....measure.agreement.comparison import BalanceComparison
from ....measure.agreement.curves import Curves, Fit, least_squares
from ....measure.agreement.freedoms import FREEDOMS
from ....measure.agreement.physics import physics_weights, with_physics
from ....model.arrays import Floats
from ....plugin.systematic import Variation, side_labels
from ...sums import agreement as sums
from ...sums.run import Test
from .effects import Effect, moved_too_far
from .tables import Tables

ALLOWED = 2.0  # so many of its errors a declared systematic may be off
TOO_FAR = 1.5  # errors in all, from which half an error that the declared systematics leave is too much
NOTABLE = 4.0  # errors, from which a fitted curve is named as a cause


def _declared(tables: Tables, comparison: BalanceComparison) -> Floats:
    """The change of the residuals for one error of each systematic, and of each mode of a calibration."""
    weighting, balances = tables.result.weighting, comparison.balances
    key = "balances", "balances", "counts"

    def numbers(label: str, side: Variation) -> Floats:
        of_backgrounds = balances.of_counts(sums.of_backgrounds(weighting, *key, label=label, side=side))
        if side.response:
            other, (data, background) = sums.simulated_tables(weighting, side.response), tables.observed
            expected = with_physics(
                other.balances, physics_weights(data.plane, background.plane, other.plane)
            )
            return of_backgrounds + nominal_signal + balances.of_shape(expected)
        return of_backgrounds + balances.of_signal(
            sums.tally_of(sums.of_signal(weighting, *key, variation=label))
        )

    nominal_signal = balances.of_signal(tables.simulated.balances.tally)
    nominal = nominal_signal + balances.of_counts(tables.observed[1].balances)
    ups, downs = [], []
    for name, sides in tables.result.variations.items():
        changes = [numbers(label, side) - nominal for label, side in side_labels(name, sides).items()]
        ups.append(changes[0])
        downs.append(-changes[1] if len(changes) == 2 else changes[0])
    up, down = (comparison.beside_radiation(np.reshape(each, (-1, len(nominal))).T) for each in (ups, downs))

    # A large systematic is far from linear, so each takes the side that the data lean to.
    pulls = least_squares(comparison.residuals, (up + down) / 2, np.eye(len(ups))).parameters
    declared = np.where(pulls > 0, up, down)
    modes = sums.calibration_modes(weighting)
    return declared if modes is None else np.hstack([declared, tables.slopes @ modes])


def of_balances(tables: Tables) -> Iterator[Test]:
    """Does any curve explain what the declared systematics leave?"""
    if (comparison := tables.comparison) is None or (fit := tables.fit) is None:
        return
    curves, design, residuals = tables.curves, tables.design, comparison.residuals
    declared = _declared(tables, comparison)
    count = declared.shape[1]

    def with_freedom(freedom: Floats, prior: Floats) -> Fit:
        limits = np.r_[np.full(count, ALLOWED), np.full(len(prior), np.inf)]
        both = np.hstack([declared, design @ freedom]), block_diag(np.eye(count), prior)
        return least_squares(residuals, both[0], both[1], -limits, limits)

    every = np.eye(len(curves.prior))
    allowed, trials = with_freedom(every[:, :0], np.zeros((0, 0))), [(every, curves.prior)]
    for own in map(curves.own, FREEDOMS):
        prior = curves.prior[own, own]
        trials += [(every[:, own], prior), (every[:, own].sum(axis=1, keepdims=True), prior[:1, :1])]
    p_values = []
    for freedom, prior in trials:
        better = with_freedom(freedom, prior)
        degrees = np.sum(better.gain[count:].T * (design @ freedom))
        p_values.append(chdtrc(max(degrees, 1), max(allowed.chi2 - better.chi2, 0)))
    p_value = float(min(1.0, len(trials) * min(p_values)))

    effects, effect, unexplained = {}, Effect(), Effect()
    if p_value < SIGNIFICANT:
        effects = _effects_of(tables, fit)
        left = residuals - declared @ allowed.parameters
        of_rest = _effects_of(tables, least_squares(left, design, curves.prior))
        effect, unexplained = (max(each.values(), default=Effect()) for each in (effects, of_rest))
    chi2 = f"χ² = {allowed.chi2:,.0f} for {comparison.balances.ndf} bins"
    detail = f"the data's pT balance and E − pz are not the simulation's ({chi2}){_causes(curves, fit)}"
    stops = effect.errors > 1 and unexplained.errors > (1 if effect.errors < TOO_FAR else 0.5)
    stops |= p_value < SIGNIFICANT and tables.is_unjudged
    blames = moved_too_far(effects) if stops else ()
    detail = detail if p_value < SIGNIFICANT else chi2
    yield Test("balances", "the balances", p_value, *effect, stops, detail, blames)


def _effects_of(tables: Tables, fit: Fit) -> dict[Level, Effect]:
    """How far the fitted curves would move each level, less the fit's own noise."""
    effects = {}
    for each in tables.sensitivities:
        slopes = each.of_parameters @ tables.curves.basis
        noise = np.linalg.norm(slopes @ fit.gain, axis=1)
        effects[each.level] = each.largest(np.sqrt(np.maximum((slopes @ fit.parameters) ** 2 - noise**2, 0)))
    return effects


def _causes(curves: Curves, fit: Fit) -> str:
    """Each curve that the fit clearly wants, at its most significant knot."""
    pulls, causes = abs(fit.parameters) / np.sqrt(fit.covariance.diagonal()), []
    for kind, freedom in FREEDOMS.items():
        knot = int(pulls[curves.own(kind)].argmax())
        value, pull = fit.parameters[curves.own(kind)][knot], pulls[curves.own(kind)][knot]
        if kind.endswith("resolution"):
            size = f"{'wider' if value > 0 else 'narrower'} by {abs(value) ** 0.5:.1%} in quadrature"
        else:
            size = f"off by {1000 * value:+.1f} mrad" if kind == "lepton_theta" else f"off by {value:+.1%}"
        if pull > NOTABLE:
            at = curves.knots[freedom.along][knot]
            where = f"{at:.0f} GeV" if freedom.along in ENERGIES else f"η = {at:.1f}"
            causes.append((-pull, f"{freedom.label} {size} near {where}"))
    return ", as if they had " + "; ".join(text for _, text in sorted(causes)[:3]) if causes else ""
