"""From a run's sums to a measurement's spectra. `evaluate` takes the steps in their order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..config.measurement import Measurement
from ..measure.binned.layout import MIN_COLUMN_EVENTS
from ..measure.binned.purity import BinQuality, bin_quality
from ..measure.spectra.covariances import ErrorSource
from ..measure.spectra.derivation import linear
from ..measure.spectra.spectrum import Spectrum
from ..measure.spectra.variations import decorrelated, uncorrelated
from ..model.arrays import Floats, Mask
from ..model.errors import about
from ..physics.theory import Prediction
from .outcome import BEST, Best, Outcome, Prior
from .steps.asymmetries.g1 import with_a1_and_g1
from .steps.asymmetries.spectra import Asymmetries, asymmetries_of
from .steps.best import best_of
from .steps.choice import choose_bins, unreported_bins
from .steps.cross_sections import Conversion, cross_sections
from .steps.inputs import Data, Setup, expected_data, inputs_of, observed_data, set_up
from .steps.ratios import has_all_events, multiplicity
from .steps.shifts import with_noisy_shifts_kept
from .steps.signs import signed_sum
from .steps.uncertainties import counts_with_errors, error_sources, with_errors_of
from .steps.unfolding import Estimate, Options, estimate_of
from .sums.conditions import Conditions
from .sums.measurement import MethodSums

Outcomes = dict[str, Outcome | Best | str]  # by method: its outcome, or why it has none


@dataclass(frozen=True, eq=False)
class Task:
    """One measurement as the steps need it.

    Attributes:
        name: The measurement's.
        settings: Its bins, cuts and limits.
        options: How it is unfolded.
        conditions: Its beams, luminosity, phase space and systematics.
        conversion: Its factors from counts to cross sections.
        sums: By method.
        has_events: Its bins that the simulation fills.
        means: The mean true values in each of its bins.
        weight: The label of an entry's weight.
        unit: That of the weight.
        events: The measurement that a multiplicity is divided by, or None.
        failing: The methods whose bins a finding of the verdict would move beyond their errors.
        spin_theory: The unpolarised one, if A_LL goes on to A₁.
    """

    name: str
    settings: Measurement
    options: Options
    conditions: Conditions
    conversion: Conversion
    sums: Mapping[str, MethodSums]
    has_events: Mask
    means: Mapping[str, Floats]
    weight: str = ""
    unit: str = ""
    events: "Task | None" = None
    failing: frozenset[str] = frozenset()
    spin_theory: Prediction | None = None


class Counted(NamedTuple):
    """What steps 1 to 3 make of one set of data."""

    estimate: Estimate
    sources: Sequence[ErrorSource]
    counts: Spectrum  # in the measurement's bins that could be unfolded
    sizes: Floats  # the counts that the simulation expects there, with every entry's weight taken as positive


def evaluate(task: Task, methods: Sequence[str], known: Outcomes) -> Outcomes:
    """A measurement by some methods, which may end with BEST. Those in `known` are not worked out again."""
    outcomes = dict(known)
    for method in (method for method in methods if method not in (*known, BEST)):
        with about(f"measurement {task.name} by {method}"):
            outcomes[method] = _by_method(task, method)

    # 7. the best method in each bin
    if BEST in methods and BEST not in outcomes:
        reporting = {m: own for m in methods if isinstance(own := outcomes.get(m), Outcome)}
        outcomes[BEST] = "no method has a bin to report"
        if reporting:
            limits = task.settings.report_limits
            outcomes[BEST] = best_of(
                reporting, task.conversion, task.conditions, task.has_events, limits, task.failing
            )
    return outcomes


def _by_method(task: Task, method: str) -> Outcome | str:
    """Steps 1 to 6, or why they leave no bin."""
    # 1. inputs, for the entries and for the events that a multiplicity is divided by
    setup = set_up(task.sums[method])
    parts = [(task, setup), *([(task.events, set_up(task.events.sums[method]))] if task.events else [])]

    # 2 and 3, on the data that the simulation expects, and then on those that were observed
    entries, *events = (_counted(each, own, expected_data(own)) for each, own in parts)
    expected_errors = _relative_errors(task, entries, events)
    if not task.conditions.is_projection:
        del entries  # a large unfolding fills much of the memory
        entries, *events = (_counted(each, own, observed_data(own)) for each, own in parts)
    asymmetries = _asymmetries(task, setup, entries)
    unfolded = asymmetries.counts

    # 4. the choice of bins
    quality, tests = _quality(setup), _further_tests(task, entries, events) | asymmetries.tests
    choice = choose_bins(unfolded.binning, task.settings, quality, expected_errors, tests)
    if choice.why_none:
        return choice.why_none
    counts, limits = unfolded.select(choice.reported), task.settings.report_limits
    lacking = unreported_bins(task.conversion.binning, task.has_events, counts.binning, limits)
    counts = replace(counts, unreported=lacking)

    def published(spectrum: Spectrum) -> Spectrum:
        return decorrelated(spectrum, uncorrelated(task.conditions.systematics))

    # 5. cross sections
    published_counts = published(counts)
    levels = cross_sections(published_counts, task.conversion, task.conditions)

    # 6. ratios, whose systematics are uncorrelated only once they have cancelled
    ratio = published(multiplicity(counts, events[0].counts)) if events else None

    return Outcome(
        events=published_counts,
        **levels._asdict(),
        multiplicity=ratio,
        asymmetries={
            name: published(a.select(choice.reported)) for name, a in asymmetries.amplitudes.items()
        },
        g1=asymmetries.g1 and published(asymmetries.g1.select(choice.reported)),
        quality=quality,
        reported=choice.reported,
        expected_errors=expected_errors[choice.reported],
        notes=(*_not_unfolded(task, unfolded), *task.conversion.notes, *choice.notes),
        theory=task.conversion.theory,
        corrections=task.conversion.description,
        **_diagnostics(task, setup, entries),
    )


def _counted(task: Task, setup: Setup, data: Data) -> Counted:
    """Steps 2 and 3."""
    # The errors that are expected need no refit, since their data leave no residuals.
    refit = task.options.refit_variations and (task.conditions.is_projection or not data.is_expected)
    estimate = estimate_of(setup, data, task.options._replace(refit_variations=refit))
    sources = error_sources(setup, data, estimate)
    return Counted(estimate, sources, *_in_own_bins(task, setup, estimate, sources))


def _asymmetries(task: Task, setup: Setup, counted: Counted) -> Asymmetries:
    if not task.settings.asymmetries:
        return Asymmetries(counted.counts, {}, {})
    asymmetries = asymmetries_of(setup, counted.estimate, counted.counts, task.conditions)
    if task.spin_theory is not None:
        asymmetries = with_a1_and_g1(
            asymmetries, task.settings, task.spin_theory, task.conditions.is_recorded
        )
    requested = {name: asymmetries.amplitudes[name] for name in task.settings.asymmetries}
    return asymmetries._replace(amplitudes=requested)


def _in_own_bins(
    task: Task, setup: Setup, estimate: Estimate, sources: Sequence[ErrorSource]
) -> tuple[Spectrum, Floats]:
    """The counts with all that describes them, and the sizes that their errors are judged against."""
    conditions = task.conditions
    unknowns = counts_with_errors(
        setup,
        estimate,
        sources,
        conditions.systematics,
        is_projection=conditions.is_projection,
        smooth_shifts=task.options.smooth_shifts,
    )
    bins, matrix = signed_sum(setup)
    counts = linear(
        [(unknowns, matrix)],
        weight=task.weight,
        unit=task.unit,
        binning=task.conversion.binning.select(bins),
        points=task.conversion.points[bins],
        means={quantity: values[bins] for quantity, values in task.means.items()},
    )
    sizes = abs(matrix) @ (setup.scale * setup.simulated.normalisation[1:-1])
    return conditions.attached_to(with_noisy_shifts_kept(counts), task.settings.entry_cuts), sizes


def _relative_errors(task: Task, entries: Counted, events: Sequence[Counted]) -> Floats:
    """The total error of what is published, over the size that the simulation gives it."""
    spectrum = replace(entries.counts, simulation=entries.sizes)
    if events:
        with np.errstate(divide="ignore", invalid="ignore"):  # a bin may span no unfolded events
            spectrum = multiplicity(spectrum, replace(events[0].counts, simulation=events[0].sizes))
            return np.nan_to_num(spectrum.errors / abs(spectrum.simulation), nan=np.inf)
    variances = (spectrum.errors / spectrum.simulation) ** 2
    born_statistics = task.conversion.born_statistics
    if born_statistics is not None and not task.conditions.is_projection:
        variances += born_statistics.matrix.diagonal()[task.conversion.rows(spectrum.binning)]
    return np.sqrt(variances)


def _quality(setup: Setup) -> BinQuality:
    """Purity, stability and acceptance in the measurement's own bins."""
    matrix, generated = abs(signed_sum(setup).matrix), setup.simulated.normalisation[1:-1]
    by_unknown = bin_quality(setup.whole.response())
    return BinQuality(*(matrix @ (shares * generated) / (matrix @ generated) for shares in by_unknown))


