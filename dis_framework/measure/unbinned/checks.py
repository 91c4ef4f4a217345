"""Whether unbinned weights can be believed: at the detector level, by their spread, and on known truths."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from ...model.arrays import Floats, quotient
from ...model.binning import Binning
from ...model.event_basis import EventBasis
from ...model.event_chi2 import DetectorChi2
from ...model.event_problem import EventProblem, EventSolution, effective_size
from ...model.quantity import Quantity
from .errors import ClosedForm, Replicas, Unfolder, solve
from .histograms import even_binning, histogram_terms

TILT = 0.7  # of ln(weight) between the middle and either end of one observable

Labels = Mapping[str, Quantity]


class Marginal(NamedTuple):
    """One observable, in about equally filled bins."""

    binning: Binning
    values: Floats  # of the reweighted simulation
    errors: Floats
    target: Floats  # what they should be: the data less backgrounds, or a known truth
    start: Floats  # the simulation before it was reweighted


class DetectorAgreement(NamedTuple):
    """The reweighted simulation against the data, in all detector-level observables together."""

    chi2: float
    ndf: float  # effective: a regularised parameter counts as less than one
    p_value: float | None  # None where the fit leaves no freedom to test
    chi2_before: float  # of the simulation as it was, scaled to the data
    marginals: dict[str, Marginal]


class WeightSummary(NamedTuple):
    """The factors by which the unfolding changes the shape of the simulation's fiducial events."""

    smallest: float
    largest: float
    spread: float  # their standard deviation, about a mean of 1
    effective_events: float
    effective_events_before: float
    edges: Floats
    counts: Floats  # of events by factor


class Recovery(NamedTuple):
    """How well a known truth came back."""

    marginals: dict[str, Marginal]

    def _rms(self, which: str) -> float:
        pairs = ((getattr(m, which), m.target) for m in self.marginals.values())
        ratios = np.concatenate([unfolded[true > 0] / true[true > 0] for unfolded, true in pairs])
        return float(np.sqrt(np.mean((ratios - 1) ** 2)))

    @property
    def rms(self) -> float:
        """The RMS of unfolded/true − 1, over the bins of all observables."""
        return self._rms("values")

    @property
    def rms_before(self) -> float:
        """The same for the simulation as it was."""
        return self._rms("start")

    @property
    def largest_pull(self) -> float:
        """The greatest |unfolded − true|, in errors."""
        pulls = (quotient(abs(m.values - m.target), m.errors) for m in self.marginals.values())
        return float(max(map(np.max, pulls)))


def agreement(problem: EventProblem, solution: EventSolution, labels: Labels) -> DetectorAgreement:
    linear, weights = solution.linear, problem.weights * solution.factors
    test = DetectorChi2(problem, linear.measured_basis if linear else None)
    chi2, count = test(weights)
    ndf = max(count - (linear.parameters if linear else 1), 0.0)
    marginals, (signal, signal_weights) = {}, problem.signal
    for axis, name in enumerate(problem.measured_names):
        binning = even_binning(name, problem.data[:, axis], problem.data_weights, labels)
        simulated = histogram_terms(binning, problem.reco[:, [axis]], problem.selected)
        observed = histogram_terms(binning, signal[:, [axis]], np.ones(len(signal), bool))
        errors = np.sqrt(simulated @ weights**2 + observed @ signal_weights**2)
        marginals[name] = Marginal(
            binning,
            simulated @ weights,
            errors,
            observed @ signal_weights,
            simulated @ problem.scaled_weights,
        )
    p_value = float(chdtrc(ndf, chi2)) if ndf >= 0.5 else None
    return DetectorAgreement(chi2, ndf, p_value, test(problem.scaled_weights)[0], marginals)


def weight_summary(problem: EventProblem, solution: EventSolution) -> WeightSummary:
    counted = problem.fiducial & (problem.weights != 0)
    before, factors = problem.weights[counted], solution.factors[counted]
    factors = factors / np.average(factors, weights=abs(before))
    spread = float(np.sqrt(np.average((factors - 1) ** 2, weights=abs(before))))
    edges = np.geomspace(np.clip(factors.min(), 1e-3, 0.9), max(factors.max(), 1.1), 41)
    counts = np.histogram(factors.clip(edges[0], edges[-1]), edges)[0].astype(float)
    sizes = effective_size(before * factors), effective_size(before)
    return WeightSummary(float(factors.min()), float(factors.max()), spread, *sizes, edges, counts)


def tilted_halves(problem: EventProblem) -> tuple[EventProblem, EventProblem]:
    """The simulation split in two. One part, no larger than the data, is tilted in every observable."""
    share = min(effective_size(problem.data_weights) / effective_size(problem.weights[problem.selected]), 0.5)
    apart = np.random.default_rng(problem.seed).random(len(problem.weights)) < share
    ranks = EventBasis.of(problem.truth, problem.weights, 0).ranks(problem.truth[apart])
    slopes = np.nan_to_num(2 * ranks - 1).sum(axis=0) / len(ranks) ** 0.5
    tilted = np.zeros(len(apart))
    tilted[apart] = problem.weights[apart] * np.exp(TILT * slopes)
    return replace(problem, weights=problem.weights * ~apart), replace(problem, weights=tilted)


def recovery(
    unfolder: Unfolder, problem: EventProblem, known: EventProblem, fallback: Replicas | None, labels: Labels
) -> Recovery:
    """Unfold the simulation of `known` as if it were data. `fallback` spares a second bootstrap.

    The errors include the known truth's own fluctuation, which a smooth result does not follow.
    """
    seen = known.selected & (known.weights != 0)
    scale = problem.signal[1].sum() / known.weights[seen].sum()
    problem = replace(
        problem, data=known.reco[seen], data_weights=scale * known.weights[seen], backgrounds={}
    )
    solution = solve(unfolder, problem)
    errors = ClosedForm(problem, solution.factors, solution.linear) if solution.linear else fallback
    assert errors is not None
    marginals = {}
    for axis, name in enumerate(problem.true_names):
        binning = even_binning(name, known.truth[known.fiducial, axis], known.weights[known.fiducial], labels)
        terms, true = (histogram_terms(binning, p.truth[:, [axis]], p.fiducial) for p in (problem, known))
        marginals[name] = Marginal(
            binning,
            terms @ (problem.weights * solution.factors),
            np.sqrt(
                np.diagonal(sum(errors.covariances(terms).values())) + true @ (scale * known.weights) ** 2
            ),
            scale * (true @ known.weights),
            terms @ problem.scaled_weights,
        )
    return Recovery(marginals)
