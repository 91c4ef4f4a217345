"""The figures of a measurement in the report: which panels go together."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from matplotlib.axes import Axes

from ...fill.slices import generators
from ...measure.spectra.comparison import Comparison, predicted
from ...measure.spectra.spectrum import Spectrum
from ...model.arrays import Floats
from ...model.species import SPECIES
from ...physics.theory import Prediction
from ...plugin.registry import name_of
from ...results.beside import MAX_CHI2_BINS
from ...results.outcome import MAX_MATRIX_BINS, Best, Outcome
from ...results.result import Result
from ...results.studies import MAX_COVERAGE_BINS, studies_of
from ...results.summary import agreement_text
from ...results.sums.signs import NEGATIVE
from ...support.files import safe_name
from ..number_tables import NAMES
from ..plots import spectra, unfolding, unfolding_studies
from ..plots.grid import PanelGrid
from ..plots.matrix import matrices_of
from ..plots.spectrum import band_of
from .drawing import Panel, ReportFigure

UNEQUAL = 0.5  # of the total error: two sides that differ by more in most bins are drawn apart
MARKS = "Bars show the total uncertainty, and triangles lie off the scale."


def matrix_figure(
    name: str, title: str, caption: str, spectrum: Spectrum, label: str, ratio: bool = False
) -> ReportFigure:
    """A spectrum as `plot_matrix` draws it, with each matrix as a panel of the page."""
    matrices = matrices_of(spectrum, ratio=ratio, label=label)
    panels = [(", ".join(filter(None, [each.title, title])), each.plot) for each in matrices]
    return ReportFigure(name, caption + matrices[0].grid.caption, panels, *matrices[0].figure_size)


@dataclass(frozen=True, eq=False)
class Shown:
    """A measurement that has something to report."""

    result: Result
    name: str
    colours: Mapping[str, str]

    @cached_property
    def outcomes(self) -> dict[str, Outcome]:
        return self.result.outcomes(self.name)

    @cached_property
    def label(self) -> str:
        """Of what is published."""
        return self.result.leading(self.name)

    @cached_property
    def method(self) -> str:
        """The best single one."""
        return self.result.leading_method(self.name)

    @cached_property
    def outcome(self) -> Outcome | Best:
        """What is published."""
        outcome: Outcome | Best = self.result[self.name, self.label]
        return outcome

    @cached_property
    def spectrum(self) -> Spectrum:
        return self.outcome.spectrum

    @cached_property
    def served(self) -> tuple[str, ...]:
        """The method of each published bin."""
        outcome = self.outcome
        return outcome.methods if isinstance(outcome, Best) else (self.label,) * len(self.spectrum.values)

    @property
    def title(self) -> str:
        """Above each panel."""
        return self.label + ", projection" * (self.result.analysis.projection is not None)

    @property
    def errors_height(self) -> float:
        """That of a panel of uncertainties, in inches."""
        grid = spectra.error_grid(self.spectrum.binning)
        return 4.8 if grid is None else max(4.8, grid.figure_size[1])

    @property
    def points_label(self) -> str:
        """What a legend calls the points, where their colour does not stand for a method."""
        return self.result.data_label

    @cached_property
    def comparison(self) -> Comparison | None:
        is_large = len(self.spectrum.values) > MAX_CHI2_BINS
        return None if is_large else self.outcome.comparison(self.spectrum)

    @cached_property
    def predicted(self) -> Floats | None:
        """The theory's values, if it has any."""
        values = self.outcome.predictions.get(self.spectrum.quantity)
        return values if values is not None and np.isfinite(values).any() else None

    @property
    def theory(self) -> Prediction:
        assert self.outcome.theory is not None  # as it predicts values
        return self.outcome.theory

    @cached_property
    def bands(self) -> dict[str, Floats]:
        """The edges of the theory's PDF uncertainty by its name, if it has one."""
        band = None if self.predicted is None else band_of(self.spectrum, self.theory)
        return {} if band is None else {self.theory.name: band}

    @property
    def agreement(self) -> str | None:
        """With the theory. A projection has no fluctuation, so its χ² would mean nothing."""
        if (fit := self.comparison) is None or self.result.analysis.projection is not None:
            return None
        return agreement_text(fit)

    @cached_property
    def unequal(self) -> list[str]:
        """The systematics that were given unequal sides, or that turn out to have them."""
        given, errors = self.result.analysis.systematics, self.spectrum.errors
        return [
            name
            for name, (up, down) in self.spectrum.sides.items()
            if (name in given and given[name].options.get("up") != given[name].options.get("down"))
            or np.mean(abs(up + down) > UNEQUAL * errors) > 0.5
        ]

    def _figure(self, suffix: str, caption: str, panels: list[Panel], *size: float) -> ReportFigure:
        return ReportFigure(f"{safe_name(self.name)}-{suffix}", caption, panels, *size)  # type: ignore[arg-type]

    def _in_grid(self, suffix: str, caption: str, panel: Panel) -> ReportFigure:
        grid = PanelGrid(self.spectrum.binning)
        return self._figure(suffix, caption + grid.caption, [panel], *grid.figure_size)

    def results(self) -> Iterator[ReportFigure]:
        """What is published, against the theory, and its uncertainty."""
        spectrum, title, several = self.spectrum, self.title, len(set(self.served)) > 1
        theory = None if self.predicted is None else {self.theory.name: self.predicted}
        plot = partial(spectra.plot_result, spectrum=spectrum, methods=self.served, theory=theory)
        plot = partial(plot, colours=self.colours, bands=self.bands)
        caption = MARKS + " The colour says which method serves each bin." * several
        caption += " The band is the PDF uncertainty at one sigma, which no χ² includes." * bool(self.bands)
        if self.agreement:
            caption += f" Against {self.theory.name}, with the whole covariance: {self.agreement}."
        errors = self._uncertainties()
        if spectrum.binning.ndim == 1:
            caption += f" Then {errors.caption[0].lower()}{errors.caption[1:]}"
            both = self._figure("unfolded", caption, [(title, plot), *errors.panels], 2, 4.8)
            yield replace(both, names=[both.name, *errors.names])
            return
        if spectrum.quantity == "reduced":
            model = self.theory if theory else None
            classic = partial(spectra.plot_reduced, spectrum=spectrum, theory=model, label=self.points_label)
            height = min(3 + 0.5 * len(spectrum.binning.edges[spectrum.binning.names.index("x")]), 10)
            words = "The reduced cross section. The inner bars are statistical."
            yield self._figure("reduced", words, [(title, classic)], 1, height)
        elif spectrum.binning.ndim > 2 or SPECIES in spectrum.binning.categories:
            yield matrix_figure(f"{safe_name(self.name)}-unfolded", title, MARKS, spectrum, self.points_label)
        else:
            yield self._in_grid("unfolded", MARKS, (title, plot))
        if SPECIES in spectrum.binning.categories:
            name = f"{safe_name(self.name)}-ratio"
            ratios = matrix_figure(name, title, MARKS, spectrum, self.points_label, ratio=True)
        else:
            ratios = self._in_grid("ratio", caption, (title, partial(plot, ratio=True)))
        yield replace(ratios, panels=list(map(self._of_the_spectrum, ratios.panels)))
        yield errors

    def _of_the_spectrum(self, panel: Panel) -> Panel:
        """Beside asymmetries, the axis of a ratio or an uncertainty says that it is not theirs."""
        (title, plot), quantity = panel, self.spectrum.quantity

        def named(ax: Axes) -> None:
            plot(ax)
            ax.set_ylabel(f"{NAMES.get(quantity, quantity)}, {ax.get_ylabel()}")

        return (title, named) if self.outcome.spin_spectra else panel

    def _uncertainties(self) -> ReportFigure:
        spectrum, binning = self.spectrum, self.spectrum.binning
        panels: dict[str, Panel] = {}
        caption = ""
        if len(set(self.served)) > 1 and binning.ndim == 2:
            served = partial(spectra.plot_served, binning=binning, methods=self.served, colours=self.colours)
            panels["served"] = "the method of each bin", served
            caption += "Each bin comes from a method within 5% of the least expected error. "
        breakdown = partial(spectra.plot_breakdown, spectrum=spectrum)
        panels["uncertainties"] = self._of_the_spectrum((self.title, breakdown))
        caption += "The uncertainty by source."
        if spectrum.apart:
            caption += " The dotted line is the simulation's statistics, which the total leaves out."
        if self.unequal:
            sides = partial(spectra.plot_sides, spectrum=spectrum, names=self.unequal)
            panels["sides"] = self._of_the_spectrum(("up (solid) and down (dashed)", sides))
            caption += " Some systematics differ up and down; the total takes half a span, or a lone side."
        figure = self._figure("uncertainties", caption, list(panels.values()), 2, self.errors_height)
        return replace(figure, names=[f"{safe_name(self.name)}-{key}" for key in panels])

    def comparisons(self) -> Iterator[ReportFigure]:
        """Of the methods with each other."""
        if len(self.outcomes) == 1:
            return
        by_method = {method: outcome.spectrum for method, outcome in self.outcomes.items()}
        plot = partial(spectra.plot_spectra, spectra=by_method, colours=self.colours)
        errors: Panel = "", partial(spectra.plot_total_errors, spectra=by_method, colours=self.colours)
        caption = f"Each method alone, on the same events. {MARKS}"
        if self.spectrum.binning.ndim == 1:
            yield self._figure("methods", caption, [("", plot), errors], 2, 4.8)
        else:
            yield self._in_grid("methods", caption, ("", partial(plot, ratio=True)))
            yield self._figure("method-errors", "Each method's uncertainty.", [errors], 2, self.errors_height)

    def checks(self) -> Iterator[ReportFigure]:
        """Of the unfolding, by the best single method."""
        method, outcome = self.method, self.outcomes[self.method]
        unfolded, binning = outcome.unfolded, outcome.events.binning
        shares = {name: values[outcome.reported] for name, values in outcome.quality._asdict().items()}
        is_signed = NEGATIVE in outcome.response.truth.names
        if not is_signed:  # then the bins that are not reported are known too
            binning, shares = outcome.response.truth, outcome.quality._asdict()
        is_large = len(outcome.response.truth) > MAX_MATRIX_BINS
        signs = " Entries of negative weight are unfolded beside the others, and then subtracted."

        panels: list[Panel] = []
        caption = ""
        if not is_large:
            panels += [
                (method, partial(unfolding.plot_response, response=outcome.response)),
                (method, partial(unfolding.plot_influence, result=unfolded)),
                (self.label, partial(unfolding.plot_correlation, result=self.spectrum)),
            ]
            caption += (
                "The response, the influence of each true bin on each unfolded one, and the correlations of "
                "the published bins." + signs * is_signed
            )
        if binning.ndim == 2:
            known = {label: values for label, values in shares.items() if np.isfinite(values).any()}
            panels += [
                (method, partial(spectra.plot_map, binning=binning, shares=values, label=label))
                for label, values in known.items()
            ]
            caption += " Purity, stability and acceptance."
        if panels:
            yield self._figure("response", caption.strip(), panels)

        panels = [(method, partial(unfolding.plot_refolded, result=unfolded))]
        caption = "The data against the refolded result."
        if binning.ndim != 2:
            panels.append((method, partial(spectra.plot_quality, binning=binning, shares=shares)))
            caption += " Purity, stability and acceptance."
        if unfolded.scan is not None:
            panels.append((method, partial(unfolding.plot_lcurve, result=unfolded)))
            caption += " The scan that chose the regularisation."
        if is_large:
            caption += f" Above {MAX_MATRIX_BINS:,} bins, no matrix is drawn and no test on toys is made."
        elif self.result.analysis.studies:
            tests, remark = self._studies(outcome)
            panels, caption = panels + [(method, plot) for plot in tests], f"{caption} {remark}"
        columns = 2 if len(outcome.response.truth) > spectra.MAX_STEPS else 3
        yield self._figure("quality", caption, panels, columns, 3.8)

    def _studies(self, outcome: Outcome) -> tuple[list[partial[None]], str]:
        analysis, plots = self.result.analysis, unfolding_studies
        studies, settings = studies_of(outcome, analysis.seed), analysis.measurements[self.name]
        entries = "effective " * (settings.weight is not None) + f"{settings.per}s"
        caption = (
            f"Tests of {name_of(outcome.unfolding.method)} on {studies.events:,.0f} {entries} whose "
            "truth is tilted by ±30%: closure, and the bias from regularisation."
        )
        tests = []
        if studies.closure is not None and studies.bias is not None:
            tests.append(partial(plots.plot_closure, study=studies.closure))
            tests.append(partial(plots.plot_bias, study=studies.bias))
        if studies.coverage is not None:
            tests.append(partial(plots.plot_coverage, study=studies.coverage))
            caption += " How often the error bars hold the truth."
        elif not studies.failure:
            caption += f" Coverage is left out above {MAX_COVERAGE_BINS} bins."
        if (dependence := studies.model_dependence) is not None:
            first, second = (
                "+".join(names[:2]) for names in generators(analysis, self.result.variations)[:2]
            )
            tests.append(partial(plots.plot_model_dependence, study=dependence, first=first, second=second))
            caption += " Last, each generator unfolded with the other's response."
        if studies.failure:
            caption += f" One test could not be made: {studies.failure}."
        return tests, caption


@dataclass(frozen=True, eq=False)
class Published(Shown):
    """A measurement as a paper shows it: with no word of the methods, and perhaps beside another theory."""

    chosen: str  # a method, or "best"
    other_theory: Prediction | None

    @cached_property
    def label(self) -> str:
        return self.chosen

    @property
    def title(self) -> str:
        return ""

    @cached_property
    def served(self) -> tuple[str, ...]:
        return (self.points_label,) * len(self.spectrum.values)

    @property
    def agreement(self) -> None:
        return None

    @property
    def theory(self) -> Prediction:
        return self.other_theory or super().theory

    @cached_property
    def predicted(self) -> Floats | None:
        if self.other_theory is None or super().predicted is None:
            return super().predicted
        return predicted(self.spectrum, self.other_theory)