def _further_tests(task: Task, entries: Counted, events: Sequence[Counted]) -> dict[str, Mask]:
    """The bins that the later steps can serve, by the reason against the others."""
    binning = entries.counts.binning
    tests = {
        reason: passed[task.conversion.rows(binning)] for reason, passed in task.conversion.tests.items()
    }
    if task.events is not None:
        unfolded = events[0].counts.binning
        lacking = unreported_bins(task.events.conversion.binning, task.events.has_events, unfolded, {})
        reason = f"{task.events.name} does not measure all their events"
        tests[reason] = has_all_events(binning, unfolded, lacking)
    return tests


def _not_unfolded(task: Task, unfolded: Spectrum) -> list[str]:
    """A note on the bins that hold events and could not be unfolded, if there are any."""
    is_lacking = task.has_events.copy()
    is_lacking[task.conversion.rows(unfolded.binning)] = False
    text = f"Not unfolded, with under {MIN_COLUMN_EVENTS} effective events simulated and selected"
    return [task.conversion.binning.note(text, np.flatnonzero(is_lacking) + 1)] if is_lacking.any() else []


def _diagnostics(task: Task, setup: Setup, counted: Counted) -> dict[str, Any]:
    """The fields of an `Outcome` that show how it was unfolded."""
    inputs, unfolded = counted.estimate.inputs, counted.estimate.unfolded
    problem, priors, alternative = unfolded.problem, {}, None
    if "regularisation" in unfolded.covariances:
        priors["regularisation"] = Prior(problem.pilot[problem.regular], problem.doubt[problem.regular])
    if (other := setup.sums.alternative) is not None:
        reweight = task.options.reweight and not task.conditions.is_projection
        alternative = inputs_of(setup.layout, observed_data(setup), other, reweight=reweight).response
    has_one_entry = task.settings.counts_events and not setup.is_spread
    return {
        "response": inputs.response,
        "measured": inputs.measured,
        "backgrounds": inputs.backgrounds,
        "alternative": alternative,
        "unfolding": task.options.unfolding,
        "unfolded": unfolded if has_one_entry else with_errors_of(unfolded, counted.sources),
        "merged": setup.layout.merged(setup.sums.whole or setup.sums.simulation.signal),
        "priors": priors,
        "is_spread": setup.is_spread,
    }
