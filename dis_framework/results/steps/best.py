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
from ...model.arrays import Integers, Mask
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
    expected_errors = [outcome.expected_errors for outcome in outcomes.values()]
    rows = dict(zip(outcomes, served_rows(bins, expected_errors, len(truth)), strict=True))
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
