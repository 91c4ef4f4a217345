"""The report's tables, as text that the page escapes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ...config.backgrounds import as_seen_by
from ...measure.spectra.marginals import continuous_means
from ...measure.spectra.spectrum import Spectrum
from ...model.arrays import Floats
from ...results import shift_summary
from ...results.beside import Beside
from ...results.provenance import Provenance
from ...results.result import Result
from ...results.summary import QUANTITIES, Table, label_of, percent, prior_width
from ..digits import significant
from ..exports.csv_and_root import MAX_MATRIX_ROWS, NO_MATRIX
from ..number_tables import (
    Column,
    NumberTable,
    axis_columns,
    predictions_table,
    rounded,
    row_digits,
    sources_table,
    values_table,
)
from .figures import Shown

MAX_ROWS = 500
MAX_FILES = 2000


def overview(measurements: Sequence[Shown]) -> Table:
    header = ["measurement", "published", "bins", "median error", "best single method"]
    rows = [
        [m.name, m.label, str(len(m.served)), percent(m.spectrum.median_relative_error), m.method]
        for m in measurements
    ]
    if any(m.agreement for m in measurements):
        header.append("against the theory")
        rows = [
            [*row, f"{m.theory.name}: {m.agreement}" if m.agreement else "–"]
            for row, m in zip(rows, measurements, strict=True)
        ]
    return Table("", header, rows)


def ranking(shown: Shown) -> Table:
    """The methods of one measurement, the best first."""
    rows = {}
    for method, outcome in shown.outcomes.items():
        error, purity = (
            float(np.median(a)) for a in (outcome.expected_errors, outcome.quality.purity[outcome.reported])
        )
        numbers = [
            percent(error),
            percent(purity),
            str(outcome.reported.sum()),
            str(shown.served.count(method)),
        ]
        rows[method != shown.method, error, method] = [method, *numbers]
    header = ["method", "median expected error", "median purity", "bins it can report", "bins it serves"]
    return Table("", header, [rows[key] for key in sorted(rows)])


def methods_by_measurement(result: Result, measurements: Sequence[Shown]) -> Table:
    def cell(shown: Shown, method: str) -> str:
        if method not in shown.outcomes:
            return "–"
        return "★ " * (method == shown.method) + percent(
            float(np.median(shown.outcomes[method].expected_errors))
        )

    labels = result.analysis.labels
    title = "Median expected error. The star marks the best of the methods that report about the most bins"
    return Table(
        title,
        ["measurement", *labels],
        [[m.name, *(cell(m, label) for label in labels)] for m in measurements],
    )


def _first_rows(spectrum: Spectrum) -> Spectrum:
    return spectrum.select(np.arange(MAX_ROWS)) if len(spectrum.values) > MAX_ROWS else spectrum


def _as_text(table: NumberTable, count: int, name: str = "") -> Table:
    """A table of numbers for the page. It may have only the first of `count` bins."""
    columns = [*table.places, *table.columns]
    cells = [[each if isinstance(each, str) else " ".join(each) for each in c.cells] for c in columns]
    title = f"{name}. " * bool(name) + table.caption + f" The first {MAX_ROWS} bins." * (count > MAX_ROWS)
    return Table(title, [column.heading for column in columns], list(map(list, zip(*cells, strict=True))))


def numbers(
    spectrum: Spectrum, name: str, beside: Mapping[str, Floats] = {}, methods: Sequence[str] = ()
) -> list[Table]:
    """A spectrum's values with some to compare them with, and its errors by source."""
    count, first = len(spectrum.values), _first_rows(spectrum)
    table, digits = values_table(first), row_digits(first)
    further = [rounded(label, values[:MAX_ROWS], digits) for label, values in beside.items()]
    further += [Column("method", methods[:MAX_ROWS])] if methods else []
    if first.extent != first.binning:
        further += [Column(f"bin in {each.heading}", each.cells) for each in axis_columns(first.binning)]
    for axis, means in continuous_means(first).items():
        heading = f"mean true {first.binning.quantity(axis).titled}"
        further.append(Column(heading, [significant(mean, 3) for mean in means]))
    tables = [_as_text(replace(table, columns=[*table.columns, *further]), count, name)]
    return tables + ([] if (sources := sources_table(first)) is None else [_as_text(sources, count)])


def numbers_beside(beside: Beside) -> Table:
    reference = beside.spectra[beside.reference]
    first = replace(beside, spectra={**beside.spectra, beside.reference: _first_rows(reference)})
    return _as_text(predictions_table(first), len(reference.values))


