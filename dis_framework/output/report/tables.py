"""The tables that only the report has."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...config.backgrounds import as_seen_by
from ...measure.spectra.marginals import continuous_means
from ...model.arrays import Floats
from ...results import shift_summary
from ...results.result import Result
from ...results.summary import Table, label_of, percent, prior_width
from ..exports.csv_and_root import MAX_MATRIX_ROWS, NO_MATRIX
from ..plots.spectra import errors_apart
from .figures import Shown

MAX_ROWS = 500
SYMBOLS = {"reduced": "σᵣ", "differential": "cross section", "born": "Born cross section"}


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


def _systematic_sides(shown: Shown) -> tuple[Floats, Floats]:
    """All correlated systematics in quadrature: what raises each bin, and what lowers it."""
    spectrum = shown.spectrum
    sides = np.array([spectrum.sides.get(name, (shift, -shift)) for name, shift in spectrum.shifts.items()])
    up, down = (np.linalg.norm(np.maximum(sign * sides, 0).max(axis=1), axis=0) for sign in (1, -1))
    return up, -down


def numbers(shown: Shown) -> Table:
    spectrum = shown.spectrum
    title = replace(spectrum, quantity=SYMBOLS.get(spectrum.quantity, spectrum.quantity)).title
    columns = {
        title.replace("^2", "²").replace("^3", "³"): (spectrum.values, ".5g"),
        "statistical": (spectrum.statistical_errors, ".2g"),
    }
    if shown.unequal:
        up, down = _systematic_sides(shown)
        columns |= {"systematics up": (up, "+.2g"), "down": (down, "+.2g")}
    columns["total"] = spectrum.errors, ".2g"
    if spectrum.apart:
        columns["simulation, apart"] = errors_apart(spectrum), ".2g"
    if shown.predicted is not None:
        columns[f"{shown.theory.name} predicts"] = shown.predicted, ".5g"
    for name, means in continuous_means(spectrum).items():
        columns[f"mean true {spectrum.binning.quantity(name).titled}"] = means, ".3g"
    rows = [
        [
            spectrum.binning.describe(row + 1, labelled=True),
            method,
            *(number(values[row], style) for values, style in columns.values()),
        ]
        for row, method in enumerate(shown.served[:MAX_ROWS])
    ]
    first = f"The first {MAX_ROWS} bins. " * (len(shown.served) > MAX_ROWS)
    no_matrix = f". {NO_MATRIX}" * (len(shown.served) > MAX_MATRIX_ROWS)
    return Table(f"{first}Every method and bin is in tables/{no_matrix}", ["bin", "method", *columns], rows)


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


def number(value: float, style: str) -> str:
    """Rounded, but 1200 rather than 1.2e+03."""
    return format(float(format(value, style)), style.partition(".")[0] + "g") if np.isfinite(value) else "–"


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


def cut_flow(result: Result, sample: str) -> Table:
    """A column for each method. After the common cuts come each measurement's own."""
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
