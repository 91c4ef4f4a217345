"""The methods against each other."""

from collections.abc import Collection, Iterator

import numpy as np
from scipy.special import ndtr

from ....fill.slices import Level
from ....measure.agreement import SIGNIFICANT
from ...evaluated import EvaluatedRun
from ...outcome import Outcome
from ...steps.best import leading_of
from ...sums.run import Test
from .effects import Effect, outcomes_of


def of_methods(result: EvaluatedRun, blamed: Collection[Level]) -> Iterator[Test]:
    """Do two methods differ in any bin, beyond what their shared events and systematics allow?

    Unless one of the two is `blamed` already, the one that a third method outvotes is.
    """
    by_measurement: dict[str, dict[str, Outcome]] = {}
    for (name, method), outcome in outcomes_of(result).items():
        by_measurement.setdefault(name, {})[method] = outcome
    methods = {name: outcomes for name, outcomes in by_measurement.items() if len(outcomes) > 1}
    trials = sum(len(own) - 1 for own in methods.values())
    for name, own in methods.items():
        leading = leading_of(own, result.task(name).failing)
        tests = {
            method: _compared(result, name, method, leading, trials) for method in own if method != leading
        }
        against = sum(test.stops for test in tests.values() if test)
        for method, test in tests.items():
            is_explained = (name, method) in blamed or (name, leading) in blamed
            if test and test.stops and len(own) > 2 and not is_explained:
                test = test._replace(blames=((name, leading if 2 * against > len(own) else method),))
            if test:
                yield test


def _compared(result: EvaluatedRun, name: str, method: str, leading: str, trials: int) -> Test | None:
    """One method against the leading one; None if the two have no bin in common."""
    one, other = result[name, method].events, result[name, leading].events
    bins = [result.task(name).conversion.rows(each.binning) for each in (one, other)]
    _, first, second = np.intersect1d(bins[0], bins[1], return_indices=True)
    if not len(first):
        return None
    one, other = one.select(first), other.select(second)
    apart, errors = one - other, np.maximum(one.errors, other.errors)
    # Where the two nearly coincide, what is second order in their errors would decide.
    pulls = abs(apart.values) / np.hypot(apart.errors, errors / 2)
    worst = int(pulls.argmax())
    p_value = min(1.0, 2 * ndtr(-pulls[worst]) * len(pulls) * trials)
    subject = f"{method} against {leading} in {name}"
    if p_value >= SIGNIFICANT:
        return Test("methods", subject, p_value)
    where = f"{name} at {one.binning.describe(worst + 1, labelled=True)}"
    effect = Effect(float(abs(apart.values[worst]) / errors[worst]), where)
    detail = f"{method} and {leading} disagree by {pulls[worst]:.1f} errors of their difference"
    return Test("methods", subject, p_value, *effect, effect.errors > 1, detail)
