"""A result in words and small tables, for the terminal, a notebook and the report."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from ..config.analysis import OF_THE_DETECTOR
from ..config.predictions import TRUTH_LABEL
from ..measure.spectra.fitting import Agreement
from ..measure.spectra.spectrum import Spectrum
from ..model.arrays import quotient
from ..model.cut import Cut
from ..model.errors import InputError
from ..model.quantity import Quantity, standard_quantity
from ..plugin.protocols import Defined
from ..plugin.registry import create, name_of
from ..support.printing import aligned, column_widths, html_rows, tagged
from .beside import Beside, beside
from .calibration_summary import calibration_statements
from .evaluated import EvaluatedRun
from .outcome import BEST, MAX_MATRIX_BINS, Best, Outcome
from .scale_summary import scale_statements
from .shift_summary import noise_notes, shift_notes
from .spin_summary import HEADER, asymmetry_rows, spin_statements
from .sums.distributions import data_over_simulation
from .unbinned_summary import unbinned_cautions, unbinned_table
from .verdict_summary import verdict_statements

QUANTITIES = {
    "events": "Unfolded events",
    "differential": "The bin-averaged cross section",
    "born": "The bin-averaged Born-level cross section",
    "reduced": "The reduced cross section",
    "multiplicity": "Per DIS event, the multiplicity",
    "asymmetry": "The asymmetry",
    "g1": "The structure function g₁",
}


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


class Summary(NamedTuple):
    title: str
    statements: list[str]
    tables: list[Table]
    notes: list[str]


def percent(fraction: float) -> str:
    if 0 < fraction < 0.001:  # as the errors of a projection may be
        return f"{100 * fraction:.3f}%"
    return f"{100 * fraction:.1f}%" if np.isfinite(fraction) else "–"


def _quantity_of(result: EvaluatedRun, name: str) -> Quantity:
    return result.quantities.get(name) or standard_quantity(name)


def label_of(result: EvaluatedRun, name: str) -> str:
    """How a reader knows a quantity: Q² for q2."""
    return _quantity_of(result, name).label


def limits_text(limits: Mapping[str, tuple[float, float]], quantity_of: Callable[[str], Quantity]) -> str:
    """A phase space in words, as in "y < 0.9 and Q² ≥ 8 GeV²"."""
    described = {name: quantity_of(name) for name in limits}
    return " and ".join(Cut.of(limits[name]).describe(own.label, own.unit) for name, own in described.items())


def statements(result: EvaluatedRun) -> list[str]:
    """What a reader must know before the numbers."""
    analysis, lines = result.analysis, [f"Beams: {result.beams}."]
    if origins := sorted({text for record in result.with_role("simulation") for text in record.descriptions}):
        lines.append(f"Simulation: {'; '.join(origins[:3])}.")
    if analysis.methods and all(record.origin.generator_level for record in result.with_role("simulation")):
        key = 'detector = "clas12"' if result.beams.is_fixed_target else 'detector = "h1"'
        lines.append(f"No detector acts on these events. For one, give their sample a key such as {key}.")
    if not analysis.methods:
        lines += _of_a_prediction(result)
    elif analysis.projection is not None:
        lines.append(
            "A projection: the errors of the data that the simulation expects. Born-level and reduced cross "
            "sections lie on the theory where it predicts them, and asymmetries on what was injected. Other "
            "values, and all shifts, carry the simulation's fluctuations, which the errors leave out."
        )
    elif result.is_pseudo_data:
        share = analysis.split.pseudo_data
        lines.append(f"No data sample: an independent {share:.0%} of the simulation serves as pseudo-data.")
    elif not result.has_real_data:
        lines.append("The data sample has a truth, so it is simulated: these are pseudo-data.")
    if result.luminosity is None:
        unknown = "luminosity" if analysis.methods else "simulation's cross_section"
        lines.append(f"The {unknown} is not known, so results are numbers of events and not cross sections.")
    else:
        lines.append(f"Luminosity: {result.luminosity:.5g} pb⁻¹.")
    lines += [*scale_statements(result.weighting), *spin_statements(result)]
    for name, record in result.records.items():
        lines += [f"Sample {name}: {note.removesuffix('.')}." for note in record.origin.notes[:5]]
    return lines


def _of_a_prediction(result: EvaluatedRun) -> list[str]:
    analysis = result.analysis
    lines = ["A prediction: the particle level, with the statistical errors of the generated events."]
    if len(samples := analysis.named("simulation")) > 1:
        lines.append(
            f'The samples {", ".join(samples)} are joined as one "truth"; '
            'another generator needs role = "prediction".'
        )
    if unused := [key for key in OF_THE_DETECTOR if getattr(analysis, key)]:
        lines.append(f"With no methods, these have no effect: {', '.join(unused)}.")
    return lines


def checks_of_data(result: EvaluatedRun) -> list[str]:
    """What the calibration and the verdict made of the data."""
    return calibration_statements(result.analysis, result.calibration) + verdict_statements(result)


def stops(result: EvaluatedRun) -> list[str]:
    """The findings that stop the publication, each with its remedy."""
    return [_sentence(finding.with_way_out) for finding in result.open_findings]


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def cautions(result: EvaluatedRun, shown: Iterable[tuple[str, str]] | None = None) -> list[str]:
    """What a physicist should look into, about all measurements and methods or those that are shown."""
    lines = [
        f'A check failed, and its finding "{name}" was accepted: {text}.' for name, text in result.accepted
    ]
    poor = dict[str, list[str]]()
    if result.skipped:
        lines.append(f"Unreadable and skipped, in whole or in part: {', '.join(result.skipped)}.")
    for name, label in shown or ((n, m) for n, outcomes in result.measurements.items() for m in outcomes):
        if not isinstance(outcome := result[name, label], Outcome | Best):
            continue
        methods = [label] if isinstance(outcome, Outcome) else dict.fromkeys(outcome.methods)
        poor.setdefault(name, []).extend(m for m in methods if result[name, m].fits_poorly)
    for name, labels in poor.items():
        if labels:
            lines.append(f"In {name}, the simulation does not describe the data for {', '.join(labels)}.")
    lines += [] if shown else unbinned_cautions(result)
    if (ratio := data_over_simulation(result.weighting)) is not None and not 0.5 < ratio < 2:
        lines.append(
            f"The data are {ratio:.3g} times the simulation. Check the luminosity and the cross section."
        )
    return lines


def notes(result: EvaluatedRun, name: str) -> list[str]:
    """What a measurement leaves out, each thing once with the methods that it holds for."""
    if not result.analysis.methods:
        return [f"{TRUTH_LABEL}: {note}" for note in result[name, TRUTH_LABEL].notes]
    methods: dict[str, list[str]] = {}
    for method, outcome in result.outcomes(name).items():
        for note in outcome.notes:
            methods.setdefault(note, []).append(method)
    for (measurement, method), reason in result.unreported.items():
        if measurement == name:
            methods.setdefault(_sentence(reason), []).append(method)
    if result.outcomes(name) and result.leading(name) == BEST:
        methods |= {note: [BEST] for note in result[name, BEST].notes if note not in methods}
    if result.outcomes(name):
        leading = result.leading(name)
        spectra = {method: outcome.spectrum for method, outcome in result.outcomes(name).items()}
        spectrum, amplitudes = result[name, leading].spectrum, result[name, leading].asymmetries.values()
        of_shifts = *shift_notes(spectrum, spectra), *noise_notes(spectrum, amplitudes)
        methods |= {note: [leading] for note in of_shifts}
    return [f"{', '.join(labels)}: {note}" for note, labels in methods.items()]


def _counted(result: EvaluatedRun, per: str) -> str:
    """A collection in its own words, if its plugin is at hand."""
    declared = result.analysis.collections.get(per)
    with suppress(InputError):
        made = create("collection", declared.kind if declared else per, declared.options if declared else {})
        if isinstance(made, Defined):
            return made.definition
    return f"{per}s"


def describe_unbinned(result: EvaluatedRun, name: str) -> str:
    outcome, (method,) = result.unbinned[name], result.analysis.methods_of(name)
    labels = ", ".join(outcome.quantity(each).label for each in outcome.problem.true_names)
    limits = limits_text(outcome.phase_space, outcome.quantity)
    return f"{labels}, measured by {method} and unfolded together by {outcome.method}, for {limits}."


def describe(result: EvaluatedRun, name: str, spectrum: Spectrum) -> str:
    """What a measurement's spectrum is, and in which phase space."""
    settings, text = result.analysis.measurements[name], QUANTITIES[spectrum.quantity]
    if settings.counts_entries:
        entries = _counted(result, settings.per)
        text = f"Unfolded {entries}" if spectrum.quantity == "events" else f"{text} of {entries}"
    if not result.analysis.methods:
        text = text.replace("Unfolded", "Generated", 1)
    if settings.weight is not None:
        text += f", each weighted by {spectrum.weight},"
    text += f" in {', '.join(quantity.label for quantity in spectrum.binning.quantities)}"
    limits = {
        axis: ends
        for axis, ends in spectrum.phase_space.items()
        if ends != (0, np.inf) and axis not in settings.entry_cuts
    }
    if limits:
        text += f", for {limits_text(limits, partial(_quantity_of, result))}"

    def of_entry(axis: str) -> Quantity:
        return result.quantities.get(f"{settings.per}.{axis}") or _quantity_of(result, axis)

    if settings.entry_cuts:
        text += f", with {limits_text(settings.entry_cuts, of_entry)} for each {settings.per}"
    text += f"; truth definition: {result.with_role('simulation')[0].origin.truth_definition}."
    if spectrum.quantity in ("born", "reduced"):
        text += f" {result.task(name).conversion.description}"
    return text


