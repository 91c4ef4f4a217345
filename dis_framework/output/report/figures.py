"""The figures of a measurement in the report: which panels go together."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ...fill.slices import generators
from ...measure import unfolding_studies as studies
from ...measure.spectra.comparison import Comparison
from ...measure.spectra.spectrum import Spectrum
from ...model.errors import InputError
from ...physics.theory import Prediction
from ...plugin.registry import name_of
from ...results.outcome import Best, Outcome
from ...results.result import Result
from ...support.files import safe_name
from ..plots import spectra, unfolding, unfolding_studies
from ..plots.grid import PanelGrid
from .drawing import Panel, ReportFigure

COVERAGE_TRIALS = 10_000  # toys × bins, which give the mean coverage to half a percent
MAX_COVERAGE_BINS = 500  # where that leaves 20 toys
UNEQUAL = 0.5  # of the total error: two sides that differ by more in most bins are drawn apart
MARKS = "Bars show the total uncertainty, and triangles lie off the scale."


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

    @cached_property
    def comparison(self) -> Comparison | None:
        return self.outcome.comparison(self.spectrum)

    @property
    def theory(self) -> Prediction:
        assert self.outcome.theory is not None  # as there is a comparison
        return self.outcome.theory

    @property
    def agreement(self) -> str | None:
        """With the theory. A projection has no fluctuation, so its χ² would mean nothing."""
        if (found := self.comparison) is None or self.result.analysis.projection is not None:
            return None
        return f"χ²/ndf = {found.chi2:.1f}/{found.ndf:.0f} (p = {found.p_value:.2g})"

    @cached_property
    def unequal(self) -> list[str]:
        """The systematics that were given unequal sides, or that turn out to have them."""
        given, errors = self.result.analysis.systematics, self.spectrum.errors
        return [
            name
            for name, (up, down) in self.spectrum.sides.items()
            if given[name].options.get("up") != given[name].options.get("down")
            or np.mean(abs(up + down) > UNEQUAL * errors) > 0.5
        ]

    def _figure(self, suffix: str, caption: str, panels: list[Panel], *size: float) -> ReportFigure:
        return ReportFigure(f"{safe_name(self.name)}-{suffix}", caption, panels, *size)  # type: ignore[arg-type]

    def _in_grid(self, suffix: str, caption: str, panel: Panel) -> ReportFigure:
        grid = PanelGrid(self.spectrum.binning)
        caption += f" One panel in {grid.every} is drawn; the tables have all." * (grid.every > 1)
        height = 1 + grid.shape[1] * (1.6 + 0.2 * len(grid.others))
        return self._figure(suffix, caption, [panel], 1 if grid.shape[0] > 2 else 2, max(height, 3.8))

    def results(self) -> Iterator[ReportFigure]:
        """What is published, against the theory, and its uncertainty."""
        spectrum, several = self.spectrum, len(set(self.served)) > 1
        title = self.label + ", projection" * (self.result.analysis.projection is not None)
        theory = None if self.comparison is None else {self.theory.name: self.comparison.predictions[0]}
        plot = partial(
            spectra.plot_result, spectrum=spectrum, methods=self.served, theory=theory, colours=self.colours
        )
        caption = MARKS + " The colour says which method serves each bin." * several
        if self.agreement:
            caption += f" Against {self.theory.name}, with the whole covariance: {self.agreement}."
        errors: list[Panel] = [(title, partial(spectra.plot_breakdown, spectrum=spectrum))]
        remark = "The uncertainty by source."
        remark += " The dotted line is the simulation's statistics, which the total leaves out." * bool(
            spectrum.apart
        )
        if self.unequal:
            errors.append(
                (
                    "up (solid) and down (dashed)",
                    partial(spectra.plot_sides, spectrum=spectrum, names=self.unequal),
                )
            )
            remark += " Some systematics differ up and down; the total takes half of each one's span."
        if spectrum.binning.ndim == 1:
            yield self._figure(
                "unfolded",
                f"{caption} Then {remark[0].lower()}{remark[1:]}",
                [(title, plot), *errors],
                2,
                4.8,
            )
            return
        if spectrum.quantity == "reduced":
            classic = partial(spectra.plot_reduced, spectrum=spectrum, theory=self.theory if theory else None)
            height = min(3 + 0.5 * len(spectrum.binning.edges[spectrum.binning.names.index("x")]), 10)
            words = "The reduced cross section. The inner bars are statistical."
            yield self._figure("reduced", words, [(title, classic)], 1, height)
        else:
            yield self._in_grid("unfolded", MARKS, (title, plot))
        yield self._in_grid("ratio", caption, (title, partial(plot, ratio=True)))
        if several and spectrum.binning.ndim == 2:
            served = partial(
                spectra.plot_served, binning=spectrum.binning, methods=self.served, colours=self.colours
            )
            errors.insert(0, ("the method of each bin", served))
            remark = f"Each bin comes from the method with the least expected error. {remark}"
        yield self._figure("uncertainties", remark, errors, 2, 4.8)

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
            yield self._figure("method-errors", "Each method's uncertainty.", [errors], 2, 4.2)

    def checks(self) -> Iterator[ReportFigure]:
        """Of the unfolding, by the best single method."""
        method, outcome = self.method, self.outcomes[self.method]
        unfolded, truth, shares = outcome.unfolded, outcome.response.truth, outcome.quality._asdict()
        panels: list[Panel] = [
            (method, partial(unfolding.plot_response, response=outcome.response)),
            (method, partial(unfolding.plot_influence, result=unfolded)),
            (self.label, partial(unfolding.plot_correlation, result=self.spectrum)),
        ]
        if truth.ndim == 2:
            known = {label: values for label, values in shares.items() if np.isfinite(values).any()}
            panels += [
                (method, partial(spectra.plot_map, binning=truth, shares=v, label=n))
                for n, v in known.items()
            ]
        caption = (
            "The response, the influence of each true bin on each unfolded one, and the correlations of the "
            "published bins." + " Then purity, stability and acceptance." * (truth.ndim == 2)
        )
        yield self._figure("response", caption, panels)
        panels = [(method, partial(unfolding.plot_refolded, result=unfolded))]
        caption = "The data against the refolded result."
        if truth.ndim != 2:
            panels.append((method, partial(spectra.plot_quality, binning=truth, shares=shares)))
            caption += " Purity, stability and acceptance."
        if unfolded.scan is not None:
            panels.append((method, partial(unfolding.plot_lcurve, result=unfolded)))
            caption += " The scan that chose the regularisation."
        if self.result.analysis.studies:
            tests, remark = self._studies(outcome)
            panels, caption = panels + [(method, plot) for plot in tests], f"{caption} {remark}"
        yield self._figure("quality", caption, panels, 2 if len(truth) > spectra.MAX_STEPS else 3, 3.8)

    def _studies(self, outcome: Outcome) -> tuple[list[partial[None]], str]:
        response, (values, variances), analysis = outcome.response, outcome.measured, self.result.analysis
        events = max(values.sum() ** 2 / variances.sum(), 1.0)
        setup = outcome.unfolding.method, outcome.unfolding.options, events, analysis.seed
        caption = (
            f"Tests of {name_of(setup[0])} on {events:,.0f} {analysis.measurements[self.name].per}s whose "
            "truth is tilted by ±30%: closure, and the bias from regularisation."
        )
        tests, plots = [], unfolding_studies
        try:
            closure, bias = studies.closure_and_bias(response, *setup)
            tests += [partial(plots.plot_closure, study=closure), partial(plots.plot_bias, study=bias)]
            if len(response.truth) <= MAX_COVERAGE_BINS:
                toys = min(COVERAGE_TRIALS // len(response.truth), 200)
                coverage = studies.coverage(response, *setup, toys=toys)
                tests.append(partial(plots.plot_coverage, study=coverage))
                caption += " How often the error bars hold the truth."
            else:
                caption += f" Coverage is left out above {MAX_COVERAGE_BINS} bins."
            if outcome.alternative is not None:
                first, second = (
                    "+".join(names[:2]) for names in generators(analysis, self.result.variations)[:2]
                )
                study = studies.model_dependence(response, outcome.alternative, *setup)
                tests.append(partial(plots.plot_model_dependence, study=study, first=first, second=second))
                caption += " Last, each generator unfolded with the other's response."
        except InputError as error:
            caption += f" One test could not be made: {error}."
        return tests, caption
