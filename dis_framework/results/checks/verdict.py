"""Statistical: the simulation describes the data well enough for the errors that are published.

With enough events everything disagrees. So a disagreement stops the publication only if it is significant,
given the declared systematics, and would also move a reported bin by more than its error.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag
from scipy.special import chdtrc, ndtr

from ...fill.comparing import input_axis
from ...measure.agreement.comparison import FEWEST_EVENTS, BalanceComparison, Observed, Simulated
from ...measure.agreement.curves import FREEDOMS, Curves, Fit, least_squares
from ...measure.agreement.inputs import difference
from ...measure.agreement.physics import physics_weights, with_physics
from ...model.arrays import Floats, Integers, effective_events
from ...model.quantity import standard_quantity
from ...plugin.systematic import Variation, side_labels
from ..evaluated import EvaluatedRun
from ..sums import agreement as sums
from ..sums.run import Finding, Test
from .effects import Effect, Sensitivity, outcomes_of, sensitivities

SIGNIFICANT = 1e-3  # the p-value of each of the three checks, with all its trials
ALLOWED = 2.0  # so many of its errors a declared systematic may be off
TOO_FAR = 1.5  # errors, if the declared systematics explain a part of a disagreement but not all
NOTABLE = 4.0  # errors, from which a fitted curve is named as a cause
TOLERANCE = 0.03  # what physics may leave in a bin of an input, unless that is an azimuth
BALANCE_LABELS = {"pt_balance": "the pT balance", "delta": "E − pz"}
REMEDIES = {
    "balances": "set calibrate = true, or give corrections or larger systematics",
    "inputs": "if the data were stored with a cut or have a dead region, cut it away in the selection too; "
    "else give corrections, or simulate what is missing",
    "methods": "look at the control plots, and set calibrate = true or add the systematic that is missing",
}


def verdict(result: EvaluatedRun) -> tuple[list[Test], list[Finding]]:
    """Every test of the data against the simulation, and a finding for each check that stops."""
    if not result.analysis.named("data"):
        return [], []
    tables = _Tables(result)
    tests = [*_of_balances(tables), *_of_inputs(tables), *_of_methods(result)]
    findings = []
    for check, remedy in REMEDIES.items():
        if failed := [test for test in tests if test.check == check and test.stops]:
            worst, *others = sorted(failed, key=lambda test: -test.effect)
            also = f" (so does {', '.join(test.subject for test in others)})" if others else ""
            moves = f"That would move {worst.where} by {worst.effect:.1f} errors"
            findings.append(Finding(check, f"{worst.detail}{also}. {moves}; {remedy}"))
    return tests, findings


@dataclass(frozen=True, eq=False)
class _Tables:
    """What the checks have in common."""

    result: EvaluatedRun

    @cached_property
    def observed(self) -> tuple[Observed, Observed]:
        return sums.observed_tables(self.result.weighting)

    @cached_property
    def simulated(self) -> Simulated:
        return sums.simulated_tables(self.result.weighting, self.result.analysis.named("simulation"))

    @cached_property
    def physics(self) -> Floats:
        data, background = self.observed
        return physics_weights(data.plane, background.plane, self.simulated.plane)

    @cached_property
    def comparison(self) -> BalanceComparison | None:
        return BalanceComparison.of(*self.observed, self.simulated, self.physics)

    @cached_property
    def curves(self) -> Curves:
        assert self.comparison is not None
        return Curves.of(self.comparison.expected)

    @cached_property
    def slopes(self) -> Floats:
        """The change of the residuals for each parameter of the probes."""
        recorded = sums.of_signal(self.result.weighting, "slopes", "balances")
        assert self.comparison is not None and recorded is not None  # noqa: PT018
        return self.comparison.beside_radiation(self.comparison.balances.of_slopes(sums.matrix_of(recorded)))

    @cached_property
    def design(self) -> Floats:
        return self.slopes @ self.curves.basis

    @cached_property
    def fit(self) -> Fit | None:
        """The detector that the balances ask for."""
        if self.comparison is None:
            return None
        return least_squares(self.comparison.residuals, self.design, self.curves.prior)

    @cached_property
    def sensitivities(self) -> list[Sensitivity]:
        return sensitivities(self.result)


def _declared(tables: _Tables, comparison: BalanceComparison) -> Floats:
    """The change of the residuals for one error of each systematic, and of each mode of a calibration."""
    weighting, balances, key = (
        tables.result.weighting,
        comparison.balances,
        ("balances", "balances", "counts"),
    )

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
    columns = []
    for name, sides in tables.result.variations.items():
        up, *down = (numbers(label, side) for label, side in side_labels(name, sides).items())
        columns.append((up - down[0]) / 2 if down else up - nominal)
    declared = comparison.beside_radiation(np.reshape(columns, (-1, len(nominal))).T)
    modes = sums.calibration_modes(weighting)
    return declared if modes is None else np.hstack([declared, tables.slopes @ modes])


def _of_balances(tables: _Tables) -> Iterator[Test]:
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
    p_value = min(1.0, len(trials) * min(p_values))

    effect = unexplained = Effect()
    if p_value < SIGNIFICANT:
        effect = _effect_of(tables, fit)
        left = residuals - declared @ allowed.parameters
        unexplained = _effect_of(tables, least_squares(left, design, curves.prior))
    chi2 = f"χ² = {allowed.chi2:,.0f} for {comparison.balances.ndf} bins"
    detail = f"the data's pT balance and E − pz are not the simulation's ({chi2}){_causes(curves, fit)}"
    stops = effect.errors > TOO_FAR or min(effect.errors, unexplained.errors) > 1
    yield Test("balances", "the balances", p_value, *effect, stops, detail if p_value < SIGNIFICANT else chi2)


def _effect_of(tables: _Tables, fit: Fit) -> Effect:
    """Less the fit's own noise."""
    effects = [Effect()]
    for each in tables.sensitivities:
        slopes = each.of_parameters @ tables.curves.basis
        noise = np.linalg.norm(slopes @ fit.gain, axis=1)
        effects.append(each.largest(np.sqrt(np.maximum((slopes @ fit.parameters) ** 2 - noise**2, 0))))
    return max(effects)


