"""Step 7: one result from several methods, with each bin by a method that expects about the least error.

The methods share their events, so bins from different methods are correlated. Their spectra know how.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...measure.binned.purity import BinQuality
from ...measure.spectra.fitting import stacked
from ...measure.spectra.spectrum import Spectrum
from ...measure.spectra.variations import ROUNDING
from ...model.arrays import Floats, Integers, Mask, quotient
from ...model.cut import Cut
from ..outcome import Best, Outcome
from ..sums.conditions import Conditions
from .choice import unreported_bins
from .cross_sections import Conversion, cross_sections

# Expected errors scatter by a few percent from one simulation to the next, so a smaller gain is noise.
TOLERANCE = 1.05
HOPELESS = 1.35  # times the least error, beyond which it no longer matters how poor a method is in a bin
HEAD_START = 0.003  # for each place earlier in the list, so that noise does not rank methods that are alike


def served_rows(bins: Sequence[Integers], expected_errors: Sequence[Any], count: int) -> list[Integers]:
    """The rows that each method serves, among the `bins` that it reports.

    The methods are ranked over all bins. Each bin takes the first whose error is close to the least.
    """
    errors = np.full((len(bins), count), np.inf)
    for row, own, expected in zip(errors, bins, expected_errors, strict=True):
        row[own] = np.maximum(expected, 1e-100)
    is_reported = np.isfinite(errors).any(axis=0)
    ratios = errors / np.where(is_reported, errors.min(axis=0), 1)
    losses = np.log(np.minimum(ratios[:, is_reported], HOPELESS)).mean(axis=1)
    ranking = np.argsort(losses + HEAD_START * np.arange(len(bins)))
    winners = ranking[(ratios[ranking] < TOLERANCE).argmax(axis=0)]
    return [np.flatnonzero(winners[own] == number) for number, own in enumerate(bins)]


def leading_of(outcomes: Mapping[str, Outcome], failing: Collection[str]) -> str:
    """The method with the least median expected error, of those that pass and have about most bins."""
    passing = [method for method in outcomes if method not in failing] or list(outcomes)
    errors = {method: outcomes[method].expected_errors for method in passing}
    most_bins = max(map(len, errors.values()))
    rivals = [method for method in passing if len(errors[method]) >= 0.9 * most_bins]
    return min(rivals, key=lambda method: float(np.median(errors[method])))


def _compared_errors(
    outcomes: Sequence[Outcome], bins: Sequence[Integers], count: int, conditions: Conditions
) -> list[Floats]:
    """The errors by which the methods compete: those of the amplitudes if there are any.

    Another generator moves all methods about alike. So where one shows its shift, a method whose noise has
    hidden that shift is charged with it too.
    """
    if outcomes[0].asymmetries:
        return [np.linalg.norm([a.errors for a in each.asymmetries.values()], axis=0) for each in outcomes]
    variances = [each.expected_errors**2 for each in outcomes]
    for name in (name for name, sides in conditions.systematics.items() if sides[0].response):
        shifts, noises = np.zeros((2, len(outcomes), count))
        for n, (outcome, own) in enumerate(zip(outcomes, bins, strict=True)):
            spectrum = outcome.multiplicity or outcome.events
            shifts[n, own] = abs(quotient(spectrum.shifts.get(name, 0), spectrum.values))
            noises[n, own] = abs(quotient(spectrum.shift_errors.get(name, 0), spectrum.values))
        is_shown = shifts > ROUNDING
        least_shown = np.min(shifts, axis=0, where=is_shown, initial=np.inf)
        hidden = np.where(~is_shown & (least_shown < noises), least_shown, 0)
        variances = [each + hidden[n, bins[n]] ** 2 for n, each in enumerate(variances)]
    return [np.sqrt(each) for each in variances]


def best_of(
    outcomes: Mapping[str, Outcome],
    conversion: Conversion,
    conditions: Conditions,
    has_events: Mask,
    report: Mapping[str, Cut],
    failing: Collection[str] = (),
) -> Best:
    """Each bin from its best method. `has_events` marks the bins that the simulation fills.

    The methods that are `failing` a check serve no bin, unless all are.
    """
    truth, notes = conversion.binning, conversion.notes
    if left_out := [method for method in outcomes if method in failing]:
        if len(left_out) == len(outcomes):
            notes += ("Every method fails the verdict on the data, so none is left out.",)
        else:
            notes += (f"Left out for failing the verdict on the data: {', '.join(left_out)}.",)
            outcomes = {method: outcome for method, outcome in outcomes.items() if method not in failing}
    bins = [conversion.rows(outcome.events.binning) for outcome in outcomes.values()]
    errors = _compared_errors(list(outcomes.values()), bins, len(truth), conditions)
    rows = dict(zip(outcomes, served_rows(bins, errors, len(truth)), strict=True))
    served_bins = np.concatenate([own[served] for own, served in zip(bins, rows.values(), strict=True)])
    rows, order = {method: served for method, served in rows.items() if len(served)}, np.argsort(served_bins)
    unreported = unreported_bins(truth, has_events, truth.select(served_bins), report)

    def joined_spectrum(spectra: Mapping[str, Spectrum]) -> Spectrum:
        parts = [spectra[method].select(served) for method, served in rows.items()]
        return replace(stacked(parts).select(order), unreported=unreported)

    def joined(arrays: Mapping[str, Any]) -> Any:
        return np.concatenate([arrays[method][served] for method, served in rows.items()])[order]

    counts = joined_spectrum({method: outcome.events for method, outcome in outcomes.items()})
    multiplicities = {m: outcome.multiplicity for m, outcome in outcomes.items() if outcome.multiplicity}
    g1 = {method: outcome.g1 for method, outcome in outcomes.items() if outcome.g1}
    qualities = {
        method: np.transpose(outcome.quality)[outcome.reported] for method, outcome in outcomes.items()
    }
    if len(unserved := np.setdiff1d(np.flatnonzero(has_events), served_bins)):
        notes += (truth.note("Reported by no method", unserved + 1),)
    return Best(
        events=counts,
        **cross_sections(counts, conversion, conditions)._asdict(),
        multiplicity=joined_spectrum(multiplicities) if multiplicities else None,
        asymmetries={
            name: joined_spectrum({method: outcome.asymmetries[name] for method, outcome in outcomes.items()})
            for name in next(iter(outcomes.values())).asymmetries
        },
        g1=joined_spectrum(g1) if g1 else None,
        quality=BinQuality(*joined(qualities).T),
        reported=np.ones(len(served_bins), dtype=bool),
        expected_errors=joined({method: outcome.expected_errors for method, outcome in outcomes.items()}),
        notes=notes,
        theory=conversion.theory,
        corrections=conversion.description,
        methods=tuple(joined({m: np.full(len(o.expected_errors), m) for m, o in outcomes.items()}).tolist()),
    )