def unfolding_table(result: EvaluatedRun) -> Table:
    rows = []
    for name, outcomes in result.measurements.items():
        for method, outcome in outcomes.items():
            events, fit = outcome.events, outcome.unfolded.refolded
            tested = fit.p_value is not None and result.analysis.projection is None
            numbers = _bins_and_errors(events)
            is_large = len(outcome.response.truth) > MAX_MATRIX_BINS
            numbers += ["–" if is_large else f"{outcome.unfolded.rho_avg:.2f}"]
            numbers += [f"{fit.chi2:.1f}/{fit.ndf:.0f}" if tested else "–"]
            numbers += [_merged(outcome), prior_width(outcome)]
            rows.append([name, method, name_of(outcome.unfolding.method), *numbers])
        if result.leading(name) == BEST and BEST not in outcomes:
            rows.append([name, BEST, "", *_bins_and_errors(result[name, BEST].events), *[""] * 4])
    header = ["measurement", "method", "unfolder", "bins", "median error", "stat.", "mean ρ"]
    title = "Unfolding (ρ: correlation between bins; prior: its width, for the regularisation error)"
    return Table(title, [*header, "refolded χ²/ndf", "merged bins", "prior"], rows)


def _bins_and_errors(events: Spectrum) -> list[str]:
    """The number of bins, their median total error, and that from the data's statistics."""
    sizes = abs(events.values) if events.weight else events.values.clip(0)
    statistical = float(np.median(quotient(events.statistical_errors, sizes, np.inf)))
    return [str(len(sizes)), percent(events.median_relative_error), percent(statistical)]


