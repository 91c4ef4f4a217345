"""The self-contained HTML report."""

import base64
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from ...config.analysis import Analysis
from ...config.predictions import TRUTH_LABEL
from ...results import summary
from ...results.beside import Beside
from ...results.calibration_summary import calibration_statements
from ...results.result import Result
from ...results.summary import Table
from ...results.unbinned_summary import unbinned_table
from ...results.verdict_summary import HEADER, verdict_rows, verdict_statements
from ..style import palette
from . import tables
from .asymmetries import asymmetry_figures
from .calibration_figures import calibration_figures
from .drawing import ReportFigure
from .event_figures import every_control_figure, method_figures
from .figures import Shown
from .predictions import beside_figures, named_predictions

LONG_CELL = 40  # characters


class Drawn(NamedTuple):
    name: str
    caption: str
    columns: int
    images: list[str]


class Fold(NamedTuple):
    """What the reader opens if it is of interest."""

    heading: str
    figures: list[Drawn]
    tables: list[Table]
    notes: Sequence[str] = ()


class Section(NamedTuple):
    name: str
    description: str
    figures: list[Drawn]
    notes: list[str]
    folds: list[Fold]


class Results(NamedTuple):
    """What a run that was stopped does not show."""

    overview: Sequence[Table] = ()
    sections: Sequence[Section] = ()
    unfolding: Table | None = None
    cautions: Sequence[str] = ()


def _drawn(figures: Iterable[ReportFigure], folder: Path) -> list[Drawn]:
    return [
        Drawn(f.name, f.caption, f.columns, [base64.b64encode(png).decode() for png in f.draw(folder)])
        for f in figures
    ]


def _section(shown: Shown, folder: Path) -> Section:
    """A measurement's section. If it has asymmetries they lead, and its spectrum is the first fold."""
    result, name, folds = shown.result, shown.name, []
    description, figures = summary.describe(result, name, shown.spectrum), _drawn(shown.results(), folder)
    if amplitudes := list(shown.outcome.asymmetries.values()):
        folds.append(Fold(summary.QUANTITIES[shown.spectrum.quantity], figures, [], [description]))
        description, figures = (
            summary.describe(result, name, amplitudes[0]),
            _drawn(asymmetry_figures(shown), folder),
        )
    if len(shown.outcomes) > 1:
        description += f" Of the single methods, {shown.method} measures it best."
        folds.append(
            Fold("The methods compared", _drawn(shown.comparisons(), folder), [tables.ranking(shown)])
        )
    if (shifts := tables.shifts(shown)).rows:
        folds.append(Fold("The systematics and their noise", [], [shifts]))
    checks = _drawn(shown.checks(), folder)
    folds.append(Fold("Checks of the unfolding", checks, [], list(tables.assumptions(shown))))
    folds.append(Fold("Numbers", [], list(tables.measured_numbers(shown)), [tables.where_numbers_are(shown)]))
    return Section(name, description, figures, summary.notes(result, name), folds)


def _with_predictions(section: Section, beside: Beside, folder: Path) -> Section:
    numbers = Fold("Numbers of the predictions", [], [tables.numbers_beside(beside)])
    return section._replace(
        figures=[*section.figures, *_drawn(beside_figures(section.name, beside), folder)],
        notes=[*section.notes, *beside.notes],
        folds=[*section.folds, numbers],
    )


def _bare_section(result: Result, name: str) -> Section:
    """The section of a prediction, or of a measurement with no bin to report."""
    description = "No method has a bin to report."
    if not result.analysis.methods:
        description = summary.describe(result, name, result[name, TRUTH_LABEL].spectrum)
    return Section(name, description, [], summary.notes(result, name), [])


