"""The one result type of every unfolder."""

import html
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from ...model.arrays import Floats, Integers
from ...model.binning import Binning
from ...model.errors import about
from ...model.problem import Background, Problem
from ...model.response import Counts, Response
from ...model.solution import Scan
from ...support.covariance import Covariance, correlation_of, global_correlations_of
from ...support.on_demand import OnDemand
from ...support.plotting import draw
from ...support.printing import aligned, html_rows
from .problems import as_response, build_problem, require_same_bins
from .propagation import Propagation

if TYPE_CHECKING:
    import hist
    from matplotlib.axes import Axes

PRINTED_ROWS = 60


class Refolded(NamedTuple):
    """The result folded back and compared with the data, over the measured detector-level bins."""

    rows: Integers  # their flat indices
    measured: Floats
    values: Floats  # backgrounds included
    errors: Floats  # of each difference, from the statistics of data and simulation
    chi2: float
    ndf: float  # effective: a regularised unknown counts as less than one
    p_value: float | None  # None where the unknowns leave no freedom to test


@dataclass(frozen=True, eq=False, repr=False)
class Unfolded:
    """An unfolded spectrum, over the regular particle-level bins or, from `with_flow`, over all unknowns.

    A bin that the simulation never reconstructs is NaN throughout, and is listed in `unmeasured`.

    Attributes:
        method: The unfolder's name.
        settings: Options that repeat this estimator with the chosen tau, k or number of iterations.

    Example:
        >>> bins = disfw.Binning.grid(x=[0, 1, 2])
        >>> cells, misses = np.diag([0, 5e5, 5e5, 0]), np.array([0, 5e5, 5e5, 0])
        >>> response = disfw.Response(bins, bins, disfw.Counts(cells, cells), disfw.Counts(misses, misses))
        >>> result = disfw.unfold(bins.to_hist([400, 100], [400, 100]), response)
        >>> result.values.round(), result.errors.round(), list(result.covariances)
        (array([800., 200.]), array([40., 20.]), ['data', 'response'])
    """

    method: str
    settings: Mapping[str, Any]
    propagation: Propagation
    flow: bool = False

    @property
    def with_flow(self) -> Self:
        """The same result over all unknowns, flow bins included, as TUnfold gives it."""
        return replace(self, flow=True)

    @property
    def problem(self) -> Problem:
        return self.propagation.problem

    @property
    def response(self) -> Response:
        return self.propagation.response

    @property
    def binning(self) -> Binning:
        return self.problem.truth

    @property
    def columns(self) -> Integers:
        """The flat particle-level index of each value."""
        return self.problem.columns if self.flow else np.arange(1, len(self.binning) + 1)

    @property
    def unmeasured(self) -> Integers:
        """The flat indices of the regular bins about which the data say nothing."""
        return np.flatnonzero(~self.response.measurable[1:-1]) + 1

    def _view(self, array: Floats, axes: int | None = None) -> Floats:
        """An array over the unknowns in the bins of this view, along all its axes or the first few."""
        if self.flow:
            return array.copy()
        axes = axes or array.ndim
        if self.response.measurable[1:-1].all():
            first = int(self.problem.columns[0] == 0)
            regular = slice(first, first + len(self.binning))
            return array[(regular,) * axes].copy()
        view, places = array, np.searchsorted(self.problem.columns, self.columns)
        for axis in range(axes):
            view = view.take(places, axis=axis, mode="clip")
            view.swapaxes(0, axis)[self.unmeasured - 1] = np.nan
        return view

    def _sum(self, sources: list[str]) -> Floats:
        return np.asarray(sum(map(self.propagation.covariance, sources)))

    @property
    def values(self) -> Floats:
        """The number of events in each particle-level bin."""
        return self._view(self.propagation.solution.values)

    @property
    def covariance(self) -> Floats:
        """The total covariance, summed over all sources."""
        return self._view(self._sum(self.propagation.sources))

    @property
    def errors(self) -> Floats:
        """The total errors, from all sources."""
        return np.asarray(np.sqrt(sum(self.variances.values())))

    @property
    def covariances(self) -> Mapping[str, Floats]:
        """The covariances by source: data, response, background, regularisation, and each of `shifts`."""
        return OnDemand(self.propagation.sources, lambda name: self._view(self.propagation.covariance(name)))

    @property
    def variances(self) -> Mapping[str, Floats]:
        """The diagonal of each of `covariances`."""
        return OnDemand(self.propagation.sources, lambda name: self._view(self.propagation.variances(name)))

    def _by_flat_row(self, array: Floats) -> Floats:
        flat = np.zeros((*array.shape[:-1], len(self.problem.reco) + 2))
        flat[..., self.problem.rows] = array
        return flat

    @property
    def jacobian(self) -> Floats:
        """∂ value (row) / ∂ data (column, by detector-level flat index), with the regularisation frozen."""
        return self._view(self._by_flat_row(self.propagation.jacobian), axes=1)

    @property
    def data_variances(self) -> Floats:
        """By detector-level flat index, the variances that the source "data" carries through `jacobian`."""
        return self._by_flat_row(self.propagation.data_covariance.variances)

    def repeat(
        self,
        measured: "Counts | hist.Hist[Any]",
        response: Response,
        backgrounds: Mapping[str, Background] | None = None,
    ) -> Floats:
        """Just the values for other inputs in the same bins, with the regularisation frozen.

        This is the quick way to the effect of a systematic. The arguments are those of `unfold`, and
        the first result's shifts and the correlations of its data still set the weights.
        """
        with about("response"):
            require_same_bins(response := as_response(response), self.response)
        nominal, problem = self.problem, build_problem(measured, response, backgrounds or {}, {})
        if np.array_equal(problem.rows, nominal.rows):
            problem = replace(problem, compact_correlations=nominal.compact_correlations)
        with about(f"unfolder {self.method!r}"):
            if all(map(np.array_equal, (problem.rows, problem.columns), (nominal.rows, nominal.columns))):
                unknowns = self.propagation.estimator(replace(problem, matrix_shifts=nominal.matrix_shifts))
            else:
                unknowns = self.propagation.anew(problem)
        values = np.full(len(self.binning) + 2, np.nan)
        values[problem.columns] = unknowns
        return (values if self.flow else np.where(response.measurable, values, np.nan))[self.columns]

    @property
    def notes(self) -> tuple[str, ...]:
        """What the result takes for granted about the response."""
        efficiency = self.response.efficiency[1:-1][self.response.measurable[1:-1]]
        whole = np.count_nonzero(abs(efficiency - 1) < 1e-3)
        if 2 * whole <= len(efficiency):
            return ()
        where = "" if whole == len(efficiency) else f" in {whole} of {len(efficiency)} bins"
        return (
            f"The response has no misses{where} (under 0.1%), so the efficiency was taken as one. If events "
            "are lost, give all generated events as well (generated=, or --generated).",
        )

    @property
    def shifts(self) -> dict[str, Floats]:
        """The signed change for one sigma more of each background, and for each shifted response."""
        return {name: self._view(shift) for name, shift in self.propagation.shifts.items()}

    @property
    def hist(self) -> "hist.Hist[Any]":
        """Values and total variances, with the fitted flow bins."""
        values, variances = np.zeros((2, len(self.binning) + 2))
        for view in (self.with_flow, replace(self, flow=False)):
            values[view.columns], variances[view.columns] = view.values, view.errors**2
        return self.binning.to_hist(values, variances)

    @property
    def correlation(self) -> Floats:
        """The correlation matrix of the total covariance."""
        return correlation_of(self.covariance)

    @cached_property
    def _global_correlations(self) -> Floats:
        of_simulation = ("response", *self.problem.matrix_shifts)
        return global_correlations_of(
            self._sum([s for s in self.propagation.sources if s not in of_simulation])
        )

    @property
    def global_correlations(self) -> Floats:
        """Each bin's largest correlation with any combination of the other unknowns.

        As in TUnfold (S. Schmitt, JINST 7 (2012) T10003), the uncertainties of the response are left out.
        """
        return self._view(self._global_correlations)

    @property
    def rho_avg(self) -> float:
        """The mean global correlation of all unknowns, flow bins included."""
        return float(self._global_correlations.mean())

    @property
    def influence(self) -> Floats:
        """How much of true bin j (column) ends up in unfolded bin k (row)."""
        return self._view(self.propagation.influence)

    @property
    def influence_trace(self) -> float:
        """The effective number of independently measured bins."""
        return float(np.nansum(self.influence.diagonal()))

    @property
    def influence_pearson(self) -> float:
        """The correlation of row and column number, weighted by |influence|: 1 for a diagonal matrix."""
        weights = np.nan_to_num(abs(self.influence))
        if np.count_nonzero(weights) == 1:
            return 1.0
        shares = weights.sum(axis=1), weights.sum(axis=0)
        places = np.arange(len(weights))
        row, column = (places - np.average(places, weights=share) for share in shares)
        return float(row @ weights @ column / np.sqrt((row**2 @ shares[0]) * (column**2 @ shares[1])))

    @property
    def tau(self) -> float | None:
        """The strength of the regularisation, if it has a single one."""
        return self.propagation.solution.tau

    @property
    def scan(self) -> Scan | None:
        """The scan that chose tau."""
        return self.propagation.solution.scan

    @property
    def details(self) -> Mapping[str, Any]:
        """What only this method reports."""
        return self.propagation.solution.details

    @cached_property
    def refolded(self) -> Refolded:
        """The result folded back and compared with the data."""
        from scipy.special import chdtrc

        problem, influence = self.problem, self.propagation.influence
        x = self.propagation.solution.values
        expected = problem.compact @ x + problem.background
        of_data = problem.event_weights * np.maximum(expected, problem.event_weights)
        variances = of_data + problem.background_variances + self.propagation.cell_variances[1] @ x**2
        shifts = [*problem.background_shifts.values(), *(s @ x for s in problem.matrix_shifts.values())]
        covariance = Covariance(variances, problem.compact_between(of_data, invertible=True), shifts)
        residuals = problem.measured - expected
        chi2 = float(residuals @ covariance.weigh(residuals))
        # A bin that expects less than one event adds less than one to chi2.
        sparse = (of_data - problem.event_weights * np.maximum(expected, 0)) / variances
        if problem.compact_correlations is None:
            noise = np.einsum("ij,ji->", influence, influence)
        else:  # the same, for a fit whose weights are not the inverse covariance
            information = covariance.information(problem.compact)
            noise = np.vdot(information, covariance.propagate(self.propagation.jacobian))
        ndf = max(float((1 - sparse).sum() - 2 * influence.trace() + noise), 0.0)
        p_value = float(chdtrc(ndf, chi2)) if ndf >= 0.5 else None
        return Refolded(problem.rows, problem.measured, expected, np.sqrt(variances), chi2, ndf, p_value)

    def plot(self, ax: "Axes | None" = None, truth: Floats | None = None) -> "Axes":
        """Draw the result with its errors; further plots are in `dis_framework.output.plots.unfolding`.

        Args:
            ax: Where to draw; a new figure by default.
            truth: One number per regular bin, to compare with in a ratio panel.
        """
        return draw("unfolding:plot_unfolded", ax, replace(self, flow=False), truth)

    def _summary(self) -> list[str]:
        options = ", ".join(
            f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value}"
            for name, value in self.settings.items()
            if isinstance(value, str | int | float)
        )
        fit = self.refolded
        test = "no freedom left to test" if fit.p_value is None else f"p = {fit.p_value:.3g}"
        return [
            f"Unfolded by {self.method}" + (f" ({options})" if options else ""),
            f"refolded χ²/ndf = {fit.chi2:.1f}/{fit.ndf:.1f}, {test}; mean global correlation "
            f"{self.rho_avg:.3f}; influence trace {self.influence_trace:.2f}",
            *self.notes,
        ]

    def _table(self) -> list[list[str]]:
        parts = map(np.sqrt, self.variances.values())
        table = [["bin", "value", "error", *self.covariances]]
        for column, value, *errors in zip(self.columns, self.values, self.errors, *parts, strict=True):
            cells = [f"{value:.6g}", *(f"{error:.4g}" for error in errors)]
            missing = ["not measured"] + [""] * len(errors)
            table.append([self.binning.describe(column), *(missing if np.isnan(value) else cells)])
        if len(table) > PRINTED_ROWS + 1:
            table[PRINTED_ROWS:] = [[f"… {len(table) - PRINTED_ROWS} more"] + [""] * (len(table[0]) - 1)]
        return table

    def __repr__(self) -> str:
        return "\n".join([*self._summary(), *aligned(self._table())])

    def _repr_html_(self) -> str:
        header, *rows = self._table()
        summary = "<br>".join(map(html.escape, self._summary()))
        return f"<p>{summary}</p><table>{html_rows(header, rows)}</table>"
