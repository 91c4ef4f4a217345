"""Exact: a systematic that should change events changes some, and not by a weight that cancels."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...model.arrays import Floats, Integers, quotient
from ...model.errors import InputError
from ...plugin.systematic import Variation, side_labels
from ..sums.event_tables import EventTables
from ..sums.weighting import Weighting

ROUNDING = 1e-6  # of weights in single precision


def check(weighting: Weighting) -> None:
    records = weighting.run.records.values()
    for name, sides in weighting.run.variations.items():
        labelled = side_labels(name, sides)
        labels = [label for label, side in labelled.items() if side.changes_events]
        if labels and not any(record.is_changed_by(label) for record in records for label in labels):
            raise InputError(
                f"systematic {name}: it changes no weight and nothing measured in any event; "
                "check that the events have the columns that it acts on"
            )
        if all(_changes_only_the_signal(weighting, *side) for side in labelled.items()):
            _refuse_if_it_cancels(weighting, name, labels)


def _changes_only_the_signal(weighting: Weighting, label: str, side: Variation) -> bool:
    others = [record for record in weighting.run.records.values() if record.slice.role != "simulation"]
    plain = Variation(roles=side.roles, correlated=side.correlated)
    has_only_a_change = replace(side, change=None, steps={}) == plain
    return side.changes_events and has_only_a_change and not any(r.is_changed_by(label) for r in others)


def _refuse_if_it_cancels(weighting: Weighting, name: str, labels: list[str]) -> None:
    is_reweighted = False  # a change of the detector that no result feels is no mistake
    for label in labels:
        for factors in _common_factors(weighting, label):
            if factors is None:
                return
            is_reweighted |= not np.allclose(factors, 1, rtol=0, atol=ROUNDING)
    if is_reweighted:
        raise InputError(
            f"systematic {name}: it cancels in every result, since it scales the generated and the "
            "reconstructed events of each true bin alike, and the response is their ratio. An efficiency "
            'goes under [corrections], as trigger = { kind = "efficiency", value = 0.98, error = 0.02 }'
        )


def _common_factors(weighting: Weighting, label: str) -> Iterator[Floats | None]:
    """For each response, the factor on each of its true bins; None if the variation does more than that."""
    analysis, samples = weighting.analysis, weighting.analysis.named("simulation")
    for name in analysis.measurements:
        for method in analysis.methods_of(name):
            key = ("migrations", name, method, "counts")
            nominal, varied = (
                weighting.filled(samples, *key),
                weighting.filled(samples, *key, variation=label),
            )
            if np.array_equal(nominal.cells, varied.cells):
                yield _factors(nominal.sums, varied.sums[0], nominal.index("truth"))
            else:
                yield None
    for name in analysis.unbinned:  # without bins, only one factor for all events cancels
        if (both := EventTables(weighting, name).weights_alone(label)) is None:
            yield None
        else:
            before, after = both
            yield _factors(np.array([before, before**2]), after, np.zeros(len(before), dtype=np.int64))


def _factors(nominal: Floats, varied: Floats, true_bins: Integers) -> Floats | None:
    """Varied over nominal in each cell, if that depends on the true bin alone."""
    weights, squares = nominal
    norms = np.bincount(true_bins, weights**2)[true_bins]
    overlaps = np.bincount(true_bins, weights * varied)[true_bins]
    factors = quotient(overlaps, norms, 1)
    tolerance = ROUNDING * abs(factors) * (abs(weights) + np.sqrt(squares))
    return factors if (abs(varied - factors * weights) <= tolerance).all() else None
