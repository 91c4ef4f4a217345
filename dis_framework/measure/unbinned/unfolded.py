"""The result of every unbinned unfolder: a weight for each simulated event, and any spectrum from them."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ...model.arrays import Floats
from ...model.binning import Binning
from ...model.errors import InputError, about, unknown
from ...model.event_problem import EventProblem, EventSolution
from ...model.quantity import Quantity, standard_quantity
from ...plugin.systematic import Variation
from ..spectra.spectrum import Spectrum
from ..spectra.variations import decorrelated, shifts_and_sides, uncorrelated
from . import checks
from .errors import ClosedForm, Replicas, Terms, Unfolder
from .histograms import as_binning, histogram_terms
from .inputs import as_table, column_names, other_simulation, require_finite
from .sources import covariances_of

Variations = Mapping[str, tuple[Floats, ...]]  # the weights for one sigma, or for one sigma up and down


def are_names(values: Any) -> bool:
    is_list = isinstance(values, list | tuple) and values and all(isinstance(name, str) for name in values)
    return bool(is_list) or isinstance(values, str)


@dataclass(frozen=True, eq=False)
class Means:
    """Averages over the unfolded events, with their uncertainties as in a `Spectrum`."""

    names: tuple[str, ...]
    values: Floats
    covariances: Mapping[str, Floats]
    shifts: Mapping[str, Floats]
    sides: Mapping[str, tuple[Floats, Floats]]

    @property
    def covariance(self) -> Floats:
        """The total."""
        return np.asarray(sum([*self.covariances.values(), *(np.outer(s, s) for s in self.shifts.values())]))

    @property
    def errors(self) -> Floats:
        return np.sqrt(self.covariance.diagonal())


@dataclass(frozen=True, eq=False, repr=False)
class UnfoldedEvents:
    """Simulated events, weighted so that they describe the data at the particle level.

    Errors are worked out when they are first needed, which for a bootstrap takes long.

    Attributes:
        method: The unfolder's name.
        settings: Options that repeat it with its regularisation frozen.
        problem: The events, as checked arrays.
        solution: What the unfolder returned.
        unfolder: The method itself.
        labels: The units and labels of observables that are not standard.
        systematics: The kinds of those `variations` that an analysis declared.

    Example:
        >>> true = np.random.default_rng(0).normal(size=20_000)
        >>> unfolded = disfw.unfold_events(true[:5000] + 0.1, true[5000:], true[5000:])
        >>> spectrum = unfolded.spectrum(true[5000:], [-9, 0, 9])
        >>> round(float(spectrum.values.sum())), list(spectrum.covariances)
        (5000, ['data', 'response', 'regularisation'])
    """

    method: str
    settings: Mapping[str, Any]
    problem: EventProblem
    solution: EventSolution
    unfolder: Unfolder
    _statistics: Callable[[], ClosedForm | Replicas]
    _variations: Callable[[], Variations]
    labels: Mapping[str, Quantity] = field(default_factory=dict)
    systematics: Mapping[str, Sequence[Variation]] = field(default_factory=dict)

    @cached_property
    def weights(self) -> Floats:
        """Each simulated event's weight, scaled to the data. Fakes have one too; no spectrum counts them."""
        return self.problem.weights * self.solution.factors

    @property
    def details(self) -> Mapping[str, Any]:
        """What only this method reports."""
        return self.solution.details

    @property
    def luminosity(self) -> float | None:
        """Plain arrays have none."""
        return None

    @property
    def accepted(self) -> frozenset[str]:
        """The findings that the user overruled. Plain arrays have none."""
        return frozenset()

    def quantity(self, name: str) -> Quantity:
        """An observable's unit and label."""
        return self.labels.get(name) or standard_quantity(name)

    @cached_property
    def statistics(self) -> ClosedForm | Replicas:
        """What gives the covariances of any weighted sums, and replicas of the weights."""
        return self._statistics()

    @cached_property
    def variations(self) -> Variations:
        """The weights for one sigma, or for one sigma up and down, by systematic."""
        return self._variations()

    def _true_values(self, values: Any) -> tuple[tuple[str, ...], Floats]:
        problem = self.problem
        if are_names(values):
            names = [values] if isinstance(values, str) else values
            for name in set(names) - set(problem.true_names):
                raise unknown("true observable", name, problem.true_names)
            return tuple(names), problem.truth[:, [problem.true_names.index(name) for name in names]]
        if isinstance(values, list | tuple) and values and np.shape(values[0]) == problem.weights.shape:
            values = np.transpose(values)
        with about("values"):
            given_names, table = as_table(values)
            if len(table) != len(problem.truth):
                raise InputError(
                    f"give one for each of {len(problem.truth):,} simulated events, not {len(table):,}"
                )
        return given_names, table

    def _varied(self, measure: Callable[[Floats], Floats]) -> dict[str, list[Floats]]:
        """A quantity under the variations of each systematic."""
        return {name: [measure(weights) for weights in sides] for name, sides in self.variations.items()}

    def spectrum(self, values: Any, edges: Any = None) -> Spectrum:
        """The unfolded events in any bins, with all their errors.

        Args:
            values: The name of a true observable, or a true value for each simulated event (NaN is in no
                bin); for several dimensions a list or mapping of these. Only for functions of the unfolded
                observables do the errors hold everything.
            edges: The bin edges, a list or mapping of them for several dimensions, or a `Binning`.
                A mapping or `Binning` that names true observables may stand alone, in place of `values`.
        """
        if edges is None:
            values, edges = None, values
        names = edges.names if isinstance(edges, Binning) else column_names(edges)
        if values is None and names is None:
            raise InputError("give the bin edges too, as in spectrum('q2', [150, 300, 1000])")
        given_names, table = self._true_values(names if values is None else values)
        binning = as_binning(edges, given_names, self.labels)
        if set(binning.names) == set(given_names):
            table = table[:, [given_names.index(name) for name in binning.names]]
        terms = histogram_terms(binning, table, self.problem.fiducial)
        counts = terms @ self.weights
        shifts, sides = shifts_and_sides(counts, self._varied(terms.dot))
        spectrum = Spectrum(
            quantity="events",
            unit="",
            binning=binning,
            points=binning.centres,
            values=counts,
            covariances=covariances_of(self.statistics, terms),
            shifts=shifts,
            simulation=terms @ self.problem.scaled_weights,
            truth=None,
            sides=sides,
            data_set=f"{zlib.crc32(self.problem.data.tobytes()):08x}",
        )
        return decorrelated(spectrum, uncorrelated(self.systematics))

    def mean(self, values: Any) -> Means:
        """Averages over the fiducial events, with their covariance. Powers give higher moments.

        Args:
            values: As for `spectrum`.
        """
        names, table = self._true_values(values)
        inside = self.problem.fiducial
        require_finite(names, table, inside, "an average needs a value for every fiducial event")
        table = np.where(inside[:, None], table, 0)

        def averages(weights: Floats) -> Floats:
            return np.asarray(weights @ table / weights[inside].sum())

        means = averages(self.weights)
        terms: Terms = csr_array((table - means).T * (inside / self.weights[inside].sum()))
        varied = self._varied(averages)
        for name, sides in self.systematics.items():  # a factor on the result has cancelled in the weights
            varied[name] = [side.factor * each for side, each in zip(sides, varied[name], strict=True)]
        result = Means(names, means, covariances_of(self.statistics, terms), *shifts_and_sides(means, varied))
        return decorrelated(result, uncorrelated(self.systematics))

    @cached_property
    def refolded(self) -> checks.DetectorAgreement:
        """The reweighted simulation against the data: `chi2`, `ndf`, `p_value` and `marginals`."""
        return checks.agreement(self.problem, self.solution, self.labels)

    @cached_property
    def weight_summary(self) -> checks.WeightSummary:
        """The `smallest` and `largest` factor, their `spread`, and the `effective_events` that remain."""
        return checks.weight_summary(self.problem, self.solution)

    def _recovery(self, problem: EventProblem, known: EventProblem) -> checks.Recovery:
        replicas = self.statistics if isinstance(self.statistics, Replicas) else None
        return checks.recovery(self.unfolder, problem, known, replicas, self.labels)

    def closure(self) -> checks.Recovery:
        """Tilt a part of the simulation and unfold it with the rest: `rms`, `largest_pull`, `marginals`."""
        return self._recovery(*checks.tilted_halves(self.problem))

    def second_generator(
        self, reco: Any, truth: Any, *, selected: Any = None, fiducial: Any = None, weights: Any = None
    ) -> checks.Recovery:
        """Unfold another generator's events, given as for `unfold_events`, and compare with their truth."""
        other = other_simulation(self.problem, reco, truth, selected, fiducial, weights)
        return self._recovery(self.problem, other)

    def __repr__(self) -> str:
        problem, fit, weights = self.problem, self.refolded, self.weight_summary
        test = "no freedom left to test" if fit.p_value is None else f"p = {fit.p_value:.3g}"
        return (
            f"{len(problem.data):,} events unfolded by {self.method} in {', '.join(problem.true_names)}\n"
            f"detector level: χ²/ndf = {fit.chi2:.1f}/{fit.ndf:.1f}, {test}; "
            f"before, χ² = {fit.chi2_before:.1f}\n"
            f"weights: factors from {weights.smallest:.2g} to {weights.largest:.2g}, "
            f"spread {weights.spread:.2f}; {weights.effective_events:,.0f} effective events "
            f"of {weights.effective_events_before:,.0f}"
        )
