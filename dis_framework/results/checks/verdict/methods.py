"""The methods against each other."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtr

from ....measure.agreement import SIGNIFICANT
from ...evaluated import EvaluatedRun
from ...sums.run import Test
from .effects import Effect, outcomes_of


def of_methods(result: EvaluatedRun) -> Iterator[Test]:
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