def _causes(curves: Curves, fit: Fit) -> str:
    """Each curve that the fit clearly wants, at its most significant knot."""
    pulls, causes = abs(fit.parameters) / np.sqrt(fit.covariance.diagonal()), []
    for kind, freedom in FREEDOMS.items():
        knot = int(pulls[curves.own(kind)].argmax())
        value, pull = fit.parameters[curves.own(kind)][knot], pulls[curves.own(kind)][knot]
        if kind.endswith("resolution"):
            size = f"{abs(value) ** 0.5:.1%} {'more' if value > 0 else 'less'} smearing"
        else:
            size = f"{1000 * value:+.1f} mrad" if kind == "lepton_theta" else f"{value:+.1%}"
        if pull > NOTABLE:
            causes.append(
                (-pull, f"{size} in {freedom.label} near η = {curves.knots[freedom.angle][knot]:.1f}")
            )
    return ", as if the data had " + " and ".join(text for _, text in sorted(causes)[:3]) if causes else ""


def _of_inputs(tables: _Tables) -> Iterator[Test]:
    """Is any input's distribution different, beyond physics and beyond the curves that the balances ask for?"""
    weighting, names = tables.result.weighting, sums.compared_inputs(tables.result.weighting)
    for name in names:
        size, key = input_axis(name).size, ("inputs", name, "counts")
        data, by_node = (
            sums.tally_of(weighting.observed(*key)).dense(size),
            sums.tally_of(sums.of_signal(weighting, *key)),
        )
        node, place = np.divmod(by_node.cell, size)
        expected = by_node.times(tables.physics.ravel()[node]).dense(size, place)
        if min(effective_events(each.sum(axis=1)) for each in (data, expected)) < FEWEST_EVENTS:
            continue
        if tables.fit is not None and (slopes := sums.of_signal(weighting, "slopes", "inputs", name)):
            change = sums.matrix_of(slopes) @ (tables.curves.basis @ tables.fit.parameters)
            simulated = by_node.dense(size, place)[0]
            expected[0] *= np.clip(1 + change / np.where(simulated > 0, simulated, np.inf), 0.25, 4)
        background = sums.of_backgrounds(weighting, *key).dense(size)
        differs = difference(data, background, expected, 0.0 if name.endswith("_phi") else TOLERANCE)

        p_value, effect = min(1.0, len(names) * differs.p_value), Effect()
        label, detail = BALANCE_LABELS.get(name) or standard_quantity(name).label, ""
        if p_value < SIGNIFICANT:
            effects = (each.largest(each.of_input(name, differs.excess)) for each in tables.sensitivities)
            effect = max(effects, default=effect)
            where = _range(name, differs.worst, weighting.run.beams.e0)
            detail = f"the data differ from the simulation in {label}, by {differs.excess[differs.worst[0]]:+.0%} {where}"
        yield Test("inputs", label, p_value, *effect, effect.errors > 1, detail)


def _range(name: str, places: Integers, e0: float) -> str:
    edges = np.r_[-np.inf, input_axis(name).edges, np.inf] * (2 * e0 if name == "delta" else 1)
    if places[0] == len(edges) - 1:
        return "in the events that lack it"
    low, high = edges[places[0]], edges[min(places[-1] + 1, len(edges) - 1)]
    return (
        f"below {high:.3g}"
        if np.isinf(low)
        else f"above {low:.3g}"
        if np.isinf(high)
        else f"from {low:.3g} to {high:.3g}"
    )


def _of_methods(result: EvaluatedRun) -> Iterator[Test]:
    """Do two methods differ in any bin, beyond what their shared events and systematics allow?"""
    pairs = []
    for name, outcomes in outcomes_of(result):
        if len(outcomes) > 1:
            leading = result.leading_method(name)
            pairs += [(name, method, leading) for method in outcomes if method != leading]
    for name, *methods in pairs:
        one, other = (result[name, method].events for method in methods)
        bins = [result.task(name).conversion.rows(each.binning) for each in (one, other)]
        _, first, second = np.intersect1d(bins[0], bins[1], return_indices=True)
        if not len(first):
            continue
        one, other = one.select(first), other.select(second)
        apart, errors = one - other, np.maximum(one.errors, other.errors)
        # Where the two nearly coincide, what is second order in their errors would decide.
        pulls = abs(apart.values) / np.hypot(apart.errors, errors / 2)
        worst = int(pulls.argmax())
        p_value = min(1.0, 2 * ndtr(-pulls[worst]) * len(pulls) * len(pairs))
        where = f"{name} at {one.binning.describe(worst + 1, labelled=True)}"
        effect = Effect(float(abs(apart.values[worst]) / errors[worst]), where)
        subject = f"{methods[0]} against {methods[1]} in {name}"
        if p_value >= SIGNIFICANT:
            yield Test("methods", subject, p_value)
        else:
            detail = f"{' and '.join(methods)} disagree by {pulls[worst]:.1f} errors of their difference"
            yield Test("methods", subject, p_value, *effect, effect.errors > 1, detail)