def asymmetry_table(result: EvaluatedRun) -> Table:
    return Table("Asymmetries", HEADER, list(asymmetry_rows(result)))


def agreement_text(fit: Agreement) -> str:
    return f"χ²/ndf = {fit.chi2:.1f}/{fit.ndf:.0f} (p = {fit.p_value:.2g})"


def with_predictions(result: EvaluatedRun) -> dict[str, Beside]:
    """The measurements that have something to stand beside, and all of a prediction."""
    analysis = result.analysis
    names = result.measurements if analysis.methods else analysis.measurements
    is_wanted = bool(analysis.beside) or not analysis.methods
    return {
        name: beside(result, name) for name in names if is_wanted or analysis.measurements[name].published
    }


def predictions_table(besides: Mapping[str, Beside]) -> Table:
    """A row for each measurement, with the χ² of each prediction."""
    labels = list(dict.fromkeys(label for own in besides.values() for label in own.comparisons))
    # Where a published table is the reference, the generator's own error would not show.
    has_table, rows = any(own.reference in own.tables for own in besides.values()), []
    for name, own in besides.items():
        spectrum, fits = own.spectra[own.reference], map(own.comparisons.get, labels)
        numbers = [str(len(spectrum.values)), percent(spectrum.median_relative_error)]
        if has_table:
            generated = next(each for label, each in own.spectra.items() if label not in own.tables)
            numbers.append(percent(generated.median_relative_error))
        numbers += ["–" if fit is None else f"{fit.chi2:.1f}/{fit.ndf}" for fit in fits]
        rows.append([name, own.reference, *numbers])
    title = "Predictions" + ", with the χ²/ndf of each against the reference" * bool(labels)
    errors = ["its median error", *["the generator's"] * has_table]
    return Table(title, ["measurement", "reference", "bins", *errors, *labels], rows)