def measured_numbers(shown: Shown) -> Iterator[Table]:
    """The tables of a measurement's asymmetries, and then those of its spectrum."""
    for each in shown.outcome.spin_spectra.values():
        yield from numbers(each, each.name, {} if each.truth is None else {"injected": each.truth})
    theory = {} if shown.predicted is None else {f"{shown.theory.name} predicts": shown.predicted}
    yield from numbers(shown.spectrum, QUANTITIES[shown.spectrum.quantity], theory, shown.served)


def where_numbers_are(shown: Shown) -> str:
    return "Every method and bin is in tables/." + f" {NO_MATRIX}" * (len(shown.served) > MAX_MATRIX_ROWS)


def shifts(shown: Shown) -> Table:
    title = "The noise is that of the simulation's statistics"
    if shown.result.analysis.smooth_shifts:
        title += (
            ". Each shift is smoothed as far as its noise allows, so one that is not visible may be left out"
        )
    return Table(title, shift_summary.HEADER, shift_summary.shift_rows(shown.spectrum))


def assumptions(shown: Shown) -> Iterator[str]:
    """The merged bins and the priors of the methods that are published, in words."""
    for method in dict.fromkeys(shown.served):
        outcome = shown.outcomes[method]
        merged, thinly = outcome.merged, "that the simulation fills too thinly"
        for binning, indices, text in (
            (merged.reco, merged.reco_into, f"Detector-level bins {thinly}, each added to the nearest"),
            (merged.reco, merged.reco_unused, "Detector-level bins left unused, as they hold mostly fakes"),
            (merged.truth, merged.truth_into, f"True bins {thinly}, which count as fakes of the nearest"),
        ):
            if indices:
                yield f"{method}: {binning.note(text, np.array(list(indices)))}"
        if outcome.is_spread:
            yield (
                f"{method}: Each event is shared among the detector-level bins near its estimate. Purity and "
                "stability count it in its own bin."
            )
        if "regularisation" in outcome.priors:
            yield (
                f'{method}: The error "regularisation" is the bias of the unfolding if the truth '
                "scattered around a prior, the simulation after some Bayesian iterations on the data. "
                f"That scatter is taken as {prior_width(outcome)} in the median bin."
            )


def samples(result: Result) -> Iterator[Table]:
    rows = []
    for name, record in result.records.items():
        cross_section = None if record.settings.is_recorded else record.cross_section
        counts = [f"{record.totals['read']:,.0f}", f"{record.totals['weight']:,.7g}"]
        counts.append("–" if cross_section is None else f"{cross_section:,.6g}")
        role = record.slice.role + (f", period {record.settings.period}" if record.settings.period else "")
        rows.append([name, role, *counts, "; ".join(record.descriptions[:3])])
    yield Table("Samples", ["sample", "role", "events", "sum of weights", "σ [pb]", "origin"], rows)
    if result.skipped:
        yield Table("Skipped files", ["reason"], [[reason] for reason in result.skipped.values()])


def input_files(provenance: Provenance) -> Table:
    rows = [
        [file.path, f"{file.size:,}", file.checksum, "pieces" if file.is_sampled else "the whole"]
        for file in provenance.files[:MAX_FILES]
    ]
    title = f"The first {MAX_FILES:,}. In Python, result.provenance.files has all." * (
        len(provenance.files) > MAX_FILES
    )
    return Table(title, ["path", "bytes", "SHA-256", "of"], rows)


def cut_flow(result: Result, sample: str) -> Table:
    """The events left after each cut, by method: the common cuts, and then each measurement's own."""
    analysis, left = as_seen_by(result.analysis, sample), dict[str, dict[str, int]]()

    def add(method: str, measurement: str | None) -> None:
        steps, cuts = result.cut_flow(sample, method, measurement), analysis.cuts(method, measurement)
        names = [step.name for step in steps[: len(steps) - len(cuts)]]
        names += [cut.describe(label_of(result, name)) for name, cut in cuts]
        first = 0 if measurement is None else len(steps) - len(analysis.measurements[measurement].selection)
        for name, step in zip(names[first:], steps[first:], strict=True):
            left.setdefault(name if measurement is None else f"for {measurement}: {name}", {})[method] = (
                step.events
            )

    for method in analysis.labels:
        add(method, None)
    for method in analysis.labels:
        if (outside := result.outside_training(sample, method)) is not None:
            left.setdefault("of those, outside the training range", {})[method] = outside
    for name, measurement in analysis.measurements.items():
        for method in analysis.methods_of(name) if measurement.selection else ():
            add(method, name)
    rows = [
        [step, *(f"{counts[m]:,}" if m in counts else "" for m in analysis.labels)]
        for step, counts in left.items()
    ]
    return Table(f"Cut flow of {sample}", ["events left", *analysis.labels], rows)