def _unbinned_section(result: Result, name: str, colours: Mapping[str, str], folder: Path) -> Section:
    from .unbinned_section import unbinned_section  # it loads numba

    description, results, checks, notes = unbinned_section(result, name, colours)
    spectra = result.unbinned[name].spectra
    numbers = [table for label, each in spectra.items() for table in tables.numbers(each, label)]
    folds = [Fold("Checks of the unfolding", _drawn(checks, folder), []), Fold("Numbers", [], numbers)]
    return Section(name, description, _drawn(results, folder), notes, folds)


def _long_columns(table: Table) -> set[int]:
    """The columns of text so long that it wraps."""
    return {place for row in table.rows for place, cell in enumerate(row) if len(cell) > LONG_CELL}


def _in_lines(stop: str) -> list[str]:
    """A finding in lines: what disagrees, its effect, the remedy and how to overrule it."""
    return re.split(r" (?=That would move |Remedy: |To go on all the same)", stop)


def _settings(analysis: Analysis) -> dict[str, Any]:
    """The analysis as plain data, without the contents of published tables."""
    settings = analysis.to_dict()
    for measurement in settings["measurements"].values():
        measurement.get("published", {}).pop("content", None)
    return settings


def _results(result: Result, shown: Mapping[str, Shown], colours: Mapping[str, str], folder: Path) -> Results:
    analysis, besides, sections = result.analysis, named_predictions(result), []
    for name in analysis.measurements:
        section = _section(shown[name], folder) if name in shown else _bare_section(result, name)
        sections.append(_with_predictions(section, besides[name], folder) if name in besides else section)
    sections += [_unbinned_section(result, name, colours, folder) for name in analysis.unbinned]
    asymmetries, spectra = summary.asymmetry_table(result), tables.overview(list(shown.values()))
    if asymmetries.rows:
        spectra = spectra._replace(title="Spectra")
    overview = [asymmetries, spectra, Table(*unbinned_table(result)), summary.predictions_table(besides)]
    return Results(overview, sections, summary.unfolding_table(result), summary.cautions(result))


def write_report(result: Result, folder: Path) -> None:
    """Write report.html and figures/*.pdf."""
    analysis, colours = result.analysis, palette(result.analysis.labels)
    (figures := folder / "figures").mkdir()
    is_stopped = bool(result.open_findings)  # then it shows why, and no result
    shown = {} if is_stopped else {name: Shown(result, name, colours) for name in result.measurements}
    measurements = list(shown.values())
    results = Results() if is_stopped else _results(result, shown, colours, figures)
    leading = [*(each.method for each in measurements), *analysis.labels]
    controls = every_control_figure(result, leading[0]) if leading else ()
    calibration = result.calibration
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""), autoescape=True, undefined=jinja2.StrictUndefined
    )
    page = environment.get_template("page.html").render(
        long_columns=_long_columns,
        title=analysis.title,
        projection=analysis.methods and analysis.projection,
        statements=summary.statements(result),
        stops=[_in_lines(stop) for stop in summary.stops(result)],
        has_data=not result.is_pseudo_data,
        verdict=verdict_statements(result),
        tests=Table("", HEADER, verdict_rows(result)),
        calibration=calibration_statements(analysis, calibration),
        is_expected=calibration is not None and result.is_pseudo_data,
        curves=_drawn(calibration_figures(analysis, calibration), figures),
        **results._asdict(),
        ranking=tables.methods_by_measurement(result, measurements) if len(colours) > 1 else None,
        resolution=summary.resolution_table(result),
        methods=_drawn(method_figures(result, colours) if colours else (), figures),
        controls=[Fold(heading, _drawn([figure], figures), []) for heading, figure in controls],
        samples=list(tables.samples(result)),
        cut_flows=[
            tables.cut_flow(result, name)
            for name, sample in analysis.samples.items()
            if analysis.methods and sample.role not in ("born", "prediction")
        ],
        provenance=result.provenance,
        files=result.provenance and tables.input_files(result.provenance),
        versions=result.versions,
        settings=json.dumps(_settings(analysis), indent=1, ensure_ascii=False),
    )
    (folder / "report.html").write_text(page, encoding="utf-8")