def _merged(outcome: Outcome) -> str:
    """How many bins have joined others, at the detector level and at the particle level."""
    levels = {"measured": outcome.merged.reco_into, "true": outcome.merged.truth_into}
    return ", ".join(f"{len(bins)} {level}" for level, bins in levels.items() if bins) or "–"


def prior_width(outcome: Outcome) -> str:
    """The median relative width of the prior that enters the error."""
    prior = outcome.priors.get("regularisation")
    return "–" if prior is None else f"±{np.median(prior.width / np.maximum(prior.centre, 1e-100)):.0%}"


def resolution_table(result: EvaluatedRun) -> Table:
    rows, analysis = [], result.analysis
    for method in analysis.labels:
        steps = 2 + len(analysis.cuts(method))
        flows = [result.cut_flow(sample, method)[-steps:] for sample in analysis.named("simulation")]
        offered, valid, *_ = counts = np.sum([[step.events for step in flow] for flow in flows], axis=0)
        ratios = [result.resolution(method, name).overall for name in ("x", "y", "q2")]
        widths = [f"{percent(ratio.width)} ({percent(ratio.rms)})" for ratio in ratios]
        rows.append([method, percent(valid / offered), percent(counts[-1] / offered), *widths])
    title = "Resolution in simulation: half the 16–84% range of measured/true, – if wide (RMS within 0 to 2)"
    return Table(title, ["method", "valid", "selected", "x", "y", "Q²"], rows)


def _shortened(note: str) -> str:
    """A note without its long list of bins, which the report has."""
    text, _, bins = note.partition("): [")
    return f"{text})." if len(bins) > 60 else note


def summary(result: EvaluatedRun) -> Summary:
    if result.is_refused:
        return Summary(result.analysis.title, [f"Refused: {result.findings[-1].message}."], [], [])
    if result.open_findings:
        lines = [f"Stopped: {line}" for line in stops(result)] + statements(result) + checks_of_data(result)
        return Summary(
            result.analysis.title, lines, [resolution_table(result)] * bool(result.analysis.methods), []
        )
    besides = with_predictions(result)
    unbinned = Table(*unbinned_table(result))
    measured = unfolding_table(result), asymmetry_table(result), unbinned
    every = *measured, predictions_table(besides), resolution_table(result)
    tables = [table for table in every if table.rows]
    lines = statements(result) + checks_of_data(result)
    lines += [f"Caution: {caution}" for caution in cautions(result)]
    left_out = [
        f"{name} by {_shortened(note)}"
        for name in result.analysis.measurements
        for note in notes(result, name)
    ]
    left_out += [f"{name}: {note}" for name, own in besides.items() for note in own.notes]
    return Summary(result.analysis.title, lines, tables, left_out)


def as_text(content: Summary) -> str:
    lines = [content.title, *content.statements]
    for title, header, rows in content.tables:
        rule = ["─" * width for width in column_widths([header, *rows])]
        lines += ["", title, *aligned([header, rule, *rows])]
    return "\n".join([*lines, *(["", "Notes", *content.notes] if content.notes else [])])


def as_html(content: Summary) -> str:
    parts = [tagged("h3", [content.title]), tagged("div", content.statements)]
    for title, header, rows in content.tables:
        parts.append(f"<table>{tagged('caption', [title])}{html_rows(header, rows)}</table>")
    return "".join([*parts, tagged("div", content.notes)])
